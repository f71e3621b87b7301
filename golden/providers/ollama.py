"""Ollama's own endpoints. Its tool calls have no ids, and it streams unless told not to.

`generate` is read as a chat of one message. Its answer has `response` and `thinking` where a chat's has a `message`.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from golden.conversation import steps
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.libraries import Library
from golden.network.http_messages import HttpResponse
from golden.providers import messages, openai_chat
from golden.providers.answers import Answer, Failure
from golden.providers.fit import Demands
from golden.providers.made_up import RealBody
from golden.providers.messages import History
from golden.providers.refusals import ollama as refusals
from golden.providers.side_calls import SideCall, SideCalls, embed, embedding_record, input_texts
from golden.providers.wire import WireRequest, filled, flatten, json_response, merge, take_tools, without
from golden.values import Json, Object, at

PATHS: tuple[str, ...] = ("/api/chat", "/api/generate")
NAME, REFUSALS, ERRORS, CODES = "ollama", refusals.TABLE, dict[str, tuple[int, str]](), dict[int, str]()
HAS_TEXT_ARGUMENTS = False
_DURATIONS = {"total_duration": 3 * 10**8} | dict.fromkeys(
    ("load_duration", "prompt_eval_duration", "eval_duration"), 10**8
)
ENVELOPE: tuple[str, ...] = ("model", "created_at", "context", "prompt_eval_count", "eval_count", *_DURATIONS)
INCIDENTAL: Object = {"role": None}


def recognise(wire: WireRequest) -> WireRequest | None:
    asked = wire.body
    if _is_generate(wire):
        if not ("model" in asked and asked.get("prompt")):
            return None
        system = [{"role": "system", "content": asked["system"]}] if asked.get("system") else []
        user = filled({"role": "user", "content": asked["prompt"], "images": asked.get("images")})
        return replace(wire, body=without(asked, "system", "prompt", "images") | {"messages": [*system, user]})
    return wire if "model" in asked and isinstance(asked.get("messages"), list) else None


def _is_generate(wire: WireRequest) -> bool:
    return wire.path.endswith("/generate")


def _made_up_context(answers: int) -> list[int]:
    return list(range(1, answers + 1))


def _message_of(body: Object) -> Object:
    if "response" in body:
        return filled({"content": body["response"], "thinking": body.get("thinking")})
    return body.get("message") or {}


def _fields_for(wire: WireRequest, message: Object) -> Object:
    """Return the fields in which this endpoint's answer holds a message. It is the reverse of `_message_of`."""
    if _is_generate(wire):
        return filled({"response": message.get("content") or "", "thinking": message.get("thinking")})
    return {"message": message}


def streams(wire: WireRequest) -> bool:
    return wire.body.get("stream") is not False


def demands(prompt: Prompt) -> Demands:
    schema = at(prompt, "settings", "format")
    return Demands(None, schema if isinstance(schema, dict) else None)


def read(wire: WireRequest) -> Request:
    history = History()
    for message in wire.body["messages"]:
        _read_message(message, history)
    settings = flatten(without(wire.body, "messages", "model", "stream"), "options")
    tools = list(map(openai_chat.read_tool, take_tools(settings)))
    return history.request(wire.body["model"], settings, tools)


def _read_message(message: Json, history: History) -> None:
    role = message.get("role") if isinstance(message, dict) else None
    calls = _read_calls(message.get("tool_calls") or []) if role == "assistant" else []
    if role not in ("system", "user", "assistant", "tool") or calls is None:
        history.messages.append(messages.raw(message))
        return
    extra = filled(without(message, "role"))
    said = messages.content(extra.pop("content", ""))
    if role == "assistant":
        thinking = extra.pop("thinking") if isinstance(extra.get("thinking"), str) else None
        history.answer(said, calls, thinking or None, without(extra, "tool_calls"))
    elif role == "tool":
        name, id = extra.pop("tool_name", None), extra.pop("tool_call_id", None)
        history.result(id, said, extra, name=name)
    else:
        history.say(role, said, extra)


def _read_calls(tool_calls: Json) -> list[tuple[Json, Object]] | None:
    calls = []
    listed: list[Json] = tool_calls if isinstance(tool_calls, list) else [None]
    for call in listed:
        match call:
            case {"function": {"name": str(name), "arguments": arguments}}:
                extra = without(call, "id", "function") | without(call["function"], "name", "arguments", "index")
                calls.append((call.get("id"), messages.call(name, arguments, filled(extra))))
            case _:
                return None
    return calls


def body(wire: WireRequest, answer: Answer) -> Object:
    calls = [{"function": {"name": call.name, "arguments": call.args}} for call in answer.tool_calls]
    message = filled({"role": "assistant", "content": answer.text, "thinking": answer.thinking, "tool_calls": calls})
    made: Object = {"model": wire.body["model"], "created_at": "2025-01-06T09:00:00Z", "done": True}
    made |= _fields_for(wire, message)
    if _is_generate(wire) and not wire.body.get("raw"):  # A bot that goes on sends this back, in place of a history.
        made["context"] = _made_up_context(len(wire.body.get("context") or ()) + 1)
    made["done_reason"] = "length" if answer.stop_reason == "length" else "stop"
    made |= {"prompt_eval_count": answer.usage.input, "eval_count": answer.usage.output}
    if wire.is_format_1:
        return made
    return made | _DURATIONS | ({"logprobs": openai_chat.logprobs(wire, answer)} if wire.body.get("logprobs") else {})


def events(wire: WireRequest, body: Object, answer: Answer, breaks: Failure | None) -> Iterator[Object]:
    message, blank = _message_of(body), {"role": "assistant", "content": ""}
    deltas = [{"thinking": message["thinking"]}] if message.get("thinking") else []
    deltas += [{"content": piece} for piece in answer.pieces(message.get("content") or "")]
    deltas += filter(None, [without(message, "role", "content", "thinking")])
    head = {"model": body.get("model"), "created_at": body.get("created_at"), "done": False}
    yield from (head | _fields_for(wire, blank | delta) for delta in deltas)
    if not breaks:
        yield without(body, "thinking") | _fields_for(wire, blank)
    elif breaks.status:
        yield {"error": breaks.message}


def stream(wire: WireRequest, events: Iterable[Object]) -> HttpResponse:
    return HttpResponse(200, {"content-type": "application/x-ndjson"}, [f"{json.dumps(x)}\n".encode() for x in events])


def for_real(wire: WireRequest) -> RealBody:
    if (context := wire.body.get("context")) and context == _made_up_context(len(context)):
        return RealBody(without(wire.as_sent, "context"), "only the real model can give the `context` that it needs")
    return RealBody(wire.as_sent)


def remember(wire: WireRequest, body: Object) -> None:
    pass


def fail(failure: Failure) -> HttpResponse:
    return json_response({"error": failure.message}, failure.status)


def assemble(documents: list[Json]) -> Object:
    whole: Object = {}
    for each in documents:
        merge(whole, each)
    if not whole["done"]:
        raise LookupError("done")
    return whole


def step_of(body: Object) -> Step:
    message = _message_of(body)
    return steps.step(
        message.get("content") or "",
        [(call["function"]["name"], call["function"]["arguments"]) for call in message.get("tool_calls") or ()],
        thinking=message.get("thinking") or "",
        stop="length" if body.get("done_reason") == "length" else None,
        usage=(body.get("prompt_eval_count"), body.get("eval_count"), None),
    )


def piece_of(event: Object) -> Json:
    return _message_of(event).get("content")


def _embed(wire: WireRequest) -> SideCall | None:
    asked = wire.body
    if "input" not in asked or "model" not in asked:
        return None
    texts = input_texts(asked["input"])
    vectors = [embed(text, asked.get("dimensions"), 768) for text in texts]
    return SideCall({"model": asked["model"], "embeddings": vectors}, embedding_record(texts, without(asked, "input")))


def _embeddings(wire: WireRequest) -> SideCall | None:
    if "prompt" not in wire.body:
        return openai_chat.answer_embeddings(wire)
    text = wire.body["prompt"]
    return SideCall({"embedding": embed(text, None, 768)}, embedding_record([text], without(wire.body, "prompt")))


def _text_of(answer: Any) -> Any:
    if isinstance(generated := getattr(answer, "response", None), str):
        return generated
    text = openai_chat.text_of(message := getattr(answer, "message", answer))
    return message if text is None else text


SIDE_CALLS: SideCalls = {"/api/embed": _embed, "/api/embeddings": _embeddings}
SDK = Library(("ollama.",), user_agent=r".*ollama-python/", text_of=_text_of, records_classes=True)
