"""Bots that do not finish."""

import asyncio
import contextlib
import os
import queue
import sys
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


def test_time_at_a_breakpoint_does_not_count(project):
    project.configure("timeout = 1", "def say(text):\n    breakpoint()\n    return text")
    project.conversation({"say": "a", "reply": "a"})
    result = project.golden("check", stdin="import select\nselect.select([], [], [], 2.5)\nc\n")
    assert (result.returncode, "(Pdb)" in result.output) == (0, True), result.output


@pytest.mark.parametrize("bot", ["bot:say", "bot.py"])
def test_a_slow_start_has_a_limit_of_its_own(project, bot):
    loop = "\nif __name__ == '__main__':\n    while True: print(say(input()))"
    project.write("bot.py", "import select\nselect.select([], [], [], 2.2)\ndef say(text): return text" + loop)
    project.configure(f"bot = '{bot}'\ntimeout = 0.5")
    project.conversation({"say": "a", "reply": "a"})
    assert project.golden("check").returncode == 0


@pytest.mark.parametrize("endless", ["while True: time.sleep(1)", "while True: pass", "threading.Event().wait()"])
def test_an_import_that_never_ends_is_stopped_and_not_tried_again(project, endless):
    project.configure("timeout = 1\ngrace = 0.1", f"import threading, time\nprint('importing')\n{endless}")
    for name in "ab":
        project.conversation("a", file=f"conversations/{name}.json")
    quicker = "import golden.cli, golden.player.bot_setup as setup; setup._LEAST_START_LIMIT = 0; golden.cli.main()"
    result = project.run(sys.executable, "-c", quicker, "check")
    assert (result.returncode, result.stderr.count("importing")) == (2, 1), result.output
    assert "importing the bot did not finish" in result.stdout and 'bot.py", line 3' in result.stdout
