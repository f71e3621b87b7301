"""Records each call of an MCP tool as a watched tool's is, and answers it from its stub if it has one."""

import math
import sys
from datetime import timedelta
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import anyio

from golden.bots.arguments import Describer
from golden.clock import call_order
from golden.conversation.times import seconds
from golden.conversation.types import MCP, Stub
from golden.patching import Function, patch, require
from golden.player.mcp.listings import SERVER_KEY
from golden.player.mcp.results import response_of
from golden.providers import fit
from golden.state import current_play
from golden.values import Object

if TYPE_CHECKING:
    from golden.player.play import Play

_CONNECTION_CLOSED = -32000


@patch("mcp.client.session:ClientSession.send_request")
async def _send_request(send: Function, session: Any, request: Any, result_type: Any, *args: Any, **more: Any) -> Any:
    if (play := current_play()) is None:
        return await send(session, request, result_type, *args, **more)
    asked = _as_json(request)
    if asked["method"] == "tools/call" and (stub := await _stub_for(play, session, asked["params"])):
        timeout = args[0] if args else more.get("request_read_timeout_seconds")
        result = await _answer(play, session, asked["params"], stub, _timeout(session, timeout))
        return (getattr(result_type, "validate_python", None) or result_type.model_validate)(result)
    result = await send(session, request, result_type, *args, **more)
    if asked["method"] == "tools/list":
        play.mcp_listings.add(session, _take_server(session, result), page := _as_json(result))
        for tool in page.get("tools", []):
            _watch(play, tool["name"], MCP + tool["name"])
    return result


def _take_server(session: Any, result: Any) -> str:
    """Return the server that a list of tools came from. One in this process has no transport, so goes by its name."""
    if server := (result.meta or {}).pop(SERVER_KEY, None):
        result.meta = result.meta or None
    return str(server or getattr(getattr(session, "server_info", None), "name", ""))


async def _stub_for(play: Play, session: Any, params: Object) -> Stub | None:
    """Record a call, and return its stub. None lets it go to the server."""
    name, arguments, stubber = params["name"], params.get("arguments") or {}, play.stubber
    key, listings = MCP + name, play.mcp_listings
    if name not in listings.schemas_of(session):
        await session.list_tools()  # The client would, straight after the call.
    entry: Object = {"tool": key, "args": Describer(play.omitted_args).describe(arguments, key)}
    if listings.is_ambiguous(name):
        entry["server"] = listings.server_of.get(session)
    if stubber.is_shared(key):
        play.recorder.unrecorded.add(key)
    elif play.recorder.format > 1:
        play.recorder.note_call(entry)
        asked = play.recorder.count_as_run(*play.recorder.requested_as(name), args=arguments)
        _watch(play, asked["tool"] if asked else name, key)
    if stubber.has(key):
        await call_order.wait_async()
        return stubber.take_for_tool(entry)
    stubbed = [each.removeprefix(MCP) for each in stubber.keys() if each.startswith(MCP)]  # noqa: SIM118
    if misspelt := [each for each in get_close_matches(name, stubbed, cutoff=0.8) if not listings.has_tool(each)]:
        play.recorder.report("stub_misspelled", stub=MCP + misspelt[0], meant=key)
        return Stub(error="BadRequest")
    return None


def _watch(play: Play, name: str, key: str) -> None:
    """Let rules name a tool as the model does, or as its stub does. Format 1 did not record these calls."""
    if play.recorder.format > 1:
        play.recorder.transcript.watched.setdefault(name, key)
        play.recorder.transcript.watched[key] = key


async def _answer(play: Play, session: Any, params: Object, stub: Stub, timeout: float) -> Object:
    """Return a stub's result, or raise what the client would."""
    if latency := min(seconds(stub.latency), timeout):
        await anyio.sleep(latency)
    if stub.error == "Timeout" or seconds(stub.latency) > timeout:
        play.stubber.has_failed = True
        code = getattr(sys.modules["mcp.types"], "REQUEST_TIMEOUT", 408)  # mcp 1 gives the status of HTTP.
        raise _exception({"code": code, "message": "Request 'tools/call' timed out"}, "RequestTimeoutError")
    if stub.error == "ConnectionError":
        raise _exception({"code": _CONNECTION_CLOSED, "message": "Connection closed"}, "ConnectionClosedError")
    name, listings = params["name"], play.mcp_listings
    response = response_of(stub, schema := listings.schemas_of(session).get(name))
    if "error" in response:
        raise _exception(response["error"], "MCPError")
    result: Object = response["result"]
    if not result.get("isError"):
        if refusal := listings.refusal(session, name, params.get("arguments") or {}):
            play.recorder.report("mcp_call_refused", stub=MCP + name, reason=refusal)
        for reason, _ in fit.errors(schema, result.get("structuredContent")):
            play.recorder.report("stub_wrong_type", function=MCP + name, reason=reason)
    return result


def _exception(error: Object, name_in_mcp_2: str) -> Exception:
    classes, data = sys.modules["mcp.shared.exceptions"], sys.modules["mcp.types"].ErrorData(**error)
    is_mcp_2 = hasattr(classes, "MCPError")
    make = getattr(classes, name_in_mcp_2, classes.MCPError).from_error_data if is_mcp_2 else classes.McpError
    exception: Exception = make(data)
    return exception


def _timeout(session: Any, given: timedelta | float | None) -> float:
    require("mcp", session, "_session_read_timeout_seconds")  # No public name gives the session's own.
    timeout = session._session_read_timeout_seconds if given is None else given
    return math.inf if timeout is None else timeout.total_seconds() if isinstance(timeout, timedelta) else timeout


def _as_json(model: Any) -> Object:
    found: Object = model.model_dump(by_alias=True, mode="json", exclude_none=True)
    return found
