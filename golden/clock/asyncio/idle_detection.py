"""Puts one context's share of an asyncio event loop on a clock. The rest of the loop keeps real time.

Timers go to the clock in place of the loop. Each callback that is scheduled for the context stirs its `Loop`, which is
idle once a whole pass of the event loop has gone by without one.
"""

import asyncio
import threading
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from contextvars import Context, copy_context
from traceback import FrameSummary
from types import FrameType
from typing import Any

from golden.clock.timeline import POLL, Clock
from golden.clock.workers import Doubt, Worker
from golden.frames import awaiting_frames, is_library, module_of, own_line
from golden.patching import Function

# A future that these make is completed by a timer or by another task.
_CALM = {"asyncio.locks", "asyncio.queues", "asyncio.taskgroups", "asyncio.tasks", "golden.clock.asyncio.driver"}
ANYIO = "anyio._backends._asyncio"
# These classes of anyio's wait for a socket or process behind an ordinary event.
_ANYIO_IO = ("SocketStream.", "UDPSocket.", "ConnectedUDPSocket.", "Process.", "TCPSocketListener.")
_ANYIO_CALM = ("TaskGroup.", "Lock.", "Semaphore.", "CapacityLimiter.")


class Loop(Worker):
    def __init__(self, clock: Clock, loop: asyncio.AbstractEventLoop) -> None:
        self.clock = clock
        self.loop = loop
        self.tasks: dict[asyncio.Task[Any], None] = {}
        self.futures: dict[asyncio.Future[Any], Doubt | None] = {}
        self.threads: Counter[Any] = Counter()
        """How many of anyio's thread jobs are under way, for each limiter."""
        self.outsider: Doubt | None = None
        """Set from when the play wakes a task outside it, such as a fixture's worker, until that answers."""
        self.stirs = 0
        self._doubts: list[Doubt] = []
        self._stirred = self._pumping = False
        self._poll: asyncio.TimerHandle | None = None

    @staticmethod
    def of(clock: Clock, loop: asyncio.AbstractEventLoop) -> "Loop":
        return clock.state.get(loop) or clock.state.setdefault(loop, Loop(clock, loop))  # type: ignore[no-any-return]

    def doubts(self) -> Collection[Doubt]:
        return self._doubts

    def lines(self) -> list[FrameSummary | None]:
        return [own_line(awaiting_frames(task.get_coro())) for task in list(self.tasks)]

    def stir(self, call_soon: Function) -> None:
        """Call with the clock's lock held."""
        self.busy = self._stirred = True
        self.stirs += 1
        if not self._pumping:
            self._pumping = True
            workers = self.clock.workers
            if self.loop.is_running() and not any(self in stack for stack in workers.values()):
                workers[self.loop] = [self]  # It is older than the play, and at work before its thread can say so.
            call_soon(self.loop, self._pump, context=Context())

    def resume(self) -> None:
        self.outsider = None
        self.loop.call_soon(int)  # Anything, so as to be stirred.

    def forget(self, task: asyncio.Task[Any]) -> None:
        del self.tasks[task]
        self.mind(task)

    def mind(self, future: asyncio.Future[Any]) -> None:
        # Private: true until someone reads the exception, which asking in any public way would do.
        if future._log_traceback:
            self.clock.suspect(lambda: future._log_traceback, future.exception)

    def notice(self, awaited: Iterable[object]) -> None:
        """A future made as `asyncio.Future()`, which the loop does not see, may be completed by anyone."""
        for future in awaited:
            if children := getattr(future, "_children", None):  # The private mark of a `gather`.
                self.notice(children)
            elif type(future) is asyncio.Future and not self.threads.total():
                self.futures.setdefault(future, Doubt(io=False))

    def _pump(self) -> None:
        if self._poll:
            self._poll.cancel()
        if self.clock.closed:
            return
        with self.clock.lock:
            self.clock.workers.setdefault(threading.get_ident(), [self])
            self.clock.workers.pop(self.loop, None)
            stirred, self._stirred = self._stirred, False
            self._pumping = self.busy = stirred
            if not stirred:
                self._survey()
        if stirred:
            self.clock.spin()
            self.loop.call_soon(self._pump)
        elif not self.clock.advance() or not self._pumping:
            self._poll = self.loop.call_later(POLL, self._look_again)

    def _look_again(self) -> None:
        if not self._pumping:
            self._pump()

    def _survey(self) -> None:
        """Sort out what the tasks are waiting for."""
        self.jobs = sum(min(count, limiter.total_tokens) for limiter, count in self.threads.items())
        for task in self.tasks:
            awaited = task._fut_waiter  # type: ignore[attr-defined]  # No public name says what a task awaits.
            if hasattr(awaited, "_children"):
                self.notice([awaited])
            elif awaited is not None and awaited not in self.futures and awaited not in self.tasks:
                # `wait_for` may be what awaits it, but did not make it.
                frames = [
                    frame for frame in awaiting_frames(task.get_coro())[:6] if module_of(frame) != "asyncio.tasks"
                ]
                self.futures[awaited] = doubt_about(frames) if frames else Doubt(io=False)
        self.futures = {future: doubt for future, doubt in self.futures.items() if not future.done()}
        # Private `_callbacks`: a future that nobody awaits, such as a stream's "closed", holds nothing up.
        self._doubts = [doubt for future, doubt in self.futures.items() if doubt and future._callbacks]
        if self.outsider:
            self._doubts.append(self.outsider)


def doubt_about(frames: list[FrameType]) -> Doubt | None:
    """What to make of a future that the first of these frames made."""
    maker = frames[0]
    if any(module_of(frame) == ANYIO and frame.f_code.co_qualname.startswith(_ANYIO_IO) for frame in frames):
        return Doubt(io=True)
    if module_of(maker) in _CALM or (module_of(maker) == ANYIO and maker.f_code.co_qualname.startswith(_ANYIO_CALM)):
        return None
    return Doubt(io=is_library(maker.f_code.co_filename))


class Handle:
    """A timer on the clock, with the face of `asyncio.TimerHandle`."""

    def __init__(self, worker: Loop, when: float, callback: Function, args: Any, context: Context | None) -> None:
        self._worker, self._callback, self._args = worker, callback, args
        self._context = copy_context() if context is None else context
        self._thread = threading.get_ident()
        # The private name of what `asyncio.sleep` schedules.
        is_sleep = getattr(callback, "__name__", "") == "_set_result_unless_cancelled"
        self._timer = worker.clock.schedule(when, self._fire, timeout=not is_sleep)

    def when(self) -> float:
        return self._timer.when

    def cancel(self) -> None:
        self._timer.fire = None

    def cancelled(self) -> bool:
        return self._timer.fire is None

    def _fire(self) -> None:
        loop = self._worker.loop
        call_soon = loop.call_soon if threading.get_ident() == self._thread else loop.call_soon_threadsafe
        with suppress(RuntimeError):  # The loop has been closed.
            call_soon(self._run, context=self._context)

    def _run(self) -> None:
        if not self.cancelled():
            try:
                self._callback(*self._args)
            except Exception as error:
                self._worker.clock.crashed(error, self._worker.clock.label)
