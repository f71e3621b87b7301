"""Guards the libraries that connect from native code, by checking the address as it is handed over."""

import os
import re
import sys
from itertools import zip_longest
from typing import Any

from golden.network.allowed_hosts import split_address
from golden.network.guard import check_connection, guarded_plays
from golden.patching import Function, patch

_POSTGRES_SOCKET_FOLDERS = ("/var/run/postgresql", "/tmp")  # Which of them libpq uses is decided when it is compiled.


@patch(*(f"grpc:{api}{kind}_channel" for api in ("", "aio.") for kind in ("secure", "insecure")), guard=True)
def _grpc_channel(open_channel: Function, target: str, *args: Any, **kwargs: Any) -> Any:
    if target.startswith("unix"):
        check_connection(re.sub(r"^unix:(//)?", "", target).replace("unix-abstract:", "@"), None, protocol="grpc")
    else:
        host, port = split_address(re.sub(r"^(.*/|ipv[46]:|dns:)", "", target))
        check_connection(host, port or 443, protocol="grpc")
    return open_channel(target, *args, **kwargs)


# These three names are private. The public `connect` may have been imported by name before the play.
@patch("psycopg.connection:conninfo_attempts", "psycopg.connection_async:conninfo_attempts_async", guard=True)
def _psycopg_attempts(list_attempts: Function, parameters: dict[str, Any]) -> Any:
    _check_postgres(parameters)
    return list_attempts(parameters)


@patch("psycopg2:_connect", guard=True)
def _psycopg2_connect(connect: Function, dsn: str, **options: Any) -> Any:
    _check_postgres(sys.modules["psycopg2"].extensions.parse_dsn(dsn))
    return connect(dsn, **options)


def _check_postgres(parameters: dict[str, Any]) -> None:
    """Check each server that libpq might try. It takes a missing parameter from a variable, and each may be a list."""

    def setting(name: str) -> list[str]:
        return str(parameters.get(name, os.environ.get(f"PG{name.upper()}", ""))).split(",")

    if not guarded_plays():
        return None
    if service := setting("service")[0]:  # Its address is in a file of libpq's, so it is allowed by its name.
        return check_connection(service, 5432)
    ports = setting("port")
    for number, (name, address) in enumerate(zip_longest(setting("host"), setting("hostaddr"), fillvalue="")):
        port, host = int(ports[number % len(ports)] or 5432), address or name
        if host and not host.startswith(("/", "@")):
            check_connection(host, port)
        elif os.name == "nt":
            check_connection("localhost", port)
        else:
            paths = [f"{folder}/.s.PGSQL.{port}" for folder in ([host] if host else _POSTGRES_SOCKET_FOLDERS)]
            for path in [path for path in paths if os.path.exists(path)] or paths[:1]:
                check_connection(path, None)
