"""Answers urllib3, and all that is built on it, such as requests and botocore."""

import sys
from contextlib import suppress
from typing import Any

from golden.network.clients.urllib import as_bytes, deliver, describe, read_whole
from golden.network.exchange import exchange_blocking
from golden.patching import Function, patch


# Private, but the one place that is below urllib3's retries and redirects and above its sockets.
@patch("urllib3:HTTPConnectionPool._make_request", guard=True)
def _make_request(make_request: Function, pool: Any, conn: Any, method: str, url: str, **options: Any) -> Any:
    urllib3 = sys.modules["urllib3"]
    host = f"[{pool.host}]" if ":" in pool.host else pool.host
    port = "" if pool.port in (None, {"http": 80, "https": 443}.get(pool.scheme)) else f":{pool.port}"
    address = f"{pool.scheme}://{host}{port}{url}" if url.startswith("/") else url
    timeout = None
    with suppress(KeyError, AttributeError, urllib3.exceptions.TimeoutStateError):
        timeout = options["timeout"].read_timeout

    def read_body() -> bytes:
        if options.get("body") is not None:
            options["body"] = as_bytes(options["body"])  # A stream can be read only once.
        return options.get("body") or b""

    def send(body: bytes | None) -> Any:
        wanted: dict[str, Any] = {"preload_content": False, "decode_content": True, "response_conn": None}
        if body is not None:
            headers = {k: v for k, v in (options.get("headers") or {}).items() if str(k).lower() != "content-length"}
            wanted |= {"body": body, "headers": headers}
        return make_request(pool, conn, method, url, **{k: wanted.get(k, v) for k, v in options.items()})

    head = describe(method, address, (options.get("headers") or {}).items(), timeout)
    if (response := exchange_blocking(head, read_body, lambda body: read_whole(lambda: send(body)))) is None:
        return make_request(pool, conn, method, url, **options)
    try:
        parsed = deliver(response, method)
    except TimeoutError:
        raise urllib3.exceptions.ReadTimeoutError(pool, url, "Read timed out.") from None
    except ConnectionError as error:
        raise urllib3.exceptions.NewConnectionError(conn, f"Failed to establish a new connection: {error}") from None
    if "response_conn" not in options:  # urllib3 1.x, which wraps the response itself.
        return parsed
    passed: Any = {name: options[name] for name in ("preload_content", "decode_content", "retries") if name in options}
    passed |= {"connection": options["response_conn"], "pool": pool, "request_method": method, "request_url": url}
    passed |= {"reason": parsed.reason, "original_response": parsed}
    return urllib3.HTTPResponse(parsed, dict(parsed.getheaders()), parsed.status, **passed)
