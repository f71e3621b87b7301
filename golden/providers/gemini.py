"""Gemini's generateContent. The model's name and the choice to stream are in the path.

Google's SDK keeps each chunk of a streamed answer as a message of its own, so the model's neighbouring messages and
plain text parts are joined. Otherwise turning streaming on would change every later request.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from golden.conversation import steps
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.libraries import Library
from golden.network.http_messages import HttpResponse
from golden.providers import messages
from golden.providers.answers import Answer, Failure
from golden.providers.messages import History, Kind, Piece
from golden.providers.side_calls import SideCall, SideCalls, embed, embedding_record, token_counter
from golden.providers.wire import WireRequest, event_stream, flatten, is_objects, json_response, without
from golden.values import Json, Object, strings

PATHS: tuple[str, ...] = (":generateContent", ":streamGenerateContent")
_FINISH = {"end_turn": "STOP", "tool_use": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
# The API takes both spellings, and clients differ.
_CAMEL = {
    "function_call": "functionCall",
    "function_response": "functionResponse",
    "function_declarations": "functionDeclarations",
    "system_instruction": "systemInstruction",
}


def recognise(wire: WireRequest) -> WireRequest | None:
    return wire if isinstance(wire.body.get("contents"), list) else None


def streams(wire: WireRequest) -> bool:
    return wire.path.endswith(":streamGenerateContent")


def forced_tool(prompt: Prompt) -> str | None:
    match prompt:
        case {"settings": {"toolConfig": {"functionCallingConfig": {"mode": "ANY"} as config}}}:
            match config, prompt:
                case ({"allowedFunctionNames": [*_, str(name)]}, _) | (_, {"tools": [*_, {"name": str(name)}]}):
                    return name
    return None


def _model_of(path: str) -> str:
    return re.sub(r".*?/(?:models/|(?=tunedModels/|endpoints/))", "", path.rpartition(":")[0], count=1)


def read(wire: WireRequest) -> Request:
    body, history = _camel(wire.body), History()
    for role, run in groupby(body["contents"], _role):
        if role == "model":
            history.pieces(list(_pieces([_camel(part) for content in run for part in content["parts"]])))
            continue
        for content in run:
            if role:
                _read_user(content["parts"], history)
            else:
                history.messages.append(messages.raw(content))
    settings = flatten(without(body, "contents"), "generationConfig")
    tools = list(_read_tools(settings.pop("tools"))) if is_objects(settings.get("tools")) else []
    system = None
    match settings.get("systemInstruction"):
        case {"parts": parts, **rest} if parts and is_objects(parts) and rest in ({}, {"role": "user"}):
            system = _content(settings.pop("systemInstruction")["parts"])
    return history.request(_model_of(wire.path), settings, tools, system)


def _camel(fields: Object) -> Object:
    return {key if _CAMEL.get(key) in fields else _CAMEL.get(key, key): value for key, value in fields.items()}


def _role(content: Json) -> str | None:
    match content:
        case {"parts": parts, **rest} if parts and is_objects(parts) and all(parts):
            return "model" if rest == {"role": "model"} else "user" if rest in ({}, {"role": "user"}) else None
    return None


def _content(parts: list[Object]) -> Json:
    if any("type" in part or not part for part in parts):
        return messages.raw(parts)
    return messages.content([{"type": "text" if "text" in part else min(part)} | part for part in parts])


def _read_tools(tools: list[Object]) -> Iterator[Object]:
    for tool in map(_camel, tools):
        if is_objects(declared := tool.get("functionDeclarations")) and len(tool) == 1:
            yield from map(messages.tool, declared or ())
        else:
            yield messages.raw(tool)


def _is_named(part: Object, key: str) -> bool:
    return isinstance(part.get(key), dict) and isinstance(part[key].get("name"), str)


def _read_user(parts: list[Object], history: History) -> None:
    for is_result, run in groupby(map(_camel, parts), lambda part: _is_named(part, "functionResponse")):
        if not is_result:
            history.say("user", _content(list(run)))
            continue
        for part in run:
            result = part["functionResponse"]
            extra = without(part, "functionResponse") | without(result, "id", "name", "response")
            said = {"json": messages.digest_blobs(result.get("response"))}
            history.result(result.get("id"), said, extra, name=result["name"])


def _kind(part: Object) -> Kind:
    if _is_named(part, "functionCall"):
        return Kind.CALL
    return Kind.THINKING if _is_text(without(part, "thought")) and part.get("thought") is True else Kind.SAID


def _is_text(part: Object) -> bool:
    return len(part) == 1 and isinstance(part.get("text"), str)


def _pieces(parts: list[Object]) -> Iterator[Piece]:
    for kind, run in groupby(parts, _kind):
        if kind is Kind.THINKING:
            yield kind, "".join(part["text"] for part in run)
        elif kind is Kind.SAID:
            joined: list[Object] = []
            for is_text, same in groupby(run, _is_text):
                group = list(same)
                joined += [{"text": "".join(part["text"] for part in group)}] if is_text else group
            yield kind, _content(joined)
        else:
            for part in run:
                call = part["functionCall"]
                extra = without(part, "functionCall") | without(call, "id", "name", "args")
                yield kind, (call.get("id"), messages.call(call["name"], call.get("args", {}), extra))


def respond(wire: WireRequest, answer: Answer, breaks: Failure | None) -> HttpResponse:
    def chunk(parts: list[Object], *, last: bool) -> Object:
        candidate: Object = {"index": 0} | ({"content": {"role": "model", "parts": parts}} if parts else {})
        body = {"candidates": [candidate], "modelVersion": _model_of(wire.path), "responseId": f"r{answer.number}"}
        if not last:
            return body
        candidate["finishReason"] = _FINISH[answer.stop_reason]
        taken, given = answer.usage.input, answer.usage.output
        usage = {"promptTokenCount": taken, "candidatesTokenCount": given, "totalTokenCount": taken + given}
        return body | {"usageMetadata": usage}

    parts: list[Object] = [] if answer.thinking is None else [{"text": answer.thinking, "thought": True}]
    if answer.stop_reason != "refusal" and (answer.text or not answer.tool_calls):
        parts += [{"text": piece} for piece in (streams(wire) and answer.chunks) or [answer.text]]
    calls: list[Object] = [{"functionCall": {"name": call.name, "args": call.args}} for call in answer.tool_calls]
    if not streams(wire):
        return json_response(chunk(parts + calls, last=True))
    groups = [[part] for part in parts]
    final = groups.pop() if groups and not calls else calls
    events = [*(chunk(group, last=False) for group in groups), chunk(final, last=not breaks)]
    return event_stream(events + ([_error_body(breaks)] if breaks and breaks.status else []))


def fail(failure: Failure) -> HttpResponse:
    return json_response(_error_body(failure), failure.status)


def _error_body(failure: Failure) -> Object:
    status = _STATUSES.get(failure.status, "INTERNAL" if failure.status >= 500 else "INVALID_ARGUMENT")
    return {"error": {"code": failure.status, "message": failure.message, "status": status}}


def parse_answer(documents: list[Json]) -> Step:
    candidates = [each["candidates"][0] for each in documents if each.get("candidates")]
    blocked = [each["promptFeedback"].get("blockReason") for each in documents if "promptFeedback" in each]
    finish = next(filter(None, [candidate.get("finishReason") for candidate in candidates] + blocked))
    parts = [part for candidate in candidates for part in (candidate.get("content") or {}).get("parts") or ()]
    usage = documents[-1].get("usageMetadata") or {}
    text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
    return steps.step(
        text,
        [(part["functionCall"]["name"], part["functionCall"].get("args")) for part in parts if "functionCall" in part],
        thinking="".join(part.get("text", "") for part in parts if part.get("thought")),
        cut_off=finish == "MAX_TOKENS",
        refused=finish not in ("STOP", "MAX_TOKENS") and not text,
        usage=(usage.get("promptTokenCount"), usage.get("candidatesTokenCount")),
    )


def _embeddings(wire: WireRequest) -> SideCall | None:
    requests = wire.body.get("requests", [wire.body])
    if not requests or not is_objects(requests):
        return None
    contents = [request.get("content") for request in requests]
    texts = ["\n".join(strings(without(each, "role") if isinstance(each, dict) else each)) for each in contents]
    vectors = [{"values": embed(t, r.get("outputDimensionality"), 3072)} for t, r in zip(texts, requests, strict=True)]
    each = [without(request, "content", "model") for request in requests]
    settings = each[0] if all(other == each[0] for other in each) else {"each": each}
    response = {"embeddings": vectors} if "requests" in wire.body else {"embedding": vectors[0]}
    return SideCall(response, embedding_record(texts, settings | {"model": _model_of(wire.path)}))


SIDE_CALLS: SideCalls = {":batchEmbedContents": _embeddings, ":embedContent": _embeddings}
SIDE_CALLS |= {":countTokens": token_counter("totalTokens")}
SDK = Library(
    ("google.",),
    user_agent=r".*google-genai-sdk/",
    websocket_paths="BidiGenerate",
    keys=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    text_of=lambda answer: getattr(answer, "text", None) if getattr(answer, "function_calls", True) is None else None,
)
