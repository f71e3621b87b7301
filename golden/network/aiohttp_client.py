"""Answers aiohttp with a connection that has no socket, so that its own parser, middlewares and errors all run."""

import asyncio
import errno
import sys
from typing import Any

from golden.network.routing import HttpRequest, route
from golden.patching import Function, patch


class _Nowhere(asyncio.Transport):
    """Takes the request, which has been read already."""

    _closed = False

    def write(self, data: Any) -> None:
        pass

    def pause_reading(self) -> None:
        pass

    def resume_reading(self) -> None:
        pass

    def is_closing(self) -> bool:
        return self._closed

    def close(self) -> None:
        self._closed = True

    abort = close


@patch("aiohttp.connector:BaseConnector.connect")
def _connect(connect: Function) -> Function:
    async def connect_or_answer(connector: Any, req: Any, traces: Any, timeout: Any) -> Any:
        limit = min(filter(None, (timeout.total, timeout.sock_read)), default=None)
        answer = route(HttpRequest(req.method, str(req.url), req.headers, limit))
        if answer is None or (response := answer(await _body(req))) is None:
            return await connect(connector, req, traces, timeout)
        aiohttp, loop = sys.modules["aiohttp"], asyncio.get_running_loop()
        await asyncio.sleep(response.delay)
        if response.failure == "connect":
            raise aiohttp.ClientConnectorError(req.connection_key, OSError(errno.ECONNREFUSED, "Connection refused"))
        # Neither class is public, but every connector makes them.
        protocol = aiohttp.client_proto.ResponseHandler(loop)
        protocol.connection_made(_Nowhere())
        if response.failure == "timeout":
            protocol.set_exception(aiohttp.SocketTimeoutError("Timeout on reading data from socket"))
        else:
            protocol.data_received(response.on_the_wire())
        # A timer, since it fires only once the reader is idle: on a broken connection aiohttp drops what is unread.
        if response.failure == "read":
            loop.call_later(0, protocol.connection_lost, None)
        return aiohttp.connector.Connection(connector, req.connection_key, protocol, loop)

    return connect_or_answer


async def _body(req: Any) -> bytes:
    return await req.body.as_bytes() if req.body else b""
