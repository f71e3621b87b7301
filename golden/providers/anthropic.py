"""Anthropic Messages. The API joins neighbouring messages of one role, so where they were split is not kept."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from golden.conversation import steps
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.libraries import Library
from golden.network.http_messages import HttpResponse, in_lower_case
from golden.providers import messages
from golden.providers.answers import Answer, Failure, fragments
from golden.providers.fit import Demands, any_tool
from golden.providers.made_up import LOST_THINKING, RealBody, is_made_up
from golden.providers.messages import History, Kind, Piece
from golden.providers.refusals import anthropic as refusals
from golden.providers.side_calls import SideCalls, token_counter
from golden.providers.wire import (
    SIGNATURE,
    WireRequest,
    asks_to_stream,
    event_stream,
    filled,
    is_objects,
    json_response,
    merge,
    take_tools,
    without,
)
from golden.values import Json, Object, as_object, at, strings

PATHS: tuple[str, ...] = ("/v1/messages",)
NAME, REFUSALS = "anthropic", refusals.TABLE
HAS_TEXT_ARGUMENTS = False
streams = asks_to_stream
ERRORS = {
    "AuthError": (401, "invalid x-api-key"),
    "ContextTooLong": (400, "prompt is too long: 200001 tokens > 200000 maximum"),
    "Overloaded": (529, "Overloaded"),
}
CODES = {402: "billing_error", 413: "request_too_large", 504: "timeout_error"}
ENVELOPE: tuple[str, ...] = ("id", "model", "usage")
INCIDENTAL: Object = {"caller": {"type": "direct"}}

_STOP_REASONS = {"length": "max_tokens", "filtered": "refusal", "pause": "pause_turn"}
_SCRIPTED_SIGNATURE = "golden"  # It signs a step's own thinking. `SIGNATURE` signs the thinking that golden adds.
_HEADERS_IN_BODY = ("anthropic_version", "anthropic_beta")
_SHARED_VERSIONS_FROM = "2026-10-21"  # From this version of the API on, the SDK sends the same one to every cloud.
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def recognise(wire: WireRequest) -> WireRequest | None:
    """The server keeps a thread, so a request that continues one is given its history, system text and tools."""
    if "model" not in wire.body or not isinstance(wire.body.get("messages"), list):
        return None
    match wire.body:
        case {"thread": {"previous_message_id": str(id)}} if earlier := wire.memory.get(("thread", id)):
            joined = {"messages": earlier["messages"] + wire.body["messages"], "thread": earlier["thread"]}
            return replace(wire, body=earlier | wire.body | joined)
    return wire


def from_cloud(wire: WireRequest, in_path: Object, own_version: str) -> WireRequest | None:
    """Recognise a request to Bedrock or Vertex, which take some fields in the path and some headers in the body.

    The usual `anthropic_version` is the cloud's `own_version`, or the plain date that Anthropic's SDK sends. Any other
    stays in the body, so that it counts as a setting.
    """
    headers = in_lower_case(wire.headers)
    body, version = without(wire.body, "anthropic_beta"), str(wire.body.get("anthropic_version"))
    if version == own_version or (re.fullmatch(r"\d{4}-\d\d-\d\d", version) and version >= _SHARED_VERSIONS_FROM):
        headers["anthropic-version"] = body.pop("anthropic_version").removeprefix("bedrock-").removeprefix("vertex-")
    if betas := [*strings(wire.body.get("anthropic_beta")), *strings(headers.get("anthropic-beta"))]:
        headers["anthropic-beta"] = ",".join(betas)
    return recognise(replace(wire, body=body | in_path, headers=headers))


def demands(prompt: Prompt) -> Demands:
    settings = prompt.get("settings")
    schema = at(settings, "output_config", "format", "schema") or at(settings, "output_format", "schema")
    match at(settings, "tool_choice"):
        case {"name": str(name)}:
            return Demands([name], schema)
        case {"type": "any" | "none" as kind}:
            return Demands(any_tool(prompt) if kind == "any" else [], schema)
    return Demands(None, schema)


def read(wire: WireRequest) -> Request:
    history = History.of(wire, wire.body["messages"], _read_message)
    settings = without(wire.body, "messages", "model", "system", "stream")
    tools = [_read_tool(tool) for tool in take_tools(settings)]
    system = messages.content(wire.body["system"]) if "system" in wire.body else None
    return history.request(wire.body["model"], settings, tools, system)


def _read_tool(tool: Object) -> Object:
    if "parameters" in tool:
        return messages.raw(tool)
    return messages.tool({"parameters" if key == "input_schema" else key: value for key, value in tool.items()})


def _read_message(message: Json, history: History) -> None:
    match message:
        case {"role": "user" | "assistant" as role, "content": content} if len(message) == 2:
            listed: Json = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if listed and is_objects(listed):
                # Thinking that golden added is not recorded. A rule in `refusals/` checks that it is sent back.
                blocks = [_tidy(block) for block in listed if block.get("signature") != SIGNATURE]
                if role == "user":
                    _read_user(blocks, history)
                else:
                    history.pieces(list(_pieces(blocks)))
                return
    history.messages.append(messages.raw(message))


def _tidy(block: Object) -> Object:
    """Drop the fields that the SDK's own objects add when an answer is sent back."""
    return filled(without(block, "parsed_output"))


def _read_user(blocks: list[Object], history: History) -> None:
    for is_result, run in groupby(blocks, lambda block: block.get("type") == "tool_result" and "tool_use_id" in block):
        if not is_result:
            history.say("user", messages.content(list(run)))
            continue
        for block in run:
            extra = without(block, "type", "tool_use_id", "content")
            if extra.get("is_error") is False:
                del extra["is_error"]
            history.result(block["tool_use_id"], messages.content(block.get("content", "")), extra)


def _pieces(blocks: list[Object]) -> Iterator[Piece]:
    for is_content, run in groupby(blocks, lambda block: _piece(block) is None):
        if is_content:
            yield Kind.SAID, messages.content(list(run))
        else:
            yield from filter(None, map(_piece, run))


def _piece(block: Json) -> Piece | None:
    match block:
        case {"type": "tool_use", "id": str(id), "name": str(name), "input": arguments}:
            return Kind.CALL, (id, messages.call(name, arguments, without(block, "type", "id", "name", "input")))
        case {"type": "thinking", "thinking": str(text), "signature": signature} if signature == _SCRIPTED_SIGNATURE:
            return (Kind.THINKING, text) if len(block) == 3 else None
    return None


def body(wire: WireRequest, answer: Answer) -> Object:
    usage: Object = {"input_tokens": answer.usage.input - answer.usage.cached, "output_tokens": answer.usage.output}
    if not wire.is_format_1:
        usage |= {"cache_read_input_tokens": answer.usage.cached, "cache_creation_input_tokens": 0}
        usage["cache_creation"] = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0}
        usage["service_tier"] = "standard"
    return {
        "id": f"msg_{answer.number}",
        "type": "message",
        "role": "assistant",
        "model": wire.body["model"],
        "content": list(_blocks(wire, answer)),
        "stop_reason": _STOP_REASONS.get(answer.stop_reason, answer.stop_reason),
        "stop_sequence": None,
        "usage": usage,
    }


def _blocks(wire: WireRequest, answer: Answer) -> Iterator[Object]:
    if answer.thinking is not None:
        yield {"type": "thinking", "thinking": answer.thinking, "signature": _SCRIPTED_SIGNATURE}
    elif _begins_to_think(wire):
        yield {"type": "thinking", "thinking": "Let me think.", "signature": SIGNATURE}
    breaks = answer.step and answer.step.error is not None
    if answer.text or breaks or (wire.is_format_1 and answer.has_text):
        yield {"type": "text", "text": answer.text}
    for call in answer.tool_calls:
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": call.args}


def _begins_to_think(wire: WireRequest) -> bool:
    """With thinking enabled, the real model always thinks at the start of its turn, and need not after a tool."""
    match wire.body:
        case {"thinking": {"type": "enabled"}, "messages": [*_, {"role": "user", "content": content}]}:
            has_result = is_objects(content) and any(block.get("type") == "tool_result" for block in content)
            return not (has_result or wire.is_format_1)
    return False


def is_own_thinking(block: Object) -> bool:
    """Whether a block is thinking that golden signed, and not a real provider."""
    return block.get("signature") in (SIGNATURE, _SCRIPTED_SIGNATURE)


def for_real(wire: WireRequest) -> RealBody:
    """Take out the thinking that golden signed, which the real provider would refuse.

    If that is from the present turn, the provider would refuse the turn without it too, so thinking is turned off.
    """
    asked = wire.body if is_made_up(wire, at(wire.as_sent, "thread", "previous_message_id")) else wire.as_sent
    history, has_lost_thought = [], False
    for message in asked["messages"]:
        blocks = content if is_objects(content := at(message, "content")) else []
        kept = [block for block in blocks if not is_own_thinking(block)]
        is_in_turn = at(message, "role") == "assistant" or any(each.get("type") == "tool_result" for each in blocks)
        has_lost_thought = is_in_turn and (has_lost_thought or len(kept) < len(blocks))
        if len(kept) == len(blocks):
            history.append(message)
        elif kept:
            history.append(message | {"content": kept})
    asked = asked | {"messages": history}
    if has_lost_thought and at(asked, "thinking", "type") == "enabled":
        return RealBody(without(asked, "thinking"), LOST_THINKING)
    return RealBody(asked, "the provider would call an MCP server" if asked.get("mcp_servers") else None)


def for_cloud(wire: WireRequest) -> RealBody:
    """Return the request for the real Bedrock or Vertex, with the fields that `from_cloud` moved put back."""
    found = for_real(wire)
    own = {key: wire.as_sent[key] for key in (*_HEADERS_IN_BODY, "model") if key in wire.as_sent}
    return found._replace(body=without(found.body, "model") | own)


def remember(wire: WireRequest, body: Object) -> None:
    calls = [block["id"] for block in body["content"] if block["type"] == "tool_use"]
    has_thought = any(block["type"].endswith("thinking") for block in body["content"][:1])
    kinds = ("call", "after thinking") if has_thought else ("call",)
    wire.memory.update({(kind, id): True for id in calls for kind in kinds})
    wire.memory["is paused"] = body.get("stop_reason") == "pause_turn"
    if wire.body.get("thread") and not wire.is_format_1:
        kept = {key: wire.body[key] for key in ("thread", "system", "tools") if key in wire.body}
        said = [*wire.body["messages"], {"role": "assistant", "content": body["content"]}]
        wire.memory["thread", body.get("id")] = kept | {"messages": said}


def events(wire: WireRequest, body: Object, answer: Answer, breaks: Failure | None) -> Iterator[Object]:
    usage = body["usage"]
    opening: Object = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(body["content"]):
        emptied, deltas = _deltas(block, answer)
        yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        if breaks and block["type"] == "text":
            if breaks.status:
                yield _error_body(breaks)
            return
        yield {"type": "content_block_stop", "index": index}
    ending = {key: body.get(key) for key in ("stop_reason", "stop_sequence")}
    ending |= {key: body[key] for key in ("stop_details", "container") if key in body}
    yield {"type": "message_delta", "delta": ending, "usage": without(usage, "cache_creation", "service_tier")}
    yield {"type": "message_stop"}


def _deltas(block: Object, answer: Answer) -> tuple[Object, list[Object]]:
    """Return the fields that are empty as a block starts to stream, and the deltas that fill them."""
    match block:
        case {"type": "thinking", "thinking": thinking, "signature": signature}:
            deltas = [
                {"type": "thinking_delta", "thinking": thinking},
                {"type": "signature_delta", "signature": signature},
            ]
            return {"thinking": "", "signature": ""}, deltas
        case {"type": "text", "text": text}:
            deltas = [{"type": "citations_delta", "citation": each} for each in block.get("citations") or ()]
            emptied: Object = {"text": ""} | ({"citations": []} if deltas else {})
            return emptied, deltas + [{"type": "text_delta", "text": piece} for piece in answer.pieces(text)]
        case {"input": arguments}:
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": each} for each in fragments(arguments)]
    return {}, []


def stream(wire: WireRequest, events: Iterable[Object]) -> HttpResponse:
    return event_stream(events, named_by="type")


def fail(failure: Failure) -> HttpResponse:
    return json_response(_error_body(failure), _status(failure))


def _status(failure: Failure) -> int:
    return 529 if failure.name == "Overloaded" and failure.by_name else failure.status


def _error_body(failure: Failure) -> Object:
    kind = _ERROR_TYPES.get(_status(failure), "api_error" if failure.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": failure.code or kind, "message": failure.message}}


def assemble(documents: list[Json]) -> Object:
    message = documents[0].get("message", documents[0])
    blocks = dict(enumerate(message["content"]))
    for event in documents[1:]:
        match event:
            case {"type": "content_block_start"}:
                blocks[event["index"]] = event["content_block"]
            case {"type": "content_block_delta", "delta": {"citation": citation}}:
                merge(blocks[event["index"]], {"citations": [citation]})
            case {"type": "content_block_delta"}:
                merge(blocks[event["index"]], without(event["delta"], "type"))
            case {"type": "message_delta"}:
                message |= without(event, "type", "delta", "usage") | event["delta"]
                message["usage"] = (message.get("usage") or {}) | filled(event.get("usage") or {})
    if message.get("stop_reason") is None:
        raise LookupError("stop_reason")
    for block in blocks.values():
        if arguments := block.pop("partial_json", None):
            block["input"] = as_object(arguments)
    return dict(message) | {"content": list(blocks.values())}


def step_of(body: Object) -> Step:
    blocks, usage, stop = body["content"], body.get("usage") or {}, body["stop_reason"]
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    cached = usage.get("cache_read_input_tokens") or 0
    return steps.step(
        "".join(texts) if texts else None,
        [(each["name"], each["input"]) for each in blocks if each["type"] == "tool_use"],
        thinking="".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
        stop={"max_tokens": "length", "model_context_window_exceeded": "length", "pause_turn": "pause"}.get(stop),
        refused=stop == "refusal",
        usage=((usage.get("input_tokens") or 0) + cached, usage.get("output_tokens"), cached),
    )


def piece_of(event: Object) -> Json:
    return event["delta"].get("text") if event.get("type") == "content_block_delta" else None


def _text_of(answer: Any) -> str | None:
    match answer:
        case object(role="assistant", content=list(blocks)) if all(b.type in ("text", "thinking") for b in blocks):
            return "".join(block.text for block in blocks if block.type == "text")
    return None


SIDE_CALLS: SideCalls = {"/messages/count_tokens": token_counter("input_tokens")}
SDK = Library(
    ("anthropic.",),
    user_agent=r"(Async)?Anthropic\w*/",
    retry_header="x-stainless-retry-count",
    keys=("ANTHROPIC_API_KEY",),
    defaults={"CLOUD_ML_REGION": "global", "ANTHROPIC_VERTEX_PROJECT_ID": "golden-dummy-project"},
    text_of=_text_of,
)
