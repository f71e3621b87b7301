"""Runs on a clock under asyncio: in a child task on the caller's own loop, so that the caller's fixtures work."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import Context
from functools import partial
from typing import Any

import anyio

from golden import tracebacks
from golden.clock.asyncio.idle_detection import LoopWorker, require_private_names
from golden.clock.timeline import Clock, Driver, run_into
from golden.clock.watchdog import Halted
from golden.frames import awaiting_frames, own_line
from golden.problems import Fault


class _Driver:
    def __init__(self, worker: LoopWorker, context: Context) -> None:
        self._clock, self._loop, self._context = worker.clock, worker.loop, context
        self._worker, self._callbacks_when_idle = worker, worker.callbacks

    async def wait_until_idle(self, seconds: float) -> None:
        if not seconds and self._is_still_idle():
            return self._clock.watchdog.check_deadline()
        idle = self._loop.create_future()
        wake = partial(self._worker.call_soon, partial(_finish, idle), self._context)
        self._clock.schedule(self._clock.monotonic() + seconds, wake, last=True)
        await idle
        self._callbacks_when_idle = self._worker.callbacks

    def _is_still_idle(self) -> bool:
        """Most turns run straight through and leave nothing behind, which spares them a pass of the loop."""
        worker = self._worker
        if len(worker.tasks) != 1 or worker.outside_task or not all(future.done() for future in worker.futures):
            return False
        return worker.callbacks == self._callbacks_when_idle and self._clock.is_empty()

    async def call_blocking[T](self, function: Callable[[], T]) -> T:
        called = self._loop.create_future()
        outcome: Future[T] = Future()

        def call_with_no_loop() -> None:
            with loop_hidden():  # And from a plain callback, no task is current.
                run_into(outcome, function)
            _finish(called)

        self._loop.call_soon(call_with_no_loop, context=self._context)
        await called
        return outcome.result()


@contextmanager
def loop_hidden() -> Iterator[None]:
    """Make it seem that this thread is running no event loop, through the hooks that asyncio has for other loops."""
    loop = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(loop)


async def run(clock: Clock, main: Callable[[Driver], Awaitable[None]]) -> None:
    require_private_names(asyncio.current_task())
    loop = asyncio.get_running_loop()
    worker = LoopWorker.of(clock, loop)
    context = clock.context()
    over = loop.create_future()
    clock.watchdog.on_halt = lambda: loop.call_soon_threadsafe(_finish, over, context=Context())

    async def run_main() -> BaseException | None:
        try:
            await main(_Driver(worker, context))
        except BaseException as error:  # Raised in the caller's task, where pytest's and KeyboardInterrupt belong.
            return error
        finally:
            _finish(over)
        return None

    with clock.workers.running(worker):
        task = loop.create_task(run_main(), context=context)
        try:
            await over
        finally:
            with anyio.CancelScope(shield=True):
                await _stop_tasks(worker)
    if task.done() and not task.cancelled() and (error := task.result()) and not clock.watchdog.fault:
        raise error


async def _stop_tasks(worker: LoopWorker) -> None:
    """Cancel what is left and await it. Its clean-up still runs on the clock, and may start more tasks."""
    clock = worker.clock
    for _ in range(3):
        if not (tasks := [task for task in worker.tasks if not task.done()]):
            return
        for task in tasks:
            task.cancel()
        _, stubborn = await asyncio.wait(tasks, timeout=2 * clock.grace)
        for task in stubborn:
            line = own_line(awaiting_frames(task.get_coro()))
            traceback = tracebacks.of_lines([line] if line else [])
            clock.crashes.on_fault(Fault("ignored_cancellation", clock.crashes.turn, {}, traceback))
        if stubborn:
            clock.close()  # Its next sleep is then a real one, which can be broken into.
            await asyncio.sleep(0.01)
            for task in stubborn:
                with suppress(AttributeError, RuntimeError, asyncio.InvalidStateError):
                    task._fut_waiter.set_exception(Halted())  # type: ignore[attr-defined]
            await asyncio.wait(stubborn, timeout=clock.grace)
            return


def _finish(future: asyncio.Future[Any]) -> None:
    if not future.done():
        future.set_result(None)
