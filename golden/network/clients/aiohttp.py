"""Answers aiohttp with a connection that has no socket, so that its own parser, middlewares and errors all run."""

import asyncio
import errno
import sys
from functools import partial
from typing import Any

from golden.network.exchange import exchange
from golden.network.http_messages import HttpRequest, HttpResponse
from golden.patching import Function, patch, require


class _NullTransport(asyncio.Transport):
    """Drops what aiohttp writes, since the request has been read already."""

    _closed = False

    def write(self, data: Any = None) -> None:
        pass

    pause_reading = resume_reading = write

    def is_closing(self) -> bool:
        return self._closed

    def close(self) -> None:
        self._closed = True

    abort = close


@patch("aiohttp:BaseConnector.connect", guard=True)
async def _connect(connect: Function, connector: Any, req: Any, traces: Any, timeout: Any) -> Any:
    limit = min(filter(None, (timeout.total, timeout.sock_read)), default=None)
    head = HttpRequest(req.method, str(req.url), req.headers, limit)
    if (response := await exchange(head, partial(_body, req), partial(_send, connector, req, timeout))) is None:
        return await connect(connector, req, traces, timeout)
    aiohttp, loop = sys.modules["aiohttp"], asyncio.get_running_loop()
    require("aiohttp", aiohttp, "client_proto.ResponseHandler", "connector.Connection")
    await asyncio.sleep(0)  # A real connection always lets other tasks run.
    if response.failure == "connect":
        raise aiohttp.ClientConnectorError(req.connection_key, OSError(errno.ECONNREFUSED, "Connection refused"))
    # Neither class is public, but every connector makes them.
    protocol = aiohttp.client_proto.ResponseHandler(loop)
    protocol.connection_made(_NullTransport())
    if response.failure == "timeout":
        protocol.set_exception(aiohttp.SocketTimeoutError("Timeout on reading data from socket"))
    else:
        protocol.data_received(response.on_the_wire())
    # A timer, since it fires only once the reader is idle: on a broken connection aiohttp drops what is unread.
    if response.failure == "read":
        loop.call_later(0, protocol.connection_lost, None)
    return aiohttp.connector.Connection(connector, req.connection_key, protocol, loop)


async def _send(connector: Any, req: Any, timeout: Any, body: bytes | None) -> HttpResponse:
    aiohttp = sys.modules["aiohttp"]
    headers = {
        name: value
        for name, value in req.headers.items()
        if name.lower() not in ("transfer-encoding", "content-length")
    }
    options = {"data": body or await _body(req) or None, "ssl": req.ssl, "proxy": req.proxy, "allow_redirects": False}
    try:
        async with (
            aiohttp.ClientSession(connector=connector, connector_owner=False, timeout=timeout) as session,
            session.request(req.method, req.url, headers=headers, **options) as real,
        ):
            return HttpResponse(real.status, real.headers, [await real.read()])
    except (aiohttp.ClientError, TimeoutError) as error:
        return HttpResponse(failure="timeout" if isinstance(error, TimeoutError) else "connect")


async def _body(req: Any) -> bytes:
    if not req.body:
        return b""
    require("aiohttp", sys.modules["aiohttp"], "Payload.as_bytes")  # Since aiohttp 3.12.
    return bytes(await req.body.as_bytes())
