"""Lets calls that are made side by side through one at a time, in the order of their places.

Threads, and tasks that have been through a thread, arrive in any order. So each waits here until all the rest are
idle or waiting too, and the same call gets the same step in every play.
"""

import asyncio
import threading
from contextvars import copy_context

import anyio

from golden.clock.places import next_place
from golden.clock.threads import Park
from golden.clock.timeline import active


def wait() -> None:
    clock = active()
    if clock and not clock.real and list(clock.workers) != [threading.get_ident()]:
        Park(clock).wait(0, place=next_place())


async def wait_async() -> None:
    if (clock := active()) is None or clock.real:
        return
    if loop := asyncio._get_running_loop():
        if len(clock.workers) == 1 and len(getattr(clock.state.get(loop), "tasks", ())) == 1:
            return
        context = copy_context()
        through = anyio.Event()
        clock.queue_up(next_place(), lambda: loop.call_soon_threadsafe(through.set, context=context))
    elif wake := clock.state.get("wake trio"):
        through = anyio.Event()
        clock.queue_up(next_place(), lambda: wake(through.set))
    else:
        return
    await through.wait()
