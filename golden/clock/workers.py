"""What a clock knows of each line of work: an event loop, a thread or a pool job.

Whether a wait on a socket or a foreign thread is work or idleness cannot be known. Such a wait is a `Doubt`, which
holds the clock for a while of real time, once.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from time import monotonic
from traceback import FrameSummary

real_monotonic = monotonic


@dataclass
class Doubt:
    io: bool
    """A library's wait, likely on a socket or process, rather than a bare future."""
    since: float = field(default_factory=lambda: real_monotonic())


class Worker:
    """A line of work. As it stands, one that is always busy."""

    busy = True
    jobs = 0
    """How many threads it is waiting for that the clock was not told about."""

    def doubts(self) -> Collection[Doubt]:
        return ()

    def resume(self) -> None:
        """Its thread was away, parked or on real time, and is back."""

    def lines(self) -> list[FrameSummary | None]:
        """Where its tasks are waiting."""
        return []
