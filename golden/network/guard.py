"""Refuses, before it is made, any connection or name look-up that the play's `allow_hosts` does not cover.

It sees what goes through Python's sockets and event loops. Native code and child processes have sockets of their own.
"""

import ipaddress
import re
import socket
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from golden.patching import Function, patch, patched_caller
from golden.state import process, scope

if TYPE_CHECKING:
    from golden.player.play import Play


class AllowedHosts:
    def __init__(self, patterns: list[str]) -> None:
        self.patterns = [host.lower().strip("[]") for host in patterns]

    def allows(self, host: str) -> bool:
        host = host.lower().rstrip(".")
        names = [host, "localhost"] if _is_loopback(host) else [host]
        return any(fnmatchcase(name, pattern) for name in names for pattern in self.patterns)


def guarded_plays() -> list["Play"]:
    """Return the plays whose `allow_hosts` apply to the caller.

    A thread that has outlived its play may be working for any that is running. If none is, its own play's still apply.
    """
    here, running = scope.get(), list(process.plays)
    if here.play is None or here.real_network:
        return []
    return [here.play] if here.play in running or not running else running


def is_refused(host: str, address: str, *, grpc: bool = False) -> bool:
    """Whether the caller may not reach this host. If so, that is reported as a fault of its play."""
    plays = guarded_plays()
    if any(play.hosts.allows(host) for play in plays):
        return False
    for play in plays:
        play.recorder.report("host_not_allowed", address=address, grpc=grpc)
    return bool(plays)


def _check_host(host: Any = None, port: Any = None, *, grpc: bool = False) -> None:
    if host is not None and guarded_plays():
        host = host.decode() if isinstance(host, bytes | bytearray) else str(host)
        if is_refused(host, address := f"{host}:{port}" if port else host, grpc=grpc):
            raise ConnectionRefusedError(f"golden refused a connection to {address}")


def _check_address(sock: socket.socket, address: Any) -> None:
    if sock.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple):
        _check_host(*address[:2])


def _allow(addresses: list[Any]) -> None:
    """The addresses of an allowed name are allowed too."""
    for play in guarded_plays():
        play.hosts.patterns += [address for address in addresses if not play.hosts.allows(address)]


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("localhost", "")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


@patch("socket:socket.connect", "socket:socket.connect_ex", "socket:socket.sendto", guard=True)
def _connect(method: Function, sock: socket.socket, *args: Any) -> Any:
    # Windows makes a socket pair, which every event loop needs, by connecting to itself.
    if args and not patched_caller().f_code.co_name.endswith("socketpair"):
        _check_address(sock, args[-1])
    return method(sock, *args)


@patch("socket:socket.sendmsg", guard=True, optional=True)  # Windows has none.
def _sendmsg(sendmsg: Function, sock: socket.socket, *args: Any) -> Any:
    _check_address(sock, args[3] if len(args) > 3 else None)
    return sendmsg(sock, *args)


@patch("socket:getaddrinfo", guard=True)
def _getaddrinfo(getaddrinfo: Function, host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
    _check_host(host, port)
    found = getaddrinfo(host, port, *args, **kwargs)
    _allow([info[4][0] for info in found] if host else [])
    return found


@patch("socket:gethostbyname", "socket:gethostbyname_ex", "socket:gethostbyaddr", guard=True)
def _gethostbyname(look_up: Function, host: str) -> Any:
    if guarded_plays() and host == socket.gethostname():  # As logging and tracing libraries ask, to label records.
        return look_up(host)
    _check_host(host)
    found = look_up(host)
    _allow([found] if isinstance(found, str) else found[2])
    return found


@patch(*(f"grpc:{api}{kind}_channel" for api in ("", "aio.") for kind in ("secure", "insecure")), guard=True)
def _grpc_channel(open_channel: Function, target: str, *args: Any, **kwargs: Any) -> Any:
    """gRPC connects from native code, so it is stopped when a channel is made."""
    if not target.startswith("unix"):
        host, port = re.fullmatch(r"(?:.*/|ipv[46]:|dns:)?\[?(.*?)\]?(?::(\d+))?", target).groups()  # type: ignore[union-attr]
        _check_host(host, port or 443, grpc=True)
    return open_channel(target, *args, **kwargs)


# uvloop, and asyncio on Windows, connect without calling the methods of a socket.
@patch("uvloop:Loop.getaddrinfo", guard=True)
async def _loop_getaddrinfo(getaddrinfo: Function, loop: Any, host: Any, port: Any, **options: Any) -> Any:
    _check_host(host, port)
    found = await getaddrinfo(loop, host, port, **options)
    _allow([info[4][0] for info in found] if host else [])
    return found


@patch("uvloop:Loop.sock_connect", "asyncio.proactor_events:BaseProactorEventLoop.sock_connect", guard=True)
async def _sock_connect(sock_connect: Function, loop: Any, sock: socket.socket, address: Any) -> Any:
    _check_address(sock, address)
    return await sock_connect(loop, sock, address)


@patch("uvloop:Loop.create_connection", guard=True)
async def _create_connection(create: Function, loop: Any, /, *args: Any, **options: Any) -> Any:
    _check_host(*args[1:3], **{name: options[name] for name in ("host", "port") if name in options})
    return await create(loop, *args, **options)


@patch("uvloop:Loop.create_datagram_endpoint", guard=True)
async def _create_datagram_endpoint(create: Function, loop: Any, /, *args: Any, **options: Any) -> Any:
    if isinstance(address := args[2] if args[2:] else options.get("remote_addr"), tuple):
        _check_host(*address[:2])
    return await create(loop, *args, **options)
