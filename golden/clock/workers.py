"""What a clock knows of each line of work: an event loop, a thread or a pool job.

Whether a wait on a socket or a foreign thread is work or idleness cannot be known. Such a wait is a `Doubt`, which
holds the clock for a while of real time, once.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from time import monotonic
from traceback import FrameSummary

from golden.frames import lock_wait, own_line, thread_frames

real_monotonic = monotonic

_LOCKED_OUT = 0.05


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


class Workers(dict[object, list[Worker]]):
    """A stack for each thread, whose top speaks for it. Work that has no thread yet has a key of its own."""

    def __init__(self) -> None:
        self.guests = 0
        """Threads that are parked on the clock and are not among these."""
        self.lock_waits: dict[object, tuple[object, float]] = {}
        """Where each thread was last seen waiting for a bare lock, and since when."""

    def any_busy(self) -> bool:
        jobs = 0
        for thread, stack in self.items():
            if stack[-1].busy and not self._is_locked_out(thread):
                return True
            jobs += stack[-1].jobs
        return jobs > self.guests

    def doubts(self) -> list[Doubt]:
        return [doubt for stack in self.values() for doubt in stack[-1].doubts()]

    def lines(self) -> list[FrameSummary]:
        """Each line of the user's at which a thread or task stands, once."""
        lines = [own_line(thread_frames(thread)) for thread in self]
        lines += [line for stack in self.values() for worker in stack for line in worker.lines()]
        return list({tuple(line): line for line in lines if line}.values())

    def _is_locked_out(self, thread: object) -> bool:
        """A bare lock is waited for in C, unseen, and its holder may be asleep on the clock."""
        if (place := lock_wait(thread)) is None:
            return False
        seen, since = self.lock_waits.get(thread, (None, 0))
        if seen != place:
            self.lock_waits[thread] = place, (since := real_monotonic())
        return real_monotonic() - since > _LOCKED_OUT
