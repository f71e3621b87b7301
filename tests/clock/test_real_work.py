"""The clock stands still for real work: threads, sockets and child processes."""

import asyncio
import contextlib
import contextvars
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import InterpreterPoolExecutor

import aiosqlite
import anyio
import pytest
from clocks import elapsed, everywhere, on_asyncio, real_work

pytestmark = pytest.mark.anyio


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
async def test_real_work_on_a_thread_holds_the_clock(reply, impatient, anyio_backend):
    async def say(text):
        with anyio.fail_after(0.01):
            done = [await anyio.to_thread.run_sync(real_work, 0.3)]
            if anyio_backend != "trio":
                done.append(await asyncio.wait_for(asyncio.to_thread(real_work, 0.3), 0.01))
        return [set(done), elapsed()]

    assert await reply(say) == [["done"], 0]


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


async def test_a_job_in_a_subinterpreter_runs(reply):
    def say(text):
        with InterpreterPoolExecutor(1) as pool:
            return pool.submit(len, text).result()

    assert await reply(say) == 1
