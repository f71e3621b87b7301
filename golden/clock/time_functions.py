"""The time of day, the monotonic clocks and `time.sleep`, read from the caller's clock."""

import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from types import FrameType

import time_machine

from golden.clock.rebinding import rebind
from golden.clock.threads import ThreadWait
from golden.clock.timeline import Clock
from golden.errors import GoldenError
from golden.frames import module_of
from golden.patching import Function, while_installed
from golden.state import active_clock

# These time real waits, which a fake clock would make endless or instant.
_ON_REAL_TIME = {"_pytest", "multiprocessing", "pytest_timeout", "selectors", "socket", "ssl", "subprocess", "trio"}
_ANY_TIME_IN_UTC = datetime(2000, 1, 1, tzinfo=UTC)


def _wants_real_time(caller: FrameType) -> bool:
    return module_of(caller).partition(".")[0] in _ON_REAL_TIME


def _seconds(clock: Clock, caller: FrameType, real: Function) -> float:
    if clock.real or _wants_real_time(caller):
        return real()  # type: ignore[no-any-return]
    clock.note_poll()
    return clock.monotonic()


def _nanoseconds(clock: Clock, caller: FrameType, real: Function) -> int:
    if clock.real or _wants_real_time(caller):
        return real()  # type: ignore[no-any-return]
    return round(_seconds(clock, caller, real) * 1e6) * 1000


def _sleep(clock: Clock, caller: FrameType, real: Function, seconds: float) -> None:
    if seconds < 0 or _wants_real_time(caller):
        real(seconds)
    elif seconds == 0:
        clock.note_poll()
        real(0)
    else:
        ThreadWait(clock).wait(seconds)


rebind("time:monotonic", _seconds)
rebind("time:perf_counter", _seconds)
rebind("time:monotonic_ns", _nanoseconds)
rebind("time:perf_counter_ns", _nanoseconds)
rebind("time:sleep", _sleep)


@while_installed
def _wall_clock() -> Iterator[None]:
    """One journey of time-machine serves every play, and pins the zone to UTC."""
    if "freezegun" in sys.modules and type(time.time).__name__ == "function" and "freezegun" in time.time.__module__:
        raise GoldenError(
            "freezegun is active_clock, and golden has its own clock. Use the file's `start` in its place."
        )
    journeys = time_machine.traveller_stack
    outside = journeys[-1].time_ns if journeys else lambda: time_machine.escape_hatch.time.time_ns()

    def time_ns() -> int:
        clock = active_clock()
        if clock is None or clock.real:
            return outside()
        clock.note_poll()
        return clock.time_ns()

    with time_machine.travel(_ANY_TIME_IN_UTC, tick=False) as traveller:
        # Undocumented: time-machine's C code asks the newest traveller for `time_ns`.
        traveller.time_ns = time_ns  # type: ignore[method-assign]
        if active_clock() is None and abs(time.time_ns() - outside()) > 3600e9:
            raise GoldenError("this release of time-machine does not work with golden. Install time-machine 3.6.")
        yield
