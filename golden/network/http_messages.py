"""Requests and responses in a form that belongs to no HTTP client."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from http.client import responses
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit


@dataclass(frozen=True)
class HttpRequest:
    method: str
    url: str
    headers: Mapping[str, str]  # Names are looked up in lower case.
    timeout: float | None = None
    body: bytes = b""

    @cached_property
    def path(self) -> str:
        return unquote(urlsplit(self.url).path).rstrip("/")

    @cached_property
    def host_and_port(self) -> tuple[str, int]:
        url = urlsplit(self.url)
        return url.hostname or "", url.port or (443 if url.scheme in ("https", "wss") else 80)


@dataclass(frozen=True)
class HttpResponse:
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    chunks: list[bytes] = field(default_factory=list)
    delay: float = 0
    failure: Literal["timeout", "connect", "read"] | None = None
    """No response in time; no connection; or a connection that breaks after the chunks."""

    def on_the_wire(self) -> bytes:
        """Return the bytes, for a client that parses them itself. A broken response promises more than it holds."""
        body = b"".join(self.chunks)
        headers = {**self.headers, "content-length": len(body) + bool(self.failure), "connection": "close"}
        lines = [f"HTTP/1.1 {self.status} {responses.get(self.status, 'Error')}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        return "\r\n".join([*lines, "", ""]).encode() + body


class Forward(NamedTuple):
    """A decision to send the request for real, through the bot's own client, after `pause` real seconds."""

    on_response: Callable[[HttpResponse], HttpResponse]
    """Is given the whole response, with the time that it took as its `delay`, and returns what the bot gets."""
    pause: float = 0
    body: bytes | None = None  # What to send in place of the request's own.


def in_lower_case(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the headers with their names in lower case."""
    return {name.lower(): value for name, value in headers.items()}
