"""One play's time.

The clock never runs backwards, and stands still while any of the play's workers (event loops, threads, pool jobs) is
busy. When all are idle it jumps to the next timer and fires that one alone, so timers run in order of time and then of
creation. Whoever goes idle calls `advance`; there is no thread that drives the clock.
"""

import heapq
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import Context, ContextVar
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any, Protocol, TypeVar

from golden import tracebacks
from golden.clock.places import fork
from golden.clock.workers import Worker, Workers, real_monotonic
from golden.problems import Fault, FaultKind

T = TypeVar("T")


POLL = 0.002
MONOTONIC_START = 1_000_000.0
"""Far from zero, for code that starts with `last_call = 0` and asks whether a minute has passed."""

_SPINS_BEFORE_CREEPING = 50_000
_MAX_WAKE_UPS = 100_000
_GRACES_BEFORE_TIMEOUT = 10
_GRACES_BEFORE_DEADLOCK = 2

current: ContextVar["Clock | None"] = ContextVar("golden.clock", default=None)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: current.set(None))


def active() -> "Clock | None":
    clock = current.get()
    return None if clock is None or clock.closed else clock


class Halted(BaseException):
    """Unwinds code whose clock has stopped. No `except Exception` catches it."""


class Driver(Protocol):
    """What the code that runs on a clock may ask of its event loop."""

    async def rest(self, seconds: float) -> None:
        """Let time pass, and return once all that fell due has run and everything is idle."""

    async def call(self, function: Callable[[], T]) -> T:
        """Call a blocking function on the caller's thread, which then seems to have no event loop."""


@dataclass(slots=True)
class Timer:
    when: float
    fire: Callable[[], object] | None
    """None once cancelled."""
    timeout: float = 0
    """Its length, if it is there to cut something short; 0 for a sleep."""
    since: float = math.inf
    """For one that is only queueing, the real time at which it began to."""


class Clock:
    def __init__(self, start: datetime, *, grace: float, real: bool = False, importing: bool = False) -> None:
        self.start_us = round(start.timestamp() * 1e6)
        self.grace = grace
        self.real = real
        self.importing = importing
        """Threads that an import starts outlive its clock."""
        self.lock = threading.RLock()
        self.workers = Workers()
        self.state: dict[object, Any] = {}
        """What the patches keep for this clock: about a loop, a thread, a pool or a random stream."""
        self.closed = False
        self.on_close = ExitStack()
        self.stall: Fault | None = None
        self.on_halt: Callable[[], object] = _ignore
        self.label = 0
        """The user's name for the present stretch of work, which is handed back with a crash."""
        self.on_fault: Callable[[Fault], object] = _ignore
        """Told of each exception in the background that nobody caught."""
        self.cut_short = False
        """A timeout fired while real work may have been in flight."""
        self._now = real_monotonic() if real else MONOTONIC_START
        self._zero = self._now
        self._timers: list[tuple[int, Any, int, Timer]] = []
        self._suspects: list[tuple[Callable[[], bool], Callable[[], BaseException | None], int]] = []
        self._order = count()
        self._limit, self._deadline, self._wake_ups_left = math.inf, math.inf, math.inf
        self._spins = self._holds = 0
        self._quiet_since: float | None = None

    def context(self) -> Context:
        """A copy of the present context, on this clock."""
        context = fork()
        context.run(current.set, self)
        if sniffio := sys.modules.get("sniffio"):  # anyio pins the caller's back end here, but a bot may run another.
            context.run(sniffio.current_async_library_cvar.set, None)
        return context

    def monotonic(self) -> float:
        return real_monotonic() if self.real else self._now

    @property
    def elapsed(self) -> float:
        return round(self.monotonic() - self._zero, 6)

    def time_ns(self) -> int:
        return (self.start_us + round(self.elapsed * 1e6)) * 1000

    def allow(self, limit: float, *, waiting: float = 0) -> None:
        """Start a budget of real seconds. Only a wait of known length may wake up without number."""
        self._limit = limit
        self._deadline = real_monotonic() + limit + (waiting if self.real else 0)
        self._wake_ups_left = math.inf if waiting else _MAX_WAKE_UPS
        self.progress()

    def progress(self) -> None:
        self._spins = 0
        self._quiet_since = None
        self.workers.lock_waits.clear()

    def schedule(self, when: float, fire: Callable[[], None], *, timeout: bool = False, last: bool = False) -> Timer:
        """`last` puts it after every other timer of that instant."""
        timer = Timer(when, fire, when - self.monotonic() if timeout else 0)
        if when != math.inf:
            with self.lock:
                # Ordered by whole microseconds, so that rounding errors break no ties.
                heapq.heappush(self._timers, (round(max(when, self._now) * 1e6), last, next(self._order), timer))
        return timer

    def queue_up(self, place: tuple[int, ...], fire: Callable[[], object]) -> Timer:
        """Fire before any timer, once all is idle or a grace has passed, and after those with an earlier place."""
        timer = Timer(self._now, fire, since=real_monotonic())
        with self.lock:
            heapq.heappush(self._timers, (0, place, next(self._order), timer))
        return timer

    def crashed(self, error: BaseException, turn: int) -> None:
        self.on_fault(Fault("raised_in_background", turn, {"error": type(error).__name__}, tracebacks.of_error(error)))

    def suspect(self, is_unread: Callable[[], bool], error: Callable[[], BaseException | None]) -> None:
        """Some background work failed. That is a crash, unless someone reads its error before the end."""
        self._suspects.append((is_unread, error, self.label))

    def report_unread_errors(self) -> None:
        for is_unread, error, label in self._suspects:
            if is_unread() and (crash := error()) and not isinstance(crash, Halted):
                self.crashed(crash, label)

    @contextmanager
    def working(self, worker: Worker) -> Iterator[None]:
        """Have the worker speak for this thread."""
        thread = threading.get_ident()
        with self.lock:
            stack = self.workers.setdefault(thread, [])
            stack.append(worker)
        try:
            yield
        finally:
            with self.lock:
                stack.remove(worker)
                if not stack:
                    del self.workers[thread]

    @contextmanager
    def held(self) -> Iterator[None]:
        """Stand still, and leave this context on real time, while it waits for the real world. No budget runs."""
        key, began = object(), real_monotonic()
        with self.lock:
            self.workers[key] = [Worker()]
            self._holds += 1
        token = current.set(None)
        try:
            yield
        finally:
            current.reset(token)
            with self.lock:
                for worker in self.workers.get(threading.get_ident(), [])[-1:]:
                    worker.resume()
                del self.workers[key]
                self._holds -= 1
                self._deadline += real_monotonic() - began

    def is_empty(self) -> bool:
        """It has no timer, and no worker but the caller."""
        with self.lock:
            return len(self.workers) == 1 and not self._timers

    def advance(self) -> bool:
        """Fire the next timer, if its time has come or nothing is left to do before it."""
        with self.lock:
            if self.closed:
                return False
            self.check_deadline()
            while self._timers and self._timers[0][3].fire is None:
                heapq.heappop(self._timers)
            if not self._timers:
                self._look_for_deadlock()
                return False
            _, last, _, timer = self._timers[0]
            if self.real and timer.when > real_monotonic():
                return False
            if self._must_wait(timer, needs_quiet=last is not False) and real_monotonic() - timer.since < self.grace:
                return False
            self._fire()
            return True

    def _must_wait(self, timer: Timer, *, needs_quiet: bool) -> bool:
        """A timer that is due already skips no time, so a doubt is no reason to hold it back."""
        if needs_quiet:
            return self.workers.any_busy() or self._in_doubt(timer)
        return not self.real and (self.workers.any_busy() or (timer.when > self._now and self._in_doubt(timer)))

    def spin(self) -> None:
        """Note a read of the time, or a pass of a loop. Code that spins, waiting for time to pass, makes it creep."""
        self._spins += 1
        if self._spins > _SPINS_BEFORE_CREEPING or self.real:
            with self.lock:
                self.check_deadline()
                me = threading.get_ident()
                if not any(stack[-1].busy for thread, stack in self.workers.items() if thread != me):
                    if not self.real:
                        self._now += max(self._spins - _SPINS_BEFORE_CREEPING, 0) / 1e6
                    while self._timers and self._timers[0][3].when <= self.monotonic():
                        self._fire()

    def check_deadline(self) -> None:
        if real_monotonic() > self._deadline and not self._holds:
            self.halt("too_slow", limit=self._limit)

    def halt(self, kind: FaultKind, **facts: object) -> None:
        """Give up: note where everything is waiting, and have it unwound."""
        with self.lock:
            if self.stall is None:
                self.stall = Fault(kind, None, facts, tracebacks.of_lines(self.workers.lines()))
                self.on_halt()

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self._timers.clear()
            self.on_fault = self.on_halt = _ignore  # They hold the whole play, which would wait for the collector.
        self.on_close.close()

    def _fire(self) -> None:
        tick, _, _, timer = heapq.heappop(self._timers)
        if timer.fire is not None:
            self._now = max(self._now, tick / 1e6, timer.when)
            self.progress()
            self._wake_ups_left -= 1
            if self._wake_ups_left < 0:
                self.halt("endless_sleeping", times=_MAX_WAKE_UPS)
            timer.fire()

    def _in_doubt(self, timer: Timer) -> bool:
        if not (doubts := self.workers.doubts()):
            return False
        # A false timeout is the worst outcome, so before one, real work gets its time on the real clock.
        patience = min(max(timer.timeout, self.grace), _GRACES_BEFORE_TIMEOUT * self.grace)
        now = real_monotonic()
        if any(now - doubt.since < (patience if doubt.io else self.grace) for doubt in doubts):
            return True
        self.cut_short |= timer.timeout > 0
        return False

    def _look_for_deadlock(self) -> None:
        if self.workers.any_busy() or any(doubt.io for doubt in self.workers.doubts()):
            self._quiet_since = None
        elif self._quiet_since is None:
            self._quiet_since = real_monotonic()
        elif real_monotonic() - self._quiet_since > _GRACES_BEFORE_DEADLOCK * self.grace:
            self.halt("deadlock")


def _ignore(*_: object) -> None:
    pass
