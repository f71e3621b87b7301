"""One play's clock: the time, and the timers that are waiting for it. The package's docstring says how it works."""

import heapq
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from contextvars import Context
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from types import FrameType
from typing import TYPE_CHECKING, Any, Protocol

from golden.clock.bot_time import BotTime, RealWork, Sleep
from golden.clock.crashes import Crashes
from golden.clock.patience import Patience
from golden.clock.streams import Streams
from golden.clock.watchdog import Watchdog
from golden.clock.workers import Worker, Workers, real_monotonic
from golden.frames import callers
from golden.state import Position, fork, scope, scoped

if TYPE_CHECKING:
    from golden.clock.asyncio.idle_detection import LoopWorker
    from golden.clock.pools import PoolJobs
    from golden.clock.threads import RunningThread


POLL = 0.002  # The real seconds after which an idle worker tries again to advance the clock.
MONOTONIC_START = 1_000_000.0
"""Far from zero, for code that starts with `last_call = 0` and asks whether a minute has passed."""

_POLLS_BEFORE_CREEPING = 50_000

if hasattr(os, "register_at_fork"):  # A child process is on real time.
    os.register_at_fork(after_in_child=lambda: scope.set(replace(scope.get(), clock=None)))


class Driver(Protocol):
    """What the code that runs on a clock may ask of its event loop, be that asyncio's or trio's."""

    async def wait_until_idle(self, seconds: float) -> None:
        """Let this much time pass, and return once all that fell due has run and everything is waiting."""

    async def call_blocking[T](self, function: Callable[[], T]) -> T:
        """Call a function on the thread that called `check`, which seems meanwhile to have no event loop."""


def run_into[T](future: Future[T], function: Callable[[], T]) -> None:
    """Call the function, and put what it returns or raises into the future."""
    try:
        future.set_result(function())
    except BaseException as error:
        future.set_exception(error)


@dataclass(slots=True)
class Timer:
    when: float
    fire: Callable[[], object] | None  # None once it is cancelled.
    timeout: float = 0  # Its length, if it is there to cut something short. It is 0 for a sleep.
    needs_idle: bool = False  # Whether it waits for unknown waits to end, even if it is due already.
    sleep: Sleep | None = None
    blocks_thread: bool = False
    call: tuple[Position, float] | None = None  # For a call that waits for its turn: its position, and since when.


class Clock:
    def __init__(self, start: datetime, grace: float, libraries: tuple[str, ...], real: bool, importing: bool) -> None:
        self.grace, self.real = grace, real
        self.libraries = libraries  # How the modules of SDKs and frameworks begin. Each gets its own random numbers.
        self.importing = importing  # The bot's import has a clock of its own, which its threads outlive.
        self.closed = False
        self.workers = Workers()
        self.lock = self.workers.lock
        self.watchdog, self.crashes, self.on_close = Watchdog(self.workers, grace), Crashes(), ExitStack()
        self.bot_time, self.patience, self.streams = BotTime(libraries), Patience(self.workers, grace), Streams()
        # What the patches keep for this clock.
        self.loops: dict[object, LoopWorker] = {}
        self.current_loops: dict[int, Any] = {}  # What `asyncio.get_event_loop` gives on each thread.
        self.threads: dict[threading.Thread, RunningThread] = {}
        self.joined_threads: set[threading.Thread] = set()
        self.pools: dict[object, PoolJobs] = {}
        self.before_jump: Callable[[], object] = lambda: None
        self.call_in_trio: Callable[[Callable[[], None]], None] | None = None
        self._start_us = round(start.timestamp() * 1e6)
        self._zero = self._now = real_monotonic() if real else MONOTONIC_START
        self._timers: list[tuple[int, Any, int, Timer]] = []  # A heap, by microsecond, `last` or position, and age.
        self._order, self._polls = count(), 0

    def context(self) -> Context:
        """Return a copy of the caller's context that is on this clock."""
        context = fork(clock=self)
        if sniffio := sys.modules.get("sniffio"):  # anyio pins the caller's back end here, but a bot may run another.
            context.run(sniffio.current_async_library_cvar.set, None)
        return context

    def monotonic(self) -> float:
        return real_monotonic() if self.real else self._now

    @property
    def elapsed(self) -> float:
        return round(self.monotonic() - self._zero, 6)

    def time_ns(self) -> int:
        return (self._start_us + round(self.elapsed * 1e6)) * 1000

    def allow(self, limit: float, *, waiting: float = 0) -> None:
        """Start a budget of real seconds. During a wait of known length, the bot may wake any number of times."""
        self.watchdog.allow(limit, waiting if self.real else 0, any_wake_ups=bool(waiting))
        self.note_progress()

    def note_real_work(self, work: RealWork) -> None:
        """Note that the caller has started a thread, a pool job or a process. An SDK's own do not count."""
        if self.bot_time.is_own(callers(sys._getframe())):
            self.bot_time.real_work.append(work)
            self.streams.separate_task()

    def note_progress(self) -> None:
        self._polls, self.watchdog.quiet_since = 0, None
        self.workers.lock_waits.clear()

    def after(self, seconds: float) -> float:
        """Return when a sleep ends. Even the shortest moves every clock, or a loop that waits out a remainder spins."""
        return self.monotonic() + (max(seconds, 1e-6) if seconds > 0 else 0)

    def schedule(
        self,
        when: float,
        fire: Callable[[], None],
        *,
        timeout: bool = False,
        last: bool = False,
        frames: Iterable[FrameType] | None = None,
    ) -> Timer:
        """Add a timer. With `last`, it fires after every other timer of that instant, once all work is waiting.

        `frames` are those of the code that waits, if that is not the caller.
        """
        seconds = when - self.monotonic()
        sleep = self.bot_time.begin(seconds, callers(sys._getframe(1)) if frames is None else frames)
        timer = Timer(when, fire, seconds if timeout else 0, needs_idle=last, sleep=sleep)
        if when != math.inf:
            with self.lock:
                # Ordered by whole microseconds, so that rounding errors break no ties.
                heapq.heappush(self._timers, (round(max(when, self._now) * 1e6), last, next(self._order), timer))
        return timer

    def enqueue(self, position: Position, fire: Callable[[], object]) -> Timer:
        """Fire ahead of the timers and in order of position, once all work is waiting."""
        timer = Timer(self._now, fire, needs_idle=True, call=(position, real_monotonic()))
        with self.lock:
            heapq.heappush(self._timers, (0, position, next(self._order), timer))
        return timer

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock and its budget, and put the caller on real time, while it waits for the real world."""
        began = real_monotonic()
        with self.held_by(Worker(branch=(sys.maxsize,))):  # The next call need not wait for this one to end.
            with self.lock:
                self.watchdog.pauses += 1
            try:
                with scoped(clock=None):
                    yield
            finally:
                with self.lock:
                    self.watchdog.pauses -= 1
                    self.watchdog.deadline += real_monotonic() - began

    @contextmanager
    def held_by(self, stand_in: Worker) -> Iterator[None]:
        """Make the clock wait for work that runs on real time. It cannot see that work, so it watches `stand_in`."""
        with self.lock:
            self.workers[stand_in] = [stand_in]
        try:
            yield
        finally:
            with self.lock:
                for worker in self.workers.get(threading.get_ident(), [])[-1:]:
                    worker.resume()
                del self.workers[stand_in]

    def is_empty(self) -> bool:
        """Whether there is no timer, and no worker but the caller."""
        with self.lock:
            return len(self.workers) == 1 and not self._timers

    def advance(self) -> bool:
        """Jump to the next timer and fire it, if nothing is left to do before it. Return whether one fired."""
        with self.lock:
            if self.closed:
                return False
            self.watchdog.check_deadline()
            while self._timers and self._timers[0][3].fire is None:
                heapq.heappop(self._timers)
            if not self._timers:
                self.watchdog.check_deadlock()
                return False
            timer = self._timers[0][3]
            if self.real and timer.when > real_monotonic():
                return False
            if self._must_wait(timer):
                return False
            self._fire()
            return True

    def note_poll(self) -> None:
        """Count a read of the time or a pass of a loop. After very many, time creeps, so that a polling loop ends."""
        self._polls += 1
        if self._polls > _POLLS_BEFORE_CREEPING or self.real:
            with self.lock:
                self.watchdog.check_deadline()
                me = threading.get_ident()
                if not any(stack[-1].busy for thread, stack in self.workers.items() if thread != me):
                    if not self.real:
                        self._now += max(self._polls - _POLLS_BEFORE_CREEPING, 0) / 1e6
                    while self._timers and self._timers[0][3].when <= self.monotonic():
                        self._fire()

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self._timers.clear()
            # These callbacks hold the whole play, which would otherwise wait for the garbage collector.
            self.crashes.on_fault, self.crashes.on_error = lambda fault: None, lambda error, turn: None
            self.watchdog.on_halt, self.before_jump = None, lambda: None
        self.on_close.close()

    def _fire(self) -> None:
        tick, _, _, timer = heapq.heappop(self._timers)
        if timer.fire is not None:
            if timer.when > self._now:
                self.before_jump()
            self._now = max(self._now, tick / 1e6, timer.when)
            if timer.sleep:
                self.bot_time.end(timer.sleep)
            self.note_progress()
            self.watchdog.count_wake_up()
            timer.fire()

    def _must_wait(self, timer: Timer) -> bool:
        if timer.call:
            return self.patience.holds_call(*timer.call)
        if self.real and not timer.needs_idle:
            return False
        if self.workers.any_busy():
            return True
        # A timer that is due already skips no time, so an unknown wait is no reason to hold it back.
        if not (timer.sleep and (timer.needs_idle or timer.when > self._now)):
            return False
        return self.patience.holds(timer, timer.sleep.position, self.bot_time.polled_by(timer.sleep))
