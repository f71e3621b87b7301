"""When things happen, in what order, how often, and what else the bot does."""

import asyncio
import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import anyio
import httpx
import openai
import pytest
from clocks import everywhere, real_work
from hypothesis import given
from hypothesis import strategies as st

import golden
from golden import check
from golden.conversation.times import as_duration, seconds

pytestmark = pytest.mark.anyio


def ask(**options):
    return (
        openai.OpenAI(**options)
        .responses.create(model="m", input="Go?", tools=[{"type": "function", "name": "act"}])
        .output_text
    )


@pytest.fixture
def act(project):
    project.write("tools.py", "def act(): pass")
    project.configure('tools = {act = "tools:act"}')
    return project.imported("tools").act


@pytest.fixture
def turn(project):
    """The last turn as it is recorded."""

    async def record(bot, *turns, **keys):
        return (await project.record(bot, *turns or ["a"], **keys))["turns"][-1]

    return record


@pytest.mark.parametrize("script", [["Yes"], [{"tool": "act"}, {"tool": "act", "latency": 9}, "Done"]])
async def test_an_ordinary_turn_records_what_format_1_did(project, act, script):
    def say(text):
        for step in script:
            ask()
            if step != "Done":
                act()
        time.sleep(0.9)
        print("debugging")
        return "Done"

    new = await project.record(say, "a", script=script)
    project.conversation(*new["turns"], format=1, script=script, prompts=new["prompts"])
    assert await check(project.path, bot=say) == []


async def test_a_file_of_format_1_is_not_compared_on_what_is_new(project, act):
    def say(text):
        act(), time.sleep(60), print("Hello"), subprocess.run([sys.executable, "-Sc", ""])
        httpx.get("http://localhost/a", headers={"x-tenant": "ana"}), ask()

    called = [{"tool": "act", "args": {}}, {"http": "GET http://localhost/a"}]
    keys = {"script": ["Yes"], "stubs": {"GET */a": {"returns": ""}}}
    typed = {"say": "a", "called": called, "reply": None}
    assert await check(project.conversation(typed, **keys), bot=say) == []
    new = await project.record(say, typed, **keys)
    assert (new["format"], len(new["turns"][0]["called"])) == (2, 4)
    old = typed | {"sent": new["turns"][0]["sent"]}
    assert await check(project.conversation(old, format=1, prompts=new["prompts"], **keys), bot=say) == []


@pytest.mark.parametrize("script", [["Yes", "Done"], [{"tool": "act"}, "Approved"]])
async def test_a_tool_that_moves_past_a_model_call_fails(project, act, script):
    orders = [
        lambda text: [act(), ask(), ask()][0],
        lambda text: [ask(), act(), ask()][1],
        lambda text: [ask(), ask(), act()][2],
    ]
    for recorded in orders:
        await project.record(recorded, "a", script=script)
        assert [not await check(project.path, bot=bot) for bot in orders] == [bot is recorded for bot in orders]


@pytest.mark.parametrize("gated", [False, True])
async def test_so_does_one_that_now_runs_beside_it(project, act, gated):
    async def pay(gate):
        await gate
        act()

    async def approve():
        await golden.current().model.complete("Go?")

    async def say(text, waits=True):
        approval = asyncio.create_task(approve())
        if not gated and waits:
            await approval
        await asyncio.gather(approval, pay(approval if waits else asyncio.sleep(0)))

    await project.record(say, "a", script=["Yes"])
    assert "after_model_calls" in (await check(project.path, bot=lambda text: say(text, False)))[0]


async def test_a_slow_tool_beside_a_model_call_keeps_its_place(project, act):
    def taking(seconds):
        def say(text):
            with ThreadPoolExecutor() as pool:
                (
                    pool.submit(golden.current().model.complete_sync, text),
                    pool.submit(lambda: [real_work(seconds), act()]),
                )

        return say

    project.configure('tools = {act = "tools:act"}\ngrace = 0.1')
    await project.record(taking(0), "a", script=["Yes"])
    assert await check(project.path, bot=taking(0.3)) == []


async def test_a_back_off_beside_a_job_that_nobody_awaits_is_recorded(turn):
    def say(text):
        ThreadPoolExecutor().submit(int)
        for _ in range(3):
            try:
                return ask(max_retries=0)
            except openai.APIError:
                time.sleep(5)

    assert (await turn(say, script=[{"error": 500}, "b"]))["timing"] == {"request 2": "5s"}


async def test_a_commands_variables_folder_and_async_input(project, turn):
    async def say(text):
        os.chdir("conversations")
        env = os.environ | {"STAGE": "prod", "DB_PASSWORD": "x", "PATH": os.defpath}
        await (await asyncio.create_subprocess_shell("read line", env=env, stdin=subprocess.PIPE)).communicate(b"a")

    project.configure()
    assert (await turn(say))["called"] == [
        {"command": "read line", "in": "<project>/conversations", "env": {"STAGE": "prod"}, "input": "a"}
    ]


async def test_json_that_loses_its_content_type_fails(project, listener):
    await project.record(
        lambda text: httpx.post(listener.url, json={"a": 1}).text, "a", stubs={"POST *": {"returns": ""}}
    )
    assert await check(project.path, bot=lambda text: httpx.post(listener.url, content='{"a": 1}').text)


async def test_how_often_an_outage_is_tried_counts_and_its_back_off_does_not(project, turn):
    def trying(times):
        return lambda text: ask(max_retries=times)

    recorded = await turn(trying(5), script=[{"error": 500}])
    assert (recorded["called"], "timing" in recorded) == ([{"failed_model_call": 1, "attempts": 6}], False)
    assert await check(project.path, bot=trying(4))


@everywhere
async def test_the_length_of_a_sleep_counts_to_within_a_second(project, turn, anyio_backend):
    assert (await turn(lambda text: anyio.sleep(500)))["timing"] == {"reply": "8m 20s"}
    passes = [not await check(project.path, bot=lambda text, n=n: anyio.sleep(n)) for n in (0.5, 499.1, 500.9, 501)]
    assert passes == [False, True, True, False]


async def test_when_a_reminder_comes_counts_and_a_wait_before_a_say_does_not(project):
    def reminding(delay):
        def say(text):
            timer = threading.Timer(delay, golden.current().send, ["Now!"])
            timer.start(), time.sleep(0.5)

        return say

    data = await project.record(reminding(172800), "a", {"wait": "3d"}, {"wait": "1h", "say": "b"})
    assert [each.get("timing") for each in data["turns"]] == [None, {"message 1": "2d"}, None]
    assert "'2d'" in (await check(project.path, bot=reminding(2)))[0].replace('"', "'")


async def test_when_a_program_prints_counts(project):
    project.write("chat.py", "import threading\nwhile True: threading.Timer(float(input()), print, ['Now!']).start()")
    project.configure('bot = "chat.py"')
    assert (await project.record(None, "90", {"wait": "1h"}))["turns"][1]["timing"] == {"printed 1": "1m 30s"}


async def test_a_heartbeat_does_not_bring_an_sdks_back_off_into_the_file(turn):
    async def beat():
        while True:
            await asyncio.sleep(0.3)

    async def say(text):
        task = asyncio.create_task(beat())
        await openai.AsyncOpenAI(max_retries=9).responses.create(model="m", input=text)
        await asyncio.sleep(5)
        task.cancel()

    assert (await turn(say, script=[{"error": 500, "times": 6}, "b"]))["timing"] == {"reply": "5s"}


def polling_a_process(text):
    child = subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(0.3)"])
    for _ in range(5):
        if child.poll() is not None:
            return "done"
        time.sleep(2)


def polling_a_job(text):
    with ThreadPoolExecutor() as pool:
        job = pool.submit(real_work, 0.05)
        while not job.done():
            time.sleep(2)
        return job.result()


def polling_a_thread(text):
    found = []
    threading.Thread(target=lambda: found.append(real_work(0.3))).start()
    while not found:
        time.sleep(2)
    return found[0]


async def polling_a_task(text):
    task = asyncio.create_task(asyncio.to_thread(real_work, 0.05))
    while not task.done():
        await asyncio.sleep(2)
    return task.result()


@pytest.mark.parametrize("say", [polling_a_process, polling_a_job, polling_a_thread, polling_a_task])
async def test_a_sleep_that_polls_real_work_waits_for_it_and_is_not_recorded(project, turn, say):
    project.configure("grace = 0.25")
    recorded = await turn(say)
    assert (recorded["reply"], "timing" in recorded) == ("done", False)


async def test_a_loop_that_only_waits_is_recorded_once_the_real_work_has_ended(turn):
    async def say(text):
        await asyncio.to_thread(int)
        until = time.time() + 5
        while time.time() < until:
            await asyncio.sleep(1)

    assert (await turn(say))["timing"] == {"reply": "5s"}


async def test_a_back_off_after_real_work_has_ended_is_recorded(turn):
    async def say(text):
        await asyncio.to_thread(int)
        for attempt in range(3):
            await asyncio.sleep(2**attempt)

    assert (await turn(say))["timing"] == {"reply": "7s"}


@given(st.integers(1, 10**9))
def test_a_duration_reads_back_as_it_was_written(total):
    assert seconds(as_duration(total)) == total


HEADERS = {
    "X-Tenant": "ana",
    "Idempotency-Key": "k1",
    "Accept": "text/csv",
    "User-Agent": "shop/1",
    "traceparent": "00",
}
HEADERS |= {"Authorization": "made-up", "X-Api-Key": "made-up", "Cookie": "a=1", "X-Request-Id": "7"}


async def with_aiohttp(url, headers):
    async with pytest.importorskip("aiohttp").ClientSession() as session:
        await session.post(url, json={}, headers=headers)


@pytest.mark.parametrize(
    "post",
    [
        lambda url, headers: httpx.post(url, json={}, headers=headers).close(),
        lambda url, headers: urllib.request.urlopen(urllib.request.Request(url, b"a=1", headers)).close(),
        lambda url, headers: sys.modules["requests"].post(url, json={}, headers=headers).close(),
        with_aiohttp,
    ],
    ids=["httpx", "urllib", "requests", "aiohttp"],
)
async def test_only_the_bots_own_headers_are_recorded(turn, listener, post, request):
    pytest.importorskip(request.node.callspec.id.partition("-")[0])
    url, stubs = f"{listener.url}/a", {"POST */a": {"returns": ""}}
    (call,) = (await turn(lambda text: post(url, HEADERS), stubs=stubs))["called"]
    assert call["headers"] == {"accept": "text/csv", "idempotency-key": "k1", "x-tenant": "ana"}
    assert "headers" not in (await turn(lambda text: post(url, {}), stubs=stubs))["called"][0]


@everywhere
async def test_the_projects_commands_are_recorded(turn, anyio_backend):
    async def say(text):
        await anyio.run_process([sys.executable, "-Sc", "pass"])
        await anyio.run_process("exit 0")
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, "-S"], input=b"pass", cwd=folder)
        os.system("exit 1")

    assert (await turn(say))["called"] == [
        {"command": ["<python>", "-Sc", "pass"]},
        {"command": "exit 0"},
        {"command": ["<python>", "-S"], "in": "<temporary>", "input": "pass"},
        {"command": "exit 1"},
    ]


async def test_a_librarys_own_command_is_not(project, turn):
    project.write("site-packages/helper.py", "import subprocess\ndef version(): subprocess.run('exit 0', shell=True)")
    sys.path.insert(0, str(project.root / "site-packages"))
    version = __import__("helper").version
    assert "called" not in await turn(lambda text: version())


async def test_what_a_function_prints_counts_only_if_it_gives_no_other_answer(project, turn, capsys):
    def say(text):
        logging.StreamHandler(sys.stdout).emit(logging.makeLogRecord({"msg": "logged"}))
        print("\x1b[1mBot:\x1b[0m", text)
        threading.Timer(0.5, print, ["Later"]).start()
        return "Hello" if text == "return" else golden.current().send("Hello") if text == "send" else None

    data = await project.record(say, *(each for text in ("print", "return", "send") for each in (text, {"wait": 1})))
    printed = [each.get("called") for each in data["turns"]]
    assert printed == [[{"printed": "Bot: print"}], [{"printed": "Later"}], None, None, None, None]
    assert "logged\n\x1b[1mBot:" in capsys.readouterr().out
