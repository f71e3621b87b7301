"""Sends requests to a real model, several at once and outside any play, and tries again when it is busy."""

import http.client
import re
import threading
import time
import urllib.error
import urllib.request
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from golden.network.http_messages import HttpRequest, HttpResponse, in_lower_case

_ATTEMPTS = 6
_LONGEST_PAUSE = 120
_TIMEOUT = 600
_EITHER_ZIP = 32 + zlib.MAX_WBITS  # zlib then tells gzip from deflate by the header.
_FOR_ONE_CONNECTION = (
    "host",
    "content-length",
    "accept-encoding",
    "connection",
    "transfer-encoding",
    "content-encoding",
)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *args: Any) -> None:
        """The key must not follow a redirect to another host."""


class Sender:
    def __init__(self) -> None:
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._stopped = threading.Event()
        self._not_before = 0.0  # A provider's request to wait holds for every thread.
        self._hopeless: dict[str, HttpResponse] = {}  # By URL: a refusal that every later request would get too.

    def send_all(
        self, requests: list[HttpRequest], concurrency: int, advance: Callable[[], None]
    ) -> list[HttpResponse]:
        with ThreadPoolExecutor(concurrency) as pool:
            try:
                responses = []
                for response in pool.map(self._send, requests):
                    responses.append(response)
                    advance()
                return responses
            finally:
                self._stopped.set()  # After Ctrl-C, nothing more is paid for.

    def _send(self, request: HttpRequest) -> HttpResponse:
        response, pause = HttpResponse(failure="connect"), 0.0
        for attempt in range(_ATTEMPTS):
            self._stopped.wait(pause)
            while (left := self._not_before - time.monotonic()) > 0 and not self._stopped.wait(left):
                pass
            if self._stopped.is_set() or request.url in self._hopeless:
                return self._hopeless.get(request.url, response)
            response = self._attempt(request)
            if not (response.failure or response.status in (408, 409, 429) or response.status >= 500):
                break
            if (asked := _retry_after(response.headers)) is not None and asked > _LONGEST_PAUSE:
                self._hopeless[request.url] = response
            elif asked:
                self._not_before = max(self._not_before, time.monotonic() + asked)
            pause = 0.1 * 2**attempt * (1 if response.failure else 5) if asked is None else 0
        if response.status == 401:
            self._hopeless[request.url] = response
        return response

    def _attempt(self, request: HttpRequest) -> HttpResponse:
        headers = {name: value for name, value in request.headers.items() if name.lower() not in _FOR_ONE_CONNECTION}
        # If AWS's signature covers this header, it would not hold without it.
        if re.search(r"SignedHeaders=\S*accept-encoding", request.headers.get("authorization", "")):
            headers["accept-encoding"] = request.headers["accept-encoding"]
        try:
            try:
                real = self._opener.open(urllib.request.Request(request.url, request.body, headers), timeout=_TIMEOUT)
            except urllib.error.HTTPError as error:
                real = error
            with real:
                given, body = in_lower_case(dict(real.headers.items())), real.read()
            is_zipped = given.get("content-encoding") in ("gzip", "deflate")
            return HttpResponse(real.status, given, [zlib.decompress(body, _EITHER_ZIP) if is_zipped else body])
        except (OSError, http.client.HTTPException, zlib.error) as error:
            return HttpResponse(failure="timeout" if "timed out" in str(error) else "connect")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a response asks for. It may give milliseconds, seconds or a date."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
