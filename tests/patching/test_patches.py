"""Patches reach what they must, and are undone."""

import asyncio
import contextlib
import importlib
import operator
import os
import random
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from time import monotonic, sleep

import anyio
import pytest
from clocks import START, everywhere

from golden import check
from golden.clock.asyncio import idle_detection

pytestmark = pytest.mark.anyio


def patchable():
    loop = asyncio.BaseEventLoop
    functions = (time.sleep, sleep, monotonic, random.random, uuid.os, threading.Condition.wait)
    return [*functions, loop.call_soon, loop.time, *sys.meta_path, dict(os.environ), time.tzname]


@everywhere
async def test_cancelling_a_check_cleans_up_and_leaves_no_patch(project, anyio_backend):
    events = []

    async def say(text):
        try:
            events.append("started")
            await anyio.Event().wait()
        finally:
            events.append("cleaned up")

    before = patchable()
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: check(project.conversation("a"), bot=say))
        while not events:
            await anyio.sleep(0.001)
        group.cancel_scope.cancel()
    assert events == ["started", "cleaned up"]
    assert patchable() == before
    assert abs(time.time() - START) > 86400


def test_the_private_names_that_patches_need_are_there():
    """If this fails, Python or a library has moved something that golden.clock or golden.network leans on."""
    from golden.patching import _patches

    optional = ("_BaseDefaultEventLoopPolicy", "BaseDefaultEventLoopPolicy", "sendmsg")
    for module, patches in _patches.items():
        with contextlib.suppress(ImportError):
            imported = importlib.import_module(module)
            for path, _ in patches:
                assert set(path) & set(optional) or operator.attrgetter(".".join(path))(imported) is not None

    async def look():
        task, future = asyncio.current_task(), asyncio.gather(asyncio.sleep(0))
        await future
        return task._fut_waiter, task._log_traceback, future._children, future._callbacks

    assert len(asyncio.run(look())) == 4
    assert asyncio.futures._set_result_unless_cancelled
    assert all(
        hasattr(threading.Condition(), name) for name in ("_waiters", "_is_owned", "_release_save", "_acquire_restore")
    )
    assert ThreadPoolExecutor(3)._max_workers == 3
    backend = importlib.import_module("anyio._backends._asyncio")
    assert all(hasattr(backend, name[:-1]) for name in idle_detection._ANYIO_IO + idle_detection._ANYIO_CALM)


async def test_a_new_holder_is_found_though_as_many_old_ones_have_gone(reply):
    gone = [[time.sleep] for _ in range(9)]
    await reply(lambda text: len(gone))
    for holder in gone:
        holder.clear()
    assert await reply(lambda text, now=time.monotonic: now()) == 1_000_000
