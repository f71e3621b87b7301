"""Puts each job that a play gives a thread pool on the play's clock. The threads themselves belong to no play."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from typing import Any

from golden.clock.bot_time import RealWork
from golden.clock.timeline import run_into
from golden.clock.workers import Worker
from golden.patching import Function, patch, require
from golden.state import active_clock, fork, scope


class _Result(Future[Any]):
    """A future that knows whether anyone has read its result."""

    was_read = False

    def result(self, timeout: float | None = None) -> Any:
        self.was_read = True
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self.was_read = True
        return super().exception(timeout)

    def _get_snapshot(self) -> Any:
        """This private method is how asyncio reads a future."""
        self.was_read = True
        return super()._get_snapshot()  # type: ignore[misc]


class PoolJobs(Worker):
    """One play's jobs in one pool. It is also the worker of each queued job, which is busy if a thread is free."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        require("concurrent.futures", pool, "_max_workers")  # The pool has no public name for its size.
        self._size = pool._max_workers
        self.started: set[_Result] = set()
        self.unfinished: set[_Result] = set()

    @property
    def busy(self) -> bool:  # type: ignore[override]
        return len(self.started) < self._size


@patch("concurrent.futures.thread:ThreadPoolExecutor.submit")
def _submit(submit: Function, pool: ThreadPoolExecutor, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    clock = active_clock()
    if clock is None or clock.importing or type(pool).__module__ == "concurrent.futures.interpreter":
        return submit(pool, function, *args, **kwargs)
    jobs = clock.pools.get(pool) or clock.pools.setdefault(pool, PoolJobs(pool))
    # A future of our own, so that whoever awaits it is woken before the job stops counting as work.
    result, context = _Result(), fork()
    clock.note_real_work(RealWork(is_awaited=lambda: result.was_read))

    def job() -> None:
        with clock.workers.running(Worker(scope.get().branch), replacing=result):
            jobs.started.add(result)
            if result.set_running_or_notify_cancel():
                run_into(result, lambda: function(*args, **kwargs))
                if Future.exception(result) is not None:
                    clock.crashes.report_unless_read(lambda: None if result.was_read else Future.exception(result))
            jobs.started.remove(result)
        clock.advance()

    def withdraw() -> None:
        result.cancel()
        with clock.lock:
            del clock.workers[result]

    with clock.lock:
        clock.workers[result] = [jobs]
    try:
        queued = Context().run(submit, pool, context.run, job)
    except BaseException:
        withdraw()
        raise
    queued.add_done_callback(lambda queued: withdraw() if queued.cancelled() else None)
    jobs.unfinished.add(result)
    result.add_done_callback(jobs.unfinished.discard)
    return result


@patch("concurrent.futures.thread:ThreadPoolExecutor.shutdown")
def _shutdown(shutdown: Function, pool: ThreadPoolExecutor, wait: bool = True, *, cancel_futures: bool = False) -> None:
    if (clock := active_clock()) and wait and pool in clock.pools:
        shutdown(pool, False, cancel_futures=cancel_futures)
        for future in list(clock.pools[pool].unfinished):  # A join would hide that this thread is only waiting.
            with suppress(Exception):
                Future.exception(future)
    shutdown(pool, wait, cancel_futures=cancel_futures)
