"""Bots that do not finish."""

import asyncio
import contextlib
import os
import queue
import time

import anyio
import pytest
from clocks import elapsed, everywhere, on_asyncio

import golden

pytestmark = pytest.mark.anyio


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
    monkeypatch.setattr("golden.clock.watchdog._MAX_WAKE_UPS", 2000)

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


@everywhere
async def test_a_turn_that_overruns_fails_even_if_it_ends(project, anyio_backend):
    async def say(text):
        sum(range(3_000_000))

    project.configure("timeout = 0.001")
    assert "took more than 0.001 s" in await project.refused(say, "a")
