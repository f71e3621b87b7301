"""Runs on a clock under trio. A run of trio has one clock for all its tasks, so the play gets a run of its own, on a
thread. Blocking calls go back to the caller's thread, as they do under asyncio.
"""

import math
from collections.abc import Awaitable, Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context
from functools import partial
from traceback import FrameSummary
from types import FrameType

import sniffio
import trio

from golden.clock.timeline import POLL, Clock, Driver, Timer, run_into
from golden.clock.watchdog import Halted
from golden.clock.workers import UnknownWait, Worker
from golden.frames import awaiting_frames, own_line
from golden.patching import require
from golden.state import active_clock, fork, next_position

_IO = {"wait_readable", "wait_writable", "wait_overlapped", "wait_kevent", "_epoll_wait", "_afd_poll"}


class _Run(Worker, trio.abc.Clock, trio.abc.Instrument):
    """The play's own `trio.run`. It is a worker of our clock, the clock that trio reads, and the play's `Driver`."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._caller = trio.lowlevel.current_trio_token()
        self._context = clock.context()
        self._task: trio.lowlevel.Task | None = None
        self._scope = trio.CancelScope()
        self._timer = Timer(math.inf, None)
        self._waits: dict[FrameType, UnknownWait] = {}
        self._has_run = True

    def start(self, main: Callable[[Driver], Awaitable[None]]) -> None:
        async def run_main() -> None:
            self._task = trio.lowlevel.current_task()
            self._token = trio.lowlevel.current_trio_token()
            self._clock.call_in_trio = self._wake
            self._clock.watchdog.on_halt = lambda: self._wake(self._scope.cancel)
            if not self._clock.watchdog.fault:
                with self._scope:
                    await main(self)

        with self._clock.workers.running(self), suppress(Halted):
            self._context.copy().run(lambda: trio.run(run_main, clock=self, instruments=[self]))

    async def wait_until_idle(self, seconds: float) -> None:
        idle = trio.Event()
        self._clock.schedule(self._clock.monotonic() + seconds, lambda: self._wake(idle.set), last=True)
        await idle.wait()

    async def call_blocking[T](self, function: Callable[[], T]) -> T:
        called = trio.Event()
        outcome: Future[T] = Future()
        clock = self._clock

        def call_with_no_loop() -> None:
            library, sniffio.thread_local.name = sniffio.thread_local.name, None
            with clock.workers.running(Worker(), replacing=called):
                run_into(outcome, function)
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
        self._mark_busy()
        self._clock.note_poll()

    def deadline_to_sleep_time(self, deadline: float) -> float:
        """Trio asks this when no task can run."""
        with self._clock.lock:
            has_run, self._has_run = self._has_run, False
            if has_run or deadline <= self._clock.monotonic():
                return 0
            self._classify_waits(deadline)
            self.busy = False
        return 0 if self._clock.advance() else POLL

    def unknown_waits(self) -> Collection[UnknownWait]:
        return self._waits.values()

    def lines(self) -> list[FrameSummary | None]:
        return [own_line(awaiting_frames(task.coro)) for task in self._tasks(self._task)]

    def _mark_busy(self) -> None:
        with self._clock.lock:
            self.busy = self._has_run = True

    def _wake(self, callback: Callable[[], None]) -> None:
        with self._clock.lock, suppress(trio.RunFinishedError):
            self._token.run_sync_soon(callback)
            self._mark_busy()

    def _classify_waits(self, deadline: float) -> None:
        stacks = [(task, awaiting_frames(task.coro)) for task in self._tasks(self._task)]
        calls = [(task, frames, frame) for task, frames in stacks for frame in frames[:5]]
        self.thread_jobs = sum(
            any(each.f_code.co_filename.endswith("_threads.py") for each in f[:3]) for _, f in stacks
        )
        self._waits = {
            frame: self._waits.get(frame)
            or UnknownWait(io=True, is_work=True, position=task.context.run(next_position))
            for task, _, frame in calls
            if frame.f_code.co_name in _IO and active_clock(task.context)  # A task on real time has a stand-in.
        }
        if deadline != self._timer.when:
            self._timer.fire = None
            sleeping = (frames for _, frames, frame in calls if frame.f_code.co_name == "sleep_until")
            frames = next((each for each in sleeping if any(f.f_locals.get("deadline") == deadline for f in each)), [])
            # Trio does not say whose a timeout is, so it is taken for the main task's.
            schedule = partial(self._clock.schedule, timeout=not frames, frames=frames)
            self._timer = (self._task.context if self._task else Context()).run(schedule, deadline, self._mark_busy)

    def _tasks(self, task: trio.lowlevel.Task | None) -> Iterator[trio.lowlevel.Task]:
        if task:
            yield task
            for nursery in task.child_nurseries:
                for child in nursery.child_tasks:
                    yield from self._tasks(child)


async def run(clock: Clock, main: Callable[[Driver], Awaitable[None]]) -> None:
    require("trio", trio, "_core._run._r", "_core._run._ALLOW_DETERMINISTIC_SCHEDULING")  # See `randomness.py`.
    finished = trio.Event()
    token = trio.lowlevel.current_trio_token()
    outcome: Future[None] = Future()
    own_run = _Run(clock)

    def deliver(result: object) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(finished.set)

    trio.lowlevel.start_thread_soon(lambda: run_into(outcome, lambda: Context().run(own_run.start, main)), deliver)
    try:
        while not finished.is_set() and not clock.watchdog.fault:
            with trio.move_on_after(clock.grace):
                await finished.wait()
            clock.watchdog.check_deadline()  # The play's thread may be stuck where it cannot check for itself.
    finally:
        if not finished.is_set():
            clock.watchdog.halt("cancelled")
            with trio.CancelScope(shield=True, relative_deadline=2 * clock.grace):
                await finished.wait()
    if not clock.watchdog.fault:
        outcome.result()
