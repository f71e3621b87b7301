"""golden beside its peers on a real-sized suite: 200 long chats, a prompt of 6 kB and 13 tools, on a plain `OpenAI` bot.

    pip install -e ".[benchmark]" && python tests/benchmarks/real_suite.py [CHATS.jsonl]

Without a file of chats, they are made up. A figure is the median of whole-process runs that take turns. Each stack loads
only its own plugins, builds one client for each conversation, and checks the requests as well as the replies.
"""

import json
import os
import statistics
import sys
import threading
from http.server import HTTPServer
from pathlib import Path

from peers import Provider, completion
from projects import GOLDEN, PLUGINS, PYTEST, offline, run
from real_chats import made_up_chats, record_real_chats

FILES, RUNS = 200, int(os.environ.get("RUNS", 5))

SHARED = """
import json, httpx2, openai
from bot import Bot
CHATS = json.load(open("chats.json"))
def talk(chat, client=None):
    bot = Bot(chat["user"], client)
    return [bot.say(text) for text in chat["said"]]
def canned(chat):
    answers = iter(chat["answers"])
    answer = lambda request: httpx2.Response(200, content=next(answers), headers={"content-type": "application/json"})
    return openai.OpenAI(http_client=httpx2.Client(transport=httpx2.MockTransport(answer)))
"""
CASSETTES = """
import os, pytest, cassetter, vcr
from shared import *
@pytest.mark.parametrize("n", range(len(CHATS)))
def test_it(n):
    with {}.use_cassette(f"{{__name__}}/{{n}}.yaml", record_mode=os.environ.get("MODE", "none"), match_on=["method", "uri", "{}"]):
        assert talk(CHATS[n]) == CHATS[n]["replies"]
"""
XDIST = [*PYTEST, "--disable-plugin-autoload", "-p", "xdist.plugin", "-n", "2"]
COMMANDS = {
    "golden check": [*GOLDEN, "check"],
    "golden check -j 1": [*GOLDEN, "check", "-j", "1"],
    "golden on xdist": [*PLUGINS, "-n", "2", "conversations"],
    "cassetter on xdist": [*XDIST, "test_cassetter.py"],
    "vcrpy on xdist": [*XDIST, "test_vcr.py"],
    "the floor, one core": ["-c", "from shared import *\nfor chat in CHATS: talk(chat, canned(chat))"],
}


def chat_of(path):
    """Return what the user says in a conversation, and the bytes with which a provider would answer its script."""
    data, answers = json.loads(path.read_text()), []
    for step in (step for turn in data["turns"] for step in turn["script"]):
        step = {"text": step} if isinstance(step, str) else step
        functions = [
            {"name": each["tool"], "arguments": json.dumps(each.get("args", {}))}
            for each in step.get("tools", [step])
            if "tool" in each
        ]
        calls = [
            {"id": f"c{len(answers)}_{n}", "type": "function", "function": each} for n, each in enumerate(functions)
        ]
        answers.append(completion(content=step.get("text"), **({"tool_calls": calls} if calls else {}))[1])
    said, replies = ([turn[key] for turn in data["turns"]] for key in ("say", "reply"))
    return {"user": data["options"]["user"], "said": said, "replies": replies, "answers": answers}


def prepare(log):
    record_real_chats(log or made_up_chats(Path("made-up.jsonl").absolute()), FILES)
    chats = [chat_of(path) for path in sorted(Path("conversations").glob("*.json"))]
    Path("chats.json").write_text(json.dumps(chats))
    Path("shared.py").write_text(SHARED)
    server = HTTPServer(("127.0.0.1", 0), Provider)
    Provider.answers = [(200, answer) for chat in chats for answer in chat["answers"]]
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.update(OPENAI_BASE_URL=f"http://127.0.0.1:{server.server_port}/v1", OPENAI_API_KEY="none")
    for library, matcher in (("cassetter", "json_body"), ("vcr", "body")):
        Path(f"test_{library}.py").write_text(CASSETTES.format(library, matcher).replace("cassetter, vcr", library))
        run(*PYTEST, "--disable-plugin-autoload", f"test_{library}.py", MODE="once")
    print(f"{len(chats)} conversations, {len(Provider.answers):,} model calls")


def main(log):
    with offline():
        prepare(log)
        rounds = [[run(*command)[0] for command in COMMANDS.values()] for _ in range(RUNS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(COMMANDS, medians, strict=True):
        print(f"{name:22} {seconds:6.2f} s   {seconds / medians[0]:5.2f} x golden check")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute() if sys.argv[1:] else None)
