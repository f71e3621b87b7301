"""OpenAI Chat Completions, which Azure and many other servers speak too."""

import base64
import re
import struct
from collections.abc import Iterator
from typing import Any

from golden.conversation import steps
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.libraries import Library
from golden.network.http_messages import HttpResponse
from golden.providers import messages
from golden.providers.answers import Answer, Failure, count_tokens
from golden.providers.messages import History
from golden.providers.side_calls import SideCall, SideCalls, embed, embedding_record, input_texts
from golden.providers.wire import WireRequest, event_stream, filled, is_objects, json_response, without
from golden.values import Json, Object

PATHS: tuple[str, ...] = ("/chat/completions",)
CREATED = 1736154000

_FINISH = {"end_turn": "stop", "tool_use": "tool_calls", "length": "length", "refusal": "stop"}
_CODES = {
    "ContextTooLong": "context_length_exceeded",
    "RateLimit": "rate_limit_exceeded",
    "AuthError": "invalid_api_key",
}


def recognise(wire: WireRequest) -> WireRequest | None:
    return wire if isinstance(wire.body.get("messages"), list) else None


def streams(wire: WireRequest) -> bool:
    return bool(wire.body.get("stream"))


def forced_tool(prompt: Prompt) -> str | None:
    match prompt:
        case {"settings": {"tool_choice": {"function": {"name": str(name)}}}}:
            return name
        case {"settings": {"tool_choice": "required"}, "tools": [*_, {"name": str(name)}]}:
            return name  # Frameworks list the tool for the final result last.
    return None


def read(wire: WireRequest) -> Request:
    body = wire.body
    history = History()
    for message in body["messages"]:
        _read_message(message, history)
    settings = without(body, "messages", "model", "stream", "stream_options")
    tools = [read_tool(tool) for tool in settings.pop("tools")] if is_objects(body.get("tools")) else []
    if (azure := re.search(r"/deployments/([^/]+)/", wire.path)) and azure[1] != body.get("model"):
        settings["(deployment)"] = azure[1]
    return history.request(body.get("model"), settings, tools)


def read_tool(tool: Object) -> Object:
    match tool:
        case {"type": "function", "function": {"name": str()} as function, **rest} if not rest:
            return messages.tool(function)
    return messages.raw(tool)


def _read_message(message: Json, history: History) -> None:
    match message:
        case {"role": "system" | "developer" | "user" as role, "content": content}:
            history.say(role, messages.content(content), without(message, "role", "content"))
        case {"role": "tool", "tool_call_id": id, "content": content}:
            history.result(id, messages.content(content), without(message, "role", "tool_call_id", "content"))
        case {"role": "assistant"} if (calls := _read_calls(message.get("tool_calls") or [])) is not None:
            said = messages.content("" if message.get("content") is None else message["content"])
            extra = filled(without(message, "role", "content", "tool_calls"))
            thinking = extra.pop("reasoning_content") if isinstance(extra.get("reasoning_content"), str) else None
            history.answer(said, calls, thinking, without(extra, "parsed"))
        case _:
            history.messages.append(messages.raw(message))


def _read_calls(tool_calls: Json) -> list[tuple[Json, Object]] | None:
    calls = []
    listed: list[Json] = tool_calls if isinstance(tool_calls, list) else [None]
    for call in listed:
        match call:
            case {"id": str(id), "type": "function", "function": {"name": str(name), "arguments": str(text)}}:
                # The SDK's helpers add `index` when streaming, and `parsed_arguments` when parsing.
                extra = filled(without(call, "id", "type", "function", "index"))
                if inner := filled(without(call["function"], "name", "arguments", "parsed_arguments")):
                    extra["function"] = inner
                calls.append((id, messages.call(name, text, extra)))
            case _:
                return None
    return calls


def respond(wire: WireRequest, answer: Answer, breaks: Failure | None) -> HttpResponse:
    head = {"id": f"chatcmpl-{answer.number}", "created": CREATED, "model": wire.body.get("model") or "golden"}
    taken, given = answer.usage.input, answer.usage.output
    usage = {"prompt_tokens": taken, "completion_tokens": given, "total_tokens": taken + given}
    if streams(wire):
        return event_stream(_events(wire, answer, breaks, head | {"object": "chat.completion.chunk"}, usage))
    message: Object = {"role": "assistant", "content": None, "refusal": None}
    if answer.text or not answer.tool_calls:
        message[_text_field(answer)] = answer.text
    if answer.thinking is not None:
        message["reasoning_content"] = answer.thinking
    if answer.tool_calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in answer.tool_calls
        ]
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _FINISH[answer.stop_reason]}
    return json_response(head | {"object": "chat.completion", "choices": [choice], "usage": usage})


def _events(wire: WireRequest, answer: Answer, breaks: Failure | None, head: Object, usage: Object) -> Iterator[Json]:
    def chunk(delta: Object, finish: str | None = None) -> Object:
        return head | {"choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]}

    opens_with_text = answer.stop_reason != "refusal" and (answer.text or not answer.tool_calls)
    yield chunk({"role": "assistant", "content": "" if opens_with_text else None})
    if answer.thinking is not None:
        yield chunk({"reasoning_content": answer.thinking})
    for piece in answer.chunks:
        yield chunk({_text_field(answer): piece})
    if breaks:
        if breaks.status:
            yield error_body(breaks)
        return
    for index, call in enumerate(answer.tool_calls):
        opening = {"index": index, "id": call.id, "type": "function", "function": {"name": call.name, "arguments": ""}}
        yield chunk({"tool_calls": [opening]})
        for piece in call.fragments:
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, _FINISH[answer.stop_reason])
    match wire.body:
        case {"stream_options": {"include_usage": True}}:
            yield head | {"choices": [], "usage": usage}
    yield "[DONE]"


def _text_field(answer: Answer) -> str:
    return "refusal" if answer.stop_reason == "refusal" else "content"


def fail(failure: Failure) -> HttpResponse:
    return json_response(error_body(failure), failure.status)


def error_body(failure: Failure) -> Object:
    kind = "server_error" if failure.status >= 500 else "requests" if failure.status == 429 else "invalid_request_error"
    return {"error": {"message": failure.message, "type": kind, "param": None, "code": _CODES.get(failure.name)}}


def parse_answer(documents: list[Json]) -> Step:
    choices = [choice for each in documents for choice in each.get("choices") or () if not choice.get("index")]
    finish = next(choice["finish_reason"] for choice in choices if choice.get("finish_reason"))
    deltas = [choice.get("message") or choice.get("delta") or {} for choice in choices]
    calls: dict[Json, list[str]] = {}
    for delta in deltas:
        for position, call in enumerate(delta.get("tool_calls") or ()):
            made = calls.setdefault(call.get("index", call.get("id") or position), ["", ""])
            made[0] = made[0] or call["function"].get("name") or ""
            made[1] += call["function"].get("arguments") or ""

    def joined(field: str) -> str:
        return "".join(delta.get(field) or "" for delta in deltas)

    usage: Object = next((each["usage"] for each in reversed(documents) if each.get("usage")), {})
    return steps.step(
        joined("content") or joined("refusal"),
        [(name, arguments) for name, arguments in calls.values()],
        thinking=joined("reasoning_content") or joined("reasoning"),
        cut_off=finish == "length",
        refused=bool(joined("refusal")) or (finish == "content_filter" and not joined("content")),
        usage=(usage.get("prompt_tokens"), usage.get("completion_tokens")),
    )


def answer_embeddings(wire: WireRequest) -> SideCall | None:
    body = wire.body
    if "input" not in body or "model" not in body:
        return None
    texts, data = input_texts(body["input"]), []
    for index, text in enumerate(texts):
        vector: Json = embed(text, body.get("dimensions"), 3072 if "large" in str(body["model"]) else 1536)
        if body.get("encoding_format") == "base64":
            vector = base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), count_tokens(texts))
    response = {"object": "list", "model": body["model"], "data": data, "usage": usage}
    return SideCall(response, embedding_record(texts, without(body, "input", "encoding_format")))


def text_of(answer: Any) -> Any:
    match answer:
        case object(choices=[object(message=message)]):
            return message if (text := text_of(message)) is None else text
        case object(role="assistant", content=str(text), tool_calls=None | []):
            return text
        case object(output=list(items), output_text=str(text)) if text:  # An answer of the Responses API.
            return text if all(item.type in ("message", "reasoning") for item in items) else None
    return None


SIDE_CALLS: SideCalls = {"/embeddings": answer_embeddings}
SDK = Library(
    ("openai.",),
    user_agent=r"(Async)?(Azure)?OpenAI/",
    retry_header="x-stainless-retry-count",
    websocket_paths=r"/(realtime|responses)$",
    keys=("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY"),
    text_of=text_of,
)
