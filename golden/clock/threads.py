"""Threads on a clock: they inherit the context that starts them, and the clock knows when each is waiting."""

import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from contextvars import Context
from functools import partial
from typing import Any

from golden.clock.bot_time import RealWork
from golden.clock.timeline import POLL, Clock
from golden.clock.watchdog import Halted
from golden.clock.workers import UnknownWait, Worker, real_monotonic
from golden.frames import awaits_simple_queue, callers, module_of
from golden.patching import Function, patch, patched_caller
from golden.state import Position, Scope, active_clock, fork, process, scope

# Their threads serve whoever comes next, so it is each job that belongs to a clock.
_POOLS = ("concurrent.futures.thread", "anyio._backends._asyncio", "trio._core._thread_cache")
_LISTENING = ("accept", "serve_forever")


class ThreadWait(Worker):
    """Blocks a thread until its timer fires or someone calls `release`. Meanwhile the clock counts it as idle.

    It is `busy` once it has been woken for either reason, and `released` only if that was not by its timer. A lasting
    thread, which is one that an import started or a daemon that waits for work, is not unwound when its clock closes.
    It goes on waiting in real time (`_block`), and takes the scope of the play that next calls `release`.
    """

    def __init__(self, clock: Clock, *, awaits_someone: bool = False) -> None:
        self.busy = self.released = self.is_lasting = self._is_thread_job = False
        self._clock = clock
        self._unknown_waits = [UnknownWait(io=False)] if awaits_someone else []
        self._thread = threading.current_thread()
        self._next_scope: Scope | None = None
        self._gate = threading.Lock()
        self._gate.acquire()

    def unknown_waits(self) -> Collection[UnknownWait]:
        # With no other thread in the play, only code outside the play can release it.
        return self._unknown_waits if len(self._clock.workers) == 1 else ()

    def release(self) -> None:
        if self._clock.closed and not self.busy and (clock := active_clock()):
            self._next_scope = fork()[scope]
            with clock.lock:
                clock.workers.setdefault(self._thread.ident, [RunningThread(self._thread)])[0].resume()
        self.released = True
        self._wake()

    def wait(self, timeout: float | None, *, position: Position | None = None, is_sleep: bool = False) -> None:
        """With a `position`, it waits for its turn in the order of calls, and not for a time."""
        clock, timer = self._clock, None
        self.is_lasting = self._thread in process.lasting_threads or (timeout is None and self._thread.daemon)
        with clock.lock:
            below = clock.workers.get(self._thread.ident, [])[-1:]
            if position is not None:
                timer = clock.enqueue(position, self._wake)
            elif timeout is not None:
                timer = clock.schedule(clock.after(timeout), self._wake, timeout=not is_sleep)
                timer.blocks_thread = True
            # A thread with no worker is anyio's or trio's, and the loop that sent it a job counts that as busy.
            self._is_thread_job = not below and not self.busy
            clock.workers.waiting_thread_jobs += self._is_thread_job
        with clock.workers.running(self):
            try:
                self._block(timeout)
            finally:
                self._wake()
                if timer:
                    timer.fire = None
                for worker in below:
                    worker.resume()
        if self._next_scope:
            scope.set(self._next_scope)

    def _block(self, timeout: float | None) -> None:
        clock, lasting = self._clock, self.is_lasting
        while not self.busy or (clock.watchdog.fault and not self.released and not lasting):
            if clock.closed and lasting:
                process.lasting_threads.add(self._thread)
                self._gate.acquire(timeout=-1 if timeout is None else min(timeout, threading.TIMEOUT_MAX))
                return
            if clock.closed or (clock.watchdog.fault and not lasting):
                raise Halted
            if not clock.advance():
                self._gate.acquire(timeout=POLL)

    def _wake(self) -> None:
        with self._clock.lock:
            if not self.busy:
                self.busy = True
                self._clock.workers.waiting_thread_jobs -= self._is_thread_job
                self._gate.release()


class RunningThread(Worker):
    """A thread that is not in a `ThreadWait`. It may be working, or blocked for good in C, as a listener is."""

    busy = False

    def __init__(self, thread: threading.Thread, branch: Position | None = None) -> None:
        self.joiners: list[ThreadWait] = []
        self._thread, self.branch = thread, branch or ()
        self._wait = UnknownWait(io=True, position=branch)

    def resume(self) -> None:
        self._wait = UnknownWait(io=True)

    def unknown_waits(self) -> Collection[UnknownWait]:
        frame = sys._current_frames().get(self._thread.ident or 0)
        if frame is None:
            return ()
        if awaits_simple_queue(frame):  # As aiosqlite's thread does, between queries.
            self.resume()
            return ()
        self._wait.is_work = not any(each.f_code.co_name in _LISTENING for each in callers(frame))
        return [self._wait]


def close_and_unwind(clock: Clock) -> None:
    """Close the clock, and let each thread that was waiting on it finish its `finally` blocks within the play."""
    with clock.lock:
        tops = {key: stack[-1] for key, stack in clock.workers.items()}
        unwinding = [key for key, top in tops.items() if isinstance(top, ThreadWait) and not top.is_lasting]
    clock.close()
    deadline = real_monotonic() + clock.grace
    while any(key in clock.workers for key in unwinding) and real_monotonic() < deadline:
        Context().run(time.sleep, POLL / 4)


@patch("threading:Thread.start")
def _start(start: Function, thread: threading.Thread) -> None:
    if (clock := active_clock()) is None:
        return start(thread)  # type: ignore[no-any-return]
    if module_of(patched_caller()) not in _POOLS and thread.ident is None:
        if clock.importing:
            process.lasting_threads.add(thread)
        context = fork()
        clock.threads[thread] = worker = RunningThread(thread, context[scope].branch)
        clock.note_real_work(RealWork(is_awaited=lambda: thread in clock.joined_threads))
        with clock.lock:
            clock.workers[thread] = [Worker()]
        thread.run = partial(context.run, _run, clock, thread, worker, thread.run)  # type: ignore[method-assign]
        with process.lock:
            process.play_threads.add(thread)
    Context().run(start, thread)  # It waits for the thread to begin, which is no time for the clock to move.


def _run(clock: Clock, thread: threading.Thread, worker: RunningThread, run: Callable[[], None]) -> None:
    with clock.workers.running(worker, replacing=thread):
        try:
            run()
        except Halted, SystemExit:
            pass
        except BaseException as error:
            if (owner := active_clock()) is None or owner.importing:
                raise
            owner.crashes.report(error)
        finally:
            with clock.lock:
                del clock.threads[thread]
                for joiner in worker.joiners:
                    joiner.release()
    clock.advance()


@patch("threading:Thread.join")
def _join(join: Function, thread: threading.Thread, timeout: float | None = None) -> None:
    if (clock := active_clock()) and thread is not threading.current_thread():
        waiting = ThreadWait(clock)
        with clock.lock:
            if worker := clock.threads.get(thread):
                worker.joiners.append(waiting)
        if worker:
            waiting.wait(timeout)
            if not waiting.released:
                return
            timeout = None
        clock.joined_threads.add(thread)
    join(thread, timeout)


@patch("threading:Condition.wait")
def _wait(wait: Function, condition: Any, timeout: float | None = None) -> Any:
    """Events, queues, semaphores, barriers, timers and futures all wait here."""
    clock = active_clock() or (scope.get().clock if threading.current_thread() in process.lasting_threads else None)
    if clock is None or not condition._is_owned() or (timeout is not None and timeout <= 0):
        return wait(condition, timeout)
    # The private half of Condition: `notify` calls `release` on what it finds in `_waiters`.
    condition._waiters.append(waiting := ThreadWait(clock, awaits_someone=True))
    state = condition._release_save()
    try:
        waiting.wait(timeout)
    finally:
        condition._acquire_restore(state)
        with suppress(ValueError):
            condition._waiters.remove(waiting)
    return waiting.released
