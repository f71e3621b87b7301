"""Stands between an MCP client and a server in another process, or in place of a server whose answers are stored.

A transport is a context manager that gives the client two streams of JSON-RPC messages. The client gets golden's
instead. A stubbed call never comes this far, so a call that does is one with no stub.

A real transport listens for as long as it is open, and has timeouts of its own. So it runs on real time, and the play's
clock waits for it only while it opens, sends or closes, and while the server owes an answer.
"""

import math
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from copy import deepcopy
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

import anyio

from golden.clock.workers import OutsideWork
from golden.conversation import mcp_servers
from golden.conversation.types import MCP
from golden.errors import GoldenError
from golden.patching import intercept
from golden.player.mcp import identity
from golden.player.mcp.listings import SERVER_KEY
from golden.player.mcp.results import INTERNAL_ERROR, SERVER_INFO, stub_of, without_envelope
from golden.state import active_clock, current_play, scope, scoped
from golden.values import Object, at, fingerprint, strings

if TYPE_CHECKING:
    from golden.player.play import Play

# In the protocol of 2026-07-28 and later there is no handshake, and each request has this key.
_VERSION = "io.modelcontextprotocol/protocolVersion"
_REFUSED = {"error": {"code": INTERNAL_ERROR, "message": "golden cannot answer this request."}}
_TOO_EARLY = {"error": {"code": -32602, "message": "Received request before initialization was complete"}}
_GREETINGS = ("initialize", "server/discover")


def _transport(function: FunctionType, arguments: Object, open_real: Callable[[], Any]) -> Any:
    if (play := current_play()) is None or scope.get().in_mcp_transport:
        return open_real()
    given, named = arguments.values()  # Those of the wrapper that `asynccontextmanager` makes.
    target = given[0] if given else named.get("server") or named["url"]
    gives_session_id = "streamable" in function.__name__ and not hasattr(sys.modules["mcp"], "Client")  # In mcp 1.
    return _Connection(play, identity.describe(play, target), identity.source_digest(play, target)).opened(
        open_real, [lambda: None] * gives_session_id
    )


intercept("mcp.client.stdio:stdio_client", _transport)
intercept("mcp.client.sse:sse_client", _transport)
intercept("mcp.client.streamable_http:streamable_http_client", _transport, optional=True)  # Since mcp 1.24.
intercept("mcp.client.streamable_http:streamablehttp_client", _transport, optional=True)  # In mcp 1.


class _Connection:
    def __init__(self, play: Play, server: str, source: str) -> None:
        self._play, self._server, self._source = play, server, source
        self._file = ""  # The name of the server's stored file, if it has one. Its tools then never run.
        self._stored: Object | None = None  # The answers in that file, unless the server's code has changed since.
        self._files: list[mcp_servers.ServerFile] = []  # All that the suite has stored.
        self._schemas = play.mcp_listings.schemas.setdefault(server, {})
        self._was_greeted = False
        self._clock = active_clock() or play.clock  # The bot's import has a clock of its own.
        # The requests that the real server has yet to answer, by their ids, each with its hold on the clock.
        self._asked: dict[object, tuple[Object, ExitStack]] = {}
        self._to_client, self._client_reads = anyio.create_memory_object_stream[Any](math.inf)
        self._client_writes, self._from_client = anyio.create_memory_object_stream[Any](math.inf)

    @asynccontextmanager
    async def opened(self, open_real: Callable[[], Any], extras: list[Any]) -> AsyncIterator[tuple[Any, ...]]:
        to_server = None
        async with AsyncExitStack() as exits:
            for stream in (self._to_client, self._client_reads, self._client_writes, self._from_client):
                exits.enter_context(stream)
            if not self._play.keeps_stubs:
                self._read_files()
            if self._stored is None:
                with self._outside():
                    from_server, to_server, *extras = await (real := open_real()).__aenter__()
                exits.push_async_exit(partial(self._close, real))
            tasks = await exits.enter_async_context(anyio.create_task_group())
            exits.callback(tasks.cancel_scope.cancel)
            tasks.start_soon(self._pass_requests, to_server)
            if to_server:
                with self._outside():
                    tasks.start_soon(self._pass_responses, from_server)
            yield self._client_reads, self._client_writes, *extras

    @contextmanager
    def _outside(self) -> Iterator[None]:
        """Put the caller, and the tasks that it starts, on real time."""
        is_real = self._play.keeps_stubs
        with self._clock.held_by(OutsideWork()), scoped(clock=None, in_mcp_transport=True, real_network=is_real):
            yield

    async def _close(self, real: Any, *error: Any) -> Any:
        with self._outside():  # It may send a last request.
            return await real.__aexit__(*error)

    def _read_files(self) -> None:
        play = self._play
        try:
            self._files = list(mcp_servers.files_in(play.config.mcp_folder))
        except GoldenError as error:  # The bot may catch it.
            play.recorder.report("mcp_file_unreadable", reason=str(error))
            raise
        play.mcp_listings.stored_tools = {each.stored.server: each.stored.tool_names for each in self._files}
        if own := mcp_servers.file_for(self._server, self._files):
            self._file = own.name
            if self._source in ("", own.stored.source):
                self._stored = own.stored.answers
            else:
                play.recorder.transcript.outdated_servers.add(own.name)

    async def _pass_requests(self, to_server: Any) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError), self._to_client, ExitStack() as holds:
            async for message in self._from_client:
                request = _as_json(message)
                is_request = "id" in request and "method" in request
                if is_request and (response := self._own_response(request)):
                    self._respond(request, {"jsonrpc": "2.0", "id": request["id"], **response})
                elif to_server:
                    if is_request:
                        self._asked[request["id"]] = request, (hold := holds.enter_context(ExitStack()))
                        hold.enter_context(self._clock.held_by(OutsideWork()))
                    with self._outside():
                        await to_server.send(message)

    async def _pass_responses(self, from_server: Any) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError), self._to_client:
            async for message in from_server:
                response = {} if isinstance(message, Exception) else _as_json(message)
                if "method" not in response and (asked := self._asked.pop(response.get("id"), None)):
                    request, hold = asked
                    with hold:  # The client is awake before the clock is let go.
                        self._keep(request, response)
                        self._respond(request, response, message)
                else:
                    self._to_client.send_nowait(message)

    def _respond(self, request: Object, response: Object, real_message: Any = None) -> None:
        if request["method"] == "tools/list" and (result := response.get("result")):
            self._check_is_not_stored_otherwise(mcp_servers.tool_names(result))
            marked = result | {"_meta": (result.get("_meta") or {}) | {SERVER_KEY: self._server}}
            response, real_message = response | {"result": marked}, None
        self._to_client.send_nowait(real_message or _as_message(response))

    def _check_is_not_stored_otherwise(self, tools: set[str]) -> None:
        """Report a server that has a stored one's tools but is started differently, and keep its tools from running."""
        for file in self._files:
            stored = file.stored.tool_names
            if not self._file and tools and stored and (tools <= stored or stored <= tools):
                self._file = file.name
                self._play.recorder.report(
                    "mcp_server_differs", now=self._server, was=file.stored.server, file=file.name
                )

    def _own_response(self, request: Object) -> Object | None:
        """Answer a request that must not go to the real server."""
        if request["method"] == "tools/call":
            return self._response_to_call(request)
        if self._stored is None:
            return None
        key = self._play.recorder.hide_secrets(_key(request))
        self._was_greeted |= key == "initialize" or bool(at(request, "params", "_meta", _VERSION))
        if "initialize" in self._stored and not self._was_greeted and key != "ping":
            return _TOO_EARLY
        if (stored := self._stored.get(key, {} if key in ("ping", "logging/setLevel") else None)) is None:
            self._play.recorder.report("mcp_answer_missing", request=key, file=self._file)
            return _REFUSED
        return {"error": stored["error"]} if "error" in stored else {"result": _in_version(request, stored)}

    def _response_to_call(self, request: Object) -> Object | None:
        play, name = self._play, request["params"]["name"]
        if not self._file and not play.refuses_commands:
            play.recorder.transcript.real_tools.add(_stub_key(request))
            return None
        if self._schemas and name not in self._schemas:  # A model may make a tool up.
            result = {"content": [{"type": "text", "text": f"Unknown tool: {name}"}], "isError": True}
            return {"result": _in_version(request, result)}
        if self._file:
            play.recorder.ran_out = True
            play.recorder.report("mcp_stub_missing", stub=_stub_key(request), file=self._file)
        else:
            play.recorder.report("command_refused", command=_stub_key(request))
        return _REFUSED

    def _keep(self, request: Object, response: Object) -> None:
        play, params = self._play, request.get("params") or {}
        if request["method"] == "tools/call":
            if play.stubber.keeping:
                stub = stub_of(response, self._schemas.get(params["name"]))
                play.recorder.keep_stub(_stub_key(request), list(strings(params.get("arguments"))), stub)
        elif play.keeps_stubs and not ("error" in response and request["method"] in _GREETINGS):
            answer = {"error": response["error"]} if "error" in response else _for_any_version(request, response)
            answers = play.recorder.transcript.mcp_answers.setdefault((self._server, self._source), {})
            answers |= play.recorder.hide_secrets({_key(request): answer})


def _key(request: Object) -> str:
    if request["method"] in _GREETINGS:
        return "initialize"
    params = {name: value for name, value in (request.get("params") or {}).items() if name != "_meta" and value}
    has_params = params and request["method"] != "logging/setLevel"
    return f"{request['method']} {fingerprint(params)}" if has_params else str(request["method"])


def _stub_key(request: Object) -> str:
    return f"{MCP}{request['params']['name']}"


def _for_any_version(request: Object, response: Object) -> Object:
    """Take out of a result what depends on the version of the protocol, so that the file outlasts an upgrade."""
    result = response["result"]
    if request["method"] not in _GREETINGS:
        return without_envelope(result)
    info = result.get("serverInfo") or at(result, "_meta", SERVER_INFO) or {"name": "", "version": ""}
    return {"serverInfo": info} | {key: result[key] for key in ("instructions", "capabilities") if result.get(key)}


def _in_version(request: Object, stored: Object) -> Object:
    """Put back what `_for_any_version` took out, in the version that the client speaks."""
    version = at(request, "params", "_meta", _VERSION)
    result = {"capabilities": {}} | deepcopy(stored) if request["method"] in _GREETINGS else deepcopy(stored)
    if request["method"] == "initialize":
        return result | {"protocolVersion": request["params"]["protocolVersion"]}
    if request["method"] == "server/discover":
        result |= {"supportedVersions": [version], "_meta": {SERVER_INFO: result.pop("serverInfo", None)}}
    return result | ({"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if version else {})


def _as_json(message: Any) -> Object:
    found: Object = message.message.model_dump(by_alias=True, mode="json", exclude_unset=True)
    return found


def _as_message(data: Object) -> Any:
    types = sys.modules["mcp.types"]
    message = (types.JSONRPCError if "error" in data else types.JSONRPCResponse).model_validate(data)
    is_mcp_1 = isinstance(types.JSONRPCMessage, type)  # Where it is a class that wraps the message, and not a union.
    return sys.modules["mcp.shared.message"].SessionMessage(types.JSONRPCMessage(message) if is_mcp_1 else message)
