"""Refuses, before it is made, any connection or name look-up that the play's `allow_hosts` does not cover.

It sees what goes through Python's sockets and event loops. Native code and child processes have sockets of their own.
"""

import socket
import sys
from typing import Any

from golden.network.routing import networks
from golden.patching import Function, guard


def check_host(host: Any, port: Any = None, *, grpc: bool = False) -> None:
    if host is None or not (candidates := networks()):
        return
    host = host.decode() if isinstance(host, bytes | bytearray) else str(host)
    if not any(network.allows(host) for network in candidates):
        messages = [network.refuse(f"{host}:{port}" if port else host, grpc) for network in candidates]
        raise ConnectionRefusedError(messages[0])


def _check_address(sock: socket.socket, address: Any) -> None:
    if sock.family in (socket.AF_INET, socket.AF_INET6) and isinstance(address, tuple):
        check_host(*address[:2])


def _allow(addresses: list[Any]) -> None:
    """The addresses of an allowed name are allowed too."""
    for network in networks():
        network.allowed += [address for address in addresses if not network.allows(address)]


@guard("socket:socket.connect", "socket:socket.connect_ex", "socket:socket.sendto")
def _connect(method: Function) -> Function:
    def guarded(sock: socket.socket, *args: Any) -> Any:
        # Windows makes a socket pair, which every event loop needs, by connecting to itself.
        if args and not sys._getframe(1).f_code.co_name.endswith("socketpair"):
            _check_address(sock, args[-1])
        return method(sock, *args)

    return guarded


@guard("socket:socket.sendmsg")
def _sendmsg(sendmsg: Function) -> Function:
    def guarded(sock: socket.socket, *args: Any) -> Any:
        _check_address(sock, args[3] if len(args) > 3 else None)
        return sendmsg(sock, *args)

    return guarded


@guard("socket:getaddrinfo")
def _getaddrinfo(getaddrinfo: Function) -> Function:
    def guarded(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        check_host(host, port)
        found = getaddrinfo(host, port, *args, **kwargs)
        _allow([info[4][0] for info in found] if host else [])
        return found

    return guarded


@guard("socket:gethostbyname", "socket:gethostbyname_ex", "socket:gethostbyaddr")
def _gethostbyname(look_up: Function) -> Function:
    def guarded(host: str) -> Any:
        if networks() and host == socket.gethostname():  # As logging and tracing libraries ask, to label records.
            return look_up(host)
        check_host(host)
        found = look_up(host)
        _allow([found] if isinstance(found, str) else found[2])
        return found

    return guarded


# uvloop, and asyncio on Windows, connect without calling the methods above.


@guard("uvloop:Loop.sock_connect", "asyncio.proactor_events:BaseProactorEventLoop.sock_connect")
def _sock_connect(sock_connect: Function) -> Function:
    async def guarded(loop: Any, sock: socket.socket, address: Any) -> Any:
        _check_address(sock, address)
        return await sock_connect(loop, sock, address)

    return guarded


@guard("uvloop:Loop.getaddrinfo")
def _loop_getaddrinfo(getaddrinfo: Function) -> Function:
    async def guarded(loop: Any, host: Any, port: Any, **options: Any) -> Any:
        check_host(host, port)
        found = await getaddrinfo(loop, host, port, **options)
        _allow([info[4][0] for info in found] if host else [])
        return found

    return guarded


@guard("uvloop:Loop.create_connection")
def _create_connection(create: Function) -> Function:
    async def guarded(loop: Any, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any) -> Any:
        check_host(host, port)
        return await create(loop, protocol_factory, host, port, **options)

    return guarded


@guard("uvloop:Loop.create_datagram_endpoint")
def _create_datagram_endpoint(create: Function) -> Function:
    async def guarded(
        loop: Any, protocol_factory: Any, local_addr: Any = None, remote_addr: Any = None, **options: Any
    ) -> Any:
        if isinstance(remote_addr, tuple):
            check_host(*remote_addr[:2])
        return await create(loop, protocol_factory, local_addr, remote_addr, **options)

    return guarded
