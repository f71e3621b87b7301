"""golden beside its peers: one bot, one conversation, one run.

    pip install -e ".[benchmark]" && python tests/benchmarks/peers.py

The conversation is conversations/support/order.json: four turns and five HTTP calls. A figure is the cost of one more
conversation, (time for 1 + N) - (time for 1) over N, from the medians of whole-process runs that take turns. Each stack
loads only its own plugins. The peers' SDK back-off is zero, and every stack checks the requests as well as the replies.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

SUPPORT = Path(__file__).parents[2] / "conversations/support"
N, RUNS = int(os.environ.get("N", 600)), int(os.environ.get("RUNS", 5))

SHARED = """
import asyncio, json, os, httpx2, openai, openai._base_client as base, time_machine
from bot import Support
base.INITIAL_RETRY_DELAY = 0
LOOP, COUNT, ANSWERS = asyncio.new_event_loop(), int(os.environ["COUNT"]), json.load(open("answers.json"))

async def talk(bot, wait=lambda seconds: None):
    replies = [await bot.say(text) for text in ("Where is order 1234?", "/help", "Can I return it?")]
    wait(31 * 60)
    return [*replies, await bot.say("Hello again")]

def play(client=None):
    with time_machine.travel(1736154000, tick=False) as clock:
        return LOOP.run_until_complete(talk(Support(client), clock.shift))

def mocked(sent):
    answers = iter(ANSWERS)
    def answer(request):
        sent(request)
        status, body = next(answers)
        return httpx2.Response(status, content=body, headers={"content-type": "application/json"})
    return openai.AsyncOpenAI(http_client=httpx2.AsyncClient(transport=httpx2.MockTransport(answer)))

async def unchecked():
    bot = Support(mocked(lambda request: None))
    await talk(bot, lambda seconds: setattr(bot, "last_seen", 0))
"""
TEST = "import pytest\nfrom shared import *\n{}\n@pytest.mark.parametrize('n', range(COUNT))\ndef test_it(n, snapshot{}):\n{}"
MATCH = 'record_mode=os.environ.get("MODE", "none"), match_on=["method", "uri", "%s"]'
PEERS = {
    "cassetter + syrupy": TEST.format(
        "import cassetter",
        "",
        f"    with cassetter.use_cassette('order.yaml', {MATCH % 'json_body'}):\n        assert play() == snapshot",
    ),
    "vcrpy + syrupy": TEST.format(
        "import vcr",
        "",
        f"    with vcr.use_cassette('order.yaml', {MATCH % 'body'}):\n        assert play() == snapshot",
    ),
    "llmock + syrupy": TEST.format(
        "",
        ", llmock",
        """
    llmock.call_tool("lookup_order", {"order_id": "1234"}).reply("It arrives on Friday.")
    llmock.fail(500, retry_after=0.001).reply("Yes, within 30 days.").reply("Hi! How can I help?")
    assert [play(), [[m.get("content") for m in each.body["messages"]] for each in llmock.requests]] == snapshot""",
    ),
    "hand-written mock + syrupy": TEST.format(
        "",
        "",
        """
    sent = []
    assert [play(mocked(lambda request: sent.append(json.loads(request.content)))), sent] == snapshot""",
    ),
}
FLOOR = """
from shared import *
async def main():
    for _ in range(COUNT):
        await unchecked()
LOOP.run_until_complete(main())
"""
FLOOR_TEST = """
import pytest
from shared import *
@pytest.mark.parametrize('n', range(COUNT))
def test_it(n):
    LOOP.run_until_complete(unchecked())
"""


def completion(**message):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    return 200, json.dumps({"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]})


CALL = {"id": "c1", "type": "function", "function": {"name": "lookup_order", "arguments": '{"order_id": "1234"}'}}
ANSWERS = [
    completion(content=None, tool_calls=[CALL]),
    completion(content="It arrives on Friday."),
    (500, '{"error": {"message": "down"}}'),
    completion(content="Yes, within 30 days."),
    completion(content="Hi! How can I help?"),
]


class Provider(BaseHTTPRequestHandler):
    """What the cassettes are recorded from."""

    answers, served = ANSWERS, 0

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        status, body = self.answers[Provider.served % len(self.answers)]
        Provider.served += 1
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


def run(folder, count, command, **env):
    began = time.perf_counter()
    env = os.environ | {"COUNT": str(count), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | env
    result = subprocess.run([sys.executable, *command], cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr
    return time.perf_counter() - began


def prepare(folder, name, count):
    """Sets a stack up, and gives its command."""
    folder.mkdir()
    shutil.copy(SUPPORT / "bot.py", folder)
    (folder / "shared.py").write_text(SHARED)
    (folder / "answers.json").write_text(json.dumps(ANSWERS))
    pytest = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "-p"]
    if name in PEERS:
        (folder / "test_it.py").write_text(PEERS[name])
        command = [*pytest, "syrupy", *["-p", "llmock.pytest_plugin"] * ("llmock" in name)]
        run(folder, 1, [*command, "--snapshot-update"], MODE="once")
        run(folder, count, [*command, "--snapshot-update"])
        return command
    if name == "the floor":
        return ["-c", FLOOR]
    if name == "the floor under pytest":
        (folder / "test_it.py").write_text(FLOOR_TEST)
        return pytest[:-1]
    (folder / "pyproject.toml").write_text('[tool.golden.bots]\nsupport = "bot:Support.say"')
    shutil.copytree(SUPPORT.parent / "_prompts", folder / "conversations/_prompts")
    for n in range(count):
        shutil.copy(SUPPORT / "order.json", folder / f"conversations/{n}.json")
    return [*pytest, "golden.pytest_plugin"] if "pytest" in name else ["-m", "golden", "check", "-j", "1"]


def main():
    server = HTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.update(OPENAI_BASE_URL=f"http://127.0.0.1:{server.server_port}/v1", OPENAI_API_KEY="none")
    names = ["golden under pytest", "golden check", "the floor", "the floor under pytest", *PEERS]
    names = [name for name in names if not sys.argv[1:] or any(word in name for word in sys.argv[1:])]
    with tempfile.TemporaryDirectory() as root:
        cases = [(name, count, Path(root, f"{n}-{count}")) for n, name in enumerate(names) for count in (1, N + 1)]
        commands = [prepare(folder, name, count) for name, count, folder in cases]
        rounds = [
            [run(folder, count, c) for (_, count, folder), c in zip(cases, commands, strict=True)] for _ in range(RUNS)
        ]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    costs = [(many - one) / N * 1000 for one, many in zip(medians[::2], medians[1::2], strict=True)]
    for name, cost in zip(names, costs, strict=True):
        print(f"{name:28} {cost:6.2f} ms   {cost / costs[0]:5.2f} x {names[0]}")


if __name__ == "__main__":
    main()
