"""Which addresses a play may connect to: those in `allow_hosts`, and the servers of this process."""

import ipaddress
import os
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

_FIRST_EPHEMERAL_PORT = 32768  # On Linux. Other systems begin higher.


class AllowedHosts:
    def __init__(self, entries: list[str], root: Path) -> None:
        self._sockets = [_socket_path(entry, root) for entry in entries if _is_path(entry) or entry == "*"]
        self._sockets.append("*/pymp-*")  # Where `multiprocessing` reaches the helper processes that it starts.
        self._hosts = [split_address(entry.lower()) for entry in entries if not _is_path(entry)]

    def allows(self, host: str, port: int | None) -> bool:
        """With no port, `host` is the path of a Unix socket."""
        if port is None:
            path = _socket_path(host, Path.cwd())
            if any(fnmatchcase(each, pattern) for each in (path, os.path.dirname(path)) for pattern in self._sockets):
                return True
            return any(_socket_path(own, Path.cwd()) == path for own in _own_addresses() if isinstance(own, str))
        return not {None, port}.isdisjoint(self._ports(host)) or is_own_server(host, port)

    def may_look_up(self, name: str) -> bool:
        return _is_loopback(name) or bool(self._ports(name))

    def note_addresses(self, name: str, addresses: list[str]) -> None:
        """Allow the addresses of a name on the same ports as the name itself."""
        wanted = [(address, port) for address in addresses for port in self._ports(name)]
        self._hosts += [entry for entry in dict.fromkeys(wanted) if entry not in self._hosts]

    def _ports(self, host: str) -> list[int | None]:
        """List the ports that are allowed on a host. None stands for all of them."""
        host = host.lower().rstrip(".")
        names = [host, "localhost"] if _is_loopback(host) else [host]
        return [port for pattern, port in self._hosts if any(fnmatchcase(name, pattern) for name in names)]


def split_address(address: str) -> tuple[str, int | None]:
    """Split `host`, `host:80`, `host:*`, `::1` or `[::1]:80` into a host and a port."""
    if parts := re.fullmatch(r"(\[.*\]|[^:]*):(?:(\d+)|\*)", address):
        return parts[1].strip("[]"), int(parts[2]) if parts[2] else None
    return address.strip("[]"), None


def join_address(host: str, port: int | None) -> str:
    return host if port is None else f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_own_server(host: str, port: int) -> bool:
    return _is_loopback(host) and any(isinstance(own, tuple) and own[1] == port for own in _own_addresses())


def is_chosen_by_system(host: str, port: int) -> bool:
    """Whether a port is likely to be another in the next run."""
    return port >= _FIRST_EPHEMERAL_PORT or is_own_server(host, port)


def _is_path(entry: str) -> bool:
    return "/" in entry or entry.startswith("@")


def _socket_path(path: str, folder: Path) -> str:
    """Spell a path in one way. A name in Linux's abstract namespace begins with `@`, as `ss` shows it."""
    return path.replace("\0", "@") if path.startswith(("\0", "@", "*")) else os.path.realpath(folder / path)


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower().rstrip(".") in ("localhost", "")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _own_addresses() -> Iterator[Any]:
    """Yield the address to which each socket of this process is bound, whoever opened it, and whenever."""
    for number in open_descriptors():
        with suppress(OSError):  # It is no socket.
            is_blocking, opened = os.get_blocking(number), socket.SocketType(fileno=number)
            try:
                os.set_blocking(number, is_blocking)  # A default timeout would have changed that.
                address = opened.getsockname()
            finally:
                opened.detach()
            if address:
                yield os.fsdecode(address) if isinstance(address, bytes) else address


def open_descriptors() -> list[int]:
    """List this process's file descriptors. Windows has no way to, so there the list is empty."""
    return list(map(int, os.listdir("/dev/fd"))) if os.path.isdir("/dev/fd") else []
