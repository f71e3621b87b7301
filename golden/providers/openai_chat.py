"""OpenAI Chat Completions, which Azure and many other servers speak too."""

import base64
import re
import struct
from collections.abc import Iterable, Iterator
from typing import Any

from golden.conversation import steps
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.libraries import Library
from golden.network.http_messages import HttpResponse
from golden.providers import messages
from golden.providers.answers import Answer, Failure, count_tokens, fragments, likeliest
from golden.providers.fit import Demands, any_tool
from golden.providers.made_up import RealBody
from golden.providers.messages import History
from golden.providers.refusals import openai_chat as refusals
from golden.providers.side_calls import SideCall, SideCalls, embed, embedding_record, input_texts, moderate
from golden.providers.wire import (
    DONE,
    WireRequest,
    asks_to_stream,
    count_asked,
    event_stream,
    filled,
    json_response,
    merge,
    take_tools,
    without,
)
from golden.values import Json, Object, at

PATHS: tuple[str, ...] = ("/chat/completions",)
NAME, REFUSALS, CREATED = "openai_chat", refusals.TABLE, 1736154000
HAS_TEXT_ARGUMENTS = True
streams = asks_to_stream
ERRORS = {
    "AuthError": (401, "Incorrect API key provided."),
    "ContextTooLong": (
        400,
        "This model's maximum context length is 128000 tokens. Please reduce the length of the messages.",
    ),
}
CODES = {404: "model_not_found"}
ENVELOPE: tuple[str, ...] = (
    "id",
    "object",
    "created",
    "model",
    "usage",
    "service_tier",
    "system_fingerprint",
    "obfuscation",
)
ENVELOPE += ("provider", "request_id", "time_info", "timings", "x_groq", "usage_breakdown", "prompt_filter_results")
INCIDENTAL: Object = dict.fromkeys(("role", "type", "native_finish_reason", "content_filter_results", "stop_reason"))

_FINISH = {"tool_use": "tool_calls", "length": "length", "filtered": "content_filter"}
_OUTPUT_DETAILS = ("reasoning_tokens", "audio_tokens", "accepted_prediction_tokens", "rejected_prediction_tokens")
_CODES_BY_NAME = {
    "ContextTooLong": "context_length_exceeded",
    "RateLimit": "rate_limit_exceeded",
    "AuthError": "invalid_api_key",
}


def recognise(wire: WireRequest) -> WireRequest | None:
    return wire if isinstance(wire.body.get("messages"), list) else None


def demands(prompt: Prompt) -> Demands:
    return Demands(forced_tools(prompt), at(prompt, "settings", "response_format", "json_schema", "schema"))


def forced_tools(prompt: Prompt) -> list[str] | None:
    match prompt.get("settings"):
        case {"tool_choice": {"function": {"name": str(name)}}} | {"function_call": {"name": str(name)}}:
            return [name]
        case {"tool_choice": "required"}:
            return any_tool(prompt)
        case {"tool_choice": "none"} | {"function_call": "none"}:
            return []
    return None


def read(wire: WireRequest) -> Request:
    history = History.of(wire, wire.body["messages"], _read_message if wire.is_format_1 else _read_with_functions)
    settings = without(wire.body, "messages", "model", "stream", "stream_options")
    tools = [read_tool(tool) for tool in take_tools(settings)]
    if (azure := re.search(r"/deployments/([^/]+)/", wire.path)) and azure[1] != wire.body.get("model"):
        settings["(deployment)"] = azure[1]
    return history.request(wire.body.get("model"), settings, tools)


def read_tool(tool: Object) -> Object:
    match tool:
        case {"type": "function", "function": {"name": str()} as function, **rest} if not rest:
            return messages.tool(function)
    return messages.raw(tool)


def _read_with_functions(message: Json, history: History) -> None:
    _read_message(_as_tool_message(message), history)


def _as_tool_message(message: Json) -> Json:
    """Read a message of the older `functions` as one of `tools`. Its call has no id, so its name serves."""
    match message:
        case {"role": "assistant", "function_call": {"name": str(name)} as function} if not message.get("tool_calls"):
            call = {"id": f"function {name}", "type": "function", "function": function}
            return without(message, "function_call") | {"tool_calls": [call]}
        case {"role": "function", "name": str(name)}:
            return without(message, "name") | {"role": "tool", "tool_call_id": f"function {name}"}
    return message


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


def body(wire: WireRequest, answer: Answer) -> Object:
    taken, given = answer.usage.input, answer.usage.output
    usage: Object = {"prompt_tokens": taken, "completion_tokens": given, "total_tokens": taken + given}
    message: Object = {"role": "assistant", "content": None, "refusal": None}
    if answer.has_text:
        message["refusal" if answer.stop_reason == "refusal" else "content"] = answer.text
    if answer.thinking is not None:
        message["reasoning_content"] = answer.thinking
    calls = [(call.id, {"name": call.name, "arguments": call.arguments}) for call in answer.tool_calls]
    choice: Object = {"index": 0, "message": message, "logprobs": None}
    choice["finish_reason"] = _FINISH.get(answer.stop_reason, "stop")
    if calls and wire.body.get("functions") and not (wire.body.get("tools") or wire.is_format_1):
        message["function_call"] = calls[0][1]
        choice["finish_reason"] = choice["finish_reason"].replace("tool_calls", "function_call")
    elif calls:
        message["tool_calls"] = [{"id": id, "type": "function", "function": function} for id, function in calls]
    head = {"id": f"chatcmpl-{answer.number}", "created": CREATED, "model": wire.body.get("model") or "golden"}
    made: Object = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    if wire.is_format_1:
        return made
    message["annotations"] = []
    usage["prompt_tokens_details"] = {"cached_tokens": answer.usage.cached, "audio_tokens": 0}
    usage["completion_tokens_details"] = dict.fromkeys(_OUTPUT_DETAILS, 0)
    if wire.body.get("logprobs"):
        choice["logprobs"] = {"content": logprobs(wire, answer) or None, "refusal": None}
    choices = [choice | {"index": number} for number in range(count_asked(wire.body.get("n")) or 1)]
    return made | {"choices": choices, "service_tier": "default", "system_fingerprint": "fp_golden"}


def logprobs(wire: WireRequest, answer: Answer) -> list[Object]:
    def tokens(piece: str, count: int) -> list[Object]:
        ranked = likeliest(piece, count)
        return [
            {"token": text, "logprob": score, "bytes": list(text.encode(errors="replace"))} for text, score in ranked
        ]

    alternatives = count_asked(wire.body.get("top_logprobs"))
    return [tokens(piece, 1)[0] | {"top_logprobs": tokens(piece, alternatives)} for piece in answer.chunks]


def events(wire: WireRequest, body: Object, answer: Answer, breaks: Failure | None) -> Iterator[Object]:
    head = without(body, "choices", "usage") | {"object": "chat.completion.chunk"}
    for choice in body["choices"]:
        blank: Object = {"index": choice.get("index", 0), "delta": {}, "logprobs": None, "finish_reason": None}
        yield from (head | {"choices": [blank | fields]} for fields in _deltas(choice, answer, is_whole=not breaks))
        if breaks:
            yield from [error_body(breaks)] if breaks.status else []
            return
    match wire.body:
        case {"stream_options": {"include_usage": True}}:
            yield head | {"choices": [], "usage": body.get("usage")}
    yield DONE


def _deltas(choice: Object, answer: Answer, *, is_whole: bool) -> Iterator[Object]:
    message, scores = choice["message"], (choice.get("logprobs") or {}).get("content") or []
    yield {"delta": {"role": "assistant", "content": "" if isinstance(message.get("content"), str) else None}}
    if others := filled(without(message, "role", "content", "refusal", "tool_calls", "function_call")):
        yield {"delta": others}
    for field in ("content", "refusal"):
        pieces = answer.pieces(said) if isinstance(said := message.get(field) or "", str) else [said]
        for number, piece in enumerate(pieces, 1):
            own, scores = (scores[:1], scores[1:]) if number < len(pieces) else (scores, [])
            yield {"delta": {field: piece}} | ({"logprobs": {"content": own, "refusal": None}} if own else {})
    if not is_whole:
        return
    for index, call in enumerate(message.get("tool_calls") or ()):
        function = call.get("function")
        opening = call | {"index": index} | ({"function": function | {"arguments": ""}} if function else {})
        yield {"delta": {"tool_calls": [opening]}}
        for piece in fragments(function.get("arguments", "")) if function else ():
            yield {"delta": {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}}
    if function := message.get("function_call"):
        yield {"delta": {"function_call": function | {"arguments": ""}}}
        yield from ({"delta": {"function_call": {"arguments": piece}}} for piece in fragments(function["arguments"]))
    yield without(choice, "message", "logprobs")


def stream(wire: WireRequest, events: Iterable[Object]) -> HttpResponse:
    return event_stream(events)


def for_real(wire: WireRequest) -> RealBody:
    return RealBody(wire.body)


def remember(wire: WireRequest, body: Object) -> None:
    pass


def fail(failure: Failure) -> HttpResponse:
    return json_response(error_body(failure), failure.status)


def error_body(failure: Failure) -> Object:
    kind = "server_error" if failure.status >= 500 else "requests" if failure.status == 429 else "invalid_request_error"
    code = failure.code or _CODES_BY_NAME.get(failure.name)
    return {"error": {"message": failure.message, "type": kind, "param": failure.param, "code": code}}


def assemble(documents: list[Json]) -> Object:
    whole: Object = {}
    choices: dict[Json, Object] = {}
    for each in documents:
        whole |= filled(each)
        for choice in each.get("choices") or ():
            part = without(choice, "delta", "message") | {"message": choice.get("delta") or choice.get("message") or {}}
            merge(choices.setdefault(choice.get("index") or 0, {}), part)
    is_streamed = any("delta" in choice for each in documents for choice in each.get("choices") or ())
    if is_streamed and DONE not in documents and not all(choice.get("finish_reason") for choice in choices.values()):
        raise LookupError("finish_reason")
    if not is_streamed and len(documents) == 1 and choices[0]["message"]:
        return dict(documents[0])
    return without(whole, *DONE) | {"object": "chat.completion", "choices": [choices[key] for key in sorted(choices)]}


def step_of(body: Object) -> Step:
    choice, usage = body["choices"][0], body.get("usage") or {}
    message = choice["message"]
    calls = [call["function"] for call in message.get("tool_calls") or () if call.get("function")]
    calls = calls or [call for call in [message.get("function_call")] if call and call.get("name")]
    if isinstance(said := message.get("content"), list):
        said = "".join(part["text"] for part in said if part["type"] == "text")
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    return steps.step(
        said or message.get("refusal") or said,
        [(call["name"], call.get("arguments")) for call in calls],
        thinking=message.get("reasoning_content") or message.get("reasoning") or "",
        stop={"length": "length", "content_filter": "filtered"}.get(choice.get("finish_reason")),
        refused=bool(message.get("refusal") and not said),
        usage=(usage.get("prompt_tokens"), usage.get("completion_tokens"), cached),
    )


def piece_of(event: Object) -> Json:
    deltas = (each.get("delta") or {} for each in event.get("choices") or () if not each.get("index"))
    return next((delta["content"] for delta in deltas if isinstance(delta.get("content"), str)), None)


def answer_embeddings(wire: WireRequest) -> SideCall | None:
    asked = wire.body
    if "input" not in asked or "model" not in asked:
        return None
    texts, data = input_texts(asked["input"]), []
    for index, text in enumerate(texts):
        vector: Json = embed(text, asked.get("dimensions"), 3072 if "large" in str(asked["model"]) else 1536)
        if asked.get("encoding_format") == "base64":
            vector = base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), count_tokens(texts))
    response = {"object": "list", "model": asked["model"], "data": data, "usage": usage}
    return SideCall(response, embedding_record(texts, without(asked, "input", "encoding_format")))


def text_of(answer: Any) -> Any:
    match answer:
        case object(choices=[object(message=message)]):
            return message if (text := text_of(message)) is None else text
        case object(role="assistant", content=str(text), tool_calls=None | []):
            return text
        case object(output=list(items), output_text=str(text)) if text:  # An answer of the Responses API.
            return text if all(item.type in ("message", "reasoning") for item in items) else None
    return None


SIDE_CALLS: SideCalls = {"/embeddings": answer_embeddings, "/moderations": moderate}
SDK = Library(
    ("openai.",),
    user_agent=r"(Async)?(Azure)?OpenAI/",
    retry_header="x-stainless-retry-count",
    websocket_paths=r"/(realtime|responses)$",
    keys=("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY"),
    text_of=text_of,
)
