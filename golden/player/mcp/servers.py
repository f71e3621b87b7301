"""Stands between an MCP client and a server in another process, or in place of a server whose answers are stored.

A transport is a context manager that gives the client two streams of JSON-RPC messages. The client gets golden's
instead. A stubbed call never comes this far, so a call that does is one with no stub.

A real transport listens for as long as it is open, and has timeouts of its own. So it runs on real time, and the play's
clock waits for it only while it opens, sends or closes, and while the server owes an answer.
"""

import math
import os
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from copy import deepcopy
from functools import partial
from itertools import pairwise
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import anyio

from golden.clock.workers import OutsideWork
from golden.conversation import mcp_servers
from golden.conversation.types import MCP
from golden.errors import GoldenError
from golden.frames import is_project_code
from golden.masking.masks import Masks
from golden.masking.paths import machine_paths
from golden.network.allowed_hosts import is_chosen_by_system
from golden.patching import intercept
from golden.player.commands import chosen_variables
from golden.player.mcp.results import INTERNAL_ERROR, SERVER_INFO, stub_of, without_envelope
from golden.state import active_clock, current_play, scope, scoped
from golden.values import Object, at, digest, fingerprint, strings

if TYPE_CHECKING:
    from golden.player.play import Play

# In the protocol of 2026-07-28 and later there is no handshake, and each request has this key.
_VERSION = "io.modelcontextprotocol/protocolVersion"
_CODE = (".py", ".js", ".mjs", ".cjs", ".ts")
_REFUSED = {"error": {"code": INTERNAL_ERROR, "message": "golden cannot answer this request."}}
_GREETINGS = ("initialize", "server/discover")


def _transport(function: FunctionType, arguments: Object, open_real: Callable[[], Any]) -> Any:
    if (play := current_play()) is None or scope.get().in_mcp_transport:
        return open_real()
    given, named = arguments.values()  # Those of the wrapper that `asynccontextmanager` makes.
    target = given[0] if given else named.get("server") or named["url"]
    gives_session_id = "streamable" in function.__name__ and not hasattr(sys.modules["mcp"], "Client")  # In mcp 1.
    return _Connection(play, _describe(play, target), _source(play, target)).opened(
        open_real, [lambda: None] * gives_session_id
    )


intercept("mcp.client.stdio:stdio_client", _transport)
intercept("mcp.client.sse:sse_client", _transport)
intercept("mcp.client.streamable_http:streamable_http_client", _transport, optional=True)  # Since mcp 1.24.
intercept("mcp.client.streamable_http:streamablehttp_client", _transport, optional=True)  # In mcp 1.


def _describe(play: Play, target: Any) -> str:
    """Name a server by its URL, or by its command and variables, in words that are the same on every machine."""
    if isinstance(target, str):
        url = urlsplit(target)
        is_chosen = url.port and is_chosen_by_system(url.hostname or "", url.port)
        text = target.replace(f":{url.port}", ":<port>", 1) if is_chosen else target
    else:
        program = re.sub(r"(?<=^python)[\d.]*(\.exe)?$", "", os.path.basename(target.command))
        variables = [f"{name}={value}" for name, value in chosen_variables(target.env or {}).items()]
        text = " ".join([*variables, program, *target.args, *([f"(in {target.cwd})"] if target.cwd else [])])
    masks = Masks.of_environment(play.config)
    masks.replace_paths(machine_paths(play.config.root) | {play.project.scratch.tmp(): "<tmp>"}, unless_in="")
    return str(masks.hide(text))


def _source(play: Play, target: Any) -> str:
    """Return a digest of the project's code that a server's command names, or "" if there is none to be found."""
    words = [] if isinstance(target, str) else [target.command, *target.args]
    modules = [f"{name.replace('.', '/')}.py" for flag, name in pairwise(words) if flag == "-m"]
    paths = [os.path.abspath(os.path.join(target.cwd or ".", word)) for word in words + modules if word.endswith(_CODE)]
    own = [path for path in paths if is_project_code(path, play.config.root) and os.path.isfile(path)]
    return digest("".join(Path(path).read_text("utf-8-sig", "replace") for path in own))[:16] if own else ""


class _Connection:
    def __init__(self, play: Play, server: str, source: str) -> None:
        self._play, self._server, self._source = play, server, source
        self._file = ""  # The name of the server's stored file, if it has one. Its tools then never run.
        self._stored: Object | None = None  # The answers in that file, unless the server's code has changed since.
        self._clock = active_clock() or play.clock  # The bot's import has a clock of its own.
        # The requests that the real server has yet to answer, by their ids, each with its hold on the clock.
        self._asked: dict[object, tuple[Object, ExitStack]] = {}
        self._to_client, self._client_reads = anyio.create_memory_object_stream[Any](math.inf)
        self._client_writes, self._from_client = anyio.create_memory_object_stream[Any](math.inf)

    @asynccontextmanager
    async def opened(self, open_real: Callable[[], Any], extras: list[Any]) -> AsyncIterator[tuple[Any, ...]]:
        play, to_server = self._play, None
        async with AsyncExitStack() as exits:
            for stream in (self._to_client, self._client_reads, self._client_writes, self._from_client):
                exits.enter_context(stream)
            if not play.keeps_stubs and (found := self._find_stored()):
                self._file = f"{mcp_servers.NAME}/{found.path.name}"
                self._stored = found.stored.answers if self._source in ("", found.stored.source) else None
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

    def _find_stored(self) -> mcp_servers.ServerFile | None:
        try:
            return mcp_servers.find(self._play.config.mcp_folder, self._server)
        except GoldenError as error:  # The bot may catch it.
            self._play.recorder.report("mcp_file_unreadable", reason=str(error))
            raise

    async def _pass_requests(self, to_server: Any) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError), self._to_client, ExitStack() as holds:
            async for message in self._from_client:
                request = _as_json(message)
                is_request = "id" in request and "method" in request
                if is_request and (response := self._own_response(request)):
                    self._to_client.send_nowait(_as_message({"jsonrpc": "2.0", "id": request["id"], **response}))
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
                        self._to_client.send_nowait(message)
                else:
                    self._to_client.send_nowait(message)

    def _own_response(self, request: Object) -> Object | None:
        """Answer a request that must not go to the real server."""
        if request["method"] == "tools/call":
            return self._response_to_call(request)
        if self._stored is None:
            return None
        key = self._play.recorder.hide_secrets(_key(request))
        if (stored := self._stored.get(key, {} if key in ("ping", "logging/setLevel") else None)) is None:
            self._play.recorder.report("mcp_answer_missing", request=key, file=self._file)
            return _REFUSED
        return {"error": stored["error"]} if "error" in stored else {"result": _in_version(request, stored)}

    def _response_to_call(self, request: Object) -> Object | None:
        play, name = self._play, request["params"]["name"]
        if not self._file and not play.refuses_commands:
            play.recorder.transcript.real_tools.add(_stub_key(request))
            return None
        if play.mcp_schemas and name not in play.mcp_schemas:  # A model may make a tool up.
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
                stub = stub_of(response, play.mcp_schemas.get(params["name"]))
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
