"""Refuses, before it is made, any connection or name look-up that the play's `allow_hosts` does not cover.

It sees what goes through Python's sockets and event loops, and the libraries in `native_clients.py`. Other native code
and child processes have sockets of their own.
"""

import os
import socket
from typing import TYPE_CHECKING, Any

from golden.network.allowed_hosts import join_address
from golden.patching import Function, patch, patched_caller
from golden.state import responsible_plays, scope

if TYPE_CHECKING:
    from golden.player.play import Play


def guarded_plays() -> list[Play]:
    """Return the plays whose `allow_hosts` apply to the caller."""
    return [] if scope.get().real_network else responsible_plays()


def is_refused(host: str, port: int | None, *, request: str = "", protocol: str = "") -> bool:
    """Whether the caller may not reach this address, which is then a fault. With no port, it is a Unix socket."""
    plays = guarded_plays()
    if not plays or any(play.hosts.allows(host, port) for play in plays):
        for play in plays:
            play.clock.patience.has_connected = True
        return False
    entry = join_address(host, port).replace("\0", "@")
    for play in plays:
        play.recorder.report("host_not_allowed", address=request or entry, entry=entry, protocol=protocol)
    return True


def check_connection(host: str, port: int | None, *, protocol: str = "") -> None:
    if is_refused(host, port, protocol=protocol):
        raise ConnectionRefusedError(f"golden refused a connection to {join_address(host, port)}")


def _check_address(family: int, address: Any) -> None:
    if not guarded_plays():
        return
    if family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple):
        check_connection(os.fsdecode(address[0]), _port_number(address[1]))
    elif isinstance(address, str | bytes | os.PathLike):
        check_connection(os.fsdecode(address), None)


def _check_look_up(host: Any, port: Any = None) -> None:
    """A name may be looked up if any port of it is allowed. The port is checked when the connection is made."""
    plays = guarded_plays() if host else []
    if plays and not any(play.hosts.may_look_up(os.fsdecode(host)) for play in plays):
        entry = join_address(os.fsdecode(host), _port_number(port) or None)
        for play in plays:
            play.recorder.report("host_not_allowed", address=entry, entry=entry)
        raise ConnectionRefusedError(f"golden refused a connection to {entry}")


def _note_addresses(host: Any, addresses: list[Any]) -> None:
    for play in guarded_plays() if host else []:
        play.hosts.note_addresses(os.fsdecode(host), addresses)


def _port_number(port: Any) -> int:
    text = os.fsdecode(port) if isinstance(port, bytes) else str(port or 0)
    return int(text) if text.isdecimal() else socket.getservbyname(text)


@patch("socket:socket.connect", "socket:socket.connect_ex", "socket:socket.sendto", guard=True)
def _connect(method: Function, sock: socket.socket, *args: Any) -> Any:
    # Windows makes a socket pair, which every event loop needs, by connecting to itself.
    if args and not patched_caller().f_code.co_name.endswith("socketpair"):
        _check_address(sock.family, args[-1])
    return method(sock, *args)


@patch("socket:socket.sendmsg", guard=True, optional=True)  # Windows has none.
def _sendmsg(sendmsg: Function, sock: socket.socket, *args: Any) -> Any:
    _check_address(sock.family, args[3] if len(args) > 3 else None)
    return sendmsg(sock, *args)


@patch("socket:getaddrinfo", guard=True)
def _getaddrinfo(getaddrinfo: Function, host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
    _check_look_up(host, port)
    found = getaddrinfo(host, port, *args, **kwargs)
    _note_addresses(host, [info[4][0] for info in found])
    return found


@patch("socket:gethostbyname", "socket:gethostbyname_ex", "socket:gethostbyaddr", guard=True)
def _gethostbyname(look_up: Function, host: str) -> Any:
    if guarded_plays() and host == socket.gethostname():  # As logging and tracing libraries ask, to label records.
        return look_up(host)
    _check_look_up(host)
    found = look_up(host)
    _note_addresses(host, [found] if isinstance(found, str) else found[2])
    return found


# uvloop, and asyncio on Windows, connect without calling the methods of a socket.
@patch("uvloop:Loop.getaddrinfo", guard=True)
async def _loop_getaddrinfo(getaddrinfo: Function, loop: Any, host: Any, port: Any, **options: Any) -> Any:
    _check_look_up(host, port)
    found = await getaddrinfo(loop, host, port, **options)
    _note_addresses(host, [info[4][0] for info in found])
    return found


@patch("uvloop:Loop.sock_connect", "asyncio.proactor_events:BaseProactorEventLoop.sock_connect", guard=True)
async def _sock_connect(sock_connect: Function, loop: Any, sock: socket.socket, address: Any) -> Any:
    _check_address(sock.family, address)
    return await sock_connect(loop, sock, address)


@patch("uvloop:Loop.create_connection", guard=True)
async def _create_connection(
    create: Function, loop: Any, /, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any
) -> Any:
    _check_address(socket.AF_INET, (host, port) if host else None)
    return await create(loop, protocol_factory, host, port, **options)


@patch("uvloop:Loop.create_unix_connection", guard=True)
async def _create_unix(create: Function, loop: Any, /, protocol_factory: Any, path: Any = None, **options: Any) -> Any:
    _check_address(socket.AF_UNIX, path)
    return await create(loop, protocol_factory, path, **options)


@patch("uvloop:Loop.create_datagram_endpoint", guard=True)
async def _create_datagram_endpoint(create: Function, loop: Any, /, *args: Any, **options: Any) -> Any:
    _check_address(socket.AF_INET, args[2] if args[2:] else options.get("remote_addr"))
    return await create(loop, *args, **options)
