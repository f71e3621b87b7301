"""Steps know their call: what happens when the bot adds, removes, moves or rewrites one."""

import json
import re
import shutil
import textwrap

import openai
import pytest
from order_suite import STANDING, changed, recorded_suite, refused, run, update

import golden
from golden import GoldenError, check

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

GUARD, MAIN, TITLE = (
    "Decide whether this is abusive.",
    "You are the clerk of a parcel desk.",
    "Write a title of three words.",
)


def calling(*systems):
    """A bot that makes a call with each system text, and replies with the answer to the main one, or else the last."""

    def say(text):
        answers = {system: golden.current().model.complete_sync(text, system=system).text for system in systems}
        return answers.get(MAIN, answers[systems[-1]])

    return say


def causes(output):
    return len(re.findall(r"^conversations/", output, re.M))


def test_an_added_call_is_one_cause_and_its_standing_step_can_be_pasted(project):
    recorded_suite(project)
    project.edit("bot.py", "BEFORE = []", "BEFORE = [GUARD]")
    assert causes(run(project, "check", code=1)) == 1
    step = textwrap.dedent(re.search(r" +\[\[tool.*?\n\n", refused(project), re.S)[0])
    assert step == '[[tool.golden.steps]]\nwhen = "Decide whether the message is abusive"\ntext = "ok"\n\n'
    project.write("pyproject.toml", (project.root / "pyproject.toml").read_text() + step.replace("ok", "fine"))
    assert causes(update(project)) == 1
    assert [turn["reply"] for turn in project.read("conversations/c1.json")["turns"]] == ["At the depot.", "Welcome."]
    output = run(project, "diff")
    assert "for 1 cause" in output and "a new model call, 'Decide whether" in output
    assert re.search(r"send about [\d,]+ tokens, where they sent [\d,]+: \+", output)
    assert "-> assistant: fine" in run(project, "show", "conversations/c1.json")


def test_a_removed_call_is_one_cause_and_prune_removes_its_own_steps(project):
    recorded_suite(project, guard=True)
    project.edit("bot.py", "BEFORE = [GUARD]", "BEFORE = []")
    output = run(project, "check", code=1)
    assert causes(output) == 1 and "golden check --update --prune" in refused(project)
    assert "golden check --update --prune" in run(project, "check", "--prune", code=2)
    output = update(project, "--prune")
    assert causes(output) == 1 and "removed: 'fine'" in output and "Removed 1 shared prompt" in output
    assert project.read("conversations/c1.json")["turns"][1]["script"] == ["Welcome."]
    assert "for 1 cause" in run(project, "diff")


def test_prune_takes_unused_stubs_and_attempts_and_nothing_while_a_rule_fails(project):
    project.configure(
        'tools = {look = "bot:look"}',
        "import openai\ndef look(): pass\ndef say(text): return [look(), openai.OpenAI(max_retries=0).responses.create(model='m', input=text).output_text]",
    )
    stubs = {"look": [{"returns": 1.50}, {"returns": 2}], "GET https://example.com/*": {"returns": ""}}
    turns = [
        {"say": "a", "stubs": stubs, "script": ["One.", "Two."]},
        {"say": "b", "script": [{"error": 500, "times": 3}]},
    ]
    project.conversation(*turns, expect={"contains": "never"})
    refused(project, "--prune")
    project.conversation(*turns)
    output = update(project, "--prune")
    assert all(text in output for text in ("'Two.'", '{"look": {"returns": 2}}', "example.com"))
    first, second = project.read()["turns"]
    assert (first["script"], first["stubs"], second["script"]) == (
        ["One."],
        {"look": [{"returns": 1.5}]},
        [{"error": 500, "times": 1}],
    )
    run(project, "check")


def test_a_guard_that_fails_closed_is_not_taken_for_a_rewritten_prompt(project):
    """It would take the only step, refuse the user, and leave no step over."""
    recorded_suite(project, 1)
    project.conversation({"say": "Hi", "script": ["Hello."]}, file="conversations/c0.json")
    update(project)
    project.edit("bot.py", "BEFORE = []", "BEFORE = [GUARD]")
    output = refused(project)
    assert "a new model call" in output and "I cannot help" not in run(project, "check", code=1)


@pytest.mark.parametrize("one_script", [False, True])
@pytest.mark.parametrize(
    ("systems", "problem"),
    [
        ((TITLE, GUARD, MAIN), "a new model call, 'Write a title of three words'"),
        ((GUARD, TITLE, MAIN), "a new model call, 'Write a title of three words'"),
        ((GUARD, MAIN, TITLE), "a new model call, 'Write a title of three words'"),
        ((MAIN, TITLE), "a new model call, 'Write a title of three words'"),
        (
            (MAIN.replace("parcel", "large parcel"), GUARD, MAIN),
            "a new model call, 'You are the clerk of a large parcel desk'",
        ),
        ((MAIN,), "no longer makes the model call 'Decide whether this is abusive'"),
        ((GUARD,), "no longer makes the model call 'You are the clerk of a parcel desk'"),
    ],
)
async def test_no_call_keeps_a_step_that_was_meant_for_another(project, one_script, systems, problem):
    turns = [{"say": text, "script": ["fine", f"Answer {text}."]} for text in ("one", "two")]
    keys = {"script": [step for turn in turns for step in turn.pop("script")]} if one_script else {}
    await project.record(calling(GUARD, MAIN), *turns, **keys)
    if systems == (MAIN, TITLE):  # One call went and another came, so the reply alone shows that it was no rewrite.
        systems, problem = (TITLE,), "a new model call"
    report = await check(project.path, update=True, bot=calling(*systems))
    assert report and all(problem in each for each in report)


async def test_calls_that_change_places_keep_their_steps_and_fail(project):
    await project.record(calling(GUARD, MAIN), {"say": "a", "script": ["fine", "Hello."]})
    (problem,) = await check(project.path, bot=calling(MAIN, GUARD))
    assert "order of the model calls" in problem
    assert await check(project.path, update=True, bot=calling(MAIN, GUARD)) == []
    assert project.read()["turns"][0]["reply"] == "Hello."
    assert await check(project.path, bot=calling(MAIN, GUARD)) == []
    assert await check(project.path, bot=calling(GUARD, MAIN))


async def test_prompts_that_are_rewritten_whole_keep_their_steps(project):
    await project.record(calling(GUARD, MAIN), {"say": "a", "script": ["fine", "Hello."]})
    report = await check(project.path, update=True, bot=calling("Flag rude talk.", "Sell stamps, cheerfully."))
    assert (report, len(report.changes), project.read()["turns"][0]["reply"]) == ([], 2, "Hello.")


async def test_a_call_is_known_by_its_template_if_it_has_no_system_text(project):
    def bot(*templates):
        return lambda text: [golden.current().model.complete_sync(each.format(text)).text for each in templates][-1]

    await project.record(bot("Is this message rude at all? {}", "{}"), {"say": "Hi", "script": ["no", "Hello."]})
    (problem,) = await check(project.path, update=True, bot=bot("{}"))
    assert "no longer makes the model call 'Is this message rude at all'" in problem


async def test_steps_that_were_added_by_hand_go_by_order_and_are_then_tied_again(project):
    data = await project.record(calling(MAIN), {"say": "a", "script": ["Hello."]})
    data["turns"][0]["script"].insert(0, "fine")
    project.path.write_text(json.dumps(data))
    assert await check(project.path, update=True, bot=calling(GUARD, MAIN)) == []
    assert "no longer makes" in "".join(await check(project.path, bot=calling(MAIN)))


async def test_an_outage_stays_with_its_call(project):
    def bot(*systems):
        def say(text):
            for system in systems:
                messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
                answer = openai.OpenAI().chat.completions.create(model=system[:3], messages=messages)
            return answer

        return say

    for failure in ([{"error": 500, "times": 2}, "Hello."], [{"error": 500, "times": "always"}]):
        await project.record(bot(GUARD, MAIN), {"say": "a", "script": ["fine", *failure]})
        (problem,) = await check(project.path, update=True, bot=bot(MAIN))
        assert "no longer makes the model call 'Decide whether" in problem


def test_a_step_of_the_file_overrides_a_standing_step(project):
    recorded_suite(project, 1, guard=True)
    project.write("pyproject.toml", (project.root / "pyproject.toml").read_text() + STANDING.replace("fine", "blocked"))
    run(project, "check")
    project.conversation(
        {"say": "Hi", "script": ["Hello.", {"when": "abusive", "text": "fine"}]}, "Rude", file="conversations/c0.json"
    )
    update(project)
    assert [turn["reply"] for turn in project.read("conversations/c0.json")["turns"]] == ["Hello.", "I cannot help."]


@pytest.mark.parametrize(
    ("step", "error"),
    [('text = "a"', "standing step 1 has no 'when'"), ('when = "a"\ntxt = "a"', "standing step 1: unknown key 'txt'")],
)
async def test_a_bad_standing_step_is_named(project, step, error):
    project.configure(f"[[tool.golden.steps]]\n{step}")
    with pytest.raises(GoldenError, match=error):
        await check(project.conversation("a"), bot=str)


def test_record_and_import_leave_out_what_a_standing_step_gives(project, provider):
    recorded_suite(project, 1, guard=True)
    project.write("pyproject.toml", (project.root / "pyproject.toml").read_text() + STANDING)
    project.conversation("Hi", "Rude")
    provider.steps = ["fine", "Hello.", "blocked"]
    assert project.golden("record", "conversations/chat.json", **provider.env).returncode == 0
    overriding = {"when": "whether the message is abusive", "text": "blocked"}
    scripts = [
        [
            {key: step[key] for key in step if key != "usage"} if isinstance(step, dict) else step
            for step in turn["script"]
        ]
        for turn in project.read()["turns"]
    ]
    assert scripts in ([["Hello."], [overriding]], [[{"text": "Hello."}], [overriding]])
    system = {"role": "system", "content": "Say whether the message is abusive"}
    chat = [
        {"role": role, "content": text}
        for said in ("fine", "blocked")
        for role, text in (("user", "Hi"), ("assistant", said))
    ]
    project.write("log.json", json.dumps([system, *chat]))
    run(project, "import", "log.json", "--out", "conversations")
    assert [turn["script"] for turn in project.read("conversations/log-001.json")["turns"]] == [[], [overriding]]


@pytest.mark.parametrize(
    ("old", "new", "command"),
    [('"name": "track"', '"name": "trace"', "track trace"), ('"number"', '"code"', "track.number code")],
)
def test_a_rename_is_one_cause_and_one_command(project, old, new, command):
    recorded_suite(project)
    project.edit("bot.py", old, new)
    assert causes(run(project, "check", code=1)) == 1
    assert f"golden rename {command}\n" in refused(project)
    run(project, "rename", *command.split())
    assert causes(update(project)) == 1
    output = run(project, "diff")
    assert "for 1 cause" in output and "WEAKER" not in output
    assert not any(b"No such tool" in (project.root / "conversations" / name).read_bytes() for name in changed(project))


def test_an_optional_argument_that_was_renamed_is_refused_too(project):
    recorded_suite(project, 1)
    project.edit("bot.py", '{"number": {"type": "integer"}}, "required": ["number"]', '{"code": {"type": "integer"}}')
    assert "golden rename track.number code" in refused(project)


async def test_turning_caching_off_is_one_cause(project):
    anthropic = pytest.importorskip("anthropic")

    def bot(marker, last_line="Be brief."):
        def start():
            history = []

            def say(text):
                last = {"role": "user", "content": [{"type": "text", "text": text} | marker]}
                tools = [{"name": "track", "input_schema": {"type": "object"}} | marker]
                system = [{"type": "text", "text": f"{MAIN}\n{last_line}"} | marker]
                answer = anthropic.Anthropic().messages.create(
                    model="m", max_tokens=9, system=system, tools=tools, messages=[*history, last]
                )
                history.extend([{"role": "user", "content": text}, {"role": "assistant", "content": answer.content}])
                return answer

            return say

        return start

    await project.record(
        bot({"cache_control": {"type": "ephemeral"}}), *({"say": text, "script": ["Ok."]} for text in "abc")
    )
    (problem,) = await check(project.path, bot=bot({}))
    assert "prompt caching:" in problem
    _, edit = await check(project.path, bot=bot({}, "Be long."))
    assert "Be [-brief-]{+long+}." in edit


def translating(*languages):
    def say(text):
        ask = golden.current().model.complete_sync
        return {
            each: ask(
                text,
                system=f"You work for Acme, a firm of some size.\nBe polite and keep it short.\nTranslate to {each}.",
            ).text
            for each in languages
        }

    return say


async def test_a_new_call_that_shares_a_preamble_is_named_by_its_own_words(project):
    await project.record(translating("French", "German"), {"say": "Hello", "script": ["Bonjour", "Hallo"]})
    new = translating("Spanish", "French", "German")
    for settings in ("", '[[tool.golden.steps]]\nwhen = "You work for"\ntext = "Hola"'):
        project.configure(settings)
        (problem,) = await check(project.path, update=True, bot=new)
        assert 'when = "Translate to Spanish"' in problem
    project.configure('[[tool.golden.steps]]\nwhen = "Translate to Spanish"\ntext = "Hola"')
    assert await check(project.path, update=True, bot=new) == []
    assert project.read()["turns"][0]["reply"] == {"Spanish": "Hola", "French": "Bonjour", "German": "Hallo"}


async def test_steps_keep_their_order_when_the_shared_prompts_are_lost(project):
    await project.record(translating("French", "German"), {"say": "Hello", "script": ["Bonjour", "Hallo"]})
    assert await check("conversations", update=True, bot=translating("German", "French")) == []
    shutil.rmtree(project.root / "conversations/_prompts")
    assert await check("conversations", update=True, bot=translating("German", "French")) == []
    assert project.read()["turns"][0]["reply"] == {"French": "Bonjour", "German": "Hallo"}


def test_prune_removes_nothing_while_the_prompts_are_lost(project):
    recorded_suite(project, 1, guard=True)
    shutil.rmtree(project.root / "conversations/_prompts")
    project.conversation(
        {"say": "Hi", "script": ["fine", "Hello.", "Spare."]},
        prompts={"main": {"shared": "gone"}},
        file="conversations/c0.json",
    )
    assert "is missing" in refused(project, "--prune")


def test_prune_keeps_a_step_whose_call_a_standing_step_took(project):
    recorded_suite(project, 1, guard=True)
    project.write("pyproject.toml", (project.root / "pyproject.toml").read_text() + STANDING)
    project.conversation({"say": "Tell me whether the message is abusive", "script": ["It is not."]})
    assert "the standing step for 'whether the message is abusive' answered a call" in refused(project, "--prune")


async def test_a_short_message_does_not_cut_up_the_name_of_a_call(project):
    def bot(*templates):
        return lambda text: [golden.current().model.complete_sync(each.format(text)).text for each in templates][-1]

    await project.record(bot("{}"), {"say": "a", "script": ["Hello."]})
    assert 'when = "Classify what was said"' in "".join(
        await check(project.path, bot=bot("Classify what was said: {}", "{}"))
    )
