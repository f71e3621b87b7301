"""The one way that every HTTP request goes, whichever client makes it.

A file in `clients/` describes the request and calls `exchange`. That finds the request's play and asks the play's
`Dispatcher`, which answers from the script or a stub. Any other request goes to its host, if the guard allows that.
"""

import inspect
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import anyio

from golden.clock import call_order
from golden.network.guard import guarded_plays, is_refused
from golden.network.http_messages import Forward, HttpRequest, HttpResponse
from golden.state import active_clock, process, scope, scoped

if TYPE_CHECKING:
    from golden.player.play import Play

_TRANSFER_HEADERS = ("content-encoding", "content-length", "transfer-encoding", "connection")


async def exchange(
    head: HttpRequest, read_body: Callable[[], Any], send: Callable[[bytes | None], Any], *, blocking: bool = False
) -> HttpResponse | None:
    """Return the response to give the bot, or None if the client should make the request as it normally would.

    `read_body` gives bytes. `send` makes the real request, with another body if it is given one, and gives an
    `HttpResponse`. Either may be async.
    """
    if not (plays := plays_for(head)):
        return None
    wait_in_order, sleep = (call_order.wait, time.sleep) if blocking else (call_order.wait_async, anyio.sleep)
    await _result(wait_in_order())
    response = decide(plays, replace(head, body=await _result(read_body())))
    if isinstance(response, Forward):
        with plays[0].clock.paused(), scoped(real_network=True):
            await _result(sleep(response.pause))
            began, real = time.monotonic(), await _result(send(response.body))
            # The client has decoded the body, so it must not be told to decode it again.
            headers = {k.lower(): v for k, v in real.headers.items() if k.lower() not in _TRANSFER_HEADERS}
            real = replace(real, headers=headers, delay=time.monotonic() - began)
        response = response.on_response(real)
    if response and response.delay:
        await _result(sleep(response.delay))
    return response


def exchange_blocking(head: HttpRequest, read_body: Callable[[], bytes], send: Callable[[bytes | None], Any]) -> Any:
    """Run `exchange` for a blocking client. It then never suspends, so it needs no event loop."""
    try:
        exchange(head, read_body, send, blocking=True).send(None)
    except StopIteration as finished:
        return finished.value


def plays_for(request: HttpRequest) -> list[Play]:
    """Return the plays that a request may belong to. From outside any play, only a model call or a stubbed one does."""
    if scope.get().real_network:
        return []
    return guarded_plays() or [play for play in list(process.plays) if play.dispatcher.claims(request)]


def decide(plays: list[Play], request: HttpRequest) -> HttpResponse | Forward | None:
    refused = HttpResponse(failure="connect")
    if len(plays) > 1 and any(play.dispatcher.claims(request) for play in plays):
        for play in plays:
            play.recorder.report("call_from_shared_thread")
        return refused
    is_for_mcp = scope.get().in_mcp_transport and not plays[0].dispatcher.claims(request)  # Recorded as its calls.
    if is_over := plays[0] not in process.plays:  # The caller is a thread that has outlived it, or an exit handler.
        if plays[0].dispatcher.claims(request):
            return refused
        refused = HttpResponse(403)  # A library would try again after a lost connection, and hold up the exit.
    elif len(plays) == 1 and not is_for_mcp and (response := plays[0].dispatcher.answer(request)):
        return response
    # The socket guard would see only a proxy, or nothing at all if the client has a connection open already.
    url = urlsplit(request.url)
    address = f"{request.method} {url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
    if is_refused(*request.host_and_port, request=address, protocol="mcp" if is_for_mcp else ""):
        return refused
    if not is_over and not is_for_mcp and guarded_plays() and active_clock():
        plays[0].dispatcher.note_sent(request)
    return None


async def _result(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
