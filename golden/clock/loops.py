"""Puts one context's share of an asyncio event loop on a clock. The rest of the loop keeps real time.

Timers go to the clock in place of the loop. Each callback that is scheduled for the context stirs its `Loop`, which is
idle once a whole pass of the event loop has gone by without one.
"""

import asyncio
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from contextvars import Context, copy_context
from itertools import islice
from traceback import FrameSummary
from types import FrameType
from typing import Any

from golden.clock.frames import awaiting_frames, callers, is_library, module_of, own_line
from golden.clock.timeline import POLL, Clock, Doubt, Worker, active, current
from golden.patching import Function, Wrap, patch

# A future that these make is completed by a timer or by another task.
_CALM = {"asyncio.locks", "asyncio.queues", "asyncio.taskgroups", "asyncio.tasks", "golden.clock.asyncio_run"}
_ANYIO = "anyio._backends._asyncio"
# These classes of anyio's wait for a socket or process behind an ordinary event.
_ANYIO_IO = ("SocketStream.", "UDPSocket.", "ConnectedUDPSocket.", "Process.", "TCPSocketListener.")
_ANYIO_CALM = ("TaskGroup.", "Lock.", "Semaphore.", "CapacityLimiter.")


class Loop(Worker):
    def __init__(self, clock: Clock, loop: asyncio.AbstractEventLoop) -> None:
        self.clock = clock
        self.loop = loop
        self.tasks: dict[asyncio.Task[Any], None] = {}
        self.failed: list[tuple[asyncio.Task[Any], Any]] = []
        self.futures: dict[asyncio.Future[Any], Doubt | None] = {}
        self.outsider: Doubt | None = None
        """Set from when the play wakes a task outside it, such as a fixture's worker, until that answers."""
        self._doubts: list[Doubt] = []
        self._stirred = self._pumping = False
        self._poll: asyncio.TimerHandle | None = None

    @staticmethod
    def of(clock: Clock, loop: asyncio.AbstractEventLoop) -> "Loop":
        return clock.state.get(loop) or clock.state.setdefault(loop, Loop(clock, loop))  # type: ignore[no-any-return]

    def doubts(self) -> Collection[Doubt]:
        return self._doubts

    def lines(self) -> list[FrameSummary | None]:
        return [own_line(awaiting_frames(task.get_coro())) for task in list(self.tasks)]

    def stir(self, call_soon: Function) -> None:
        """Call with the clock's lock held."""
        self.busy = self._stirred = True
        if not self._pumping:
            self._pumping = True
            call_soon(self.loop, self._pump, context=Context())

    def forget(self, task: asyncio.Task[Any]) -> None:
        del self.tasks[task]
        # Private: true until someone reads the exception, which asking in any public way would do.
        if task._log_traceback:
            self.failed.append((task, self.clock.label))

    def _pump(self) -> None:
        if self._poll:
            self._poll.cancel()
        if self.clock.closed:
            return
        with self.clock.lock:
            self.clock.workers.setdefault(threading.get_ident(), [self])  # A loop that was running before the play.
            stirred, self._stirred = self._stirred, False
            self._pumping = self.busy = stirred
            if not stirred:
                self._survey()
        if stirred:
            self.clock.spin()
            self.loop.call_soon(self._pump)
        elif not self.clock.advance() or not self._pumping:
            self._poll = self.loop.call_later(POLL, self._look_again)

    def _look_again(self) -> None:
        if not self._pumping:
            self._pump()

    def _survey(self) -> None:
        """Sort out what the tasks are waiting for."""
        self.jobs = 0
        for task in self.tasks:
            awaited = task._fut_waiter  # type: ignore[attr-defined]  # No public name says what a task awaits.
            if awaited is None or awaited in self.futures or awaited in self.tasks or hasattr(awaited, "_children"):
                continue  # `_children` marks the future of a `gather`.
            frames = awaiting_frames(task.get_coro())
            if frames and frames[0].f_code.co_name == "run_sync_in_worker_thread":
                self.jobs += 1
            else:  # Made as `asyncio.Future()`, which the loop does not see.
                self.futures[awaited] = _judge(frames[:6]) if frames else Doubt(io=False)
        self.futures = {future: doubt for future, doubt in self.futures.items() if not future.done()}
        # Private `_callbacks`: a future that nobody awaits, such as a stream's "closed", holds nothing up.
        self._doubts = [doubt for future, doubt in self.futures.items() if doubt and future._callbacks]
        self._doubts += [self.outsider] if self.outsider else []


def _judge(frames: list[FrameType]) -> Doubt | None:
    """What to make of a future that the first of these frames made."""
    maker = frames[0]
    if any(module_of(frame) == _ANYIO and frame.f_code.co_qualname.startswith(_ANYIO_IO) for frame in frames):
        return Doubt(io=True)
    if module_of(maker) in _CALM or (module_of(maker) == _ANYIO and maker.f_code.co_qualname.startswith(_ANYIO_CALM)):
        return None
    return Doubt(io=is_library(maker.f_code.co_filename))


class _Handle:
    """A timer on the clock, with the face of `asyncio.TimerHandle`."""

    def __init__(self, worker: Loop, when: float, callback: Function, args: Any, context: Context | None) -> None:
        self._worker, self._callback, self._args = worker, callback, args
        self._context = copy_context() if context is None else context
        self._thread = threading.get_ident()
        # The private name of what `asyncio.sleep` schedules.
        is_sleep = getattr(callback, "__name__", "") == "_set_result_unless_cancelled"
        self._timer = worker.clock.schedule(when, self._fire, timeout=not is_sleep)

    def when(self) -> float:
        return self._timer.when

    def cancel(self) -> None:
        self._timer.fire = None

    def cancelled(self) -> bool:
        return self._timer.fire is None

    def _fire(self) -> None:
        loop = self._worker.loop
        call_soon = loop.call_soon if threading.get_ident() == self._thread else loop.call_soon_threadsafe
        with suppress(RuntimeError):  # The loop has been closed.
            call_soon(self._run, context=self._context)

    def _run(self) -> None:
        if not self.cancelled():
            try:
                self._callback(*self._args)
            except Exception as error:
                self._worker.clock.crashed(error, self._worker.clock.label)


def _on_loops(method: str) -> Callable[[Wrap], Wrap]:
    return patch(f"asyncio.base_events:BaseEventLoop.{method}", f"uvloop:Loop.{method}")


def _owner(context: Context | None) -> Clock | None:
    clock = current.get() if context is None else context.get(current)
    return None if clock is None or clock.closed else clock


@_on_loops("time")
def _time(time: Function) -> Function:
    return lambda loop: clock.monotonic() if (clock := active()) else time(loop)


@_on_loops("call_at")
def _call_at(call_at: Function) -> Function:
    def call_at_on_clock(loop: Any, when: float, callback: Function, *args: Any, context: Context | None = None) -> Any:
        if clock := _owner(context):
            return _Handle(Loop.of(clock, loop), when, callback, args, context)
        return Context().run(call_at, loop, when, callback, *args, context=context or copy_context())

    return call_at_on_clock


@_on_loops("call_later")
def _call_later(call_later: Function) -> Function:
    def later_on_clock(loop: Any, delay: float, callback: Function, *args: Any, context: Context | None = None) -> Any:
        if clock := _owner(context):
            return _Handle(Loop.of(clock, loop), clock.monotonic() + delay, callback, args, context)
        return Context().run(call_later, loop, delay, callback, *args, context=context or copy_context())

    return later_on_clock


@_on_loops("call_soon")
@_on_loops("call_soon_threadsafe")
def _call_soon(call_soon: Function) -> Function:
    def call_soon_and_stir(loop: Any, callback: Function, *args: Any, context: Context | None = None) -> Any:
        caller, clock = active(), _owner(context)
        if clock is None:
            if caller and isinstance(getattr(callback, "__self__", None), asyncio.Task):
                Loop.of(caller, loop).outsider = Doubt(io=False)
            return call_soon(loop, callback, *args, context=context)
        with clock.lock:
            handle = call_soon(loop, callback, *args, context=context)
            worker = Loop.of(clock, loop)
            if caller is not clock and asyncio._get_running_loop() is loop and asyncio.current_task():
                worker.outsider = None
            worker.stir(call_soon)
        return handle

    return call_soon_and_stir


@_on_loops("create_task")
def _create_task(create_task: Function) -> Function:
    def create_and_note(loop: Any, coro: Any, **options: Any) -> Any:
        task = create_task(loop, coro, **options)
        if clock := _owner(options.get("context")):
            worker = Loop.of(clock, loop)
            worker.tasks[task] = None
            task.add_done_callback(worker.forget, context=Context())
        return task

    return create_and_note


@_on_loops("create_future")
def _create_future(create_future: Function) -> Function:
    def create_and_judge(loop: Any) -> Any:
        future = create_future(loop)
        if clock := active():
            Loop.of(clock, loop).futures[future] = _judge(list(islice(callers(sys._getframe(1)), 4)))
        return future

    return create_and_judge


@_on_loops("run_in_executor")
def _run_in_executor(run_in_executor: Function) -> Function:
    def run_and_trust(loop: Any, executor: Any, *args: Any) -> Any:
        future = run_in_executor(loop, executor, *args)
        if (clock := active()) and (executor is None or executor in clock.state):
            Loop.of(clock, loop).futures[future] = None  # The job is a worker, and speaks for itself.
        return future

    return run_and_trust


@_on_loops("run_forever")
def _run_forever(run_forever: Function) -> Function:
    """For a loop that the play itself runs, as with `asyncio.run`."""

    def run_on_clock(loop: Any) -> Any:
        if (clock := active()) is None:
            return run_forever(loop)
        worker = Loop.of(clock, loop)
        loop.call_soon(lambda: None)
        with clock.working(worker):
            return Context().run(run_forever, loop)  # The loop's own timing is real; its tasks have their contexts.

    return run_on_clock


_POLICIES = ("asyncio.events:BaseDefaultEventLoopPolicy", "asyncio.events:_BaseDefaultEventLoopPolicy")


@patch(*(f"{policy}.get_event_loop" for policy in _POLICIES))
def _get_event_loop(get_event_loop: Function) -> Function:
    """Blocking code on a clock must neither be handed the caller's loop nor unset it, so it has its own setting."""

    def get_own(policy: Any) -> Any:
        if (clock := active()) is None:
            return get_event_loop(policy)
        key = ("event loop", threading.get_ident())
        if clock.state.get(key) is None:
            clock.state[key] = loop = asyncio.new_event_loop()
            if not clock.importing:
                clock.on_close.callback(lambda: loop.is_running() or loop.close())
        return clock.state[key]

    return get_own


@patch(*(f"{policy}.set_event_loop" for policy in _POLICIES))
def _set_event_loop(set_event_loop: Function) -> Function:
    def set_own(policy: Any, loop: Any) -> None:
        if clock := active():
            clock.state["event loop", threading.get_ident()] = loop
        else:
            set_event_loop(policy, loop)

    return set_own
