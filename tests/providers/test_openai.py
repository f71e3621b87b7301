"""Scripts, through the real OpenAI SDK."""

import asyncio
import json
import time

import httpx
import openai
import pytest

from golden import check

pytestmark = pytest.mark.anyio


def user(text):
    return [{"role": "user", "content": text}]


def ask(text, **client):
    return openai.OpenAI(**client).chat.completions.create(model="m", messages=user(text)).choices[0].message.content


def asker(**client):
    return lambda text: ask(text, **client)


def model_steps(report):
    return [step for step in report.trace if step["name"] == "model"]


async def test_httpx_and_httpx2_sync_and_async_record_alike(project):
    def asker_async(**client):
        async def say(text):
            completion = await openai.AsyncOpenAI(**client).chat.completions.create(model="m", messages=user(text))
            return completion.choices[0].message.content

        return say

    await project.record(asker(), "a", script=["b"])
    for bot in (asker(http_client=httpx.Client()), asker_async(), asker_async(http_client=httpx.AsyncClient())):
        assert await check(project.path, bot=bot) == []


def test_a_client_built_at_import_or_imported_in_mid_turn_needs_no_key(project):
    call = 'chat.completions.create(model="m", messages=[]).choices[0].message.content'
    project.conversation({"say": "a", "script": ["b"], "reply": "b"})
    for bot in (
        f"import openai\nclient = openai.OpenAI()\ndef say(text): return client.{call}",
        f"def say(text):\n    import openai\n    return openai.OpenAI().{call}",
    ):
        project.configure(bot=bot)
        assert project.golden("check", OPENAI_API_KEY="").returncode == 0


async def test_streamed_or_not_the_answer_and_the_recording_are_the_same(project):
    def bot(stream):
        def say(text):
            chat = openai.OpenAI(_strict_response_validation=True).chat.completions
            history, seen = user(text), []
            for _ in range(2):
                if stream:
                    with chat.stream(model="m", messages=history, stream_options={"include_usage": True}) as events:
                        completion = events.get_final_completion()
                else:
                    completion = chat.create(model="m", messages=history)
                choice = completion.choices[0]
                calls = [[call.function.name, call.function.arguments] for call in choice.message.tool_calls or ()]
                seen.append([choice.message.content, calls, choice.finish_reason, completion.usage.total_tokens])
                history.append(choice.message.model_dump())
                history += [
                    {"role": "tool", "tool_call_id": call.id, "content": ""} for call in choice.message.tool_calls or ()
                ]
            return seen

        return say

    tools = [{"tool": "f", "args": {"city": "Zürich"}}, {"tool": "g", "args": "{broken"}]
    script = [
        {"text": "One moment.", "tools": tools, "mistake": True, "usage": {"input": 5, "output": 2}},
        " Done,  now.\n",
    ]
    turn = (await project.record(bot(False), "a", script=script))["turns"][0]
    assert turn["reply"][0] == ["One moment.", [["f", '{"city": "Zürich"}'], ["g", "{broken"]], "tool_calls", 7]
    assert turn["sent"][1][0] == "..."
    assert await check(project.path, bot=bot(True)) == []


async def test_a_bot_that_drops_its_history_fails_showing_what_is_no_longer_sent(project):
    def remembering():
        history = []

        def say(text):
            history.extend(user(text))
            history.append(openai.OpenAI().chat.completions.create(model="m", messages=history).choices[0].message)
            return history[-1].content

        return say

    await project.record(remembering, "I am Ana", "Who am I?", script=["Hello", "Ana"])
    assert await check(project.path, bot=asker()) == [
        "chat.json turn 2 ('Who am I?'), request 1:\n"
        '  no longer sent: {"user": "I am Ana"}\n'
        '  no longer sent: {"assistant": "Hello"}'
    ]


async def test_a_step_left_over_fails(project):
    assert "chat.json:\n  step 2 of the script was never used." in await project.refused(
        asker(), "a", script=["b", "c"]
    )
    problems = await project.refused(asker(), {"say": "a", "script": ["b", "c"]}, {"say": "d", "script": ["e"]})
    assert problems.startswith("chat.json turn 1 ('a'):\n  step 2 of the script was never used.")


async def test_a_call_with_no_step_fails_though_the_bot_swallows_the_error(project):
    def say(text):
        try:
            return ask(text) + ask(text)
        except Exception:
            return "Sorry"

    assert "turn 1 ('a'):\n  model call 2 has no step" in await project.refused(say, "a", script=["b"])
    assert await check(project.conversation({"say": "a", "script": ["b"], "reply": "Sorry"}), bot=say)


@pytest.mark.parametrize(
    ("error", "raised", "attempts"),
    [
        ("ServerError", "InternalServerError", 3),
        ("RateLimit", "RateLimitError", 3),
        ("Overloaded", "InternalServerError", 3),
        ("Timeout", "APITimeoutError", 3),
        ("ConnectionError", "APIConnectionError", 3),
        ("AuthError", "AuthenticationError", 1),
        ("BadRequest", "BadRequestError", 1),
        ("ContextTooLong", "BadRequestError", 1),
        (404, "NotFoundError", 1),
    ],
)
async def test_an_error_fails_one_call_retries_and_all(project, error, raised, attempts):
    turns = (await project.record(asker(), "a", "a", script=[{"error": error}, "b"]))["turns"]
    assert (turns[0]["raised"], len(turns[0]["sent"]), turns[1]["reply"]) == (raised, 1, "b")
    assert [step["attempts"] for step in model_steps(await check(project.path, bot=asker()))] == [attempts, 1]


async def test_the_sdk_backs_off_on_the_fake_clock_and_recovers(project):
    def say(text):
        started = time.time()
        return [ask(text), time.time() - started]

    script = [{"error": "RateLimit", "times": 2, "retry_after": 30}, "b"]
    assert await project.replies(say, "a", script=script) == [["b", 60.0]]
    ((_, waited),) = await project.replies(say, "a", script=[{"error": 500, "times": 2}, "b"])
    assert 1.125 <= waited <= 1.5


async def test_attempts_that_never_come_are_left_over(project):
    assert "2 of its attempts never came" in await project.refused(asker(), "a", script=[{"error": 500, "times": 5}])


async def test_the_bots_own_retry_is_a_new_call(project):
    def say(text):
        for _ in range(3):
            try:
                return ask(text)
            except openai.APIError:
                time.sleep(60)

    turn = (await project.record(say, "a", script=[{"error": 500}, {"error": "Timeout"}, "b"]))["turns"][0]
    assert (turn["reply"], len(turn["sent"])) == ("b", 3)


async def test_always_fails_a_model_until_the_turn_ends_and_a_fallback_takes_the_next_step(project):
    def say(text):
        for model in ("big", "big", "small"):
            try:
                return [model, openai.OpenAI().chat.completions.create(model=model, messages=user(text)).id > ""]
            except openai.APIError:
                pass

    script = [{"error": "Overloaded", "times": "always"}, "b", "c"]
    assert await project.replies(say, "a", "b", script=script) == [["small", True], ["big", True]]


async def test_latency_past_the_clients_timeout_is_a_timeout(project):
    bot = asker(timeout=10, max_retries=0)
    turns = (await project.record(bot, "a", "b", script=[{"text": "x", "latency": n} for n in (9, 11)]))["turns"]
    assert (turns[0]["reply"], turns[1]["raised"]) == ("x", "APITimeoutError")
    assert [turn.seconds for turn in (await check(project.path, bot=bot)).turns] == [9, 10]


@pytest.mark.parametrize(("error", "raised"), [("ServerError", "APIError"), ("ConnectionError", "APIConnectionError")])
async def test_a_stream_can_break(project, error, raised):
    def say(text):
        pieces = []
        try:
            for chunk in openai.OpenAI().chat.completions.create(model="m", messages=user(text), stream=True):
                pieces.append(chunk.choices[0].delta.content)
        except openai.APIError as error:
            return ["".join(pieces), type(error).__name__]

    assert await project.replies(say, "a", script=[{"text": "We were", "error": error}]) == [["We were", raised]]


async def test_calls_made_side_by_side_find_their_steps_in_any_order(project):
    def bot(cities):
        async def say(text):
            chat = openai.AsyncOpenAI().chat.completions
            answers = await asyncio.gather(*(chat.create(model="m", messages=user(city)) for city in cities))
            return {city: answer.choices[0].message.content for city, answer in zip(cities, answers, strict=True)}

        return say

    script = [{"when": "Oslo", "text": "snow"}, {"when": "Rome", "text": "sun"}]
    assert await project.replies(bot(["Rome", "Oslo"]), "a", script=script) == [{"Rome": "sun", "Oslo": "snow"}]
    assert await check(project.path, bot=bot(["Oslo", "Rome"])) == []
    assert "`when` of no step" in "".join(await check(project.path, bot=bot(["Oslo", "Lima"])))


async def test_tools_on_threads_are_steady_and_swapped_results_fail(project):
    def bot(swap):
        client = openai.AsyncOpenAI(api_key="none")

        async def say(text):
            message = (await client.chat.completions.create(model="m", messages=user(text))).choices[0].message
            calls = message.tool_calls
            found = await asyncio.gather(*(asyncio.to_thread(json.loads, call.function.arguments) for call in calls))
            ids = [call.id for call in calls][:: -1 if swap else 1]
            results = [{"role": "tool", "tool_call_id": i, "content": f["n"]} for i, f in zip(ids, found, strict=True)]
            return await client.chat.completions.create(model="m", messages=[*user(text), message, *results])

        return say

    steady = bot(swap=False)
    await project.record(
        steady, "a", script=[{"tools": [{"tool": "f", "args": {"n": n}} for n in "12"], "mistake": True}, "b"]
    )
    assert [await check(project.path, bot=steady) for _ in range(50)] == [[]] * 50
    assert await check(project.path, bot=bot(swap=True))


async def test_an_endpoint_that_golden_does_not_know_is_a_problem(project):
    def say(text):
        try:
            openai.OpenAI().models.list()
        except openai.APIError:
            return "fine"

    assert "GET /v1/models, which golden cannot answer" in await project.refused(say, "a")


async def test_a_bot_that_returns_the_whole_answer_in_place_of_its_text_fails(project):
    await project.record(asker(), "a", script=["b"])
    report = await check(
        project.path, bot=lambda text: openai.OpenAI().chat.completions.create(model="m", messages=user(text))
    )
    assert report == [
        "chat.json turn 1 ('a'), called:\n  expected: []\n" + '  got:      [{"returned": ["an answer of openai"]}]'
    ]
