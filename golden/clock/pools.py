"""Thread pools on a clock. A pool's threads serve whoever comes next, so it is each job that belongs to a play."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from typing import Any

from golden.clock.places import fork
from golden.clock.timeline import Halted, active
from golden.clock.workers import Worker
from golden.patching import Function, patch


class _Result(Future[Any]):
    """Knows whether anyone has looked at it."""

    was_read = False

    def result(self, timeout: float | None = None) -> Any:
        self.was_read = True
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self.was_read = True
        return super().exception(timeout)

    def _get_snapshot(self) -> Any:
        """Private: how asyncio reads it from Python 3.15 on."""
        self.was_read = True
        return super()._get_snapshot()  # type: ignore[misc]


class _Queued(Worker):
    """A job that a pool has not started. That is work only if the pool has a thread for it."""

    def __init__(self, pool: ThreadPoolExecutor, started: list[object]) -> None:
        self._size = pool._max_workers  # The pool has no public word for this.
        self._started = started

    @property
    def busy(self) -> bool:  # type: ignore[override]
        return len(self._started) < self._size


@patch("concurrent.futures.thread:ThreadPoolExecutor.submit")
def _submit(submit: Function) -> Function:
    def submit_in_context(pool: ThreadPoolExecutor, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        clock = active()
        if clock is None or clock.importing:
            return submit(pool, function, *args, **kwargs)
        started, unfinished = clock.state.setdefault(pool, ([], set()))
        # A future of our own, so that whoever awaits it is woken before the job stops counting as work.
        result = _Result()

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
                        if not isinstance(error, Halted):
                            clock.suspect(lambda: not result.was_read, lambda: Future.exception(result))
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
                    Future.exception(future)
        shutdown(pool, wait, cancel_futures=cancel_futures)

    return shutdown_on_clock
