"""Fake time, for bots as people write them."""

import asyncio
import contextlib
import dataclasses
import datetime
import json
import os
import queue
import random
import secrets
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from random import choice
from time import monotonic, perf_counter, sleep
from time import time as wall
from uuid import uuid4

import anyio
import cachetools
import freezegun
import openai
import pytest
import tenacity
import time_machine
from clocks import elapsed, everywhere, on_asyncio

from golden import GoldenError, check

pytestmark = pytest.mark.anyio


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


@everywhere
async def test_an_sdk_waits_as_long_as_it_is_told(reply, anyio_backend):
    async def say(text):
        await openai.AsyncOpenAI().chat.completions.create(model="m", messages=[])
        return elapsed()

    assert await reply(say, script=[{"error": 429, "times": 1, "retry_after": 30}, "b"]) == 30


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
    project.configure(
        'keep = ["bot:plays"]', "plays = []\ndef say(text):\n    plays.append(1)\n    return len(plays) > 1"
    )
    project.conversation({"say": "a", "reply": False})
    assert project.golden("check", "--repeat", "2").returncode == 0
    result = project.golden("check", "--repeat", "5")
    assert (result.returncode, "play 1: false\n  play 3: true" in result.stdout) == (1, True)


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


async def test_a_uuid_is_steady_and_a_changed_total_beside_it_still_fails(project):
    await project.record(lambda text: {"id": uuid4(), "total": 10}, "a")
    assert "total: 10 became 11" in (await check(project.path, bot=lambda text: {"id": uuid4(), "total": 11}))[0]
