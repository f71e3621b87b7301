"""Ollama's own chat endpoint. Its tool calls have no ids, and it streams unless told not to."""

import json

from golden.conversation import steps
from golden.conversation.transcript import Request
from golden.conversation.types import Step
from golden.network.http_messages import HttpResponse
from golden.providers import messages, openai_chat
from golden.providers.answers import Answer, Failure
from golden.providers.history import History
from golden.providers.wire import Wire, filled, flatten, is_objects, json_response, without
from golden.values import Json, Object


def serves(path: str) -> bool:
    return path.endswith("/api/chat")


def recognises(wire: Wire) -> bool:
    return "model" in wire.body and isinstance(wire.body.get("messages"), list)


def streams(wire: Wire) -> bool:
    return wire.body.get("stream") is not False


def forced_tool(wire: Wire) -> None:
    return None


def read(wire: Wire) -> Request:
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


def respond(wire: Wire, answer: Answer, breaks: Failure | None) -> HttpResponse:
    def line(**message: Json) -> Object:
        head = {"model": wire.body["model"], "created_at": "2025-01-06T09:00:00Z", "done": False}
        return head | {"message": {"role": "assistant", "content": ""} | filled(message)}

    calls = [{"function": {"name": call.name, "arguments": call.args}} for call in answer.tool_calls]
    ending = {
        "done": True,
        "done_reason": "length" if answer.stop_reason == "length" else "stop",
        "prompt_eval_count": answer.usage.input,
        "eval_count": answer.usage.output,
    }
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


def hear(documents: list[Json]) -> Step:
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
