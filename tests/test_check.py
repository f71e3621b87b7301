"""`check` and its report."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

import golden
from golden import GoldenError, check

pytestmark = pytest.mark.anyio

MINE = {
    "name": "first",
    "script": ["We open at nine.", {"error": "ServerError"}, "Back again."],
    "options": {"safety": {"disclosure": None}},
    "turns": [{"say": "When do you open?"}, {"say": "And on Sundays?"}, {"say": "Are you there?"}, {"say": "/help"}],
}


def echo(text):
    return text


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_from_a_typed_file_to_a_failing_test(tmp_path, monkeypatch, anyio_backend):
    monkeypatch.chdir(ROOT)
    path = tmp_path / "mine.json"
    path.write_text(json.dumps(MINE))

    assert (await check(path))[
        0
    ] == "mine.json turn 1 ('When do you open?'):\n  not recorded yet; got: 'We open at nine.'"
    assert path.read_text() == json.dumps(MINE)

    assert await check(path, update=True) == []
    data = json.loads(path.read_text())
    *replies, help_text = [turn["reply"] for turn in data["turns"]]
    assert replies == ["We open at nine.", "", "Back again."]
    assert help_text.startswith("Commands:\n/remember")
    assert (await check(path) or "passes") == "passes"

    data["turns"][3]["reply"] = "Commands: just ask me anything!"
    path.write_text(json.dumps(data))
    assert await check(path) == [
        f"mine.json turn 4 ('/help'):\n  expected: 'Commands: just ask me anything!'\n  got:      {help_text!r}"
    ]


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_the_same_script_through_the_real_sdk_with_retries_on(project, anyio_backend):
    def factory():
        import openai

        client = openai.AsyncOpenAI()

        async def say(text):
            completion = await client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
            return completion.choices[0].message

        return say

    replies = await project.replies(factory, *MINE["turns"][:3], script=MINE["script"])
    assert replies == ["We open at nine.", "", "Back again."]
    trace = (await check(project.path, bot=factory)).trace
    assert [step["attempts"] for step in trace if step["name"] == "model"] == [1, 3, 1]


async def test_a_report_is_a_sequence_of_problems(project):
    report = await check(project.conversation({"say": "a", "reply": "b"}, {"say": "c", "reply": "d"}), bot=echo)
    assert len(report) == 2
    assert report == tuple(report)
    assert report == list(report) == report[:] != []
    assert report[1].startswith("chat.json turn 2 ('c'):")
    assert (report.quality_ok, report.sla_ok, report.changes) == (False, True, [])


@pytest.mark.parametrize(
    ("recorded", "returned"),
    [("Done.", "Done.\n\n"), (1, True), (1, 1.0), (0, None), ("", None), ([], {}), ({"__a": 1}, {"__a": 2}), ("1", 1)],
)
async def test_nothing_is_normalised_away(project, recorded, returned):
    report = await check(project.conversation({"say": "x", "reply": recorded}), bot=lambda text: returned)
    assert len(report) == 1
    expected, got = (line.split(":", 1)[1].strip() for line in report[0].splitlines()[1:3])
    assert expected != got


async def test_the_same_change_to_two_replies_is_reported_for_each(project):
    assert len(await check(project.conversation(*[{"say": "a", "reply": "b"}] * 2), bot=echo)) == 2


async def test_a_missing_reply_is_not_an_empty_one(project):
    assert "not recorded" in (await check(project.conversation("x"), bot=lambda text: ""))[0]
    assert "not recorded" in (await check(project.conversation("x", format=1), bot=lambda text: ""))[0]


async def test_a_file_that_compares_nothing_fails(project):
    assert await check(project.conversation({"wait": 5}), bot=echo) == [
        "chat.json:\n  nothing is recorded, so nothing was compared."
    ]


async def ask(text):
    return (await golden.current().model.complete([{"role": "user", "content": text}], temperature=1)).text


async def test_a_typed_file_compares_the_keys_it_has_and_a_recorded_one_all(project):
    turn = {"say": "a", "script": ["b"], "reply": "b"}
    assert await check(project.conversation(turn), bot=ask) == []
    assert "number of model calls" in (await check(project.conversation(turn, format=1), bot=ask))[0]
    assert await check(project.conversation(turn | {"sent": [[{"user": "a"}]]}), bot=ask) == []
    assert "user message" in (await check(project.conversation(turn | {"sent": [[{"user": "z"}]]}), bot=ask))[0]
    prompts = {"main": {"settings": {"temperature": 2}}}
    assert "temperature" in (await check(project.conversation(turn, prompts=prompts), bot=ask))[0]


@pytest.mark.parametrize(
    ("name", "temperature", "problem"), [("main", 1, None), ("any", 1, None), ("any", 2, "the bot did not use it")]
)
async def test_a_typed_prompt_must_be_one_that_the_bot_used(project, name, temperature, problem):
    prompts = {name: {"settings": {"temperature": temperature}}}
    report = await check(project.conversation({"say": "a", "script": ["b"], "reply": "b"}, prompts=prompts), bot=ask)
    assert [problem in each for each in report] == ([True] if problem else [])


async def test_a_typed_request_needs_its_prompt_if_the_file_has_any(project):
    turn = {"say": "a", "script": ["b"], "reply": "b", "sent": [[{"user": "a"}]]}
    assert "'main' is not recorded" in (await check(project.conversation(turn, prompts={}), bot=ask))[0]


async def test_a_typed_slice_cuts_from_a_request_that_is_not_in_the_file(project):
    async def second(text):
        history = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}][: len(text)]
        return (await golden.current().model.complete(history)).text

    turns = [{"say": say, "script": ["b"], "reply": "b"} for say in ("1", "22")]
    assert await check(project.conversation(turns[0], turns[1] | {"sent": [["..."]]}, {"wait": 1}), bot=second) == []


async def test_a_wait_in_which_the_bot_starts_to_call_the_model_fails(project):
    async def say(text):
        say.task = asyncio.create_task(later())

    async def later():
        await asyncio.sleep(1)
        await ask("Are you there?")

    path = project.conversation({"say": "a", "reply": None}, {"wait": 5, "script": ["b"]}, format=1)
    assert "number of model calls" in (await check(path, bot=say))[0]
    assert "'max_calls' fails" in await project.refused(say, "a", {"wait": 5, "script": ["b"]}, expect={"max_calls": 0})


@pytest.mark.parametrize(("rule", "verdicts"), [({"max_calls": 0}, (True, False)), ({"excludes": "b"}, (False, True))])
async def test_a_folders_verdicts_are_those_of_its_worst_file(project, rule, verdicts):
    turn = {"say": "a", "script": ["b"], "reply": "b"}
    project.conversation(turn)
    project.conversation(turn, expect=rule, file="conversations/bad.json")
    report = await check("conversations", bot=ask)
    assert (report.quality_ok, report.sla_ok) == verdicts


async def test_an_exception_that_comes_or_goes_is_a_difference(project):
    async def forgiving(text):
        try:
            return await ask(text)
        except golden.ServerError:
            return ""

    turn = {"say": "a", "script": [{"error": "ServerError"}]}
    await project.record(ask, turn)
    assert "raised:\n  expected: 'ServerError'\n  got:      (nothing)" in (await check(project.path, bot=forgiving))[0]
    await project.record(forgiving, turn)
    assert "raised:\n  expected: (nothing)\n  got:      'ServerError'" in (await check(project.path, bot=ask))[0]


async def test_a_folder_is_checked_whole_though_a_file_in_it_is_bad(project):
    project.write("conversations/a.json", "{")
    project.write("conversations/_draft.json", "{")
    good = project.conversation("x", file="conversations/deep/b.json")
    with pytest.raises(GoldenError, match=r"a\.json: line 1") as error:
        await check("conversations", update=True, bot=echo)
    assert "draft" not in str(error.value)
    assert await check(good, bot=echo) == []


@pytest.mark.parametrize(("path", "message"), [("empty", "nothing to check"), ("mispelt", "no such file or folder")])
async def test_nothing_to_check_is_an_error(project, path, message):
    Path("empty").mkdir()
    with pytest.raises(GoldenError, match=message):
        await check(path, bot=echo)


@pytest.mark.parametrize("update", ["no", "false"])
async def test_a_mistaken_update_argument_writes_nothing(project, update):
    with pytest.raises(GoldenError, match="True, False or 'never'"):
        await check(project.conversation("x"), update=update, bot=echo)


async def test_outside_any_test_an_unread_report_goes_to_standard_error(project):
    project.conversation({"say": "a", "reply": "b"})
    script = "import asyncio, golden; report = asyncio.run(golden.check('conversations', bot=lambda text: text))"
    assert "expected: 'b'" in project.run(sys.executable, "-c", script).stderr
    assert project.run(sys.executable, "-c", script + "; len(report)").stderr == ""


def test_the_public_names():
    errors = "AuthError BadRequest ConnectionError ContextTooLong GoldenError ModelError Overloaded RateLimit"
    assert set(golden.__all__) == {
        *errors.split(),
        *["ServerError", "Timeout", "Answer", "Report", "agent", "check", "current", "means", "span"],
    }
    assert all(getattr(golden, name) for name in golden.__all__)


def test_a_pass_imports_no_sdk_no_http_client_and_no_deepdiff():
    script = (
        "import asyncio, golden, sys; assert not asyncio.run(golden.check('conversations/shop')); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "golden.checking" in modules
    assert not {"openai", "httpx", "httpx2", "aiohttp", "requests", "deepdiff", "trio"} & set(modules)
