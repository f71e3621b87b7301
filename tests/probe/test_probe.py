"""`golden probe`: whom it blames, what it leaves alone, and how it reports."""

import json
import shutil
import sys

import pytest
from conftest import ROOT
from order_suite import run, snapshot, update, write_suite

from golden import check

pytestmark = pytest.mark.slow

ASK = """
    import asyncio, httpx, json, openai, os, subprocess, time
    def ask(text, **settings):
        messages = text if isinstance(text, list) else [{"role": "user", "content": text}]
        return openai.OpenAI(max_retries=0).chat.completions.create(model="m", messages=messages, **settings).choices[0].message.content
"""
HELLO = {"say": "Hello there", "script": ["Good morning to you."]}
PAYING = HELLO | {"stubs": {"POST https://bank.example.com/*": {"returns": {}}}}


def probe(project, *args):
    result = project.golden("probe", "--json", "found.json", *args, PYTHONDONTWRITEBYTECODE="1")
    found = project.read("found.json")
    found["bugs"] = [each["id"] for each in found["findings"] if each["bug"]]
    found["notes"] = [each["id"] for each in found["findings"] if not each["bug"]]
    return found | {"code": result.returncode, "output": result.output}


def probed(project, bot, *turns, settings="", args=()):
    project.configure(settings, ASK + "    " + bot.strip() + "\n")
    project.conversation(*turns or [HELLO])
    return probe(project, *args)


@pytest.fixture
def ferry(project):
    shutil.copy(ROOT / "conversations/_ferry/bot.py", project.root)
    project.write("conversations/refund.json", (ROOT / "conversations/_ferry/refund.json").read_bytes())
    project.configure('bots = {ferry = "bot:Ferry.say"}\ntools = {refund = "bot:refund"}')
    return project


def test_the_example_has_four_bugs_and_the_other_examples_none(project):
    project.examples()
    found = probe(project, "conversations/_ferry")
    assert found["bugs"] == ["crash:answer", "refused-request:result-without-call", "endless-loop", "repeated-action"]
    crash = found["findings"][0]
    assert (crash["path"], crash["turn"], crash["line"]) == (
        "conversations/_ferry/refund.json",
        1,
        "conversations/_ferry/bot.py:36",
    )
    assert probe(project)["code"] == 0


@pytest.mark.anyio
async def test_a_saved_finding_is_short_and_is_never_overwritten(ferry):
    run(ferry, "probe", "--save", "found", code=1)
    saved = {path: path.read_bytes() for path in (ferry.root / "found").iterdir()}
    assert len(saved) == 4
    for content in saved.values():
        data = json.loads(content)
        turns = data.pop("turns")
        assert "the rule 'never' fails" in "".join(await check(ferry.conversation(*turns, file="tried.json", **data)))
        for position in range(len(turns)) if turns[1:] else ():
            shorter = ferry.conversation(*turns[:position], *turns[position + 1 :], file="tried.json", **data)
            assert "the rule 'never' fails" not in "".join(await check(shorter))
    edited = ferry.write("found/crash.json", "edited")
    run(ferry, "probe", "--save", "found", code=1)
    assert edited.read_text() == "edited" and (ferry.root / "found/crash-2.json").read_bytes() == saved[edited]
    assert len(list((ferry.root / "found").iterdir())) == 5


def test_a_finding_can_be_ignored_by_its_kind_or_its_name(ferry):
    settings = (ferry.root / "pyproject.toml").read_text() + "\n[tool.golden.probe]\nread_only = ['refund']\n"
    ferry.write("pyproject.toml", settings + "ignore = ['crash:answer', 'refused-request', 'endless-loop:other']")
    found = probe(ferry)
    assert (found["bugs"], found["ignored"]) == (["endless-loop"], 2)
    ferry.write("pyproject.toml", settings + "ignore = ['crush']")
    assert "Did you mean 'crash'?" in run(ferry, "probe", code=2)


def test_like_conversations_add_only_their_plain_plays_and_nothing_is_written(project):
    write_suite(project, 1)
    one = probe(project)
    write_suite(project, 6)
    before = snapshot(project)
    six = probe(project)
    assert (six["plays"], six["bugs"], snapshot(project)) == (one["plays"] + 5, one["bugs"], before)
    assert probe(project) == six


SOUND = {
    "lets the error out": "def say(text): return ask(text)",
    "raises on purpose": """
    def say(text):
        if not (said := ask(text)):
            raise ValueError("The model said nothing.")
        return said""",
    "rests after a failure": """
    until = 0
    def say(text):
        global until
        try:
            return "Resting." if time.time() < until else ask(text)
        except openai.APIError:
            until = time.time() + 600""",
    "answers a repeat from a cache": """
    seen = set()
    def say(text):
        is_new = text not in seen
        seen.add(text)
        return ask(text) if is_new else "You said that."
    """,
    "keeps one message": """
    last = []
    async def say(text):
        last[:] = [{"role": "user", "content": text}]
        client = openai.AsyncOpenAI()
        await client.responses.create(model="m", input=[*kept, *last])
        kept[:] = [{"role": "user", "content": text}]
    kept = []""",
    "turns a second message away": """
    history, lock = [], asyncio.Lock()
    async def say(text):
        if lock.locked():
            return "One at a time, please."
        async with lock:
            history.append({"role": "user", "content": text})
            return (await openai.AsyncOpenAI().responses.create(model="m", input=history)).output_text""",
    "makes a call that no conversation has": """
    turns = []
    def say(text):
        turns.append(text)
        if len(turns) == 9:
            json.loads(ask([{"role": "system", "content": "Sum this chat up as JSON."}]))
        return ask(text)""",
}


@pytest.mark.parametrize("habit", SOUND)
def test_a_sound_bot_is_not_blamed(project, habit):
    found = probed(project, SOUND[habit])
    assert (found["code"], found["bugs"]) == (0, []), found["output"]


@pytest.mark.parametrize(
    ("request_", "bugs"),
    [
        ('httpx.post("https://bank.example.com/pay")', ["repeated-action"]),
        ('httpx.post("https://bank.example.com/pay", headers={"Idempotency-Key": "order 7"})', []),
        ('httpx.get("https://bank.example.com/pay")', []),
    ],
)
def test_a_request_that_is_sent_again_is_a_bug_unless_that_is_harmless(project, request_, bugs):
    bot = f"""
    def say(text):
        for _ in range(2):
            try:
                return {request_} and ask(text)
            except openai.APIError, httpx.HTTPError:
                pass"""
    assert probed(project, bot, HELLO | {"stubs": {"* https://bank.example.com/*": {"returns": {}}}})["bugs"] == bugs


@pytest.mark.parametrize(
    ("system", "is_noted"), [("f'It is {now}.\\n{RULES}'", True), ("f'{RULES}\\nIt is {now}.'", False)]
)
def test_the_time_ahead_of_a_long_prompt_is_noted(project, system, is_noted):
    bot = f"""
    RULES = "Be kind to everyone. " * 300
    def say(text):
        now = time.strftime("%H:%M")
        return ask([{{"role": "system", "content": {system}}}, {{"role": "user", "content": text}}])"""
    assert ("cache-missed" in probed(project, bot)["notes"]) == is_noted


def test_a_tool_that_no_conversation_calls_is_noted(project):
    found = probed(
        project, "def say(text): return ask(text, tools=[{'type': 'function', 'function': {'name': 'cancel'}}])"
    )
    assert found["code"] == 0 and "No conversation calls cancel" in found["output"]


@pytest.mark.parametrize("kind", ["host", "file", "command"])
def test_nothing_real_is_reached_unless_that_is_allowed(project, dev_server, kind):
    action = {
        "host": f"httpx.post('{dev_server.url}')",
        "file": "open('real.txt', 'a').write('x')",
        "command": f'subprocess.run([{sys.executable!r}, \'-Sc\', \'open("real.txt", "a").write("x")\'])',
    }[kind]
    settings = f"allow_hosts = ['127.0.0.1:{dev_server.port}']\nallow_writes = ['real.txt']"

    def was_reached():
        return bool(dev_server.connections) or (project.root / "real.txt").exists()

    found = probed(project, f"def say(text): return [{action}] and ask(text)", settings=settings)
    assert (found["code"], found["skipped"][0]["path"]) == (2, "conversations/chat.json") and "--allow-real" in found[
        "output"
    ]
    on_failure = f"def say(text):\n        try: return ask(text)\n        except openai.APIError: {action}"
    found = probed(project, on_failure, settings=settings)
    assert (found["code"], was_reached()) == (
        0,
        False,
    ) and "Stopped conversations/chat.json turn 1, when model call 1 fails" in found["output"]
    assert probed(project, on_failure, settings=settings, args=["--allow-real"])["stopped"] == [] and was_reached()


def test_a_conversation_that_does_not_play_is_skipped_and_named(project):
    found = probed(project, "def say(text): return ask(text)", "No script")
    assert found["code"] == 2 and "Skipped conversations/chat.json: model call 1 has no step" in found["output"]


def test_what_golden_does_for_an_agent_is_not_held_against_it(project):
    pytest.importorskip("pydantic_ai")
    found = probed(project, "import pydantic_ai\n    say = pydantic_ai.Agent('openai:gpt-4o-mini')")
    assert (found["bugs"], "unbounded-history" in found["notes"]) == ([], False)
    assert "golden that carries an agent's history" in found["output"]


def test_every_report_hides_secrets_and_keeps_text_as_text(project):
    bot = "def say(text): return ask(text) or {}['<script>```\\x1b[2J' + os.environ['SHOP_API_KEY']]"
    settings = "env = {SHOP_API_KEY = 'made-up-1a2b3c4d5e'}"
    found = probed(project, bot, settings=settings, args=["--markdown", "r.md", "--html", "r.html", "--save", "found"])
    texts = [
        found["output"],
        *((project.root / name).read_text() for name in ("found.json", "r.md", "r.html", "found/crash.json")),
    ]
    assert not any("1a2b3c4d5e" in text or "\x1b" in text for text in texts)
    assert (
        "<SHOP_API_KEY>" in texts[0]
        and "````text" in texts[2]
        and "<script>" not in texts[3]
        and "&lt;script&gt;" in texts[3]
    )


def test_a_saved_finding_overrides_a_standing_step(project):
    bot = """
    def say(text):
        return ask([{"role": "system", "content": "Screen this."}]).strip() and ask(text)"""
    found = probed(
        project, bot, settings="steps = [{when = 'Screen this', text = 'ok'}]", args=["--save", "conversations"]
    )
    assert found["bugs"] == ["crash:say"]
    project.edit("bot.py", ".strip() and", " and")
    update(project, "--prune")
    assert project.read("conversations/crash.json")["turns"][0]["script"][0] == {"text": None, "when": "Screen this"}


def test_a_saved_finding_keeps_the_stub_of_a_tool_that_only_the_mended_bot_reaches(project):
    bot = """
        import golden
        def refund(): raise SystemExit("the real tool ran")
        def say(text):
            golden.current().model.complete_sync(text).text.split()[0]
            return refund()
    """
    project.configure('tools = {refund = "bot:refund"}', bot)
    project.conversation({"say": "a", "script": ["b"], "reply": "done"}, stubs={"refund": {"returns": "done"}})
    assert project.golden("probe", "--save", "conversations/found").returncode == 1
    project.edit("bot.py", ".split()[0]", "")
    result = project.golden("check", "--update", "--prune")
    assert result.returncode == 0, result.output
    assert project.read("conversations/found/crash.json")["turns"][-1]["reply"] == "done"


def test_a_tasks_unread_error_is_not_blamed_on_a_later_turn(project):
    bot = """
    tasks = []
    async def summarise(text): await openai.AsyncOpenAI(max_retries=0).chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
    async def say(text):
        tasks.append(asyncio.create_task(summarise(text)))
        return "Noted."
    """
    assert "no-recovery" not in probed(project, bot, HELLO, HELLO)["bugs"]
