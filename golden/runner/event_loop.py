"""Runs checks from blocking code, all on one event loop, as a bot's shared clients expect."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any


class Runner:
    """Unlike `asyncio.Runner`, it lets Ctrl-C into a blocking bot at once, and unwinds a check whatever stopped it."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()

    def run[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        task = self._loop.create_task(coroutine)
        try:
            return self._loop.run_until_complete(task)
        except BaseException:
            if task.cancel():
                with suppress(asyncio.CancelledError):
                    self._loop.run_until_complete(task)
            elif not task.cancelled():
                task.exception()  # It is on its way up, so asyncio need not log it.
            raise

    def close(self) -> None:
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        self._loop.close()
