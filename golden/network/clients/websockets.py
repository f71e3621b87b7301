"""A WebSocket cannot be answered from a script, but one to a model must not slip past."""

from typing import Any

from golden.network.exchange import decide, plays_for
from golden.network.http_messages import HttpRequest
from golden.patching import Function, patch


@patch("websockets.asyncio.client:parse_uri", "websockets.sync.client:parse_uri", guard=True)
def _parse_uri(parse_uri: Function, uri: str) -> Any:
    """This is the first thing that the websockets library does with an address."""
    request = HttpRequest("GET", uri, {"upgrade": "websocket"})
    if (plays := plays_for(request)) and decide(plays, request):
        raise ConnectionRefusedError("golden refused a WebSocket")
    return parse_uri(uri)
