"""What a clock knows about each piece of a play's work: an event loop, a thread or a pool job."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic
from traceback import FrameSummary

from golden.frames import lock_wait, own_line, thread_frames
from golden.state import Position

real_monotonic = monotonic  # It stays real, since `rebinding.py` skips golden's own modules.
_SECONDS_UNTIL_BLOCKED = 0.05


@dataclass(eq=False)
class UnknownWait:
    """A wait that may or may not be real work. It holds the clock for a while of real time, counted from `since`."""

    io: bool  # True for a library's wait, which is likely on a socket or a process. False for a bare future.
    is_work: bool = False  # Whether it is known to be on a socket, a process or a running thread.
    position: Position | None = None  # Where in the play it began. None if anyone may be waiting for it.
    since: float = field(default_factory=lambda: real_monotonic())  # Held directly, the function would be rebound.


class Worker:
    """Tells the clock whether one piece of work is busy. This base class always is, so it keeps time standing still."""

    busy = True
    branch: Position = ()  # That of its thread or job, if it has just one.
    thread_jobs = 0  # How many jobs an event loop has sent to anyio's or trio's threads, which have no worker.

    def __init__(self, branch: Position = ()) -> None:
        self.branch = branch

    def unknown_waits(self) -> Collection[UnknownWait]:
        return ()

    def resume(self) -> None:
        """Note that the worker's thread is running again, after a wait or a spell on real time."""

    def lines(self) -> list[FrameSummary | None]:
        """Return the line of the user's code at which each of its tasks is waiting."""
        return []


class OutsideWork(Worker):
    """Stands for work that another process is known to be doing for the play. It holds the clock as a socket does."""

    busy = False

    def __init__(self) -> None:
        self._wait = UnknownWait(io=True, is_work=True)

    def unknown_waits(self) -> Collection[UnknownWait]:
        return (self._wait,)


class Workers(dict[object, list[Worker]]):
    """Holds a stack of workers for each thread. Only the top one says whether the thread is busy.

    A loop that calls `time.sleep` has a `ThreadWait` on top. Work with no thread yet has a key of its own.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.waiting_thread_jobs = 0  # How many of the loops' `thread_jobs` are waiting on the clock, so are not busy.
        self._job_threads: set[int] = set()  # Those that are running one of anyio's jobs.
        self.lock_waits: dict[object, tuple[object, float]] = {}  # Where each thread met a bare lock, and when.

    @contextmanager
    def running(self, worker: Worker, *, replacing: object = None) -> Iterator[None]:
        """Put the worker on top of this thread's stack. `replacing` is the key that it had before it had a thread."""
        thread = threading.get_ident()
        with self.lock:
            stack = self.setdefault(thread, [])
            stack.append(worker)
            self.pop(replacing, None)
        try:
            yield
        finally:
            with self.lock:
                stack.remove(worker)
                if not stack:
                    del self[thread]

    def run_thread_job[T](self, function: Callable[..., T], *args: object) -> T:
        """Run one of anyio's jobs, noting its thread, so that a wait for a bare lock can be seen."""
        self._job_threads.add(threading.get_ident())
        try:
            return function(*args)
        finally:
            self._job_threads.discard(threading.get_ident())

    def any_busy(self, *, before: Position | None = None) -> bool:
        """With `before`, work that was started later than that position is left out."""
        for thread, (*below, top) in self.items():
            if top.busy and (before is None or (below or [top])[0].branch < before) and not self._is_blocked(thread):
                return True
        running = sum(stack[-1].thread_jobs for stack in self.values()) - self.waiting_thread_jobs
        return running > 0 and running > sum(map(self._is_blocked, self._job_threads.copy() - self.keys()))

    def unknown_waits(self) -> list[UnknownWait]:
        found = ((thread, wait) for thread, stack in self.items() for wait in stack[-1].unknown_waits())
        return [wait for thread, wait in found if not self._is_blocked(thread)]

    def lines(self) -> list[FrameSummary]:
        """Return each line of the user's code at which a thread or task stands, once."""
        lines = [own_line(thread_frames(thread)) for thread in self]
        lines += [line for stack in self.values() for worker in stack for line in worker.lines()]
        return list({tuple(line): line for line in lines if line}.values())

    def _is_blocked(self, thread: object) -> bool:
        """Whether the thread is stuck at a bare lock. That wait is in C, and the holder may be asleep on the clock."""
        if (place := lock_wait(thread)) is None:
            return False
        seen, since = self.lock_waits.get(thread, (None, 0))
        if seen != place:
            self.lock_waits[thread] = place, (since := real_monotonic())
        return real_monotonic() - since > _SECONDS_UNTIL_BLOCKED
