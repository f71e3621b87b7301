"""Halts a play that would never finish: one that takes too long, sleeps without end, or is deadlocked.

Code that never calls into the clock, such as an endless computation, is stopped with SIGALRM. That works on the main
thread of POSIX systems, and is not done when someone else, such as pytest-timeout, has that signal.
"""

import math
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType

from golden import tracebacks
from golden.clock.workers import Workers, real_monotonic
from golden.frames import own_line, thread_frames
from golden.patching import while_installed
from golden.problems import Fault, FaultKind
from golden.state import active_clock

_MAX_WAKE_UPS = 100_000
_GRACES_BEFORE_DEADLOCK = 2


class Halted(BaseException):
    """Unwinds code whose clock has stopped. No `except Exception` catches it."""


class Watchdog:
    def __init__(self, workers: Workers, grace: float) -> None:
        self.fault: Fault | None = None  # Why the play was halted, if it was.
        self.on_halt: Callable[[], object] | None = None
        self.pauses = 0  # How many callers are waiting for the real world, during which the deadline cannot pass.
        self.deadline = self._limit = self._wake_ups_left = math.inf
        self._workers, self._grace = workers, grace
        self.quiet_since: float | None = None  # The real time since which nothing has been able to run.

    def allow(self, limit: float, extra: float, *, any_wake_ups: bool) -> None:
        self._limit, self.deadline = limit, real_monotonic() + limit + extra
        self._wake_ups_left = math.inf if any_wake_ups else _MAX_WAKE_UPS

    def count_wake_up(self) -> None:
        self._wake_ups_left -= 1
        if self._wake_ups_left < 0:
            self.halt("endless_sleeping", times=_MAX_WAKE_UPS)

    def check_deadline(self) -> None:
        """Under the debugger of VS Code or PyCharm there is no deadline, since any thread may be at a breakpoint."""
        if real_monotonic() > self.deadline and not self.pauses and "pydevd" not in sys.modules:
            self.halt("too_slow", limit=self._limit)

    def check_deadlock(self) -> None:
        """Call this when there is no timer left. A wait for a socket or a process may still end, so is no deadlock."""
        if self._workers.any_busy() or any(wait.io for wait in self._workers.unknown_waits()):
            self.quiet_since = None
        elif self.quiet_since is None:
            self.quiet_since = real_monotonic()
        elif real_monotonic() - self.quiet_since > _GRACES_BEFORE_DEADLOCK * self._grace:
            self.halt("deadlock")

    def halt(self, kind: FaultKind, **facts: object) -> None:
        """Note where everything is waiting, and tell the driver to unwind it."""
        with self._workers.lock:
            if self.fault is None:
                self.fault = Fault(kind, None, facts, tracebacks.of_lines(self._workers.lines()))
                if self.on_halt:
                    self.on_halt()


def _on_alarm(signum: int, frame: FrameType | None) -> None:
    if clock := active_clock():
        clock.watchdog.check_deadline()
        if clock.watchdog.fault and own_line(thread_frames(threading.get_ident())):
            raise Halted


@while_installed
def _alarm_each_second() -> Iterator[None]:
    free = (signal.SIG_DFL, _on_alarm)
    if not hasattr(signal, "setitimer") or not _on_main_thread() or signal.getsignal(signal.SIGALRM) not in free:
        yield
        return
    signal.signal(signal.SIGALRM, _on_alarm)
    signal.setitimer(signal.ITIMER_REAL, 1, 1)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGALRM) is _on_alarm:
            signal.setitimer(signal.ITIMER_REAL, 0)
            if _on_main_thread():
                signal.signal(signal.SIGALRM, signal.SIG_DFL)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
