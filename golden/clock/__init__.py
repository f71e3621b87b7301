"""Fake time and seeded randomness, for the code in one context and no other. Knows nothing of conversations."""

from collections.abc import Awaitable, Callable
from typing import Any

import anyio.lowlevel

from golden.clock import alarm, pools, randomness, threads, time_functions  # noqa: F401  (they register patches)
from golden.clock.asyncio import driver as asyncio_driver
from golden.clock.asyncio import loop_patches  # noqa: F401
from golden.clock.timeline import Clock, Driver


async def run(clock: Clock, main: Callable[[Driver], Awaitable[None]]) -> None:
    """Run `main` on the clock until it returns or the clock halts, and stop all that it left running."""
    backend: Any = asyncio_driver
    if type(anyio.lowlevel.current_token().native_token).__module__.startswith("trio"):
        from golden.clock import trio_driver as backend
    try:
        await backend.run(clock, main)
        clock.report_unread_errors()
    finally:
        clock.close()
