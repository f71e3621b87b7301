"""OpenAI Responses."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from golden.conversation import steps
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.network.http_messages import HttpResponse
from golden.providers import messages, openai_chat
from golden.providers.answers import Answer, Failure, fragments
from golden.providers.fit import Demands
from golden.providers.made_up import RealBody, is_made_up
from golden.providers.messages import History, Kind, Piece
from golden.providers.refusals import openai_responses as refusals
from golden.providers.side_calls import SideCalls, token_counter
from golden.providers.wire import SIGNATURE, WireRequest, event_stream, filled, is_objects, take_tools, without
from golden.values import Json, Object, at

PATHS: tuple[str, ...] = ("/responses",)
SIDE_CALLS: SideCalls = {"/responses/input_tokens": token_counter("input_tokens", object="response.input_tokens")}
SDK, fail, streams = openai_chat.SDK, openai_chat.fail, openai_chat.streams
NAME, REFUSALS, CODES = "openai_responses", refusals.TABLE, openai_chat.CODES
HAS_TEXT_ARGUMENTS = True
ERRORS = openai_chat.ERRORS | {"ContextTooLong": (400, "Your input exceeds the context window of this model.")}

# A response repeats these settings of its request. Each is here with its default.
_ECHOED: Object = {"background": False, "metadata": {}, "service_tier": "default", "store": True, "temperature": 1.0}
_ECHOED |= {"reasoning": {"effort": None, "summary": None}, "text": {"format": {"type": "text"}}, "top_p": 1.0}
_ECHOED |= {"top_logprobs": 0, "truncation": "disabled"}
_ECHOED |= dict.fromkeys(("error", "instructions", "max_output_tokens", "previous_response_id", "user"))
_ALSO_ECHOED = (
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "max_tool_calls",
    "prompt_cache_key",
    "safety_identifier",
)
ENVELOPE: tuple[str, ...] = (*_ECHOED, *_ALSO_ECHOED, "id", "object", "created_at", "completed_at", "model", "usage")
ENVELOPE += ("billing", "frequency_penalty", "presence_penalty", "prompt_cache_retention", "prompt_cache_options")
ENVELOPE += ("tool_usage", "content_filters", "output_text", "prompt")
INCIDENTAL: Object = {"phase": "final_answer"}
_INCOMPLETE = {"length": "max_output_tokens", "filtered": "content_filter"}
_STREAMED = {"reasoning": ("summary", "content"), "message": ("content",), "function_call": ("arguments",)}


def recognise(wire: WireRequest) -> WireRequest | None:
    """The server keeps earlier responses, so an id that names one is replaced by the history that it stands for."""
    asked = wire.body
    if not asked.keys() & {"model", "prompt"} or not isinstance(asked.get("input", ""), str | list):
        return None
    items = [wire.memory.get(_reference(item), item) for item in _items(wire.body)]
    if (earlier := wire.memory.get(("response", str(asked.get("previous_response_id"))))) is not None:
        asked, items = without(asked, "previous_response_id"), earlier + items
    return replace(wire, body=asked | {"input": items}, as_sent=wire.body)


def _reference(item: Json) -> tuple[str, str] | None:
    return ("item", str(item.get("id"))) if isinstance(item, dict) and item.get("type") == "item_reference" else None


def demands(prompt: Prompt) -> Demands:
    name = at(prompt, "settings", "tool_choice", "name")
    forced = [name] if isinstance(name, str) else openai_chat.forced_tools(prompt)
    return Demands(forced, at(prompt, "settings", "text", "format", "schema"))


def read(wire: WireRequest) -> Request:
    history = History()
    pieces: list[Piece] = []
    for item in _without_bookkeeping(_items(wire.body)):
        if piece := _piece(item):
            pieces.append(piece)
        else:
            history.pieces(pieces)
            pieces.clear()
            _read_item(item, history)
    history.pieces(pieces)
    settings = without(wire.body, "input", "model", "stream", "stream_options")
    tools = [messages.flat_tool(tool) for tool in take_tools(settings)]
    system = messages.lines(settings.pop("instructions")) if isinstance(settings.get("instructions"), str) else None
    return history.request(wire.body.get("model"), settings, tools, system)


def _items(asked: Object) -> list[Json]:
    given = asked.get("input", [])
    return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def _without_bookkeeping(items: list[Json]) -> Iterator[Json]:
    """Leave out the reasoning that golden added to an answer. A rule in `refusals/` checks that it is sent back."""
    for item in items:
        match item:
            case {"type": "reasoning", "id": str(id)} if re.fullmatch(r"rs_\d+", id):
                bare = without(item, "encrypted_content") if item.get("encrypted_content") == SIGNATURE else item
                yield from [bare] if _rest(bare) else []
            case _:
                yield item


def _rest(item: Object, *known: str) -> Object:
    """Return the fields of an item that say something and are not among the `known` ones."""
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


def body(wire: WireRequest, answer: Answer) -> Object:
    taken, given, reason = answer.usage.input, answer.usage.output, _INCOMPLETE.get(answer.stop_reason)
    response = {
        "id": f"resp_{answer.number}",
        "object": "response",
        "created_at": openai_chat.CREATED,
        "model": wire.body.get("model") or "golden",
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "output": list(_output(wire, answer)),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": taken,
            "output_tokens": given,
            "total_tokens": taken + given,
            "input_tokens_details": {"cached_tokens": answer.usage.cached, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    if wire.is_format_1:
        return response
    echoed = {key: value for key, value in filled(wire.as_sent).items() if key in _ECHOED or key in _ALSO_ECHOED}
    return response | _ECHOED | echoed | {"text": _ECHOED["text"] | echoed.get("text", {})}


def _output(wire: WireRequest, answer: Answer) -> Iterator[Object]:
    included = [] if wire.is_format_1 else wire.body.get("include") or []
    if answer.thinking is not None or _reasons(wire):
        summary = [] if answer.thinking is None else [{"type": "summary_text", "text": answer.thinking}]
        is_stateless = wire.body.get("store") is False and not wire.is_format_1
        sealed = {"encrypted_content": SIGNATURE} if is_stateless or "reasoning.encrypted_content" in included else {}
        yield {"type": "reasoning", "id": f"rs_{answer.number}", "summary": summary} | sealed
    if answer.has_text:
        part: Object = {"type": "output_text", "text": answer.text, "annotations": []}
        if not wire.is_format_1:
            part["logprobs"] = openai_chat.logprobs(wire, answer) if "message.output_text.logprobs" in included else []
        if answer.stop_reason == "refusal":
            part = {"type": "refusal", "refusal": answer.text}
        yield {
            "type": "message",
            "id": f"msg_{answer.number}",
            "role": "assistant",
            "status": "completed",
            "content": [part],
        }
    for call in answer.tool_calls:
        made = {"call_id": call.id, "name": call.name, "arguments": call.arguments, "status": "completed"}
        yield {"type": "function_call", "id": f"fc_{call.id}"} | made


def _reasons(wire: WireRequest) -> bool:
    """Whether the real model would begin with a reasoning item. From GPT-5.1 on, it does so only if it is asked to."""
    settings, model = wire.body.get("reasoning"), str(wire.body.get("model"))
    effort = settings.get("effort") if isinstance(settings, dict) else None
    pattern = r"o[1-9](-.*)?|gpt-5(?!.*chat)" + (r"[\w.-]*" if effort else r"(-.*)?")
    return effort != "none" and not wire.is_format_1 and bool(re.fullmatch(pattern, model))


def for_real(wire: WireRequest) -> RealBody:
    """The real server has none of golden's responses, so an id that names one gives way to its history."""
    asked = wire.as_sent
    named = [asked.get("previous_response_id"), *(at(item, "id") for item in _items(asked))]
    if any(is_made_up(wire, id) for id in named):
        kept = []
        for item in _items(wire.body):
            if not is_made_up(wire, at(item, "id")):
                kept.append(item)
            elif item.get("type") != "reasoning":
                kept.append(without(item, "id"))
        asked = wire.body | {"input": kept}
    if asked.get("conversation") or any(at(tool, "type") == "mcp" for tool in asked.get("tools") or ()):
        return RealBody(asked, "the provider would change a stored conversation, or call an MCP server")
    return RealBody(asked)


def remember(wire: WireRequest, body: Object) -> None:
    output = [item for item in body["output"] if "id" in item]
    pairs = [pair for pair in pairwise(output) if pair[0]["type"] == "reasoning"]
    wire.memory.update({("has following", item["id"]): True for item, _ in pairs})
    if wire.body.get("store") is False:
        wire.memory.update({("not stored", each.get("id")): True for each in (body, *output)})
        return
    wire.memory["response", body.get("id")] = _items(wire.body) + body["output"]
    wire.keep_for_get(f"responses/{body.get('id')}", body)
    wire.memory.update({("item", item["id"]): item for item in output})
    wire.memory.update({("reasoning before", following["id"]): item["id"] for item, following in pairs})


def events(wire: WireRequest, body: Object, answer: Answer, breaks: Failure | None) -> Iterator[Object]:
    return (event | {"sequence_number": n} for n, event in enumerate(_events(wire, body, answer, breaks)))


def _events(wire: WireRequest, response: Object, answer: Answer, breaks: Failure | None) -> Iterator[Object]:
    opening: Object = response | {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    yield {"type": "response.in_progress", "response": opening}
    for index, item in enumerate(response["output"]):
        emptied = {key: type(item[key])() for key in _STREAMED.get(item["type"], ()) if item.get(key)}
        emptied |= {"status": "in_progress"} if "status" in item and not wire.is_format_1 else {}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | emptied}
        for name, fields in _item_events(item, answer):
            if breaks and item["type"] == "message" and name.endswith(".done"):
                if breaks.status:
                    yield {"type": "error"} | openai_chat.error_body(breaks)
                return
            yield {"type": f"response.{name}", "item_id": item.get("id"), "output_index": index} | fields
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response.get('status', 'completed')}", "response": response}


def _item_events(item: Object, answer: Answer) -> Iterator[tuple[str, Object]]:
    if item["type"] == "function_call":
        yield from (("function_call_arguments.delta", {"delta": piece}) for piece in fragments(item["arguments"]))
        yield "function_call_arguments.done", {"name": item["name"], "arguments": item["arguments"]}
        return
    for key in _STREAMED.get(item["type"], ()):
        for number, part in enumerate(item.get(key) or ()):
            holder, name = (
                ("reasoning_summary_part", "reasoning_summary_text")
                if key == "summary"
                else ("content_part", part["type"])
            )
            where: Object = {f"{key}_index": number}
            field = "refusal" if name == "refusal" else "text"
            more: Object = where | ({"logprobs": []} if name == "output_text" else {})
            emptied = {each: type(part[each])() for each in (field, "annotations", "logprobs") if part.get(each)}
            yield f"{holder}.added", where | {"part": part | emptied}
            pieces = answer.pieces(part[field]) if item["type"] == "message" else [part[field]]
            yield from ((f"{name}.delta", more | {"delta": piece}) for piece in pieces)
            for place, annotation in enumerate(part.get("annotations") or ()):
                yield f"{name}.annotation.added", where | {"annotation_index": place, "annotation": annotation}
            yield f"{name}.done", more | without(part, "type", "annotations")
            yield f"{holder}.done", where | {"part": part}


def stream(wire: WireRequest, events: Iterable[Object]) -> HttpResponse:
    return event_stream(events, named_by="type")


def assemble(documents: list[Json]) -> Object:
    responses = (each.get("response", each) for each in reversed(documents) if "response" in each or "output" in each)
    unfinished = ("queued", "in_progress", "failed", "cancelled")
    response = next(each for each in responses if each.get("status") not in unfinished)
    streamed = (each["item"] for each in documents if each.get("type") == "response.output_item.done")
    return dict(response) | {"output": response["output"] or list(streamed)}


def step_of(body: Object) -> Step:
    items, usage = body["output"], body.get("usage") or {}
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    summaries = (part for item in items if item["type"] == "reasoning" for part in item.get("summary") or ())
    is_filtered = (body.get("incomplete_details") or {}).get("reason") == "content_filter"
    cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
    return steps.step(
        "".join(part.get("text") or part.get("refusal") or "" for part in parts) if parts else None,
        [(item["name"], item["arguments"]) for item in items if item["type"] == "function_call"],
        thinking="\n\n".join(part["text"] for part in summaries),
        stop="filtered" if is_filtered else "length" if body.get("status") == "incomplete" else None,
        refused=any(part["type"] == "refusal" for part in parts),
        usage=(usage.get("input_tokens"), usage.get("output_tokens"), cached),
    )


def piece_of(event: Object) -> Json:
    return event["delta"] if event.get("type") == "response.output_text.delta" else None
