"""Patches reach what they must, and are undone."""

import asyncio
import os
import random
import sys
import threading
import time
import uuid
from time import monotonic, sleep

import anyio
import httpx
import pytest
from clocks import START, everywhere

from golden import check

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


async def test_a_new_holder_is_found_though_as_many_old_ones_have_gone(reply):
    gone = [[time.sleep] for _ in range(9)]
    await reply(lambda text: len(gone))
    for holder in gone:
        holder.clear()
    assert await reply(lambda text, now=time.monotonic: now()) == 1_000_000


async def test_a_patch_that_the_bot_makes_on_top_of_goldens_is_kept(project, listener, monkeypatch):
    original, seen = httpx.HTTPTransport.handle_request, []
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", original)  # Only so that it is put back at the end.

    def instrument(below):
        def handle_request(transport, request):
            seen.append(request.url.path)
            return below(transport, request)

        httpx.HTTPTransport.handle_request = handle_request

    def say(text):
        if not seen:
            instrument(httpx.HTTPTransport.handle_request)
        return httpx.get(f"{listener.url}/played").text

    assert await project.replies(say, "a", stubs={"GET *": {"returns": "stubbed"}}) == ["stubbed"]
    assert httpx.get(f"{listener.url}/after").text == "real"
    assert seen == ["/played", "/played", "/after"]


async def test_code_that_the_bot_gives_a_watched_tool_is_kept(project):
    project.configure(
        'tools = {tool = "bot:tool"}', "def tool(): return 1\ndef say(text): tool.__code__ = (lambda: 2).__code__"
    )
    assert await check(project.conversation({"say": "a", "reply": None})) == []
    assert sys.modules["bot"].tool() == 2
