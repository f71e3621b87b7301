"""Work that is done side by side gives the same play, whichever part is faster."""

import asyncio
import random
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import anyio
import openai
import pytest
from clocks import elapsed, real_work

import golden

pytestmark = pytest.mark.anyio


def in_a_pool(work, names):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(work, names))


def in_threads(work, names):
    found = dict.fromkeys(names)
    threads = [threading.Thread(target=lambda name=name: found.update({name: work(name)})) for name in names]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    return list(found.values())


async def in_anyio(work, names):
    return await asyncio.gather(*(anyio.to_thread.run_sync(work, name) for name in names))


def draw():
    return [uuid.uuid4(), random.random()]


@pytest.mark.parametrize("spread", [in_a_pool, in_threads, in_anyio])
async def test_threads_draw_the_same_whichever_is_first(reply, spread):
    def with_slow(slow):
        return lambda text: spread(lambda name: [real_work(0.05 * (name == slow)), *draw()], "ab")

    one, other = await reply(with_slow("a")), await reply(with_slow("b"))
    assert one == other
    assert one[0] != one[1]


async def test_so_do_tasks_that_have_been_through_a_thread_and_the_main_task_keeps_its_stream(reply):
    async def tool(seconds):
        await asyncio.to_thread(real_work, seconds)
        return draw()

    def taking(*seconds):
        async def say(text):
            return [*await asyncio.gather(*map(tool, seconds)), await tool(0)]

        return say

    one = await reply(taking(0.05, 0))
    assert one == await reply(taking(0, 0.05))
    assert one[2] == await reply(lambda text: draw())
    assert one[2][1] == random.Random("random bot").random()  # As files of format 1 have it.


async def test_a_thread_that_an_sdk_uses_does_not_give_a_task_its_own_stream(reply):
    async def tool():
        await openai.AsyncOpenAI().responses.create(model="m", input="a")
        return draw()

    async def say(text):
        return await asyncio.create_task(tool())

    assert await reply(say, script=["b"]) == await reply(lambda text: draw())


@pytest.mark.parametrize("spread", [in_a_pool, in_threads, in_anyio])
async def test_a_branch_that_is_slower_than_the_grace_keeps_its_step(reply, impatient, spread):
    def ask(name):
        real_work(0.4 * (name == "a"))
        return golden.current().model.complete_sync(name).text

    assert await reply(lambda text: spread(ask, "ab"), script=["for a", "for b"]) == ["for a", "for b"]


async def test_so_does_one_that_waits_for_a_process(reply, impatient):
    async def ask(name):
        if name == "a":
            await anyio.run_process([sys.executable, "-Sc", "import time; time.sleep(0.4)"])
        return (await golden.current().model.complete(name)).text

    assert await reply(lambda text: both(ask), script=["for a", "for b"]) == ["for a", "for b"]


async def both(ask):
    return await asyncio.gather(ask("a"), ask("b"))


SLOW = [sys.executable, "-Sc", "import time; time.sleep(1.2)"]


async def awaiting_a_process(text):
    child = await asyncio.create_subprocess_exec(*SLOW)
    try:
        return await asyncio.wait_for(child.wait(), 60)
    except TimeoutError:
        return await child.wait() or "timed out"


def awaiting_a_thread(text):
    done = threading.Event()
    threading.Thread(target=lambda: [real_work(1.2), done.set()]).start()
    return 0 if done.wait(60) else done.wait() and "timed out"


def polling_until_a_deadline(text):
    with subprocess.Popen(SLOW) as child:
        while child.poll() is None and elapsed() < 60:
            time.sleep(1)
        return "timed out" if child.returncode is None else 0


@pytest.mark.parametrize("say", [awaiting_a_process, awaiting_a_thread, polling_until_a_deadline])
async def test_a_timeout_that_the_clock_may_have_caused_is_not_recorded_and_the_remedy_works(project, say):
    project.configure("grace = 0.05")
    assert "raise `grace` in" in await project.refused(say, "a")
    project.configure("grace = 1")
    assert await project.replies(say, "a") == [0]


async def test_a_timeout_beside_an_older_listener_is_recorded(project, listener):
    async def factory():
        reader, writer = await asyncio.open_connection("127.0.0.1", listener.port)
        task = asyncio.create_task(reader.read())

        async def say(text):
            try:
                await asyncio.wait_for(asyncio.Future(), 60)
            except TimeoutError:
                return [task.cancel(), writer.close(), "no approval"][-1]

        return say

    project.configure("grace = 0.02")
    assert await project.replies(factory, "a") == ["no approval"]


async def with_aiolimiter(text):
    limiter = pytest.importorskip("aiolimiter").AsyncLimiter(1, 60)
    for _ in range(4):
        await limiter.acquire()


async def with_a_future(text):
    for _ in range(3):
        future = (loop := asyncio.get_running_loop()).create_future()
        loop.call_later(60, future.set_result, None)
        await future


def with_a_token_bucket(text, now=time.time):
    tokens, last = 1.0, now()
    for _ in range(541):
        while (tokens := min(1, tokens + (now() - last) * 3)) < 1:
            last = now()
            time.sleep((1 - tokens) / 3)
        tokens, last = tokens - 1, now()


def with_a_lock_from_a_call(spread):
    def say(text):
        locks = {text: threading.Lock()}

        def work(name):
            with locks.get(text):
                time.sleep(60)

        spread(work, "abc")

    return say


@pytest.mark.parametrize(
    "say", [with_aiolimiter, with_a_future, with_a_token_bucket, *map(with_a_lock_from_a_call, (in_a_pool, in_threads))]
)
async def test_an_ordinary_wait_is_not_taken_for_real_work(project, say):
    pytest.importorskip("aiolimiter")
    project.configure('grace = "1h"\ntimeout = 10')
    assert (await project.record(say, "a"))["turns"][0]["timing"] == {"reply": "3m"}


async def test_the_shortest_sleep_moves_the_clock(reply):
    assert await reply(lambda text: time.sleep(1e-12) or elapsed()) > 0


def test_repeat_finds_the_order_of_a_set_and_says_so(project):
    project.configure(bot='def say(text): return ", ".join({"faq", "returns", "hours", "prices", "stores", "jobs"})')
    path = project.conversation("a")
    before = path.read_bytes()
    result = project.golden("check", "--update", "--repeat", "4", PYTHONHASHSEED="1")
    assert (result.returncode, "If it comes from a set" in result.stdout, path.read_bytes()) == (1, True, before)
    project.edit("bot.py", "join({", "join(sorted({")
    project.edit("bot.py", "})", "}))")
    assert project.golden("check", "--update", "--repeat", "4").returncode == 0


async def test_a_loop_that_is_stopping_is_not_idle(reply):
    def say(text):
        threading.Timer(60, int).start()
        time.sleep(1)
        asyncio.run(asyncio.sleep(0))
        return elapsed()

    assert await reply(say) == 1
