"""Requests and responses apart from any HTTP client, and the play that each one belongs to."""

import ipaddress
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from http.client import responses
from typing import Any, Literal, Protocol
from urllib.parse import urlsplit

import anyio

from golden.problems import FaultKind


@dataclass(frozen=True)
class HttpRequest:
    method: str
    url: str
    headers: Mapping[str, str]
    """Looked up in lower case."""
    timeout: float | None = None
    body: bytes = b""


@dataclass(frozen=True)
class HttpResponse:
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    chunks: list[bytes] = field(default_factory=list)
    delay: float = 0
    failure: Literal["timeout", "connect", "read"] | None = None
    """No response in time; no connection; or a connection that breaks after the chunks."""

    def on_the_wire(self) -> bytes:
        """For a client that parses the response itself. A broken one promises more than it holds."""
        body = b"".join(self.chunks)
        headers = {**self.headers, "content-length": len(body) + bool(self.failure), "connection": "close"}
        lines = [
            f"HTTP/1.1 {self.status} {responses.get(self.status, 'Error')}",
            *(f"{k}: {v}" for k, v in headers.items()),
        ]
        return "\r\n".join([*lines, "", ""]).encode() + body


@dataclass(frozen=True)
class Forward:
    """Send the request for real, through the bot's own client, and show the whole response to `hear` first."""

    hear: Callable[[HttpResponse], HttpResponse]
    """Is given the time that it took as its `delay`."""
    hold: Callable[[], AbstractContextManager[None]]
    pause: float = 0

    def send(self, fetch: Callable[[], HttpResponse]) -> HttpResponse:
        with self.hold(), bypassed():
            time.sleep(self.pause)
            began = time.monotonic()
            response = _decoded(fetch(), time.monotonic() - began)
        return self.hear(response)

    async def send_async(self, fetch: Callable[[], Awaitable[HttpResponse]]) -> HttpResponse:
        with self.hold(), bypassed():
            await anyio.sleep(self.pause)
            began = time.monotonic()
            response = _decoded(await fetch(), time.monotonic() - began)
        return self.hear(response)


def _decoded(response: HttpResponse, delay: float) -> HttpResponse:
    """The client has undone the transfer's encodings, so their headers must not reach it a second time."""
    undone = ("content-encoding", "content-length", "transfer-encoding", "connection")
    headers = {name.lower(): value for name, value in response.headers.items() if name.lower() not in undone}
    return replace(response, headers=headers, delay=delay)


class Owner(Protocol):
    def answer(self, request: HttpRequest) -> HttpResponse | Forward | None:
        """None lets the request go to its host, if that is allowed."""

    def claims(self, request: HttpRequest) -> bool:
        """Whether the request must be answered even though it comes from a thread that belongs to no play."""

    def report(self, kind: FaultKind, **facts: Any) -> None: ...


class Network:
    def __init__(self, owner: Owner, allow_hosts: list[str]) -> None:
        self.owner = owner
        self.allowed = [host.lower().strip("[]") for host in allow_hosts]

    def allows(self, host: str) -> bool:
        host = host.lower().rstrip(".")
        names = [host, "localhost"] if _is_loopback(host) else [host]
        return any(fnmatchcase(name, pattern) for name in names for pattern in self.allowed)

    def refuse(self, what: str, grpc: bool = False) -> str:
        self.owner.report("host_not_allowed", address=what, grpc=grpc)
        return f"golden refused a connection to {what}"


_current: ContextVar[Network | None] = ContextVar("golden.network", default=None)
_bypassed = ContextVar("golden.bypassed", default=False)
_open: list[Network] = []


@contextmanager
def opened(network: Network) -> Iterator[None]:
    _open.append(network)
    try:
        yield
    finally:
        _open.remove(network)


def enter(network: Network) -> None:
    """Make this context, and those that inherit from it, the network's."""
    _current.set(network)


@contextmanager
def bypassed() -> Iterator[None]:
    """Let this context reach the real network, whatever is being played."""
    token = _bypassed.set(True)
    try:
        yield
    finally:
        _bypassed.reset(token)


def networks() -> list[Network]:
    """Whose traffic this context's may be. A thread that has outlived its play may be working for any other.

    If there is none, it is still held to the hosts that its own play allowed.
    """
    network = _current.get()
    if network is None or _bypassed.get():
        return []
    return [network] if network in _open or not _open else list(_open)


def route(head: HttpRequest) -> Callable[[bytes], HttpResponse | Forward | None] | None:
    """What answers a request, given its body. None if it is no play's business."""
    if _bypassed.get():
        return None
    candidates = networks() or [network for network in list(_open) if network.owner.claims(head)]
    if not candidates:
        return None

    def answer(body: bytes) -> HttpResponse | Forward | None:
        request = replace(head, body=body)
        if len(candidates) > 1 and any(network.owner.claims(request) for network in candidates):
            for network in candidates:
                network.owner.report("call_from_shared_thread")
            return HttpResponse(failure="connect")
        if candidates[0] not in _open and candidates[0].owner.claims(request):
            return HttpResponse(failure="connect")
        if len(candidates) == 1 and (response := candidates[0].owner.answer(request)):
            return response
        if not networks():  # It looked like a model call until its body was read.
            return None
        # The socket guard would see only a proxy, or nothing if the client has a connection open already.
        url = urlsplit(request.url)
        if not any(network.allows(url.hostname or "") for network in candidates):
            for network in candidates:
                network.refuse(f"{request.method} {url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}")
            return HttpResponse(failure="connect")
        return None

    return answer


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("localhost", "")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
