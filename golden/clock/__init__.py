"""Fake time and seeded randomness for the code of one play, and for no other code in the process.

**What must stay true.** Time never runs backwards. It stands still while any of the play's work is known to be busy, so
computing takes no time. Timers fire one at a time, in order of time and then of creation, so every play is the same.

**How a sleep is faked.** Each way of waiting is patched to put a `Timer` on the play's `Clock` (`timeline.py`):

- `asyncio.sleep` and asyncio's timeouts, through the loop's `call_later` and `call_at` (`asyncio/loop_patches.py`);
- `time.sleep` (`time_functions.py`), and events, queues and joins (`threads.py`), which block in a `ThreadWait`;
- trio's deadlines, since the play gets a `trio.run` of its own with this clock (`trio_driver.py`).

No thread drives the clock. Whoever has just run out of work calls `Clock.advance`. If everything else is waiting too,
the time jumps to the first timer, which fires and wakes its sleeper. Otherwise the caller tries again a moment later.

**How it knows that all work is waiting.** Each event loop, thread and pool job of the play has a `Worker`
(`workers.py`), which says whether it is busy. An event loop is idle once a whole pass has gone by in which nothing was
scheduled for the play (`asyncio/idle_detection.py`). A thread is idle while it is in a `ThreadWait`. A pool job is busy
from when it is submitted, if the pool has a thread for it (`pools.py`).

**Where it cannot know.** A wait for a socket, a process or a bare future may be real work, or may last for ever. So may
a plain thread that is not waiting on the clock. Each is an `UnknownWait`, which holds the clock once, for `grace` real
seconds, or for up to ten times that before a timeout would fire (`patience.py`). After that it counts as idle, so a
sleep can overtake a plain thread's long work. A thread that stays at the start of a `with` block, or on a line that
calls `acquire`, is taken to wait for a lock. Code that polls the time and never sleeps makes the clock creep forward.

**Where it gives up.** The `Watchdog` (`watchdog.py`) halts a play that takes too much real time, wakes too often, or
waits with no timer left. Its tasks are then cancelled, and its threads unwound with `Halted`. The clock does not reach
child processes, native code that sleeps, or threads that were running before the play.
"""

import threading
from collections.abc import Awaitable, Callable

import anyio.lowlevel

from golden.clock import debuggers, pools, randomness, threads, time_functions  # noqa: F401  (they register patches)
from golden.clock.asyncio import driver as asyncio_driver
from golden.clock.asyncio import loop_patches  # noqa: F401
from golden.clock.timeline import Clock, Driver
from golden.patching import require
lazy from golden.clock import trio_driver


async def run(clock: Clock, main: Callable[[Driver], Awaitable[None]]) -> None:
    """Run `main` on the clock until it returns or the clock halts, and stop all that it left running."""
    is_trio = type(anyio.lowlevel.current_token().native_token).__module__.startswith("trio")
    backend = trio_driver if is_trio else asyncio_driver
    try:
        require("threading", threading.Condition(), "_is_owned", "_waiters", "_release_save", "_acquire_restore")
        await backend.run(clock, main)
        clock.crashes.report_unread()
    finally:
        threads.close_and_unwind(clock)
