"""Ollama's own chat endpoint. Its tool calls have no ids, and it streams unless told not to."""

import json
from typing import Any

from golden.conversation import steps
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.libraries import Library
from golden.network.http_messages import HttpResponse
from golden.providers import messages, openai_chat
from golden.providers.answers import Answer, Failure
from golden.providers.messages import History
from golden.providers.side_calls import SideCall, SideCalls, embed, embedding_record, input_texts
from golden.providers.wire import WireRequest, filled, flatten, is_objects, json_response, without
from golden.values import Json, Object

PATHS: tuple[str, ...] = ("/api/chat",)


def recognise(wire: WireRequest) -> WireRequest | None:
    return wire if "model" in wire.body and isinstance(wire.body.get("messages"), list) else None


def streams(wire: WireRequest) -> bool:
    return wire.body.get("stream") is not False


def forced_tool(prompt: Prompt) -> None:
    return None


def read(wire: WireRequest) -> Request:
    history = History()
    for message in wire.body["messages"]:
        _read_message(message, history)
    settings = flatten(without(wire.body, "messages", "model", "stream"), "options")
    tools = list(map(openai_chat.read_tool, settings.pop("tools"))) if is_objects(settings.get("tools")) else []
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


def respond(wire: WireRequest, answer: Answer, breaks: Failure | None) -> HttpResponse:
    def line(**message: Json) -> Object:
        head = {"model": wire.body["model"], "created_at": "2025-01-06T09:00:00Z", "done": False}
        return head | {"message": {"role": "assistant", "content": ""} | filled(message)}

    calls = [{"function": {"name": call.name, "arguments": call.args}} for call in answer.tool_calls]
    ending: Object = {"done": True, "done_reason": "length" if answer.stop_reason == "length" else "stop"}
    ending |= {"prompt_eval_count": answer.usage.input, "eval_count": answer.usage.output}
    if not streams(wire):
        return json_response(line(content=answer.text, thinking=answer.thinking, tool_calls=calls) | ending)
    lines = [line(thinking=answer.thinking)] if answer.thinking else []
    lines += [line(content=piece) for piece in answer.chunks]
    if calls:
        lines.append(line(tool_calls=calls))
    if not breaks:
        lines.append(line() | ending)
    elif breaks.status:
        lines.append({"error": breaks.message})
    return HttpResponse(200, {"content-type": "application/x-ndjson"}, [f"{json.dumps(x)}\n".encode() for x in lines])


def fail(failure: Failure) -> HttpResponse:
    return json_response({"error": failure.message}, failure.status)


def parse_answer(documents: list[Json]) -> Step:
    last = next(each for each in documents if each["done"])
    said = [each.get("message") or {} for each in documents]
    calls = [call["function"] for message in said for call in message.get("tool_calls") or ()]
    return steps.step(
        "".join(message.get("content") or "" for message in said),
        [(call["name"], call["arguments"]) for call in calls],
        thinking="".join(message.get("thinking") or "" for message in said),
        cut_off=last.get("done_reason") == "length",
        usage=(last.get("prompt_eval_count"), last.get("eval_count")),
    )


def _embed(wire: WireRequest) -> SideCall | None:
    body = wire.body
    if "input" not in body or "model" not in body:
        return None
    texts = input_texts(body["input"])
    vectors = [embed(text, body.get("dimensions"), 768) for text in texts]
    return SideCall({"model": body["model"], "embeddings": vectors}, embedding_record(texts, without(body, "input")))


def _embeddings(wire: WireRequest) -> SideCall | None:
    if "prompt" not in wire.body:
        return openai_chat.answer_embeddings(wire)
    text = wire.body["prompt"]
    return SideCall({"embedding": embed(text, None, 768)}, embedding_record([text], without(wire.body, "prompt")))


def _text_of(answer: Any) -> Any:
    text = openai_chat.text_of(message := getattr(answer, "message", answer))
    return message if text is None else text


SIDE_CALLS: SideCalls = {"/api/embed": _embed, "/api/embeddings": _embeddings}
SDK = Library(("ollama.",), user_agent=r".*ollama-python/", text_of=_text_of, records_classes=True)
