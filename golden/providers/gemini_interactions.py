"""Gemini's Interactions. Its history and its answers are lists of what it calls steps, here called items."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from golden.conversation import steps
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.libraries import Library
from golden.network.http_messages import HttpResponse
from golden.providers import gemini, messages
from golden.providers.answers import Answer, Failure, fragments
from golden.providers.fit import Demands, any_tool
from golden.providers.made_up import LOST_THINKING, RealBody, is_made_up
from golden.providers.messages import History, Kind, Piece
from golden.providers.refusals import gemini_interactions as refusals
from golden.providers.wire import (
    DONE,
    SIGNATURE,
    WireRequest,
    asks_to_stream,
    event_stream,
    filled,
    flatten,
    is_objects,
    json_response,
    merge,
    take_tools,
    without,
)
from golden.values import Json, Object, as_object, at

PATHS: tuple[str, ...] = (r"/v1((alpha|beta)\d*)?(/projects/[^/]+/locations/[^/]+)?/interactions",)
NAME, REFUSALS = "gemini_interactions", refusals.TABLE
HAS_TEXT_ARGUMENTS = False
streams = asks_to_stream
ERRORS = without(gemini.ERRORS, "AuthError")
CODES = {401: "authentication", 403: "permission_denied", 404: "not_found", 429: "too_many_requests"}
ENVELOPE: tuple[str, ...] = ("id", "object", "model", "agent", "created", "updated", "usage", "service_tier", "role")
ENVELOPE += ("previous_interaction_id",)
INCIDENTAL: Object = {"object": None}
SIDE_CALLS = gemini.SIDE_CALLS

_CREATED = "2025-01-06T09:00:00Z"
_CONTENT = ("text", "image", "audio", "video", "document")
_UNFINISHED = ("queued", "in_progress", "failed", "cancelled")


def recognise(wire: WireRequest) -> WireRequest | None:
    """The server keeps earlier interactions, so an id that names one is replaced by the history that it stands for."""
    asked = wire.body
    if not asked.keys() & {"model", "agent"} or not asked.keys() & {"input", "previous_interaction_id"}:
        return None
    items = _items(asked.get("input", []))
    if (earlier := wire.memory.get(("interaction", str(asked.get("previous_interaction_id"))))) is not None:
        asked, items = without(asked, "previous_interaction_id"), earlier + items
    return replace(wire, body=asked | {"input": items}, as_sent=wire.body)


def _items(given: Json) -> list[Json]:
    """Return a request's `input` as a list of items. Text, a part or a list of parts is one message of the user's."""
    listed = (
        given if isinstance(given, list) else [{"type": "text", "text": given} if isinstance(given, str) else given]
    )
    is_content = listed and all(at(each, "type") in _CONTENT for each in listed)
    return [{"type": "user_input", "content": listed}] if is_content else listed


def demands(prompt: Prompt) -> Demands:
    settings = prompt.get("settings")
    wanted = at(settings, "response_format")
    formats = wanted if isinstance(wanted, list) else [wanted]
    schema = next((each.get("schema") for each in formats if at(each, "mime_type") == "application/json"), None)
    match at(settings, "tool_choice"):
        case {"allowed_tools": {"mode": "any", "tools": [*_, str()] as names}}:
            return Demands(list(names), schema)
        case ("any" | "none" as mode) | {"allowed_tools": {"mode": "any" | "none" as mode}}:
            return Demands(any_tool(prompt) if mode == "any" else [], schema)
    return Demands(None, schema)


def read(wire: WireRequest) -> Request:
    history = History()
    items = [_tidy(item) for item in _items(wire.body.get("input", []))]
    # A thought that golden added is not recorded. A rule in `refusals/` checks that it is sent back.
    items = [item for item in items if item != {"type": "thought", "signature": SIGNATURE}]
    for is_answer, run in groupby(items, lambda item: _piece(item) is not None):
        if is_answer:
            history.pieces(list(filter(None, map(_piece, run))))
        else:
            for item in run:
                _read_item(item, history)
    settings = flatten(without(wire.body, "input", "model", "stream"), "generation_config")
    tools = [messages.flat_tool(tool) for tool in take_tools(settings)]
    has_system = isinstance(settings.get("system_instruction"), str)
    system = messages.lines(settings.pop("system_instruction")) if has_system else None
    return history.request(wire.body.get("model"), settings, tools, system)


def _tidy(item: Json) -> Json:
    """Drop the empty fields that the SDK's own objects add when an answer is sent back."""
    if not isinstance(item, dict):
        return item
    parts = {key: list(map(filled, item[key])) for key in ("content", "summary") if is_objects(item.get(key))}
    return filled(item | parts)


def _piece(item: Json) -> Piece | None:
    match item:
        case {"type": "function_call", "id": str(id), "name": str(name)}:
            extra = without(item, "type", "id", "name", "arguments")
            return Kind.CALL, (id, messages.call(name, item.get("arguments", {}), extra))
        case {"type": "thought", "summary": [{"text": str(text)}], **rest} if rest in ({}, {"signature": SIGNATURE}):
            return Kind.THINKING, text
        case {"type": "model_output", "content": content} if len(item) == 2:
            return Kind.SAID, messages.content(content)
    return None


def _read_item(item: Json, history: History) -> None:
    match item:
        case {"type": "user_input", "content": content}:
            history.say("user", messages.content(content), without(item, "type", "content"))
        case {"type": "function_result", "call_id": id, "result": result}:
            is_content = isinstance(result, str) or (is_objects(result) and all("type" in part for part in result))
            said = messages.content(result) if is_content else {"json": messages.digest_blobs(result)}
            extra = without(item, "type", "call_id", "result", "name")
            if extra.get("is_error") is False:
                del extra["is_error"]
            history.result(id, said, extra, name=item.get("name"))
        case _:
            history.messages.append(messages.raw(item))


def body(wire: WireRequest, answer: Answer) -> Object:
    taken, given = answer.usage.input, answer.usage.output
    usage = {"total_input_tokens": taken, "total_output_tokens": given, "total_tokens": taken + given}
    usage |= {"total_cached_tokens": answer.usage.cached, "total_thought_tokens": 0, "total_tool_use_tokens": 0}
    status = "requires_action" if answer.tool_calls else "completed"
    echoed = {key: wire.as_sent[key] for key in ("model", "agent", "previous_interaction_id") if key in wire.as_sent}
    return echoed | {
        "id": f"v1_{answer.number}",
        "object": "interaction",
        "status": "incomplete" if answer.stop_reason in ("length", "filtered") else status,
        "created": _CREATED,
        "updated": _CREATED,
        "steps": list(_output(wire, answer)),
        "usage": usage,
    }


def _output(wire: WireRequest, answer: Answer) -> Iterator[Object]:
    if answer.thinking is not None:
        yield {"type": "thought", "signature": SIGNATURE, "summary": [{"type": "text", "text": answer.thinking}]}
    elif re.match(r"(models/)?gemini-[3-9]", str(wire.body.get("model"))):
        yield {"type": "thought", "signature": SIGNATURE}
    if answer.has_text:
        yield {"type": "model_output", "content": [{"type": "text", "text": answer.text}]}
    for call in answer.tool_calls:
        yield {"type": "function_call", "id": call.id, "name": call.name, "arguments": call.args}


def for_real(wire: WireRequest) -> RealBody:
    """The real server has none of golden's interactions, so an id that names one gives way to its history."""
    asked = wire.body if is_made_up(wire, wire.as_sent.get("previous_interaction_id")) else wire.as_sent
    kept, has_lost_thought = [], False
    for item in asked["input"] if isinstance(asked.get("input"), list) else ():
        is_own = at(item, "signature") == SIGNATURE
        has_lost_thought = at(item, "type") != "user_input" and (has_lost_thought or is_own)
        kept += [] if is_own else [item]
    asked = asked | ({"input": kept} if kept else {})
    if has_lost_thought:
        return RealBody(asked, LOST_THINKING)
    if "agent" in asked or any(at(tool, "type") == "mcp_server" for tool in asked.get("tools") or ()):
        return RealBody(asked, "the provider would run an agent, or call an MCP server")
    return RealBody(asked)


def remember(wire: WireRequest, body: Object) -> None:
    items = body["steps"]
    if any(item["type"] == "thought" and item.get("signature") for item in items):
        wire.memory.update({("after thought", each["id"]): True for each in items if each["type"] == "function_call"})
    if wire.body.get("store") is not False:
        history = wire.memory["interaction", body.get("id")] = _items(wire.body.get("input", [])) + items
        own = len(_items(wire.as_sent.get("input", []))) + len(items)  # A GET gives this request's input too.
        wire.keep_for_get(f"interactions/{body.get('id')}", body | {"steps": history[len(history) - own :]})


def events(wire: WireRequest, body: Object, answer: Answer, breaks: Failure | None) -> Iterator[Object]:
    opening = without(body, "steps", "usage") | {"status": "in_progress"}
    yield {"event_type": "interaction.created", "interaction": opening}
    yield {"event_type": "interaction.status_update", "interaction_id": body.get("id"), "status": "in_progress"}
    for index, item in enumerate(body["steps"]):
        start, deltas = _deltas(item, answer)
        yield {"event_type": "step.start", "index": index, "step": start}
        yield from ({"event_type": "step.delta", "index": index, "delta": delta} for delta in deltas)
        if breaks and item["type"] == "model_output":
            if breaks.status:
                yield {"event_type": "error"} | _error_body(breaks)
            return
        yield {"event_type": "step.stop", "index": index}
    yield {"event_type": "interaction.completed", "interaction": without(body, "steps")}
    yield DONE


def _deltas(item: Object, answer: Answer) -> tuple[Object, list[Object]]:
    """Return an item as it starts to stream, and the deltas that fill it."""
    match item["type"]:
        case "thought":
            deltas = [{"type": "thought_summary", "content": part} for part in item.get("summary") or ()]
            signed = [{"type": "thought_signature", "signature": item["signature"]}] if "signature" in item else []
            return without(item, "summary", "signature"), deltas + signed
        case "model_output":
            parts = item.get("content") or ()
            return without(item, "content"), [delta for part in parts for delta in _part_deltas(part, answer)]
        case "function_call":
            pieces = fragments(item.get("arguments", {}))
            return item | {"arguments": {}}, [{"type": "arguments_delta", "arguments": piece} for piece in pieces]
    return item, []


def _part_deltas(part: Object, answer: Answer) -> list[Object]:
    if part.get("type") != "text":
        return [part]
    notes = [{"type": "text_annotation_delta", "annotations": part["annotations"]}] if part.get("annotations") else []
    return [{"type": "text", "text": piece} for piece in answer.pieces(part["text"])] + notes


def stream(wire: WireRequest, events: Iterable[Object]) -> HttpResponse:
    return event_stream(events, named_by="event_type")


def fail(failure: Failure) -> HttpResponse:
    return json_response(_error_body(failure), failure.status)


def _error_body(failure: Failure) -> Object:
    code = CODES.get(failure.status, "api_error" if failure.status >= 500 else "invalid_request")
    return {"error": {"code": code, "message": failure.message}}


def assemble(documents: list[Json]) -> Object:
    whole: Object = {} if "event_type" in documents[0] else dict(documents[0])
    items: dict[int, Object] = {}
    for event in documents:
        match event:
            case {"event_type": "step.start"}:
                items[event["index"]] = event["step"]
            case {"event_type": "step.delta"}:
                _grow(items[event["index"]], event["delta"])
            case {"interaction": fields}:
                whole |= fields
    if whole["status"] in _UNFINISHED:
        raise LookupError("status")
    for item in items.values():
        if arguments := item.pop("partial_json", None):
            item["arguments"] = as_object(arguments)
    return whole | {"steps": whole.get("steps") or list(items.values())}


def _grow(item: Object, delta: Object) -> None:
    match delta["type"]:
        case "arguments_delta":
            merge(item, {"partial_json": delta.get("arguments") or ""})
        case "thought_summary":
            _add_part(item.setdefault("summary", []), delta["content"])
        case "text_annotation_delta":
            _add_part(item.setdefault("content", []), delta | {"type": "text", "text": ""})
        case kind if kind in _CONTENT:
            _add_part(item.setdefault("content", []), delta)
        case _:
            merge(item, without(delta, "type"))


def _add_part(parts: list[Object], part: Object) -> None:
    if parts and parts[-1]["type"] == part["type"] == "text":
        merge(parts[-1], part)
    else:
        parts.append(part)


def step_of(body: Object) -> Step:
    items, usage = body["steps"], body.get("usage") or {}

    def texts(kind: str, key: str) -> list[str]:
        parts = (part for item in items if item["type"] == kind for part in item.get(key) or ())
        return [part["text"] for part in parts if part["type"] == "text"]

    return steps.step(
        "".join(said) if (said := texts("model_output", "content")) else None,
        [(item["name"], item.get("arguments")) for item in items if item["type"] == "function_call"],
        thinking="".join(texts("thought", "summary")),
        stop="length" if body["status"] in ("incomplete", "budget_exceeded") else None,
        usage=(usage.get("total_input_tokens"), usage.get("total_output_tokens"), usage.get("total_cached_tokens")),
    )


def piece_of(event: Object) -> Json:
    return at(event, "delta", "text")


def _text_of(answer: Any) -> str | None:
    match answer:
        case object(steps=list(items), output_text=str(text), output_image=None, output_audio=None, output_video=None):
            return text if all(item.type != "function_call" for item in items) else None
    return None


SDK = Library(
    ("google.genai._gaos.",), retry_variable=("google.genai._gaos.utils.retries", "attempt"), text_of=_text_of
)
