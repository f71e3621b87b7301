"""Runs on a clock under trio. A run of trio has one clock for all its tasks, so the play gets a run of its own, on a
thread. Blocking calls go back to the caller's thread, as they do under asyncio.
"""

import math
from collections.abc import Awaitable, Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from traceback import FrameSummary
from types import FrameType
from typing import TypeVar

import sniffio
import trio

from golden.clock.places import fork
from golden.clock.timeline import POLL, Clock, Driver, Halted, Timer
from golden.clock.workers import Doubt, Worker
from golden.frames import awaiting_frames, own_line

T = TypeVar("T")

_IO = {"wait_readable", "wait_writable", "wait_overlapped", "wait_kevent", "_epoll_wait", "_afd_poll"}


class _Run(Worker, trio.abc.Clock, trio.abc.Instrument):
    """The play's run of trio: a worker to our clock, the clock to trio, and the play's driver."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._caller = trio.lowlevel.current_trio_token()
        self._context = clock.context()
        self._task: trio.lowlevel.Task | None = None
        self._scope = trio.CancelScope()
        self._timer = Timer(math.inf, None)
        self._waits: dict[FrameType, Doubt] = {}
        self._stirred = True

    def start(self, main: Callable[[Driver], Awaitable[None]]) -> None:
        async def run_main() -> None:
            self._task = trio.lowlevel.current_task()
            self._token = trio.lowlevel.current_trio_token()
            self._clock.state["wake trio"] = self._wake
            self._clock.on_halt = lambda: self._wake(self._scope.cancel)
            if not self._clock.stall:
                with self._scope:
                    await main(self)

        with self._clock.working(self), suppress(Halted):
            self._context.copy().run(lambda: trio.run(run_main, clock=self, instruments=[self]))

    async def rest(self, seconds: float) -> None:
        rested = trio.Event()
        self._clock.schedule(self._clock.monotonic() + seconds, lambda: self._wake(rested.set), last=True)
        await rested.wait()

    async def call(self, function: Callable[[], T]) -> T:
        called = trio.Event()
        outcome: Future[T] = Future()
        clock = self._clock

        def call_with_no_loop() -> None:
            library, sniffio.thread_local.name = sniffio.thread_local.name, None
            with clock.working(Worker()):
                with clock.lock:
                    del clock.workers[called]
                try:
                    outcome.set_result(function())
                except BaseException as error:
                    outcome.set_exception(error)
                finally:
                    sniffio.thread_local.name = library
                    self._wake(called.set)

        with clock.lock:
            clock.workers[called] = [Worker()]
        self._caller.run_sync_soon(self._context.run, call_with_no_loop)
        with trio.CancelScope(shield=True):
            await called.wait()
        return outcome.result()

    def start_clock(self) -> None:
        pass

    def current_time(self) -> float:
        return self._clock.monotonic()

    def task_spawned(self, task: trio.lowlevel.Task) -> None:
        fork(task.context)

    def before_task_step(self, task: trio.lowlevel.Task) -> None:
        self._stir()
        self._clock.spin()

    def deadline_to_sleep_time(self, deadline: float) -> float:
        """Trio asks this when no task can run."""
        with self._clock.lock:
            stirred, self._stirred = self._stirred, False
            if stirred or deadline <= self._clock.monotonic():
                return 0
            self._survey(deadline)
            self.busy = False
        return 0 if self._clock.advance() else POLL

    def doubts(self) -> Collection[Doubt]:
        return self._waits.values()

    def lines(self) -> list[FrameSummary | None]:
        return [own_line(frames) for frames in self._stacks(self._task)]

    def _stir(self) -> None:
        with self._clock.lock:
            self.busy = self._stirred = True

    def _wake(self, callback: Callable[[], None]) -> None:
        with self._clock.lock, suppress(trio.RunFinishedError):
            self._token.run_sync_soon(callback)
            self._stir()

    def _survey(self, deadline: float) -> None:
        stacks = [frames[:5] for frames in self._stacks(self._task)]
        names = [(frame.f_code.co_name, frame) for frames in stacks for frame in frames]
        self.jobs = sum(any(frame.f_code.co_filename.endswith("_threads.py") for frame in f[:3]) for f in stacks)
        self._waits = {frame: self._waits.get(frame) or Doubt(io=True) for name, frame in names if name in _IO}
        if deadline != self._timer.when:
            self._timer.fire = None
            is_sleep = any(name == "sleep_until" and frame.f_locals["deadline"] == deadline for name, frame in names)
            self._timer = self._clock.schedule(deadline, self._stir, timeout=not is_sleep)

    def _stacks(self, task: trio.lowlevel.Task | None) -> Iterator[list[FrameType]]:
        if task:
            yield awaiting_frames(task.coro)
            for nursery in task.child_nurseries:
                for child in nursery.child_tasks:
                    yield from self._stacks(child)


async def run(clock: Clock, main: Callable[[Driver], Awaitable[None]]) -> None:
    finished = trio.Event()
    token = trio.lowlevel.current_trio_token()
    outcome: Future[None] = Future()
    private = _Run(clock)

    def deliver(result: object) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(finished.set)

    def play() -> None:
        try:
            outcome.set_result(Context().run(private.start, main))
        except BaseException as error:
            outcome.set_exception(error)

    trio.lowlevel.start_thread_soon(play, deliver)
    try:
        while not finished.is_set() and not clock.stall:
            with trio.move_on_after(clock.grace):
                await finished.wait()
            clock.check_deadline()  # The play's thread may be stuck where it cannot check for itself.
    finally:
        if not finished.is_set():
            clock.halt("cancelled")
            with trio.CancelScope(shield=True, relative_deadline=2 * clock.grace):
                await finished.wait()
    if not clock.stall:
        outcome.result()
