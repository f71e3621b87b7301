"""Threads on a clock: they inherit the context that starts them, and the clock knows when each is waiting."""

import sys
import threading
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress
from contextvars import Context
from functools import partial
from queue import SimpleQueue
from typing import Any

from golden.clock.places import fork
from golden.clock.timeline import POLL, Clock, Halted, active, current
from golden.clock.workers import Doubt, Worker
from golden.frames import module_of, source_line
from golden.patching import Function, keep_guard_while, patch

# Their threads serve whoever comes next, so it is each job that belongs to a clock.
_POOLS = ("concurrent.futures.thread", "anyio._backends._asyncio", "trio._core._thread_cache")


_residents: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
"""Threads that outlive their clock: those that an import starts, and daemons that wait for work."""


class Park(Worker):
    """A thread that is asleep until a time, or until someone calls `release`.

    If it outlives its clock, it goes on in real time until a play releases it. It is then that play's.
    """

    def __init__(self, clock: Clock, *, awaits_someone: bool = False) -> None:
        self.busy = self.released = self._guest = False
        self._clock = clock
        self._doubts = [Doubt(io=False)] if awaits_someone else []
        self._thread = threading.current_thread()
        self._adopter: Context | None = None
        self._gate = threading.Lock()
        self._gate.acquire()

    def doubts(self) -> Collection[Doubt]:
        # With no other thread in the play, only an outsider can release it.
        return self._doubts if len(self._clock.workers) == 1 else ()

    def release(self) -> None:
        if self._clock.closed and not self.busy and (clock := active()):
            self._adopter = fork()
            with clock.lock:
                clock.workers.setdefault(self._thread.ident, [_Running(self._thread)])[0].resume()
        self.released = True
        self._wake()

    def wait(self, timeout: float | None, *, place: tuple[int, ...] | None = None) -> None:
        clock, timer = self._clock, None
        with clock.lock:
            below = clock.workers.get(self._thread.ident, [])[-1:]
            if place is not None:
                timer = clock.queue_up(place, self._wake)
            elif timeout is not None:
                timer = clock.schedule(clock.monotonic() + timeout, self._wake)
            # A guest was sent by a loop, which counts it among its jobs until it parks.
            self._guest = not below and not self.busy
            clock.workers.guests += self._guest
        with clock.working(self):
            try:
                self._stay(timeout)
            finally:
                self._wake()
                if timer:
                    timer.fire = None
                for worker in below:
                    worker.resume()
        for variable, value in (self._adopter or {}).items():
            if variable.name.startswith("golden."):
                variable.set(value)

    def _stay(self, timeout: float | None) -> None:
        clock = self._clock
        lasting = self._thread in _residents or (timeout is None and self._thread.daemon)
        while not self.busy or (clock.stall and not self.released and not lasting):
            if clock.closed and lasting:
                _residents.add(self._thread)
                self._gate.acquire(timeout=-1 if timeout is None else min(timeout, threading.TIMEOUT_MAX))
                return
            if clock.closed or (clock.stall and not lasting):
                raise Halted
            if not clock.advance():
                self._gate.acquire(timeout=POLL)

    def _wake(self) -> None:
        with self._clock.lock:
            if not self.busy:
                self.busy = True
                self._clock.workers.guests -= self._guest
                self._gate.release()


class _Running(Worker):
    """A thread that is not parked. It may be working, or blocked for good in C, as a listener is."""

    busy = False

    def __init__(self, thread: threading.Thread) -> None:
        self.joiners: list[Park] = []
        self._thread = thread
        self.resume()

    def resume(self) -> None:
        self._doubts = [Doubt(io=True)]

    def doubts(self) -> Collection[Doubt]:
        frame = sys._current_frames().get(self._thread.ident or 0)
        if frame is None:
            return ()
        if ".get(" in source_line(frame):
            queues = [value for value in frame.f_locals.values() if type(value) is SimpleQueue]
            if queues and all(queue.empty() for queue in queues):  # As aiosqlite's thread is, between queries.
                self.resume()
                return ()
        return self._doubts


@patch("threading:Thread.start")
def _start(start: Function) -> Function:
    def start_in_context(thread: threading.Thread) -> None:
        if (clock := active()) is None:
            return start(thread)  # type: ignore[no-any-return]
        if module_of(sys._getframe(1)) not in _POOLS and thread.ident is None:
            if clock.importing:
                _residents.add(thread)
            clock.state[thread] = worker = _Running(thread)
            with clock.lock:
                clock.workers[thread] = [Worker()]
            thread.run = partial(fork().run, _run, clock, thread, worker, thread.run)  # type: ignore[method-assign]
            keep_guard_while(thread.is_alive)
        Context().run(start, thread)  # It waits for the thread to begin, which is no time for the clock to move.

    return start_in_context


def _run(clock: Clock, thread: threading.Thread, worker: _Running, run: Callable[[], None]) -> None:
    with clock.working(worker):
        with clock.lock:
            del clock.workers[thread]
        try:
            run()
        except (Halted, SystemExit):
            pass
        except BaseException as error:
            if (owner := active()) is None or owner.importing:
                raise
            owner.crashed(error, owner.label)
        finally:
            with clock.lock:
                del clock.state[thread]
                for joiner in worker.joiners:
                    joiner.release()
    clock.advance()


@patch("threading:Thread.join")
def _join(join: Function) -> Function:
    def join_on_clock(thread: threading.Thread, timeout: float | None = None) -> None:
        if (clock := active()) and thread is not threading.current_thread():
            park = Park(clock)
            with clock.lock:
                if worker := clock.state.get(thread):
                    worker.joiners.append(park)
            if worker:
                park.wait(timeout)
                if not park.released:
                    return
                timeout = None
        join(thread, timeout)

    return join_on_clock


@patch("threading:Condition.wait")
def _wait(wait: Function) -> Function:
    """Events, queues, semaphores, barriers, timers and futures all wait here."""

    def wait_on_clock(condition: Any, timeout: float | None = None) -> Any:
        clock = active() or (current.get() if threading.current_thread() in _residents else None)
        if clock is None or not condition._is_owned() or (timeout is not None and timeout <= 0):
            return wait(condition, timeout)
        # The private half of Condition: `notify` calls `release` on what it finds in `_waiters`.
        condition._waiters.append(park := Park(clock, awaits_someone=True))
        state = condition._release_save()
        try:
            park.wait(timeout)
        finally:
            condition._acquire_restore(state)
            with suppress(ValueError):
                condition._waiters.remove(park)
        return park.released

    return wait_on_clock
