"""Answers the standard library's urllib. Like urllib3, it reads a response through `http.client`."""

import errno
import http.client
import io
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from golden.network.exchange import exchange_blocking
from golden.network.http_messages import HttpRequest, HttpResponse
from golden.patching import Function, patch


class _Socket:
    def __init__(self, response: HttpResponse) -> None:
        self._content = response.on_the_wire()

    def makefile(self, mode: str) -> io.BytesIO:
        return io.BytesIO(self._content)


def describe(method: str, url: str, headers: Iterable[tuple[Any, Any]], timeout: Any) -> HttpRequest:
    texts = {_text(name).lower(): _text(value) for name, value in headers}
    return HttpRequest(method, url, texts, timeout if isinstance(timeout, int | float) else None)


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def as_bytes(body: Any) -> bytes:
    if body is None or isinstance(body, bytes | bytearray | memoryview):
        return bytes(body or b"")
    if isinstance(body, str):
        return body.encode()
    return as_bytes(body.read()) if hasattr(body, "read") else b"".join(map(as_bytes, body))


def read_whole(send: Function) -> HttpResponse:
    try:
        with send() as real:
            return HttpResponse(real.status, real.headers, [real.read()])
    except Exception as error:  # Each library has its own tree of them.
        return HttpResponse(failure="timeout" if "timed out" in str(error) else "connect")


def deliver(response: HttpResponse, method: str) -> http.client.HTTPResponse:
    if response.failure == "timeout":
        raise TimeoutError("timed out")
    if response.failure == "connect":
        raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
    parsed = http.client.HTTPResponse(_Socket(response), method=method)  # type: ignore[arg-type]
    parsed.begin()
    return parsed


@patch("urllib.request:AbstractHTTPHandler.do_open", guard=True)
def _do_open(do_open: Function, handler: Any, http_class: Any, req: Any, **options: Any) -> Any:
    send = partial(do_open, handler, http_class, req, **options)
    head = describe(req.get_method(), req.full_url, req.header_items(), req.timeout)
    if (response := exchange_blocking(head, partial(_read_body, req), partial(_send_whole, req, send))) is None:
        return send()
    try:
        parsed: Any = deliver(response, req.get_method())
    except ConnectionError as error:
        raise sys.modules["urllib.error"].URLError(error) from None
    parsed.url, parsed.msg = req.full_url, parsed.reason
    return parsed


def _send_whole(req: Any, send: Function, body: bytes | None) -> HttpResponse:
    if body is not None:
        req.data = body
        req.add_unredirected_header("Content-length", str(len(body)))
    return read_whole(send)


def _read_body(req: Any) -> bytes:
    body, length = as_bytes(req.data), req.get_header("Content-length")
    if not isinstance(req.data, bytes | None):  # A stream can be read only once.
        req.data = body  # This drops the header.
        if length:
            req.add_unredirected_header("Content-length", length)
    return body
