"""Answers httpx and httpx2 at their lowest transport, so that a bot's own transports, hooks and retries all run.

The two are separate class trees: responses and errors are built from the module that made the request.
"""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing
from functools import cache, partial
from typing import Any

from golden.network.exchange import exchange, exchange_blocking
from golden.network.http_messages import HttpRequest, HttpResponse
from golden.patching import Function, patch


def _describe(request: Any) -> HttpRequest:
    timeout = request.extensions.get("timeout", {}).get("read")
    return HttpRequest(request.method, str(request.url), request.headers, timeout)


def _deliver(httpx: Any, request: Any, response: HttpResponse) -> Any:
    if response.failure == "timeout":
        raise httpx.ReadTimeout("The read operation timed out", request=request)
    if response.failure == "connect":
        raise httpx.ConnectError("Connection refused", request=request)
    return httpx.Response(response.status, headers=response.headers, stream=_stream_type(httpx)(response))


def _with_body(module: str, request: Any, body: bytes | None) -> Any:
    if body is None:
        return request
    headers = {
        name: value for name, value in request.headers.items() if name not in ("content-length", "transfer-encoding")
    }
    return sys.modules[module].Request(
        request.method, request.url, headers=headers, content=body, extensions=request.extensions
    )


def _failed(module: str, error: Exception) -> HttpResponse:
    return HttpResponse(failure="timeout" if isinstance(error, sys.modules[module].TimeoutException) else "connect")


@cache
def _stream_type(httpx: Any) -> Any:
    class Stream(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, response: HttpResponse) -> None:
            self._response = response

        def __iter__(self) -> Iterator[bytes]:
            yield from self._response.chunks
            if self._response.failure:
                raise httpx.RemoteProtocolError("peer closed connection without sending complete message body")

        async def __aiter__(self) -> AsyncIterator[bytes]:
            for chunk in self:
                yield chunk

    return Stream


def _handle(module: str, handle: Function, transport: Any, request: Any) -> Any:
    def send(body: bytes | None) -> HttpResponse:
        try:
            with closing(handle(transport, _with_body(module, request, body))) as real:
                return HttpResponse(real.status_code, real.headers, [real.read()])
        except sys.modules[module].RequestError as error:
            return _failed(module, error)

    response = exchange_blocking(_describe(request), request.read, send)
    return _deliver(sys.modules[module], request, response) if response else handle(transport, request)


async def _handle_async(module: str, handle: Function, transport: Any, request: Any) -> Any:
    async def send(body: bytes | None) -> HttpResponse:
        try:
            async with aclosing(await handle(transport, _with_body(module, request, body))) as real:
                return HttpResponse(real.status_code, real.headers, [await real.aread()])
        except sys.modules[module].RequestError as error:
            return _failed(module, error)

    response = await exchange(_describe(request), request.aread, send)
    return _deliver(sys.modules[module], request, response) if response else await handle(transport, request)


for _module in ("httpx", "httpx2"):
    patch(f"{_module}:HTTPTransport.handle_request", guard=True)(partial(_handle, _module))
    patch(f"{_module}:AsyncHTTPTransport.handle_async_request", guard=True)(partial(_handle_async, _module))
