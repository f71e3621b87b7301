"""Routes the methods of asyncio's and uvloop's event loops to the `Loop` of the caller's clock."""

import asyncio
import sys
import threading
from collections.abc import Callable
from contextvars import Context, copy_context
from itertools import islice
from typing import Any

import anyio.to_thread

from golden.clock.asyncio.idle_detection import ANYIO, Handle, Loop, doubt_about
from golden.clock.places import fork
from golden.clock.timeline import Clock, active, current
from golden.clock.workers import Doubt
from golden.frames import callers, module_of
from golden.patching import Function, Wrap, patch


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
            return Handle(Loop.of(clock, loop), when, callback, args, context)
        return Context().run(call_at, loop, when, callback, *args, context=context or copy_context())

    return call_at_on_clock


@_on_loops("call_later")
def _call_later(call_later: Function) -> Function:
    def later_on_clock(loop: Any, delay: float, callback: Function, *args: Any, context: Context | None = None) -> Any:
        if clock := _owner(context):
            return Handle(Loop.of(clock, loop), clock.monotonic() + delay, callback, args, context)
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
        if options.get("context") is None and active():
            options["context"] = fork()
        task = create_task(loop, coro, **options)
        if clock := _owner(options.get("context")):
            worker = Loop.of(clock, loop)
            worker.tasks[task] = None
            task.add_done_callback(worker.forget, context=Context())
        return task

    return create_and_note


@_on_loops("create_future")
def _create_future(create_future: Function) -> Function:
    def create_and_doubt(loop: Any) -> Any:
        future = create_future(loop)
        if clock := active():
            worker, frames = Loop.of(clock, loop), list(islice(callers(sys._getframe(1)), 4))
            worker.futures[future] = doubt_about(frames)
            if module_of(frames[0]) == "asyncio.tasks" and frames[0].f_code.co_name != "sleep":  # It waits for others.
                for held in frames[0].f_locals.values():
                    worker.notice(held if isinstance(held, set) else [held])
        return future

    return create_and_doubt


@_on_loops("run_in_executor")
def _run_in_executor(run_in_executor: Function) -> Function:
    def run_and_trust(loop: Any, executor: Any, *args: Any) -> Any:
        future = run_in_executor(loop, executor, *args)
        if (clock := active()) and (executor is None or executor in clock.state):
            worker = Loop.of(clock, loop)
            worker.futures[future] = None  # The job is a worker, and speaks for itself.
            future.add_done_callback(worker.mind, context=Context())
        return future

    return run_and_trust


@patch(f"{ANYIO}:AsyncIOBackend.run_sync_in_worker_thread")
def _run_in_anyio_thread(run: Function) -> Any:
    async def run_and_count(function: Function, args: Any, abandon_on_cancel: bool = False, limiter: Any = None) -> Any:
        if (clock := active()) is None:
            return await run(function, args, abandon_on_cancel, limiter)
        threads = Loop.of(clock, asyncio.get_running_loop()).threads
        limiter = limiter or anyio.to_thread.current_default_thread_limiter()
        threads[limiter] += 1
        try:
            return await run(function, args, abandon_on_cancel, limiter)
        finally:
            threads[limiter] -= 1

    return staticmethod(run_and_count)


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
