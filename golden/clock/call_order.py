"""Lets calls that are made side by side go on one at a time, in the order in which their tasks were started.

Threads, and tasks that have been through a thread, arrive in any order. So each call waits here until all other work is
waiting too, for as long as `patience.py` allows. The same call then gets the same step in every play.
"""

import threading
from contextvars import copy_context

import anyio

from golden.clock.asyncio.idle_detection import running_loop
from golden.clock.threads import ThreadWait
from golden.state import active_clock, next_position


def wait() -> None:
    clock = active_clock()
    if clock and not clock.real and list(clock.workers) != [threading.get_ident()]:
        ThreadWait(clock).wait(0, position=next_position())


async def wait_async() -> None:
    if (clock := active_clock()) is None or clock.real:
        return
    if loop := running_loop():
        if len(clock.workers) == 1 and loop in clock.loops and len(clock.loops[loop].tasks) == 1:
            return
        may_go, context = anyio.Event(), copy_context()
        clock.enqueue(next_position(), lambda: loop.call_soon_threadsafe(may_go.set, context=context))
    elif call_in_trio := clock.call_in_trio:
        may_go = anyio.Event()
        clock.enqueue(next_position(), lambda: call_in_trio(may_go.set))
    else:
        return
    await may_go.wait()
