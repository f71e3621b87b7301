"""Answers urllib, and urllib3 with all that is built on it, such as requests and botocore."""

import errno
import http.client
import io
import sys
import time
from collections.abc import Iterable
from functools import partial
from typing import Any

from golden.clock import turnstile
from golden.network.routing import Forward, HttpRequest, HttpResponse, route
from golden.patching import Function, guard


class _Socket:
    def __init__(self, response: HttpResponse) -> None:
        self._content = response.on_the_wire()

    def makefile(self, mode: str) -> io.BytesIO:
        return io.BytesIO(self._content)


def _request(method: str, url: str, headers: Iterable[tuple[Any, Any]], timeout: Any) -> HttpRequest:
    texts = {_text(name).lower(): _text(value) for name, value in headers}
    return HttpRequest(method, url, texts, timeout if isinstance(timeout, int | float) else None)


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _bytes(body: Any) -> bytes:
    if body is None or isinstance(body, bytes | bytearray | memoryview):
        return bytes(body or b"")
    if isinstance(body, str):
        return body.encode()
    return _bytes(body.read()) if hasattr(body, "read") else b"".join(map(_bytes, body))


def _fetch(send: Function) -> HttpResponse:
    try:
        with send() as real:
            return HttpResponse(real.status, real.headers, [real.read()])
    except Exception as error:  # Each library has its own tree of them.
        return HttpResponse(failure="timeout" if "timed out" in str(error) else "connect")


def _deliver(response: HttpResponse, method: str) -> http.client.HTTPResponse:
    if response.delay:
        time.sleep(response.delay)
    if response.failure == "timeout":
        raise TimeoutError("timed out")
    if response.failure == "connect":
        raise ConnectionRefusedError(errno.ECONNREFUSED, "Connection refused")
    parsed = http.client.HTTPResponse(_Socket(response), method=method)  # type: ignore[arg-type]
    parsed.begin()
    return parsed


@guard("urllib.request:AbstractHTTPHandler.do_open")
def _do_open(do_open: Function) -> Function:
    def open_or_answer(handler: Any, http_class: Any, req: Any, **options: Any) -> Any:
        if answer := route(_request(req.get_method(), req.full_url, req.header_items(), req.timeout)):
            turnstile.wait()
            response = answer(body := _bytes(req.data))
            if not isinstance(req.data, bytes | None):  # A stream can be read only once.
                _set_body(req, body)
            if isinstance(response, Forward):
                response = response.send(partial(_fetch, lambda: do_open(handler, http_class, req, **options)))
            if response is not None:
                try:
                    parsed: Any = _deliver(response, req.get_method())
                except ConnectionError as error:
                    raise sys.modules["urllib.error"].URLError(error) from None
                parsed.url, parsed.msg = req.full_url, parsed.reason
                return parsed
        return do_open(handler, http_class, req, **options)

    return open_or_answer


def _set_body(req: Any, body: bytes) -> None:
    length = req.get_header("Content-length")
    req.data = body  # Which drops the header.
    if length:
        req.add_unredirected_header("Content-length", length)


# Private, but the one place that is below urllib3's retries and redirects and above its sockets.
@guard("urllib3.connectionpool:HTTPConnectionPool._make_request")
def _make_request(make_request: Function) -> Function:
    def make_or_answer(pool: Any, conn: Any, method: str, url: str, **options: Any) -> Any:
        urllib3 = sys.modules["urllib3"]
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        port = "" if pool.port in (None, {"http": 80, "https": 443}.get(pool.scheme)) else f":{pool.port}"
        address = f"{pool.scheme}://{host}{port}{url}" if url.startswith("/") else url
        timeout = getattr(options.get("timeout"), "_read", None)
        answer = route(_request(method, address, (options.get("headers") or {}).items(), timeout))
        if answer is None:
            return make_request(pool, conn, method, url, **options)
        turnstile.wait()
        if options.get("body") is not None:
            options["body"] = _bytes(options["body"])
        if (response := answer(options.get("body") or b"")) is None:
            return make_request(pool, conn, method, url, **options)
        if isinstance(response, Forward):
            wanted = {"preload_content": False, "decode_content": True, "response_conn": None}
            real = {name: wanted.get(name, value) for name, value in options.items()}
            response = response.send(partial(_fetch, lambda: make_request(pool, conn, method, url, **real)))
        try:
            parsed = _deliver(response, method)
        except TimeoutError:
            raise urllib3.exceptions.ReadTimeoutError(pool, url, "Read timed out.") from None
        except ConnectionError as error:
            raise urllib3.exceptions.NewConnectionError(
                conn, f"Failed to establish a new connection: {error}"
            ) from None
        if "response_conn" not in options:  # urllib3 1.x, which wraps the response itself.
            return parsed
        return urllib3.HTTPResponse(
            parsed,
            dict(parsed.getheaders()),
            parsed.status,
            reason=parsed.reason,
            original_response=parsed,
            pool=pool,
            connection=options["response_conn"],
            request_method=method,
            request_url=url,
            **{name: options[name] for name in ("preload_content", "decode_content", "retries") if name in options},
        )

    return make_or_answer
