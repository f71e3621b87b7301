"""Works out when a play's tasks on an asyncio event loop are all waiting, and what they are waiting for.

Each callback that is scheduled for the play marks its `LoopWorker` busy. The worker keeps one callback of its own on
the loop, `_check_idle`. Once a whole pass of the loop goes by with no new mark, it is idle and advances the clock.
"""

import asyncio
import re
import sys
import threading
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial
from importlib import import_module
from traceback import FrameSummary
from types import FrameType
from typing import Any

from golden.clock.timeline import POLL, Clock
from golden.clock.workers import UnknownWait, Worker
from golden.errors import PROGRAMMING_ERRORS
from golden.frames import awaiting_frames, is_library, module_of, own_line
from golden.patching import Function, require

# A future that these make is completed by a timer or by another task, so a wait for it is plain idleness.
_KNOWN_WAITS = {"asyncio.locks", "asyncio.queues", "asyncio.taskgroups", "asyncio.tasks", "golden.clock.asyncio.driver"}
ANYIO = "anyio._backends._asyncio"
# These classes of anyio's wait for a socket or process behind an ordinary event.
_ANYIO_IO = ("SocketStream.", "UDPSocket.", "ConnectedUDPSocket.", "Process.", "TCPSocketListener.")
_ANYIO_KNOWN_WAITS = ("TaskGroup.", "Lock.", "Semaphore.", "CapacityLimiter.")
_WAKING = re.compile("set_result|wake|release|refill|leak", re.IGNORECASE)
"""A timer that calls such a method of a future, or of the object that made one, will end the wait."""


class LoopWorker(Worker):
    def __init__(self, clock: Clock, loop: asyncio.AbstractEventLoop) -> None:
        self.clock, self.loop = clock, loop
        self.tasks: dict[asyncio.Task[Any], None] = {}
        self.futures: dict[asyncio.Future[Any], UnknownWait | None] = {}
        self.anyio_jobs: Counter[Any] = Counter()  # How many of anyio's thread jobs are under way, for each limiter.
        self.outside_task: UnknownWait | None = None
        """Set from when the play wakes a task outside it, such as a fixture's worker, until that answers."""
        self.wake_ups: dict[ClockHandle, object] = {}  # Each pending timer that completes a future, with its owner.
        self._makers: dict[asyncio.Future[Any], object] = {}  # The object whose method made each unknown future.
        self.callbacks = 0  # How many have been scheduled for the play.
        self._unknown_waits: list[UnknownWait] = []
        self._was_marked = self._is_checking = False
        self._poll: asyncio.TimerHandle | None = None

    @staticmethod
    def of(clock: Clock, loop: asyncio.AbstractEventLoop) -> LoopWorker:
        return clock.loops.get(loop) or clock.loops.setdefault(loop, LoopWorker(clock, loop))

    def unknown_waits(self) -> Collection[UnknownWait]:
        return self._unknown_waits

    def lines(self) -> list[FrameSummary | None]:
        return [own_line(awaiting_frames(task.get_coro())) for task in list(self.tasks)]

    def mark_busy(self, call_soon: Function) -> None:
        """Note that the loop has work. The caller holds the clock's lock, and passes the unpatched `call_soon`."""
        self.busy = self._was_marked = True
        self.callbacks += 1
        if not self._is_checking:
            self._is_checking = True
            workers = self.clock.workers
            if self.loop.is_running() and not any(self in stack for stack in workers.values()):
                workers[self.loop] = [self]  # A loop that is older than the play, whose thread is not known yet.
            call_soon(self.loop, self._check_idle, context=Context())

    def call_soon(self, callback: Function, context: Context) -> None:
        """Schedule a callback from any thread, since whichever thread advances the clock fires its timers."""
        with suppress(RuntimeError):  # The loop has been closed.
            schedule = self.loop.call_soon if running_loop() is self.loop else self.loop.call_soon_threadsafe
            schedule(callback, context=context)

    def resume(self) -> None:
        self.outside_task = None
        self.loop.call_soon(int)  # The callback does nothing. Scheduling it marks this worker busy.

    def forget(self, task: asyncio.Task[Any]) -> None:
        self.tasks.pop(task, None)
        self.watch_for_crash(task)

    def watch_for_crash(self, future: asyncio.Future[Any]) -> None:
        # Private: true until someone reads the exception, which asking in any public way would do.
        if future._log_traceback:
            self.clock.crashes.report_unless_read(lambda: future.exception() if future._log_traceback else None)
            future.cancel = partial(self._cancel_crashed, future, self.clock.crashes.turn)  # type: ignore[method-assign]

    def _cancel_crashed(self, future: asyncio.Future[Any], turn: int, msg: object = None) -> bool:
        """Replace `cancel` on a task that has crashed, and report the crash if it was a programming error.

        The real `cancel` would mark the exception as read. Apps call it on their periodic tasks as they shut down.
        """
        was_unread, error = future._log_traceback, future.exception()
        if was_unread and isinstance(error, PROGRAMMING_ERRORS) and not is_library(sys._getframe(1).f_code.co_filename):
            self.clock.crashes.report(error, turn)
        return False

    def note_maker(self, future: asyncio.Future[Any], frame: FrameType) -> None:
        self._makers[future] = frame.f_locals.get("self", future)

    def note_bare_futures(self, awaited: Iterable[object]) -> None:
        """Count each plain `asyncio.Future()` as an unknown wait, since anyone may complete it."""
        for future in awaited:
            if children := getattr(future, "_children", None):  # The private mark of a `gather`.
                self.note_bare_futures(children)
            elif type(future) is asyncio.Future and not self.anyio_jobs.total():
                self.futures.setdefault(future, UnknownWait(io=False))

    def _check_idle(self) -> None:
        if self._poll:
            self._poll.cancel()
        if self.clock.closed:
            return
        with self.clock.lock:
            self.clock.workers.setdefault(threading.get_ident(), [self])
            self.clock.workers.pop(self.loop, None)
            was_marked, self._was_marked = self._was_marked, False
            self._is_checking = self.busy = was_marked
            if not was_marked:
                self._classify_waits()
        if was_marked:
            self.clock.note_poll()
            self.loop.call_soon(self._check_idle)
        elif not self.clock.advance() or not self._is_checking:
            self._poll = self.loop.call_later(POLL, self._check_again)

    def _check_again(self) -> None:
        """There must never be two checks on the loop, since the second would miss a mark that the first took."""
        with self.clock.lock:
            was_checking, self._is_checking = self._is_checking, True
        if not was_checking:
            self._check_idle()

    def _classify_waits(self) -> None:
        """Find the awaited futures that may stand for real work."""
        self.thread_jobs = sum(min(count, limiter.total_tokens) for limiter, count in self.anyio_jobs.items())
        for task in self.tasks:
            awaited = task._fut_waiter  # type: ignore[attr-defined]  # No public name says what a task awaits.
            if hasattr(awaited, "_children"):
                self.note_bare_futures([awaited])
            elif awaited is not None and awaited not in self.futures and awaited not in self.tasks:
                # `wait_for` may be what awaits it, but did not make it.
                frames = [each for each in awaiting_frames(task.get_coro())[:6] if module_of(each) != "asyncio.tasks"]
                self.futures[awaited] = classify_wait(frames) if frames else UnknownWait(io=False)
        self.futures = {future: wait for future, wait in self.futures.items() if not future.done()}
        self._makers = {future: maker for future, maker in self._makers.items() if not future.done()}
        self.wake_ups = {handle: owner for handle, owner in self.wake_ups.items() if not handle.cancelled()}
        owners = set(map(id, self.wake_ups.values()))
        timed = {future for future in self.futures if {id(future), id(self._makers.get(future, future))} & owners}
        # Private `_callbacks`: a future that nobody awaits, such as a stream's "closed", holds nothing up.
        waits = (wait for future, wait in self.futures.items() if future._callbacks and future not in timed)
        self._unknown_waits = list(filter(None, waits))
        if self.outside_task:
            self._unknown_waits.append(self.outside_task)


def running_loop() -> asyncio.AbstractEventLoop | None:
    with suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None


def require_private_names(task: asyncio.Task[Any] | None) -> None:
    """Fail at once if a private name that is read here has gone, since the clock would otherwise hang or guess."""
    require("asyncio", task, "_fut_waiter", "_log_traceback", "_callbacks")
    require("asyncio", asyncio, "_set_running_loop", "futures._set_result_unless_cancelled")
    if task:
        require("asyncio", asyncio.gather(done := asyncio.Future[None](loop=task.get_loop())), "_children")
        done.set_result(None)
    require("anyio", import_module(ANYIO), *(name.rstrip(".") for name in _ANYIO_IO + _ANYIO_KNOWN_WAITS))


def classify_wait(frames: list[FrameType]) -> UnknownWait | None:
    """Judge a future by the frames that made it, innermost first. None means that waiting for it is idleness."""
    module, code = module_of(frames[0]), frames[0].f_code
    if any(module_of(frame) == ANYIO and frame.f_code.co_qualname.startswith(_ANYIO_IO) for frame in frames):
        return UnknownWait(io=True, is_work=True)
    if module in _KNOWN_WAITS or (module == ANYIO and code.co_qualname.startswith(_ANYIO_KNOWN_WAITS)):
        return None
    return UnknownWait(io=is_library(code.co_filename), is_work=module.startswith("asyncio."))


class ClockHandle:
    """A timer on the clock, with the methods of `asyncio.TimerHandle`."""

    def __init__(self, worker: LoopWorker, when: float, callback: Function, args: Any, context: Context | None) -> None:
        self._worker, self._callback, self._args = worker, callback, args
        fire = partial(worker.call_soon, self._run, copy_context() if context is None else context)
        # The private name of what `asyncio.sleep` schedules.
        is_sleep = (name := getattr(callback, "__name__", "")) == "_set_result_unless_cancelled"
        if (owner := getattr(callback, "__self__", None)) is not None and _WAKING.search(name):
            worker.wake_ups[self], is_sleep = owner, True
        self._timer = worker.clock.schedule(when, fire, timeout=not is_sleep)

    def when(self) -> float:
        return self._timer.when

    def cancel(self) -> None:
        self._timer.fire = None

    def cancelled(self) -> bool:
        return self._timer.fire is None

    def _run(self) -> None:
        self._worker.wake_ups.pop(self, None)
        if not self.cancelled():
            try:
                self._callback(*self._args)
            except Exception as error:
                self._worker.clock.crashes.report(error)
