"""Patches asyncio's and uvloop's event loops, so that a play's timers go to its clock and its tasks are known."""

import asyncio
import threading
from contextvars import Context, copy_context
from functools import partial
from itertools import islice
from traceback import walk_tb
from typing import Any

import anyio.to_thread

from golden.clock.asyncio import idle_detection
from golden.clock.asyncio.idle_detection import ANYIO, ClockHandle, LoopWorker, classify_wait, running_loop
from golden.clock.bot_time import RealWork
from golden.clock.workers import UnknownWait
from golden.frames import callers, module_of, own_line
from golden.patching import Function, patch, patched_caller
from golden.state import active_clock, fork, next_position, process


def _on_loops(method: str) -> Function:
    return patch(f"asyncio:BaseEventLoop.{method}", f"uvloop:Loop.{method}")


@_on_loops("time")
def _time(time: Function, loop: Any) -> Any:
    return clock.monotonic() if (clock := active_clock()) else time(loop)


@_on_loops("call_at")
def _call_at(call_at: Function, loop: Any, when: float, callback: Function, *args: Any, context: Any = None) -> Any:
    if clock := active_clock(context):
        return ClockHandle(LoopWorker.of(clock, loop), when, callback, args, context)
    return Context().run(call_at, loop, when, callback, *args, context=context or copy_context())


@_on_loops("call_later")
def _call_later(later: Function, loop: Any, delay: float, callback: Function, *args: Any, context: Any = None) -> Any:
    if clock := active_clock(context):
        return ClockHandle(LoopWorker.of(clock, loop), clock.after(delay), callback, args, context)
    return Context().run(later, loop, delay, callback, *args, context=context or copy_context())


@_on_loops("call_soon")
@_on_loops("call_soon_threadsafe")
def _call_soon(call_soon: Function, loop: Any, callback: Function, *args: Any, context: Context | None = None) -> Any:
    caller, clock = active_clock(), active_clock(context)
    if clock is None:
        if caller and isinstance(getattr(callback, "__self__", None), asyncio.Task):
            LoopWorker.of(caller, loop).outside_task = UnknownWait(io=False)
        return call_soon(loop, callback, *args, context=context)
    with clock.lock:
        handle = call_soon(loop, callback, *args, context=context)
        worker = LoopWorker.of(clock, loop)
        if caller is not clock and running_loop() is loop and asyncio.current_task():
            worker.outside_task = None
        worker.mark_busy(call_soon)
    return handle


@_on_loops("call_exception_handler")
def _call_exception_handler(handle_error: Function, loop: Any, details: dict[str, Any]) -> None:
    """Report an exception that left one of the bot's callbacks, which the loop would only log."""
    handle, error = details.get("handle"), details.get("exception")
    if isinstance(handle, asyncio.Handle):
        clock = active_clock(handle.get_context())
    else:  # uvloop's handle does not give its context.
        clock = next((play.clock for play in list(process.plays) if loop in play.clock.loops), None)
    if clock and handle and error and own_line([frame for frame, _ in walk_tb(error.__traceback__)]):
        clock.crashes.report(error)
    else:
        handle_error(loop, details)


@_on_loops("create_task")
def _create_task(create_task: Function, loop: Any, coro: Any, **options: Any) -> Any:
    if options.get("context") is None and active_clock():
        options["context"] = fork()
    task = create_task(loop, coro, **options)
    if clock := active_clock(options.get("context")):
        worker = LoopWorker.of(clock, loop)
        worker.tasks[task] = None
        task.add_done_callback(worker.forget, context=Context())
    return task


@_on_loops("create_future")
def _create_future(create_future: Function, loop: Any) -> Any:
    future = create_future(loop)
    if clock := active_clock():
        worker, frames = LoopWorker.of(clock, loop), list(islice(callers(patched_caller()), 4))
        worker.futures[future] = wait = classify_wait(frames)
        if wait:
            wait.position = next_position()
            worker.note_maker(future, frames[0])
        if module_of(frames[0]) == "asyncio.tasks" and frames[0].f_code.co_name != "sleep":  # It waits for others.
            for held in frames[0].f_locals.values():
                worker.note_bare_futures(held if isinstance(held, set) else [held])
    return future


@_on_loops("run_in_executor")
def _run_in_executor(run_in_executor: Function, loop: Any, executor: Any, *args: Any) -> Any:
    future = run_in_executor(loop, executor, *args)
    if (clock := active_clock()) and (executor is None or executor in clock.pools):
        worker = LoopWorker.of(clock, loop)
        worker.futures[future] = None  # The job has a worker of its own, which says whether it is busy.
        future.add_done_callback(worker.watch_for_crash, context=Context())
    return future


@patch(f"{ANYIO}:AsyncIOBackend.run_sync_in_worker_thread")
async def _run_in_anyio_thread(
    run: Function, function: Function, args: Any, abandon_on_cancel: bool = False, limiter: Any = None
) -> Any:
    if (clock := active_clock()) is None:
        return await run(function, args, abandon_on_cancel, limiter)
    threads = LoopWorker.of(clock, asyncio.get_running_loop()).anyio_jobs
    limiter = limiter or anyio.to_thread.current_default_thread_limiter()
    threads[limiter] += 1
    clock.note_real_work(work := RealWork())
    try:
        return await run(partial(clock.workers.run_thread_job, function), args, abandon_on_cancel, limiter)
    finally:
        threads[limiter] -= 1
        work.is_awaited = lambda: True


@_on_loops("run_forever")
def _run_forever(run_forever: Function, loop: Any) -> Any:
    """Give a worker to a loop that the bot itself runs, as with `asyncio.run`."""
    if (clock := active_clock()) is None:
        return run_forever(loop)
    worker = LoopWorker.of(clock, loop)
    for task in islice(worker.tasks, 1):
        Context().run(idle_detection.require_private_names, task)
    loop.call_soon(lambda: None)
    with clock.workers.running(worker):
        return Context().run(run_forever, loop)  # The loop's own timing is real; its tasks have their contexts.


@_on_loops("stop")
def _stop(stop: Function, loop: Any) -> None:
    """The loop's last pass would otherwise find it idle, though its thread is about to go on."""
    if active_clock() and loop == running_loop():
        loop.call_soon(int)
    stop(loop)


_POLICY = "asyncio.events:_BaseDefaultEventLoopPolicy"  # Private, and due to go, but `get_event_loop` still asks it.


@patch(f"{_POLICY}.get_event_loop", optional=True)
def _get_event_loop(get_event_loop: Function, policy: Any) -> Any:
    """Give blocking code on a clock a loop of its own, so that it can neither use nor unset the caller's."""
    if (clock := active_clock()) is None:
        return get_event_loop(policy)
    key = threading.get_ident()
    if clock.current_loops.get(key) is None:
        clock.current_loops[key] = loop = asyncio.new_event_loop()
        if not clock.importing:
            clock.on_close.callback(lambda: loop.is_running() or loop.close())
    return clock.current_loops[key]


@patch(f"{_POLICY}.set_event_loop", optional=True)
def _set_event_loop(set_event_loop: Function, policy: Any, loop: Any) -> None:
    if clock := active_clock():
        clock.current_loops[threading.get_ident()] = loop
    else:
        set_event_loop(policy, loop)
