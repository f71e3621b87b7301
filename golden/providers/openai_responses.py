"""OpenAI Responses."""

from collections.abc import Iterator
from dataclasses import replace

from golden.conversation import steps
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.network.http_messages import HttpResponse
from golden.providers import messages, openai_chat
from golden.providers.answers import Answer, Failure
from golden.providers.messages import History, Kind, Piece
from golden.providers.side_calls import SideCalls, token_counter
from golden.providers.wire import WireRequest, event_stream, filled, is_objects, json_response, without
from golden.values import Json, Object

PATHS: tuple[str, ...] = ("/responses",)
SIDE_CALLS: SideCalls = {"/responses/input_tokens": token_counter("input_tokens", object="response.input_tokens")}
SDK, fail, streams = openai_chat.SDK, openai_chat.fail, openai_chat.streams


def recognise(wire: WireRequest) -> WireRequest | None:
    """The server keeps earlier responses, so an id that names one is replaced by the history that it stands for."""
    body = wire.body
    if not body.keys() & {"model", "prompt"} or not isinstance(body.get("input", ""), str | list):
        return None
    items = [wire.memory.get(_reference(item), item) for item in _items(wire)]
    if (earlier := wire.memory.get(("response", str(body.get("previous_response_id"))))) is not None:
        body, items = without(body, "previous_response_id"), earlier + items
    return replace(wire, body=body | {"input": items})


def _reference(item: Json) -> tuple[str, str] | None:
    return ("item", str(item.get("id"))) if isinstance(item, dict) and item.get("type") == "item_reference" else None


def forced_tool(prompt: Prompt) -> str | None:
    match prompt:
        case {"settings": {"tool_choice": {"name": str(name)}}}:
            return name
    return openai_chat.forced_tool(prompt)


def read(wire: WireRequest) -> Request:
    history = History()
    pieces: list[Piece] = []
    for item in _items(wire):
        if piece := _piece(item):
            pieces.append(piece)
        else:
            history.pieces(pieces)
            pieces.clear()
            _read_item(item, history)
    history.pieces(pieces)
    settings = without(wire.body, "input", "model", "stream", "stream_options")
    tools = [_read_tool(tool) for tool in settings.pop("tools")] if is_objects(settings.get("tools")) else []
    system = messages.lines(settings.pop("instructions")) if isinstance(settings.get("instructions"), str) else None
    return history.request(wire.body.get("model"), settings, tools, system)


def _items(wire: WireRequest) -> list[Json]:
    given = wire.body.get("input", [])
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _read_tool(tool: Object) -> Object:
    return messages.tool(without(tool, "type")) if tool.get("type") == "function" else messages.raw(tool)


def _rest(item: Object, *known: str) -> Object:
    rest = filled(without(item, "type", "id", *known))
    return without(rest, "status") if rest.get("status") == "completed" else rest


def _piece(item: Json) -> Piece | None:
    """Convert an item to a piece of an answer, or return None if it is not one."""
    match item:
        case {"type": "function_call", "call_id": str(id), "name": str(name), "arguments": str(arguments)}:
            extra = _rest(item, "call_id", "name", "arguments", "parsed_arguments")
            return Kind.CALL, (id, messages.call(name, arguments, extra))
        case {"type": "reasoning", "summary": [{"text": str(text)}]} if not _rest(item, "summary"):
            return Kind.THINKING, text
        case {"role": "assistant", "content": content} if _is_message(item) and not _rest(item, "role", "content"):
            return Kind.SAID, _content(content, "output_text")
    return None


def _read_item(item: Json, history: History) -> None:
    match item:
        case {"role": "system" | "developer" | "user" as role, "content": content} if _is_message(item):
            history.say(role, _content(content, "input_text"), _rest(item, "role", "content"))
        case {"role": "assistant", "content": content} if _is_message(item):
            history.answer(_content(content, "output_text"), [], None, _rest(item, "role", "content"))
        case {"type": "function_call_output", "call_id": str(id), "output": output}:
            history.result(id, _content(output, "input_text"), _rest(item, "call_id", "output"))
        case _:
            history.messages.append(messages.raw(item))


def _is_message(item: Object) -> bool:
    return item.get("type") in (None, "message")


def _content(content: Json, text_type: str) -> Json:
    """Convert content, in which only `text_type` is text. The API refuses other names, so they are kept."""
    if not is_objects(content):
        return messages.content(content)
    if any(part.get("type") == "text" for part in content):
        return messages.raw(content)
    parts = [filled(without(part, "parsed")) for part in content]
    return messages.content([part | {"type": "text"} if part.get("type") == text_type else part for part in parts])


def respond(wire: WireRequest, answer: Answer, breaks: Failure | None) -> HttpResponse:
    taken, given, cut_off = answer.usage.input, answer.usage.output, answer.stop_reason == "length"
    response = {
        "id": f"resp_{answer.number}",
        "object": "response",
        "created_at": openai_chat.CREATED,
        "model": wire.body.get("model") or "golden",
        "status": "incomplete" if cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut_off else None,
        "output": (output := _output(answer)),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": taken,
            "output_tokens": given,
            "total_tokens": taken + given,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    if wire.body.get("store") is not False:
        wire.memory["response", response["id"]] = _items(wire) + output
        wire.memory.update({("item", item["id"]): item for item in output})
    if not streams(wire):
        return json_response(response)
    events = _events(response, answer, breaks)
    return event_stream((event | {"sequence_number": n} for n, event in enumerate(events)), named=True)


def _output(answer: Answer) -> list[Object]:
    items: list[Object] = []
    if answer.thinking is not None:
        summary = [{"type": "summary_text", "text": answer.thinking}]
        items.append({"type": "reasoning", "id": f"rs_{answer.number}", "summary": summary})
    if answer.text or not answer.tool_calls:
        part: Object = {"type": "output_text", "text": answer.text, "annotations": []}
        if answer.stop_reason == "refusal":
            part = {"type": "refusal", "refusal": answer.text}
        message = {"type": "message", "id": f"msg_{answer.number}", "role": "assistant", "status": "completed"}
        items.append(message | {"content": [part]})
    for call in answer.tool_calls:
        made = {"call_id": call.id, "name": call.name, "arguments": call.arguments, "status": "completed"}
        items.append({"type": "function_call", "id": f"fc_{call.id}"} | made)
    return items


def _events(response: Object, answer: Answer, breaks: Failure | None) -> Iterator[Object]:
    opening: Object = response | {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    yield {"type": "response.in_progress", "response": opening}
    for index, item in enumerate(response["output"]):
        emptied = {key: type(item[key])() for key in ("summary", "content", "arguments") if key in item}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | emptied}
        for name, fields in _item_events(item, answer):
            if breaks and item["type"] == "message" and name.endswith(".done"):
                if breaks.status:
                    yield {"type": "error"} | openai_chat.error_body(breaks)
                return
            yield {"type": f"response.{name}", "item_id": item["id"], "output_index": index} | fields
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def _item_events(item: Object, answer: Answer) -> Iterator[tuple[str, Object]]:
    if item["type"] == "function_call":
        call = next(call for call in answer.tool_calls if call.id == item["call_id"])
        yield from (("function_call_arguments.delta", {"delta": piece}) for piece in call.fragments)
        yield "function_call_arguments.done", {"name": call.name, "arguments": call.arguments}
        return
    at: Object
    if item["type"] == "reasoning":
        (part,), at, pieces = item["summary"], {"summary_index": 0}, [answer.thinking or ""]
        holder, name = "reasoning_summary_part", "reasoning_summary_text"
    else:
        (part,), at, pieces = item["content"], {"content_index": 0}, answer.chunks
        holder, name = "content_part", part["type"]
    field = "refusal" if name == "refusal" else "text"
    more: Object = at | ({"logprobs": []} if name == "output_text" else {})
    yield f"{holder}.added", at | {"part": part | {field: ""}}
    yield from ((f"{name}.delta", more | {"delta": piece}) for piece in pieces)
    yield f"{name}.done", more | {field: part[field]}
    yield f"{holder}.done", at | {"part": part}


def parse_answer(documents: list[Json]) -> Step:
    responses = (each.get("response", each) for each in reversed(documents) if "response" in each or "output" in each)
    response = next(each for each in responses if each.get("status", "completed") in ("completed", "incomplete"))
    streamed = (each["item"] for each in documents if each.get("type") == "response.output_item.done")
    items = response["output"] or list(streamed)
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    usage = response.get("usage") or {}
    return steps.step(
        "".join(part.get("text") or part.get("refusal") or "" for part in parts),
        [(item["name"], item["arguments"]) for item in items if item["type"] == "function_call"],
        thinking="\n\n".join(part["text"] for item in items if item["type"] == "reasoning" for part in item["summary"]),
        cut_off=response.get("status") == "incomplete",
        refused=any(part["type"] == "refusal" for part in parts),
        usage=(usage.get("input_tokens"), usage.get("output_tokens")),
    )
