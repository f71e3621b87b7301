"""The keys that say what the world does to a bot: `overlap`, `hang_up`, answers for "always", and the rule `never`."""

import threading
from contextlib import nullcontext

import anyio
import pytest

import golden
from golden import GoldenError, check

pytestmark = pytest.mark.anyio

TURNS = [
    {"say": "First", "script": ["One."]},
    {"say": "Second", "overlap": True, "script": ["Two."]},
    {"say": "Third", "script": ["Three."]},
]
TOOLS = [{"type": "function", "function": {"name": "look"}}]


def remembering(*, blocks, locks):
    def start():
        model, saved = golden.current().model, [[]]
        lock = nullcontext() if not locks else threading.Lock() if blocks else anyio.Lock()

        def blocking(text):
            with lock:
                saved[0] = [
                    history := [*saved[0], {"role": "user", "content": text}],
                    answer := model.complete_sync(history),
                ][0]
                return answer.text

        async def waiting(text):
            async with lock:
                saved[0] = [
                    history := [*saved[0], {"role": "user", "content": text}],
                    answer := await model.complete(history),
                ][0]
                return answer.text

        return blocking if blocks else waiting

    return start


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
@pytest.mark.parametrize(("blocks", "locks"), [(False, False), (False, True), (True, False)])
async def test_each_of_two_turns_at_once_gets_its_own_steps_and_reply(project, anyio_backend, blocks, locks):
    bot = remembering(blocks=blocks, locks=locks)
    data = await project.record(bot, *TURNS)
    assert [(turn["reply"], len(turn.get("sent", ())), "timing" in turn) for turn in data["turns"]] == [
        ("One.", 0, False),
        ("Two.", 2, False),
        ("Three.", 1, False),
    ]
    report = await check(project.conversation(*data["turns"], expect={"never": "lost-message"}), bot=bot)
    assert ("'Second' was missing from the history" in "".join(report)) != locks


async def test_a_blocking_bot_may_hold_a_lock_while_it_waits_for_the_model(project):
    await project.record(remembering(blocks=True, locks=True), *TURNS, expect={"never": "lost-message"})
    assert "Two." in project.golden("show", "conversations/chat.json").output


async def test_an_agents_adapter_loses_no_message(project):
    agent = pytest.importorskip("pydantic_ai").Agent("openai:gpt-4o-mini", defer_model_check=True)
    assert await project.replies(agent, *TURNS, expect={"never": "lost-message"}) == ["One.", "Two.", "Three."]


async def test_a_rule_of_the_first_turn_sees_its_own_reply_and_the_requests_of_both(project):
    bot = remembering(blocks=False, locks=True)
    await project.record(bot, TURNS[0] | {"expect": {"contains": "One."}}, *TURNS[1:])
    assert "is in a request" in await project.refused(
        bot, TURNS[0] | {"expect": {"requests": {"excludes": "First"}}}, *TURNS[1:]
    )


def test_prune_finds_the_steps_of_turns_that_overlap(project):
    project.configure(
        bot="import golden\nasync def say(text): return (await golden.current().model.complete(text)).text"
    )
    project.conversation(*(turn | {"script": [*turn["script"], "Spare."]} for turn in TURNS))
    assert project.golden("check", "--update", "--prune").returncode == 0
    assert [turn["script"] for turn in project.read()["turns"]] == [turn["script"] for turn in TURNS]


@pytest.mark.parametrize("blocks", [False, True])
async def test_a_user_who_hangs_up_closes_the_stream(project, blocks):
    def blocking(text):
        try:
            yield from "abc"
        finally:
            golden.span("closed")

    async def waiting(text):
        try:
            for piece in "abc":
                yield piece
        finally:
            golden.span("closed")

    bot = blocking if blocks else waiting
    assert await project.replies(bot, {"say": "a", "hang_up": 2}, {"say": "b", "hang_up": 9}) == ["ab", "abc"]
    assert [step["name"] for step in (await check(project.path, bot=bot)).trace] == ["closed", "reply"] * 2


async def test_a_key_that_cannot_apply_is_a_problem(project):
    assert "Remove `hang_up`" in await project.refused(lambda text: text, {"say": "a", "hang_up": 1})
    project.write("chat.py", "while True: print(input())")
    assert "Remove `overlap`" in await project.refused("chat.py", "a", {"say": "b", "overlap": True})
    for turns, error in [
        ([{"say": "a", "overlap": True}], "nothing is said just before it"),
        (["a", {"say": "b", "overlap": True, "wait": 1}], "both 'overlap' and 'wait'"),
        ([{"say": "a", "expect": {"never": "crush"}}], "Did you mean 'crash'"),
    ]:
        with pytest.raises(GoldenError, match=error):
            await check(project.conversation(*turns), bot=str)


def looping(rounds):
    def say(text):
        model = golden.current().model
        calls = sum(len(model.complete_sync(text, tools=TOOLS).tool_calls) for _ in range(rounds))
        return [calls, model.complete_sync(text, tools=TOOLS, tool_choice="none").text]

    return say


async def test_an_answer_for_always_lasts_until_it_does_not_fit_and_an_endless_loop_is_stopped(project):
    script = [{"tool": "look", "times": "always"}, "I give up."]
    assert await project.replies(looping(7), "a", script=script) == [[7, "I give up."]]
    assert "still calling the model after 100 calls" in await project.refused(looping(10**9), "a", script=script)


async def test_a_closing_answer_for_always_is_optional_only_under_a_never_rule(project):
    turn = {"say": "a", "script": ["One.", {"text": "Spare.", "times": "always"}]}
    bot = lambda text: golden.current().model.complete_sync(text).text  # noqa: E731
    assert "never used" in await project.refused(bot, turn)
    await project.record(bot, turn, expect={"never": ["crash", "endless-loop"]})
