"""Anthropic Messages. The API joins neighbouring messages of one role, so where they were split is not kept."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from golden.conversation import steps
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.libraries import Library
from golden.network.http_messages import HttpResponse
from golden.providers import messages
from golden.providers.answers import Answer, Failure
from golden.providers.messages import History, Kind, Piece
from golden.providers.side_calls import SideCalls, token_counter
from golden.providers.wire import WireRequest, event_stream, filled, is_objects, json_response, without
from golden.values import Json, Object

PATHS: tuple[str, ...] = ("/v1/messages",)
_Block = tuple[Object, Object, list[Object]]
_SIGNATURE = "golden"
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def recognise(wire: WireRequest) -> WireRequest | None:
    return wire if "model" in wire.body and isinstance(wire.body.get("messages"), list) else None


def streams(wire: WireRequest) -> bool:
    return bool(wire.body.get("stream"))


def forced_tool(prompt: Prompt) -> str | None:
    match prompt:
        case {"settings": {"tool_choice": {"name": str(name)}}}:
            return name
        case {"settings": {"tool_choice": {"type": "any"}}, "tools": [*_, {"name": str(name)}]}:
            return name
    return None


def read(wire: WireRequest) -> Request:
    history = History()
    for message in wire.body["messages"]:
        _read_message(message, history)
    settings = without(wire.body, "messages", "model", "system", "stream")
    tools = [_read_tool(tool) for tool in settings.pop("tools")] if is_objects(settings.get("tools")) else []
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
                blocks = [_tidy(block) for block in listed]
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
        case {"type": "thinking", "thinking": str(text), "signature": signature} if signature == _SIGNATURE:
            return (Kind.THINKING, text) if len(block) == 3 else None
    return None


def respond(wire: WireRequest, answer: Answer, breaks: Failure | None) -> HttpResponse:
    blocks = list(_blocks(answer))
    message = {
        "id": f"msg_{answer.number}",
        "type": "message",
        "role": "assistant",
        "model": wire.body["model"],
        "content": [block for block, _, _ in blocks],
        "stop_reason": "max_tokens" if answer.stop_reason == "length" else answer.stop_reason,
        "stop_sequence": None,
        "usage": {"input_tokens": answer.usage.input, "output_tokens": answer.usage.output},
    }
    return event_stream(_events(message, blocks, breaks), named=True) if streams(wire) else json_response(message)


def _blocks(answer: Answer) -> Iterator[_Block]:
    """Yield each block, the fields that are empty as it starts to stream, and the deltas that fill them."""
    if answer.thinking is not None:
        deltas = [{"type": "thinking_delta", "thinking": answer.thinking}]
        deltas.append({"type": "signature_delta", "signature": _SIGNATURE})
        block = {"type": "thinking", "thinking": answer.thinking, "signature": _SIGNATURE}
        yield block, {"thinking": "", "signature": ""}, deltas
    if answer.text or not answer.tool_calls:
        deltas = [{"type": "text_delta", "text": piece} for piece in answer.chunks]
        yield {"type": "text", "text": answer.text}, {"text": ""}, deltas
    for call in answer.tool_calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in call.fragments]
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": call.args}, {"input": {}}, deltas


def _events(message: Object, blocks: list[_Block], breaks: Failure | None) -> Iterator[Object]:
    usage = message["usage"]
    opening: Object = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
    yield {"type": "message_start", "message": opening}
    for index, (block, emptied, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        if breaks and block["type"] == "text":
            if breaks.status:
                yield _error_body(breaks)
            return
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def fail(failure: Failure) -> HttpResponse:
    return json_response(_error_body(failure), _status(failure))


def _status(failure: Failure) -> int:
    return 529 if failure.name == "Overloaded" and failure.by_name else failure.status


def _error_body(failure: Failure) -> Object:
    kind = _ERROR_TYPES.get(_status(failure), "api_error" if failure.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": failure.message}}


def parse_answer(documents: list[Json]) -> Step:
    message = documents[0].get("message", documents[0])
    blocks, usage, stop = dict(enumerate(message["content"])), message.get("usage") or {}, message.get("stop_reason")
    for event in documents[1:]:
        if event["type"] == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            for field in event["delta"].keys() & {"text", "thinking", "partial_json"}:
                block[field] = block.get(field, "") + event["delta"][field]
        elif event["type"] == "message_delta":
            usage, stop = usage | filled(event.get("usage") or {}), event["delta"]["stop_reason"]
    if stop is None:
        raise LookupError("stop_reason")
    found = blocks.values()
    return steps.step(
        "".join(block["text"] for block in found if block["type"] == "text"),
        [(each["name"], each.get("partial_json") or each["input"]) for each in found if each["type"] == "tool_use"],
        thinking="".join(block["thinking"] for block in found if block["type"] == "thinking"),
        cut_off=stop in ("max_tokens", "model_context_window_exceeded"),
        refused=stop == "refusal",
        usage=(usage.get("input_tokens"), usage.get("output_tokens")),
    )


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
    text_of=_text_of,
)
