"""Threads on a clock: they inherit the context that starts them, and the clock knows when each is waiting."""

import linecache
import sys
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from functools import partial
from queue import SimpleQueue
from typing import Any

from golden.clock.frames import module_of
from golden.clock.places import fork
from golden.clock.timeline import POLL, Clock, Doubt, Halted, Worker, active, current
from golden.patching import Function, patch

# Their threads serve whoever comes next, so it is each job that belongs to a clock.
_POOLS = ("concurrent.futures.thread", "anyio._backends._asyncio", "trio._core._thread_cache")


class Park(Worker):
    """A thread that is asleep until a time, or until someone calls `release`."""

    def __init__(self, clock: Clock, *, awaits_someone: bool = False) -> None:
        self.busy = self.released = self._guest = False
        self._clock = clock
        self._doubts = [Doubt(io=False)] if awaits_someone else []
        self._gate = threading.Lock()
        self._gate.acquire()

    def doubts(self) -> Collection[Doubt]:
        # With no other thread in the play, only an outsider can release it.
        return self._doubts if len(self._clock.workers) == 1 else ()

    def release(self) -> None:
        self.released = True
        self._wake()

    def wait(self, timeout: float | None) -> None:
        clock = self._clock
        with clock.lock:
            below = clock.workers.get(threading.get_ident(), [])[-1:]
            timer = None if timeout is None else clock.schedule(clock.monotonic() + timeout, self._wake)
            # A guest was sent by a loop, which counts it among its jobs until it parks.
            self._guest = not below and not self.busy
            clock.guests += self._guest
        with clock.working(self):
            try:
                self._stay(lasting=timeout is None and threading.current_thread().daemon)
            finally:
                self._wake()
                if timer:
                    timer.fire = None
                for worker in below:
                    worker.resume()

    def _stay(self, lasting: bool) -> None:
        clock = self._clock
        while not self.busy or (clock.stall and not self.released):
            if clock.closed and lasting:  # A daemon that waits for work may serve later plays.
                self._gate.acquire()
                return
            if clock.closed or (clock.stall and not lasting):
                raise Halted
            if not clock.advance():
                self._gate.acquire(timeout=POLL)

    def _wake(self) -> None:
        with self._clock.lock:
            if not self.busy:
                self.busy = True
                self._clock.guests -= self._guest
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
        if frame and ".get(" in linecache.getline(frame.f_code.co_filename, frame.f_lineno):
            queues = [value for value in frame.f_locals.values() if type(value) is SimpleQueue]
            if queues and all(queue.empty() for queue in queues):  # As aiosqlite's thread is, between queries.
                self.resume()
                return ()
        return self._doubts


class _Queued(Worker):
    """A job that a pool has not started. That is work only if the pool has a thread for it."""

    def __init__(self, pool: ThreadPoolExecutor, started: list[object]) -> None:
        self._size = pool._max_workers  # The pool has no public word for this.
        self._started = started

    @property
    def busy(self) -> bool:  # type: ignore[override]
        return len(self._started) < self._size


@patch("threading:Thread.start")
def _start(start: Function) -> Function:
    def start_in_context(thread: threading.Thread) -> None:
        if (clock := active()) is None:
            return start(thread)  # type: ignore[no-any-return]
        if module_of(sys._getframe(1)) not in _POOLS and thread.ident is None:
            context = fork()
            if clock.importing:
                context.run(current.set, None)
                thread.run = partial(context.run, thread.run)  # type: ignore[method-assign]
            else:
                clock.state[thread] = worker = _Running(thread)
                with clock.lock:
                    clock.workers[thread] = [Worker()]
                thread.run = partial(context.run, _run, clock, thread, worker, thread.run)  # type: ignore[method-assign]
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
            if clock.closed:
                raise
            clock.crashed(error, clock.label)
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
        clock = active()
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


@patch("concurrent.futures.thread:ThreadPoolExecutor.submit")
def _submit(submit: Function) -> Function:
    def submit_in_context(pool: ThreadPoolExecutor, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        clock = active()
        if clock is None or clock.importing:
            return submit(pool, function, *args, **kwargs)
        started, unfinished = clock.state.setdefault(pool, ([], set()))
        # A future of our own, so that whoever awaits it is woken before the job stops counting as work.
        result: Future[Any] = Future()

        def job() -> None:
            with clock.working(Worker()):
                with clock.lock:
                    started.append(result)
                    del clock.workers[result]
                if result.set_running_or_notify_cancel():
                    try:
                        result.set_result(function(*args, **kwargs))
                    except BaseException as error:
                        result.set_exception(error)
                with clock.lock:
                    started.remove(result)
            clock.advance()

        def withdraw() -> None:
            result.cancel()
            with clock.lock:
                del clock.workers[result]

        with clock.lock:
            clock.workers[result] = [_Queued(pool, started)]
        try:
            queued = Context().run(submit, pool, fork().run, job)
        except BaseException:
            withdraw()
            raise
        queued.add_done_callback(lambda queued: withdraw() if queued.cancelled() else None)
        unfinished.add(result)
        result.add_done_callback(unfinished.discard)
        return result

    return submit_in_context


@patch("concurrent.futures.thread:ThreadPoolExecutor.shutdown")
def _shutdown(shutdown: Function) -> Function:
    def shutdown_on_clock(pool: ThreadPoolExecutor, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if (clock := active()) and wait and pool in clock.state:
            shutdown(pool, False, cancel_futures=cancel_futures)
            for future in list(clock.state[pool][1]):  # Joining the threads would hide that this one is only waiting.
                with suppress(Exception):
                    future.exception()
        shutdown(pool, wait, cancel_futures=cancel_futures)

    return shutdown_on_clock
