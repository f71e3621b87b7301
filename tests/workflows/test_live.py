"""`golden check --live` and `golden record`, against a provider on loopback."""

import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress

import pexpect
import pytest
import sdk_bots
from sdk_matrix import BOTS, TOOLS

BOT = """
    import datetime, openai
    def search(query): return "live " + query
    def say(text):
        if text == "/time": return f"{datetime.datetime.now():%H:%M}"
        if text == "/search": return [search("a"), search("b")]
        messages = [{"role": "user", "content": text}]
        try:
            return openai.OpenAI().chat.completions.create(model=MODEL, messages=messages, max_tokens=20)
        except openai.APIError:
            return "Sorry"
    MODEL = "m"
"""
WATCHED = 'allow_hosts = []\ntools = {search = "bot:search"}'


def test_a_live_run_checks_the_rules_alone_and_writes_nothing(project, provider):
    project.configure(WATCHED, BOT)
    project.conversation(
        {"say": "a", "script": ["scripted", "unused"], "reply": "stale", "expect": {"contains": "real"}},
        {"say": "b", "script": [{"error": 500}], "expect": {"contains": "Sorry"}},
        {"say": "/search", "stubs": {"search": [{"returns": "canned"}]}, "expect": {"excludes": "live"}},
        {"wait": "3h", "say": "/time", "expect": {"contains": "12:00"}},
    )
    project.conversation("a", file="conversations/no-rules.json")
    project.commit()
    provider.steps = [{"text": "a real answer", "usage": {"input": 40, "output": 2}}]
    result = project.golden("check", "--live", "--json", **provider.env)
    assert result.returncode == 0, result.output
    assert "Not checked, for want of rules: 1 file" in result.stderr
    assert json.loads(result.stdout)["conversations"][0]["turns"][0]["tokens"] == 42
    assert [headers["authorization"] for _, headers, _ in provider.requests] == ["Bearer made-up-live-key-1"]
    assert project.git("status", "--short") == ""
    assert project.golden("check", "--live", "conversations/no-rules.json", **provider.env).returncode == 2


def test_repeats_a_pass_rate_and_bounded_concurrency(project, provider):
    project.configure(
        bot=BOT.replace("def say", "async def say").replace("return openai.OpenAI", "return await openai.AsyncOpenAI")
    )
    project.conversation({"say": "a", "expect": {"contains": "good"}})
    for rate, code in (("0.75", 0), ("0.8", 1)):
        answers = ["good", "good", "good", "bad"] * 2
        provider.steps = lambda body, answers=answers: time.sleep(0.2) or answers.pop()
        result = project.golden(
            "check", "--live", "--repeat", "8", "--concurrency", "3", "--min-pass-rate", rate, **provider.env
        )
        assert (result.returncode, result.stdout.splitlines()[-1]) == (code, "total=8 passed=6 failed=2 pass_rate=0.75")
    assert 1 < provider.most_at_once <= 3


def test_live_plays_that_share_a_modules_state_are_played_again_in_turn(project, provider):
    bot = """
        import openai
        history = []
        async def say(text):
            history.append(text)
            await openai.AsyncOpenAI().responses.create(model="m", input=text)
            return f"heard {history}"
    """
    project.configure(bot=bot)
    for name in "abcd":
        project.conversation({"say": name, "expect": {"contains": f"['{name}']"}}, file=f"conversations/{name}.json")
    provider.steps = lambda body: time.sleep(0.1) or "ok"
    result = project.golden("check", "--live", "--concurrency", "3", **provider.env)
    assert "passed=4" in result.stdout, result.output


@pytest.mark.parametrize(("package", "given"), [("pydantic_ai", "'openai:gpt-4o'"), ("agents", "'a', model='gpt-4o'")])
def test_an_agent_that_only_sets_itself_up_is_not_played_again(project, provider, package, given):
    pytest.importorskip(package)
    project.configure(bot=f"import {package}\nsay = {package}.Agent({given})")
    project.conversation({"say": "a", "expect": {"contains": "ok"}})
    provider.steps = lambda body: time.sleep(0.3 * len(provider.requests)) or "ok"
    assert project.golden("check", "--live", "--repeat", "4", **provider.env).returncode == 0
    assert (len(provider.requests), provider.most_at_once > 1) == (4, True)


def test_live_seconds_are_real_and_the_bots_own_timeout_does_not_fire_early(project, provider):
    bot = "import asyncio, openai\nasync def say(text): return await asyncio.wait_for(openai.AsyncOpenAI().responses.create(model='m', input=text), 60)"
    project.configure("timeout = 5\ngrace = 0.05", bot)
    project.conversation({"say": "a", "expect": {"contains": "b", "max_seconds": 0.3}})
    provider.steps = lambda body: time.sleep(0.5) or "b"
    (case,) = json.loads(project.golden("check", "--live", "--json", **provider.env).stdout)["conversations"]
    assert (case["quality_ok"], case["sla_ok"]) == (True, False)


def test_a_real_failure_is_a_problem_though_the_rules_hold_and_calls_are_capped(project, provider):
    project.configure(bot=BOT + "    def loop(text):\n        while say(text) != 'Sorry': pass")
    project.conversation({"say": "a", "expect": {"excludes": "Traceback"}})
    provider.steps = [401]
    result = project.golden("check", "--live", **provider.env)
    assert (result.returncode, "the server answered 401" in result.stdout, "live-key" in result.output) == (
        1,
        True,
        False,
    )
    project.edit("pyproject.toml", "bot:say", "bot:loop")
    provider.steps = lambda body: "again"
    assert "more than 3 model calls" in project.golden("check", "--live", "--max-calls", "3", **provider.env).stdout
    assert len(provider.requests) == 1 + 3


def test_a_chat_becomes_a_passing_file(project, provider):
    project.write("bot.py", BOT)
    project.golden("init", "bot:say")
    provider.steps = [429, "Hi Zoë, made-up-live-key-1"]
    result = project.golden(
        "record", "conversations/chat.json", stdin="Hi\n\n:wait soon\n:wait 2h\n/time\n", **provider.env
    )
    assert result.returncode == 0, result.output
    assert "bot: 11:00" in result.stderr
    turns = project.read()["turns"]
    assert [{key: turn[key] for key in turn.keys() & {"say", "wait", "script"}} for turn in turns] == [
        {"say": "Hi", "script": ["Hi Zoë, <ANTHROPIC_API_KEY>"]},
        {"wait": "2h"},
        {"say": "/time"},
    ]
    assert project.golden("check", "conversations/chat.json").returncode == 0


def test_only_turns_with_no_script_are_asked_for_or_the_one_named(project, provider):
    project.configure(bot=BOT)
    path = project.conversation(
        {"say": "a", "script": [{"error": "Timeout", "note": "mine"}]}, "b", {"say": "c", "script": ["old"]}
    )
    provider.steps = ["second", "third", "third"]
    assert project.golden("record", str(path), **provider.env).returncode == 0
    assert project.golden("record", str(path), "--turn", "3", **provider.env).returncode == 0
    assert [turn["script"] for turn in project.read()["turns"]] == [
        [{"error": "Timeout", "note": "mine"}],
        ["second"],
        ["third"],
    ]
    assert [body["messages"][0]["content"] for _, _, body in provider.requests] == ["b", "c"]
    before = path.read_bytes()
    assert project.golden("record", str(path), "--turn", "3", **provider.env).returncode == 0
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("steps", "bot", "reason"),
    [
        (["fine", 401], BOT, "the server answered 401"),
        (["fine", None, None, None], BOT, "the connection failed"),
        (
            ["fine", (200, "text/event-stream", b'data: {"choices": [{"delta": {"content": "We"}}]}\n\n')],
            BOT,
            "broke off",
        ),
    ],
    ids=["401", "dropped", "half a stream"],
)
def test_a_failed_recording_leaves_the_file_as_it_was_and_loses_nothing_typed(project, provider, steps, bot, reason):
    project.configure(bot=bot)
    path = project.conversation("a", "b")
    project.commit()
    for args, typed in (([str(path)], ""), (["conversations/new.json"], "first words\nsecond words\n")):
        provider.steps = list(steps)
        result = project.golden("record", *args, stdin=typed, **provider.env)
        assert (result.returncode, reason in result.stdout) == (1, True), result.output
        assert all(f'"say": "{line}"' in result.stderr for line in typed.splitlines())
        assert '"script": ["fine"]' in result.stderr
        assert project.git("status", "--short") == ""


def test_what_tools_and_servers_give_can_be_kept_as_stubs(project, provider):
    bot = f"""
        import httpx, secrets, urllib.request
        def search(query): return httpx.get("{provider.url}/search").text + secrets.token_hex()
        def say(text): return [search("oil"), search("gas"), urllib.request.urlopen("{provider.url}/orders?id=7").read().decode()]
    """
    project.configure(WATCHED, bot)
    path = project.conversation("a")
    provider.steps = lambda body: (200, "application/json", b'{"id": 7}')
    assert "--stubs" in project.golden("record", str(path), **provider.env).stdout
    assert not provider.requests
    assert project.golden("record", str(path), "--stubs", **provider.env).returncode == 0
    stubs = project.read()["turns"][0]["stubs"]
    assert [stub["when"] for stub in stubs.pop("search")] == ["oil", "gas"]
    assert stubs == {f"GET {provider.url}/orders": {"returns": '{"id": 7}'}}  # The bot reads its text, spaces and all.
    assert (project.golden("check").returncode, len(provider.requests)) == (0, 3)


def test_a_character_split_across_chunks_is_the_same_live_and_replayed(project, provider):
    bot = "import openai\ndef say(text): return ''.join(c.choices[0].delta.content or '' for c in openai.OpenAI().chat.completions.create(model='m', messages=[], stream=True))"
    project.configure(bot=bot)
    event = 'data: {"choices": [{"delta": {"content": "東京 😀"}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'
    provider.steps, provider.dribbles = [(200, "text/event-stream", event.encode())], True
    result = project.golden("record", "new.json", stdin="a\n", **provider.env)
    assert ("bot: 東京 😀" in result.stderr, project.read("new.json")["turns"][0]["reply"]) == (True, "東京 😀")


def test_a_typed_stub_still_answers_and_survives_a_recording(project, provider):
    project.configure(WATCHED, BOT)
    typed = {"search": {"returns": "mine", "note": "never run this"}}
    assert (
        project.golden(
            "record", str(project.conversation({"say": "/search", "stubs": typed})), "--stubs", **provider.env
        ).returncode
        == 0
    )
    assert (project.read()["turns"][0]["stubs"], project.read()["turns"][0]["reply"]) == (typed, ["mine", "mine"])


def test_a_chat_can_give_the_bot_more_than_a_message(project, provider):
    project.configure(bot="def say(text, user): return f'{user}: {text}'")
    typed = ':with ana\n:with {"user": "ana"}\nHi\nHo\n:with {"user": "bo"}\nHey\n'
    result = project.golden("record", "new.json", stdin=typed, **provider.env)
    assert result.returncode == 0 and ":with takes a JSON object" in result.stderr, result.output
    assert [turn["reply"] for turn in project.read("new.json")["turns"]] == ["ana: Hi", "ana: Ho", "bo: Hey"]


def test_recording_stubs_says_which_tools_no_longer_run(project, provider):
    project.configure('tools = {look = "bot:look"}', bot="def look(): return 'here'\ndef say(text): return look()")
    project.conversation({"say": "a", "script": []})
    project.golden("check", "--update")

    def record(path):
        return project.golden("record", "--stubs", path, **provider.env).stdout

    assert "name the file itself" in record("conversations")
    assert "do not run in this conversation: look.\nRecorded" in record("conversations/chat.json")
    assert "delete it first.\nNothing is new" in record("conversations/chat.json")


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_chat_on_a_terminal_has_line_editing(project, provider):
    pytest.importorskip("readline")
    project.configure(bot="def say(text): return len(text)")
    child = pexpect.spawn(
        sys.executable, ["-m", "golden", "record", "new.json"], env=os.environ | provider.env | {"TERM": "xterm"}
    )
    for line in ("ab\x1b[Dc", ":done"):
        child.expect("you: ")
        child.sendline(line)
    child.expect(pexpect.EOF)
    assert project.read("new.json")["turns"] == [{"say": "acb", "reply": 3}]


def test_calls_made_side_by_side_are_recorded_with_a_when(project, provider):
    bot = "import asyncio, openai\nasync def say(text): return [r.output_text for r in await asyncio.gather(*(openai.AsyncOpenAI().responses.create(model='m', input=city) for city in ('Oslo', 'Rome')))]"
    project.configure(bot=bot)
    provider.steps = lambda body: time.sleep(0.1) or body["input"].upper()
    assert project.golden("record", str(project.conversation("a")), **provider.env).returncode == 0
    assert project.read()["turns"][0]["reply"] == ["OSLO", "ROME"]


@pytest.mark.parametrize(
    "name", ["openai_sync", "openai_aiohttp", "responses", "anthropic", "gemini_sync", "gemini_async", "ollama"]
)
@pytest.mark.parametrize("stream", [False, True])
def test_each_format_is_recorded_as_ordinary_steps(project, provider, name, stream):
    for package in BOTS[name][0].split():
        pytest.importorskip(package)
    shutil.copy(sdk_bots.__file__, project.root)
    project.configure(f'bot = "sdk_bots:{name}"')
    script = [{"thinking": "Hm.", "text": "One moment.", **TOOLS}, "Sunny\u2028in 東京 😀."]
    provider.steps = list(script)
    result = project.golden("record", str(project.conversation("a", options={"stream": stream})), **provider.env)
    assert result.returncode == 0, result.output
    assert project.read()["turns"][0]["script"] == script


REPLAYER = '''
    import json, os, sys, anthropic, openai
    from google import genai
    from google.genai import types

    def hear(exchange):
        """The text, tool calls and stop reason, as the SDK reads them."""
        url, body = exchange["url"], {k: v for k, v in exchange["request"].items() if not k.startswith("stream")}
        streams = "stream" in url or exchange["request"].get("stream")
        if "anthropic" in url:
            api = anthropic.Anthropic().messages
            if streams:
                with api.stream(**body) as events: message = events.get_final_message()
            else: message = api.create(**body)
            return [[block.model_dump(include={"text", "thinking", "name", "input"}) for block in message.content], message.stop_reason]
        if "chat/completions" in url:
            with openai.OpenAI().chat.completions.stream(**body) as events: choice = events.get_final_completion().choices[0]
            return [choice.message.content, [[c.function.name, json.loads(c.function.arguments)] for c in choice.message.tool_calls or ()], choice.finish_reason]
        if "responses" in url:
            with openai.OpenAI().responses.stream(**body) as events: response = events.get_final_response()
            return [response.output_text, [[i.name, json.loads(i.arguments)] for i in response.output if i.type == "function_call"], response.status]
        client = genai.Client()
        chunks = [each.candidates[0] for each in client.models.generate_content_stream(model="m", contents="a")]
        parts = [part for chunk in chunks for part in chunk.content.parts]
        return ["".join(p.text or "" for p in parts), [[p.function_call.name, p.function_call.args] for p in parts if p.function_call], chunks[-1].finish_reason]

    def say(text):
        heard = hear(json.load(open("exchange.json")))
        print("HEARD", json.dumps(heard), file=sys.stderr)
        return heard
'''


def test_real_traffic_replays_as_it_was_heard(project, provider, samples):
    project.configure(bot=REPLAYER)
    for number, exchange in enumerate(
        each for path in samples.glob("wire/*.json") for each in json.loads(path.read_bytes())
    ):
        project.write("exchange.json", json.dumps(exchange))
        content = exchange["response"] if isinstance(exchange["response"], str) else json.dumps(exchange["response"])
        provider.steps = [(exchange["status"], exchange["content_type"], content.encode())]
        result = project.golden("record", f"{number}.json", stdin="a\n", **provider.env)
        assert (project.root / f"{number}.json").exists() == (exchange["status"] == 200), result.output
        if exchange["status"] == 200:
            live, *replays = [line.partition("HEARD")[2] for line in result.stderr.splitlines() if "HEARD" in line]
            assert replays == [live, live]
    assert number >= 10


@pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="transformers is not installed")
def test_a_real_model_server(project):
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    command = [
        os.path.join(os.path.dirname(sys.executable), "transformers"),
        "serve",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    env = {"OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1", "OPENAI_API_KEY": "none"}
    project.configure(
        'timeout = "5m"', BOT.replace('"m"', repr(model)).replace("max_tokens=20", "max_tokens=20, temperature=0")
    )
    path = project.conversation(
        {"say": "What is the capital of France?", "expect": {"keywords": "Paris", "max_calls": 1}}
    )
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.5)
            for args in (["check", "--live", "--repeat", "2"], ["record", str(path)]):
                result = project.golden(*args, **env)
                assert result.returncode == 0, result.output
            first = path.read_bytes()
            assert project.golden("record", str(path), "--turn", "1", **env).returncode == 0
            assert path.read_bytes() == first
            assert "calls=1 drifted=0 wavering=0 not_compared=0" in project.golden("drift", **env).output
            project.conversation(
                {"say": "What is the capital of France?", "script": [{"json": {"city": "Rome"}}]}, file="other.json"
            )
            assert "gives other structured output" in project.golden("drift", "other.json", **env).output
        finally:
            server.terminate()
    assert project.golden("check").returncode == 0


def test_a_live_turn_counts_the_real_time_of_the_bots_own_work(project):
    project.configure(bot="import contextvars, time\ndef say(text): contextvars.Context().run(time.sleep, 0.2)")
    project.conversation({"say": "a", "expect": {"max_seconds": 0.1}})
    result = project.golden("check", "--live")
    assert (result.returncode, "the rule 'max_seconds' fails" in result.output) == (1, True), result.output


def test_the_same_live_call_twice_at_once_may_finish_in_either_order(project, provider):
    bot = """
        import asyncio, openai
        async def say(text):
            create = openai.AsyncOpenAI(max_retries=0).chat.completions.create
            async def ask(): return (await create(model="m", messages=[{"role": "user", "content": text}])).choices[0].message.content
            return " ".join(sorted(await asyncio.gather(ask(), ask())))
    """
    project.configure('clock = "real"', bot)
    delays = [0.5, 0]
    provider.steps = lambda body: time.sleep(delay := delays.pop(0)) or ("slow" if delay else "quick")
    project.conversation({"say": "a", "expect": {"contains": "quick slow"}})
    result = project.golden("check", "--live", **provider.env)
    assert result.returncode == 0, result.output
