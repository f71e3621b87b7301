"""Makes the time of day, the monotonic clocks and `time.sleep` use the caller's clock."""

import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from types import FrameType
from typing import Any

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


def _monotonic(clock: Clock, caller: FrameType, real: Function, *, in_nanoseconds: bool = False) -> Any:
    if clock.real or _wants_real_time(caller):
        return real()
    clock.note_poll()
    return round(clock.monotonic() * 1e6) * 1000 if in_nanoseconds else clock.monotonic()


def _sleep(clock: Clock, caller: FrameType, real: Function, seconds: float) -> None:
    if seconds < 0 or _wants_real_time(caller):
        real(seconds)
    elif seconds == 0:
        clock.note_poll()
        real(0)
    else:
        ThreadWait(clock).wait(seconds, is_sleep=True)


for _name in ("time:monotonic", "time:perf_counter"):
    rebind(_name, _monotonic)
    rebind(f"{_name}_ns", partial(_monotonic, in_nanoseconds=True))
rebind("time:sleep", _sleep)


@while_installed
def _wall_clock() -> Iterator[None]:
    """Have time-machine ask the caller's clock for the time of day, and pin the time zone to UTC."""
    if "freezegun" in sys.modules and type(time.time).__name__ == "function" and "freezegun" in time.time.__module__:
        raise GoldenError("freezegun is active, and golden has its own clock. Use the file's `start` in its place.")
    travellers = time_machine.traveller_stack
    outside = travellers[-1].time_ns if travellers else lambda: time_machine.escape_hatch.time.time_ns()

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
