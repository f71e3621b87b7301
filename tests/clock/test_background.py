"""A bot's tasks, threads and pools."""

import asyncio
import contextlib
import secrets
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from clocks import elapsed, everywhere, on_asyncio, real_work

import golden
from golden import check

pytestmark = pytest.mark.anyio


def with_background(work):
    """A factory for a bot that runs `work` beside its turns."""

    @contextlib.asynccontextmanager
    async def factory():
        async with anyio.create_task_group() as group:
            group.start_soon(work)
            yield lambda text: text
            group.cancel_scope.cancel()

    return factory


@pytest.mark.slow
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
@pytest.mark.parametrize("kind", ["task", "timer", "callback", "thread"])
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
        elif kind == "callback":
            say.task = asyncio.create_task(asyncio.sleep(60))
            say.task.add_done_callback(lambda task: fail())
        else:
            threading.Timer(60, fail).start()

    problems = await project.refused(say, "a", {"wait": "1m"}, {"wait": "1m"})
    assert problems.startswith("chat.json turn 2 (wait 1m):\n  the bot raised ValueError in the background.")
    assert 'raise ValueError("unseen")' in problems


@pytest.mark.parametrize(("error", "is_a_bug"), [(NameError, True), (ConnectionError, False)])
async def test_cancelling_a_task_that_died_of_a_bug_does_not_hide_it(project, error, is_a_bug):
    async def sweep():
        await asyncio.sleep(60)
        raise error

    async def say(text):
        if text == "start":
            say.task = asyncio.create_task(sweep())
        else:
            assert say.task.cancel() is False

    problems = await check(project.conversation("start", {"wait": "2m"}, "stop"), update=True, bot=say)
    assert ("raised NameError in the background" in "".join(problems), bool(problems)) == (is_a_bug, is_a_bug)


async def test_a_tasks_exception_that_a_later_turn_handles_is_no_problem(project):
    async def say(text):
        if text == "start":
            say.task = asyncio.create_task(asyncio.to_thread(int, "x"))
        else:
            return str((await asyncio.gather(say.task, return_exceptions=True))[0])[:7]

    assert await project.replies(say, "start", "result") == [None, "invalid"]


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


@on_asyncio
@pytest.mark.parametrize("start", ["callback", "timer", "task", "thread"])
async def test_a_turn_that_never_waits_still_ends_only_when_what_it_started_is_idle(project, start, anyio_backend):
    async def task():
        golden.current().send("later")

    async def say(text):
        loop, send = asyncio.get_running_loop(), golden.current().send
        ways = {
            "callback": lambda: loop.call_soon(send, "later"),
            "timer": lambda: loop.call_later(0, send, "later"),
            "task": lambda: loop.create_task(task()),
            "thread": lambda: threading.Thread(target=lambda: real_work() and send("later")).start(),
        }
        if text == "b":
            ways[start]()

    assert await project.replies(say, "a", "b", "c") == [None, ["later"], None]


@pytest.mark.parametrize("library", ["asyncio", "uvloop"])
def test_work_handed_to_a_loop_that_the_import_started_belongs_to_its_turn(project, library):
    pytest.importorskip(library)
    bot = f"""
        import asyncio, threading, golden, {library}
        loop = {library}.new_event_loop()
        threading.Thread(target=loop.run_forever, daemon=True).start()
        async def later(text): golden.current().send(text)
        async def say(text): asyncio.run_coroutine_threadsafe(later(text), loop)
    """
    project.configure(bot=bot)
    project.conversation({"say": "a", "reply": ["a"]}, {"say": "b", "reply": ["b"]})
    assert "passed=1" in project.golden("check", "--repeat", "20").stdout
