"""Fake time, for bots as people write them."""

import asyncio
import contextlib
import contextvars
import dataclasses
import datetime
import importlib
import json
import operator
import os
import queue
import random
import secrets
import socket
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from random import choice
from time import monotonic, perf_counter, sleep
from time import time as wall
from uuid import uuid4

import aiosqlite
import anyio
import cachetools
import freezegun
import openai
import pytest
import tenacity
import time_machine

import golden
from golden import GoldenError, check
from golden.clock import loops

pytestmark = pytest.mark.anyio

ASYNCIO = ["asyncio"] + [pytest.param(("asyncio", {"use_uvloop": True}), id="uvloop")] * (os.name == "posix")
on_asyncio = pytest.mark.parametrize("anyio_backend", ASYNCIO)
everywhere = pytest.mark.parametrize("anyio_backend", [*ASYNCIO, "trio"])
START = datetime.datetime(2025, 1, 6, 9, tzinfo=datetime.UTC).timestamp()


def elapsed():
    return round(time.time() - START, 6)


def real_work(seconds=0.05):
    """Takes real time, on any clock."""
    contextvars.Context().run(time.sleep, seconds)
    return "done"


@pytest.fixture
def reply(project):
    """What a bot replies to one turn."""

    async def play(bot, **keys):
        path = project.conversation("a", **keys)
        assert await check(path, update=True, bot=bot) == []
        return json.loads(path.read_bytes())["turns"][0]["reply"]

    return play


@pytest.fixture
def impatient(project):
    project.configure("grace = 0.1")


@pytest.fixture
def slow_server():
    """A loopback port that answers each connection after a real moment."""
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with contextlib.suppress(OSError):
                while True:
                    with server.accept()[0] as connection:
                        connection.sendall(real_work(0.3).encode())

        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1]


@everywhere
async def test_every_clock_moves_together(reply, anyio_backend):
    def read():
        clocks = (time.time(), time.monotonic(), time.perf_counter(), anyio.current_time(), time.monotonic_ns() / 1e9)
        return [*clocks, time.time_ns() / 1e9, datetime.datetime.now().timestamp()]

    async def say(text):
        before = read()
        await anyio.sleep(1800)
        return [after - start for start, after in zip(before, read(), strict=True)]

    assert await reply(say) == [1800] * 7


@pytest.mark.parametrize(
    ("start", "expected"), [("2030-02-03", "2030-02-03 00:00:00"), ("2030-02-03T10:00+02:00", "2030-02-03 08:00:00")]
)
async def test_start(reply, start, expected):
    assert await reply(lambda text: str(datetime.datetime.now()), start=start) == expected


@everywhere
async def test_a_blocking_retry_library(reply, anyio_backend):
    def say(text):
        attempts = []

        @tenacity.retry(stop=tenacity.stop_after_delay(300), wait=tenacity.wait_fixed(60))
        def fail():
            attempts.append(elapsed())
            raise OSError

        with contextlib.suppress(tenacity.RetryError):
            fail()
        return attempts

    assert await reply(say) == [0, 60, 120, 180, 240, 300]


@everywhere
async def test_a_timeout_fires_exactly(reply, anyio_backend):
    async def say(text):
        with anyio.move_on_after(10.1):
            await anyio.sleep(3600)
        first = elapsed()
        with anyio.move_on_after(0.2):
            await anyio.Event().wait()
        return [first, elapsed()]

    assert await reply(say) == [10.1, 10.3]


@on_asyncio
async def test_asyncios_own_timeouts_also_round_a_bare_future(reply, impatient, anyio_backend):
    async def say(text):
        times = []
        for waiting in (asyncio.sleep(99), asyncio.Queue().get(), asyncio.get_running_loop().create_future()):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(waiting, 5)
            times.append(elapsed())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(5):
                await asyncio.Future()
        return [*times, elapsed()]

    assert await reply(say) == [5, 10, 15, 20]


@dataclasses.dataclass
class Session:
    opened: datetime.datetime = dataclasses.field(default_factory=datetime.datetime.now)
    ticks: float = dataclasses.field(default_factory=time.monotonic)
    timer = time.perf_counter


@everywhere
async def test_functions_bound_before_the_play(reply, anyio_backend):
    cache = cachetools.TTLCache(9, ttl=60, timer=time.monotonic)
    held, table = time.monotonic, {"nap": time.sleep}

    def say(text, nap=time.sleep, *, now=time.monotonic):
        before = [wall(), monotonic(), perf_counter(), now(), held(), Session().ticks, Session().timer()]
        fresh = cachetools.TTLCache(9, ttl=60)
        cache["a"] = fresh["a"] = 1
        sleep(20), nap(20), table["nap"](21)
        after = [wall(), monotonic(), perf_counter(), now(), held(), Session().ticks, Session().timer()]
        return [{b - a for a, b in zip(before, after, strict=True)}, str(Session().opened), len(cache), len(fresh)]

    assert await reply(say) == [[61], "2025-01-06 09:01:01", 0, 0]


@everywhere
async def test_real_work_on_a_thread_holds_the_clock(reply, impatient, anyio_backend):
    async def say(text):
        with anyio.fail_after(0.01):
            done = [await anyio.to_thread.run_sync(real_work, 0.3)]
            if anyio_backend != "trio":
                done.append(await asyncio.wait_for(asyncio.to_thread(real_work, 0.3), 0.01))
        return [set(done), elapsed()]

    assert await reply(say) == [["done"], 0]


@everywhere
async def test_threads_sleep_side_by_side(reply, anyio_backend):
    async def say(text):
        async with anyio.create_task_group() as group:
            for _ in range(3):
                group.start_soon(anyio.to_thread.run_sync, time.sleep, 600)
        if anyio_backend != "trio":
            await asyncio.gather(*(asyncio.to_thread(time.sleep, 600) for _ in range(3)))
        return elapsed()

    assert await reply(say) == (600 if anyio_backend == "trio" else 1200)


@everywhere
async def test_a_blocking_bots_threads_pools_timers_and_queues(reply, anyio_backend):
    def say(text):
        times = []
        threads = [threading.Thread(target=time.sleep, args=[n]) for n in (100, 300, 200)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        times.append(elapsed())
        with ThreadPoolExecutor(2) as pool:
            [pool.submit(time.sleep, 10) for _ in range(4)]
        times.append(elapsed())
        box = queue.Queue()
        threading.Timer(80, box.put, ["late"]).start()
        with contextlib.suppress(queue.Empty):
            box.get(timeout=30)
        return [*times, elapsed(), box.get(timeout=99), elapsed()]

    assert await reply(say) == [300, 320, 350, "late", 400]


@on_asyncio
@pytest.mark.parametrize("own", [True, False])
async def test_a_slow_query_completes_under_a_timeout(reply, own, anyio_backend):
    async def query(database):
        await database.create_function("slow", 0, lambda: real_work(0.3))
        async with asyncio.timeout(5):
            return [await database.execute_fetchall("select slow()"), elapsed()]

    async def with_own(text):
        async with aiosqlite.connect(":memory:") as database:
            return await query(database)

    async with aiosqlite.connect(":memory:") as shared:
        assert await reply(with_own if own else lambda text: query(shared)) == [[["done"]], 0]


@on_asyncio
async def test_a_bare_future_that_a_foreign_thread_completes_is_waited_for(reply, anyio_backend):
    async def say(text):
        loop, found = asyncio.get_running_loop(), []
        for wait in (asyncio.shield, asyncio.gather, lambda future: asyncio.wait([future]), lambda future: future):
            future = asyncio.Future()
            timer = threading.Timer(0.05, loop.call_soon_threadsafe, [future.set_result, "done"])
            contextvars.Context().run(timer.start)
            await asyncio.wait_for(wait(future), 5)
            found.append(future.result())
        return [set(found), elapsed()]

    assert await reply(say) == [["done"], 0]


@everywhere
async def test_an_sdk_waits_as_long_as_it_is_told(reply, anyio_backend):
    async def say(text):
        await openai.AsyncOpenAI().chat.completions.create(model="m", messages=[])
        return elapsed()

    assert await reply(say, script=[{"error": 429, "times": 1, "retry_after": 30}, "b"]) == 30


@everywhere
async def test_a_loopback_socket_slower_than_the_grace_completes_under_a_timeout(
    project, reply, slow_server, anyio_backend
):
    project.configure("grace = 0.25")

    async def say(text):
        with anyio.fail_after(5):
            async with await anyio.connect_tcp("127.0.0.1", slow_server) as stream:
                return [(await stream.receive()).decode(), elapsed()]

    assert await reply(say) == ["done", 0]


@everywhere
async def test_a_subprocess_completes_under_a_timeout(reply, anyio_backend):
    command = [sys.executable, "-c", "import time; time.sleep(0.1); print('done')"]

    async def say(text):
        with anyio.fail_after(5):
            outputs = [(await anyio.run_process(command)).stdout, subprocess.check_output(command, timeout=5)]
        return [[output.decode().strip() for output in outputs], elapsed()]

    assert await reply(say) == [["done", "done"], 0]


@everywhere
async def test_a_listener_does_not_block_waits(reply, impatient, listener, anyio_backend):
    async def say(text):
        async with await anyio.connect_tcp("127.0.0.1", listener.port) as stream, anyio.create_task_group() as group:
            group.start_soon(stream.receive)
            for _ in range(500):
                await anyio.sleep(60)
            group.cancel_scope.cancel()
        return elapsed()

    assert await reply(say) == 30000


@on_asyncio
async def test_a_timeout_that_cut_real_work_short_is_pointed_out(project, impatient, listener, anyio_backend):
    async def say(text):
        reader, writer = await asyncio.open_connection("127.0.0.1", listener.port)
        with contextlib.closing(writer):
            return await asyncio.wait_for(reader.read(), 0.2)

    assert "raise `grace`" in await project.refused(say, "a")


@on_asyncio
async def test_the_callers_stream_and_worker_task(reply, slow_server, anyio_backend):
    jobs, results = asyncio.Queue(), asyncio.Queue()

    async def work():
        job = await jobs.get()
        await asyncio.sleep(0.05)
        await results.put(job.upper())

    async def say(text):
        async with asyncio.timeout(5):
            await jobs.put(text)
            return [await results.get(), (await reader.read()).decode(), elapsed()]

    worker = asyncio.create_task(work())
    reader, writer = await asyncio.open_connection("127.0.0.1", slow_server)
    with contextlib.closing(writer):
        assert await reply(say) == ["A", "done", 0]
    await worker


@everywhere
async def test_the_callers_deadline_stays_real(reply, anyio_backend):
    before = time.time(), time.monotonic()
    with anyio.fail_after(300):
        await reply(lambda text: anyio.sleep(1800))
    assert 0 < time.time() - before[0] < 300
    assert 0 < time.monotonic() - before[1] < 300


@everywhere
async def test_checks_at_once_have_their_own_time_and_the_same_randomness(project, anyio_backend):
    async def say(seconds):
        drawn = [random.random(), choice(range(999)), uuid4()]
        await anyio.sleep(seconds)
        return [elapsed(), *drawn, random.gauss(), uuid.uuid4()]

    async def watch():
        while True:
            assert abs(time.time() - real) < 600
            await anyio.sleep(0.0001)

    real, paths = time.time(), [project.conversation({"say": n}, file=f"{n}.json") for n in (7, 3600, 86400)]
    async with anyio.create_task_group() as outer:
        outer.start_soon(watch)
        async with anyio.create_task_group() as group:
            for path in paths:
                group.start_soon(lambda path=path: check(path, update=True, bot=say))
        outer.cancel_scope.cancel()
    replies = [json.loads(path.read_bytes())["turns"][0]["reply"] for path in paths]
    assert [each.pop(0) for each in replies] == [7, 3600, 86400]
    assert replies[0] == replies[1] == replies[2]
    assert len(set(replies[0])) == 5


async def test_jitter_does_not_disturb_the_bots_randomness_and_secrets_stay_real(reply):
    def say(text):
        openai.OpenAI().chat.completions.create(model="m", messages=[])
        return [random.random(), uuid4(), secrets.token_hex(), os.urandom(8).hex()]

    state = random.getstate()
    calm, retried = await reply(say, script=["b"]), await reply(say, script=[{"error": 500, "times": 2}, "b"])
    assert [a == b for a, b in zip(calm, retried, strict=True)] == [True, True, False, False]
    assert await reply(lambda text: random.seed(1) or random.random()) == random.Random(1).random()
    assert random.getstate() == state


def patchable():
    loop = asyncio.BaseEventLoop
    functions = (time.sleep, sleep, monotonic, random.random, uuid.os, threading.Condition.wait)
    return [*functions, loop.call_soon, loop.time, *sys.meta_path, dict(os.environ), time.tzname]


@everywhere
async def test_cancelling_a_check_cleans_up_and_leaves_no_patch(project, anyio_backend):
    events = []

    async def say(text):
        try:
            events.append("started")
            await anyio.Event().wait()
        finally:
            events.append("cleaned up")

    before = patchable()
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: check(project.conversation("a"), bot=say))
        while not events:
            await anyio.sleep(0.001)
        group.cancel_scope.cancel()
    assert events == ["started", "cleaned up"]
    assert patchable() == before
    assert abs(time.time() - START) > 86400


@everywhere
@pytest.mark.parametrize("blocking", [False, True])
async def test_a_deadlock_names_the_turn_and_the_line(project, impatient, blocking, anyio_backend):
    async def waits(text):
        await anyio.Event().wait()  # stuck

    def blocks(text):
        queue.Queue().get()  # stuck

    problems = await project.refused(blocks if blocking else waits, "a", "b")
    assert problems.startswith("chat.json turn 1 ('a'):\n  the bot is deadlocked")
    assert problems.endswith("# stuck")


@everywhere
@pytest.mark.parametrize("blocking", [False, True])
async def test_an_endless_loop_of_sleeps(project, blocking, anyio_backend, monkeypatch):
    monkeypatch.setattr("golden.clock.timeline._MAX_WAKE_UPS", 2000)

    async def sleeps(text):
        while True:
            await anyio.sleep(1)  # again

    def blocks(text):
        while True:
            with contextlib.suppress(Exception):
                time.sleep(1)  # again

    problems = await project.refused(blocks if blocking else sleeps, "a")
    assert "endless loop" in problems
    assert problems.endswith("# again")


@everywhere
@pytest.mark.parametrize("script", [[], [{"error": 500, "times": "always"}]])
async def test_an_endless_loop_of_model_calls(project, script, anyio_backend):
    async def say(text):
        while True:
            with contextlib.suppress(Exception):
                await golden.current().model.complete(text)  # again

    problems = await project.refused(say, "a", script=script)
    assert "1,000 model calls that failed" in problems
    assert problems.endswith("# again")


@everywhere
async def test_code_that_spins_until_a_time_finishes(reply, anyio_backend):
    async def say(text):
        end, done = time.time() + 5, anyio.Event()
        while time.time() < end:
            pass

        async def later():
            await anyio.sleep(5)
            done.set()

        async with anyio.create_task_group() as group:
            group.start_soon(later)
            while not done.is_set():
                await anyio.sleep(0)
        return int(elapsed())

    assert await reply(say) == 10


def with_background(work):
    """A factory for a bot that runs `work` beside its turns."""

    @contextlib.asynccontextmanager
    async def factory():
        async with anyio.create_task_group() as group:
            group.start_soon(work)
            yield lambda text: text
            group.cancel_scope.cancel()

    return factory


@everywhere
async def test_a_ticker_ticks_every_second_of_two_days(project, anyio_backend):
    ticks = [0]

    async def tick():
        while True:
            await anyio.sleep(1)
            ticks[0] += 1

    project.configure('timeout = "5m"')
    assert await check(project.conversation({"wait": "2d"}, format=1), bot=with_background(tick)) == []
    assert ticks == [172_800]


@everywhere
async def test_what_is_due_as_a_wait_ends_fires_in_it_and_ties_run_in_order(project, anyio_backend):
    async def remind(name, steps):
        for _ in range(steps):
            await anyio.sleep(0.3 / steps)
        golden.current().send(name)

    async def work():
        async with anyio.create_task_group() as group:
            for name in "abcdef":
                group.start_soon(remind, name, 1)

    replies = await project.replies(with_background(work), {"wait": 0.1}, {"wait": 0.1}, {"wait": 0.1}, "x")
    assert replies == [None, None, list("abcdef"), "x"]


@on_asyncio
async def test_leftover_tasks_are_cancelled_and_awaited_though_their_clean_up_sleeps(reply, anyio_backend):
    events = []

    async def linger():
        try:
            await asyncio.sleep(86400)
        finally:
            await asyncio.sleep(3600)
            events.append(elapsed())

    async def say(text):
        say.task = asyncio.create_task(linger())

    await reply(say)
    assert (events, say.task.cancelled()) == ([3600], True)


async def test_leftover_threads_end_with_the_play(reply):
    fired = []

    def say(text):
        say.timer = threading.Timer(0.05, fired.append, ["late"])
        say.timer.start()

    await reply(say)
    say.timer.join(30)
    assert (say.timer.is_alive(), fired) == (False, [])


@on_asyncio
@pytest.mark.parametrize("kind", ["task", "timer", "thread"])
async def test_an_exception_in_the_background(project, kind, anyio_backend):
    def fail():
        raise ValueError("unseen")

    async def later():
        await asyncio.sleep(60)
        fail()

    async def say(text):
        if kind == "task":
            say.task = asyncio.create_task(later())
        elif kind == "timer":
            asyncio.get_running_loop().call_later(60, fail)
        else:
            threading.Timer(60, fail).start()

    problems = await project.refused(say, "a", {"wait": "1m"}, {"wait": "1m"})
    assert problems.startswith("chat.json turn 2 (wait 1m):\n  the bot raised ValueError in the background.")
    assert 'raise ValueError("unseen")' in problems


async def test_a_tasks_exception_that_a_later_turn_handles_is_no_problem(project):
    async def say(text):
        if text == "start":
            say.task = asyncio.create_task(asyncio.to_thread(int, "x"))
        else:
            return str((await asyncio.gather(say.task, return_exceptions=True))[0])[:7]

    assert await project.replies(say, "start", "result") == [None, "invalid"]


@on_asyncio
async def test_a_task_that_swallows_cancellation(project, impatient, anyio_backend):
    async def stubborn():
        while True:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(1)  # here

    async def say(text):
        say.task = asyncio.create_task(stubborn())

    problems = await project.refused(say, "a")
    assert "ignored its cancellation" in problems
    assert problems.endswith("# here")
    assert say.task.done()


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_an_endless_computation_fails_at_the_bots_line(project, kind):
    bot = f"{kind} say(text):\n    while text: text = text  # spin\n    return text"
    project.conversation("a", file="conversations/a.json")
    project.conversation({"say": "", "reply": ""}, file="conversations/b.json")
    project.configure("timeout = 0.2", bot)
    output = project.golden("check").stdout
    assert all(part in output for part in ("took more than 0.2 s", "# spin", "passed=1 failed=1"))
    project.configure("", bot)
    output = project.pytest("--timeout=2").stdout
    assert all(part in output for part in ("Timeout", "# spin", "1 failed, 1 passed"))


def test_a_file_passes_in_any_zone_order_and_hash_seed(project):
    bot = """
        import datetime, random, time, uuid
        AT_IMPORT = [datetime.date.today(), random.random(), uuid.uuid4()]
        time.sleep(100)
        def say(text): return [*AT_IMPORT, datetime.datetime.now(), time.strftime("%c %Z"), random.random(), uuid.uuid4()]
    """
    project.configure(bot=bot)
    project.conversation("a", file="conversations/a.json", start="2031-12-31T23:30:00Z")
    project.conversation("b", file="conversations/b.json")
    assert project.golden("check", "--update", TZ="UTC").returncode == 0
    for seed, zone in enumerate(("America/Los_Angeles", "Asia/Kathmandu")):
        assert (
            project.golden(
                "check", "conversations/b.json", "conversations", TZ=zone, PYTHONHASHSEED=str(seed)
            ).returncode
            == 0
        )


def test_repeat_shows_what_varies(project):
    project.configure(bot="plays = []\ndef say(text):\n    plays.append(1)\n    return len(plays) > 3")
    project.conversation({"say": "a", "reply": False})
    assert project.golden("check", "--repeat", "3").returncode == 0
    result = project.golden("check", "--repeat", "5")
    assert (result.returncode, "play 1: false\n  play 4: true" in result.stdout) == (1, True)


@everywhere
async def test_the_real_clock(project, anyio_backend):
    project.configure('clock = "real"')
    times = []

    async def say(text):
        times.append(time.time())
        await anyio.sleep(0.05)
        time.sleep(0.05)

    before = time.time()
    assert await check(project.conversation("a", {"wait": 0.1, "say": "b"}), update=True, bot=say) == []
    assert before <= times[0] <= times[1] - 0.2 <= time.time() - 0.3


async def test_inside_time_machine_and_beside_freezegun(project, reply):
    with time_machine.travel(0, tick=False):
        assert await reply(lambda text: elapsed()) == 0
        assert time.time() == 0
    with freezegun.freeze_time("2001-01-01"), pytest.raises(GoldenError, match="freezegun is active"):
        await check(project.conversation("a"), bot=lambda text: text)
    assert await reply(lambda text: sleep(5) or elapsed()) == 5
    with freezegun.freeze_time("2001-01-01"):
        assert datetime.date.today().year == 2001


def test_the_private_names_that_patches_need_are_there():
    """If this fails, Python or a library has moved something that golden.clock or golden.network leans on."""
    from golden.patching import _patches

    optional = ("_BaseDefaultEventLoopPolicy", "BaseDefaultEventLoopPolicy", "sendmsg")
    for module, patches in _patches.items():
        with contextlib.suppress(ImportError):
            imported = importlib.import_module(module)
            for path, _ in patches:
                assert set(path) & set(optional) or operator.attrgetter(".".join(path))(imported) is not None

    async def look():
        task, future = asyncio.current_task(), asyncio.gather(asyncio.sleep(0))
        await future
        return task._fut_waiter, task._log_traceback, future._children, future._callbacks

    assert len(asyncio.run(look())) == 4
    assert asyncio.futures._set_result_unless_cancelled
    assert all(
        hasattr(threading.Condition(), name) for name in ("_waiters", "_is_owned", "_release_save", "_acquire_restore")
    )
    assert ThreadPoolExecutor(3)._max_workers == 3
    backend = importlib.import_module("anyio._backends._asyncio")
    assert all(hasattr(backend, name[:-1]) for name in loops._ANYIO_IO + loops._ANYIO_CALM)


@on_asyncio
@pytest.mark.parametrize("awaited", [False, True])
async def test_an_exception_in_a_pool_job_is_a_problem_unless_it_is_read(project, awaited, anyio_backend):
    pool = ThreadPoolExecutor()

    def blocking(text):
        future = pool.submit(int, text)
        return repr(future.exception()) if awaited else None

    async def asynchronous(text):
        future = asyncio.get_running_loop().run_in_executor(None, int, text)
        return len(await asyncio.gather(future, return_exceptions=True)) if awaited else None

    for bot in (blocking, asynchronous):
        report = await check(project.conversation("a"), update=True, bot=bot)
        assert ["ValueError in the background" in problem for problem in report] == ([] if awaited else [True])


async def test_a_thread_may_sleep_while_it_holds_a_lock_that_others_want(reply):
    lock = threading.Lock()

    def limited(n):
        with lock:
            time.sleep(10)

    def say(text):
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(limited, range(3)))
        return elapsed()

    assert await reply(say) == 30


@everywhere
@pytest.mark.parametrize("way", ["pool", "threads", "tasks"])
async def test_calls_made_side_by_side_take_their_steps_in_the_order_they_were_started(project, way, anyio_backend):
    def ask(n, found):
        real_work(secrets.randbelow(30) / 10_000)
        found[n] = golden.current().model.complete_sync("the same").text

    async def ask_async(n, found):
        await anyio.to_thread.run_sync(real_work, secrets.randbelow(30) / 10_000)
        found[n] = (await golden.current().model.complete("the same")).text

    async def say(text):
        found = [None] * 4
        async with anyio.create_task_group() as group:
            for n in range(4):
                if way == "tasks":
                    group.start_soon(ask_async, n, found)
                else:
                    (
                        ThreadPoolExecutor().submit(ask, n, found)
                        if way == "pool"
                        else threading.Thread(target=ask, args=[n, found]).start()
                    )
            await anyio.sleep(1)
        return found

    path = project.conversation({"say": "x", "script": list("abcd"), "reply": list("abcd")})
    assert [await check(path, bot=say) for _ in range(15)] == [[]] * 15


WORKER = """
    import queue, threading, time, openai
    jobs = queue.Queue()
    def work():
        while True:
            text = jobs.get()
            time.sleep(3600)
            openai.OpenAI(max_retries=0).chat.completions.create(model="m", messages=[{"role": "user", "content": text.upper()}])
    threading.Thread(target=work, daemon=True).start()
    def say(text): jobs.put(text)
"""


async def test_a_worker_that_the_import_started_works_for_each_play_on_its_clock(project):
    project.configure(bot=WORKER)
    data = await project.record(None, "a", {"wait": "1h", "script": ["b"]})
    assert data["turns"][1]["sent"] == [[{"user": "A"}]]
    assert "AttributeError in the background" in await project.refused(None, {"say": 1}, {"wait": "1h"})


async def test_a_thread_that_outlives_its_play_still_cannot_call_a_model(project):
    bot = """
        import socket, threading, openai
        ours, theirs = socket.socketpair()
        client = openai.OpenAI(max_retries=0)
        def later():
            theirs.recv(1)
            try: client.chat.completions.create(model="m", messages=[])
            except openai.APIError as error: theirs.send(type(error).__name__.encode())
            finally: theirs.close()
        threading.Thread(target=later, daemon=True).start()
        def say(text): return text
    """
    project.configure("grace = 0.05", bot)
    await project.record(None, "a")
    with sys.modules["bot"].ours as line:
        line.send(b"!")
        assert line.recv(99) == b"APIConnectionError"


async def test_a_new_holder_is_found_though_as_many_old_ones_have_gone(reply):
    gone = [[time.sleep] for _ in range(9)]
    await reply(lambda text: len(gone))
    for holder in gone:
        holder.clear()
    assert await reply(lambda text, now=time.monotonic: now()) == 1_000_000


async def test_a_uuid_is_steady_and_a_changed_total_beside_it_still_fails(project):
    await project.record(lambda text: {"id": uuid4(), "total": 10}, "a")
    assert "total: 10 became 11" in (await check(project.path, bot=lambda text: {"id": uuid4(), "total": 11}))[0]
