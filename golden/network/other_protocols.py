"""WebSockets and gRPC. Neither can be answered, but neither may slip past."""

import re
from typing import Any

from golden.network.guard import check_host
from golden.network.routing import HttpRequest, route
from golden.patching import Function, guard


@guard("websockets.asyncio.client:parse_uri", "websockets.sync.client:parse_uri")
def _parse_uri(parse_uri: Function) -> Function:
    """The first thing that the websockets library does with an address."""

    def parse_or_refuse(uri: str) -> Any:
        answer = route(HttpRequest("GET", uri, {"upgrade": "websocket"}))
        if answer and answer(b""):
            raise ConnectionRefusedError("golden refused a WebSocket")
        return parse_uri(uri)

    return parse_or_refuse


@guard(*(f"{module}:{kind}_channel" for module in ("grpc", "grpc.aio") for kind in ("secure", "insecure")))
def _channel(open_channel: Function) -> Function:
    """gRPC connects from native code, so it is stopped when a channel is made."""

    def open_or_refuse(target: str, *args: Any, **kwargs: Any) -> Any:
        if not target.startswith("unix"):
            host, port = re.fullmatch(r"(?:.*/|ipv[46]:|dns:)?\[?(.*?)\]?(?::(\d+))?", target).groups()  # type: ignore[union-attr]
            check_host(host, port or 443, grpc=True)
        return open_channel(target, *args, **kwargs)

    return open_or_refuse
