"""Gemini's generateContent. The model's name and the choice to stream are in the path.

Google's SDK keeps each chunk of a streamed answer as a message of its own, so the model's neighbouring messages and
plain text parts are joined. Otherwise turning streaming on would change every later request.
"""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import groupby

from golden.conversation import steps
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.libraries import Library
from golden.network.http_messages import HttpResponse
from golden.providers import gemini_side_calls, messages
from golden.providers.answers import Answer, Failure, likeliest
from golden.providers.fit import Demands, any_tool
from golden.providers.made_up import RealBody
from golden.providers.messages import History, Kind, Piece
from golden.providers.refusals.gemini import TABLE, model_of, setting, signs_calls
from golden.providers.wire import (
    SIGNATURE,
    WireRequest,
    count_asked,
    event_stream,
    filled,
    flatten,
    is_objects,
    json_response,
    take_tools,
    without,
)
from golden.values import Json, Object, at

PATHS: tuple[str, ...] = (":generateContent", ":streamGenerateContent")
NAME, REFUSALS, CODES = "gemini", TABLE, dict[int, str]()
HAS_TEXT_ARGUMENTS = False
SIDE_CALLS = gemini_side_calls.SIDE_CALLS
ERRORS = {
    "AuthError": (400, "API key not valid. Please pass a valid API key."),
    "ContextTooLong": (400, "The input token count (1048577) exceeds the maximum number of tokens allowed (1048576)."),
    "Overloaded": (503, "The model is overloaded. Please try again later."),
}
ENVELOPE: tuple[str, ...] = ("modelVersion", "responseId", "createTime", "usageMetadata", "turnToken")
INCIDENTAL: Object = dict.fromkeys(("role", "avgLogprobs", "safetyRatings"))
INCIDENTAL |= {"finishMessage": "Model generated function call(s)."}

_FINISH = {"length": "MAX_TOKENS", "refusal": "SAFETY", "filtered": "SAFETY"}
_FILTERED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY")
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


def demands(prompt: Prompt) -> Demands:
    settings = prompt.get("settings")
    is_json = at(settings, "responseMimeType") == "application/json"
    schema = (at(settings, "responseJsonSchema") or at(settings, "responseSchema")) if is_json else None
    match at(settings, "toolConfig", "functionCallingConfig"):
        case {"mode": "ANY", "allowedFunctionNames": [*_, str()] as names}:
            return Demands(list(names), schema)
        case {"mode": "ANY" | "NONE" as mode}:
            return Demands(any_tool(prompt) if mode == "ANY" else [], schema)
    return Demands(None, schema)


def read(wire: WireRequest) -> Request:
    asked, history = _camel(wire.body), History()
    for role, run in groupby(asked["contents"], _role):
        if role == "model":
            history.pieces(list(_pieces([_camel(part) for content in run for part in content["parts"]])))
            continue
        for content in run:
            if role:
                _read_user(content["parts"], history)
            else:
                history.messages.append(messages.raw(content))
    settings = flatten(without(asked, "contents"), "generationConfig")
    tools = list(_read_tools(take_tools(settings)))
    system = None
    match settings.get("systemInstruction"):
        case {"parts": parts, **rest} if parts and is_objects(parts) and rest in ({}, {"role": "user"}):
            system = _content(settings.pop("systemInstruction")["parts"])
    return history.request(model_of(wire.path), settings, tools, system)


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
                # golden's own signature is not recorded. A rule in `refusals/` checks that it is sent back.
                extra = {key: value for key, value in extra.items() if value != SIGNATURE}
                yield kind, (call.get("id"), messages.call(call["name"], call.get("args", {}), extra))


def body(wire: WireRequest, answer: Answer) -> Object:
    parts: list[Object] = [] if answer.thinking is None else [{"text": answer.thinking, "thought": True}]
    if answer.stop_reason != "refusal" and answer.has_text:
        parts.append({"text": answer.text})
    calls: list[Object] = [{"functionCall": {"name": call.name, "args": call.args}} for call in answer.tool_calls]
    if calls and signs_calls(wire):
        calls[0]["thoughtSignature"] = SIGNATURE
    candidate: Object = {"index": 0, "finishReason": _FINISH.get(answer.stop_reason, "STOP")}
    if parts or calls or candidate["finishReason"] != "SAFETY":
        candidate["content"] = filled({"role": "model", "parts": parts + calls})
    taken, given = answer.usage.input, answer.usage.output
    usage: Object = {"promptTokenCount": taken, "candidatesTokenCount": given, "totalTokenCount": taken + given}
    settings = {} if wire.is_format_1 else flatten(flatten(wire.body, "generationConfig"), "generation_config")
    if settings:
        usage["promptTokensDetails"] = [{"modality": "TEXT", "tokenCount": taken}]
        usage |= {"cachedContentTokenCount": answer.usage.cached} if answer.usage.cached else {}
    if setting(settings, "responseLogprobs"):
        candidate |= _logprobs(answer, count_asked(settings.get("logprobs")))
    candidates = [candidate | {"index": n} for n in range(count_asked(setting(settings, "candidateCount")) or 1)]
    head = {"modelVersion": model_of(wire.path), "responseId": f"r{answer.number}"}
    return {"candidates": candidates} | head | {"usageMetadata": usage}


def _logprobs(answer: Answer, alternatives: int) -> Object:
    ranked = [
        [{"token": text, "logProbability": score} for text, score in likeliest(each, alternatives or 1)]
        for each in answer.chunks
    ]
    result: Object = {"chosenCandidates": [tokens[0] for tokens in ranked]}
    result |= {"topCandidates": [{"candidates": tokens} for tokens in ranked]} if alternatives else {}
    return {"logprobsResult": result, "avgLogprobs": likeliest("", 1)[0][1]}


def events(wire: WireRequest, body: Object, answer: Answer, breaks: Failure | None) -> Iterator[Object]:
    """Each piece of text is a chunk. The last chunk has the calls, and all that is said of the answer as a whole."""
    head: Object = {key: body[key] for key in ("modelVersion", "responseId") if key in body}
    last = []
    if not wire.is_format_1:
        taken = (body.get("usageMetadata") or {}).get("promptTokenCount", 0)
        head["usageMetadata"] = {"promptTokenCount": taken, "totalTokenCount": taken}
    for candidate in body.get("candidates") or ():
        parts = [piece for part in _parts_of(candidate) for piece in _split(part, answer)]
        last_chunk = next((n for n, part in enumerate(parts) if "functionCall" in part), len(parts) - 1)
        for part in parts if breaks else parts[:last_chunk]:
            chunk = {"index": candidate.get("index", 0), "content": {"role": "model", "parts": [part]}}
            yield {"candidates": [chunk]} | head
        last.append(candidate | ({"content": {"role": "model", "parts": parts[last_chunk:]}} if parts else {}))
    if not breaks:
        yield body | ({"candidates": last} if last else {})
    elif breaks.status:
        yield _error_body(breaks)


def _parts_of(candidate: Object) -> list[Object]:
    return (candidate.get("content") or {}).get("parts") or []


def _split(part: Object, answer: Answer) -> list[Object]:
    if part.get("thought") or not part.get("text"):
        return [part]
    *pieces, last = answer.pieces(part["text"])
    return [*({"text": piece} for piece in pieces), part | {"text": last}]


def stream(wire: WireRequest, events: Iterable[Object]) -> HttpResponse:
    if wire.query.get("alt") == "sse" or wire.is_format_1:
        return event_stream(events)
    items = [
        f"{',\r\n' if number else '['}{json.dumps(event, indent=2)}\n".encode() for number, event in enumerate(events)
    ]
    return HttpResponse(200, {"content-type": "application/json"}, [*(items or [b"["]), b"]"])


def for_real(wire: WireRequest) -> RealBody:
    """Replace golden's signatures by the value that Google documents for a call that its model did not make."""

    def signed(part: Json) -> Json:
        keys = [key for key in ("thoughtSignature", "thought_signature") if at(part, key) == SIGNATURE]
        return part | dict.fromkeys(keys, "skip_thought_signature_validator") if keys else part

    contents = [
        each | {"parts": list(map(signed, each["parts"]))} if _role(each) else each for each in wire.body["contents"]
    ]
    return RealBody(wire.body | {"contents": contents})


def remember(wire: WireRequest, body: Object) -> None:
    pass


def fail(failure: Failure) -> HttpResponse:
    return json_response(_error_body(failure), failure.status)


def _error_body(failure: Failure) -> Object:
    status = _STATUSES.get(failure.status, "INTERNAL" if failure.status >= 500 else "INVALID_ARGUMENT")
    error: Object = {"code": failure.status, "message": failure.message, "status": status}
    if (failure.name, failure.status) == ("AuthError", 400):
        reason = {"reason": "API_KEY_INVALID", "domain": "googleapis.com"}
        error["details"] = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo"} | reason]
    return {"error": error}


def assemble(documents: list[Json]) -> Object:
    whole: Object = {}
    candidates: dict[Json, Object] = {}
    for each in documents:
        whole |= each
        for candidate in each.get("candidates") or ():
            made = candidates.setdefault(candidate.get("index", 0), {})
            parts, new = _parts_of(made), _parts_of(candidate)
            if parts and new and _continues(parts[-1], new[0]):
                new[0] = new[0] | {"text": parts.pop()["text"] + new[0]["text"]}
            made |= candidate | ({"content": {"role": "model", "parts": parts + new}} if parts else {})
    whole |= {"candidates": list(candidates.values())} if candidates else {}
    _finish_reason(whole)  # This raises if the answer is not whole.
    return whole


def _continues(part: Object, following: Object) -> bool:
    return (
        _is_text(without(part, "thought")) and "text" in following and part.get("thought") == following.get("thought")
    )


def _finish_reason(body: Object) -> Json:
    return body["candidates"][0]["finishReason"] if body.get("candidates") else body["promptFeedback"]["blockReason"]


def step_of(body: Object) -> Step:
    finish, usage = _finish_reason(body), body.get("usageMetadata") or {}
    parts = _parts_of((body.get("candidates") or [{}])[0])
    texts = [part["text"] for part in parts if "text" in part and not part.get("thought")]
    return steps.step(
        "".join(texts) if texts else None,
        [(part["functionCall"]["name"], part["functionCall"].get("args")) for part in parts if "functionCall" in part],
        thinking="".join(part.get("text", "") for part in parts if part.get("thought")),
        stop="length" if finish == "MAX_TOKENS" else "filtered" if finish in _FILTERED else None,
        usage=(usage.get("promptTokenCount"), usage.get("candidatesTokenCount"), usage.get("cachedContentTokenCount")),
    )


def piece_of(event: Object) -> Json:
    parts = _parts_of((event.get("candidates") or [{}])[0])
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))


SDK = Library(
    ("google.",),
    user_agent=r".*google-genai-sdk/",
    websocket_paths="BidiGenerate",
    keys=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    offline={"GOOGLE_APPLICATION_CREDENTIALS": "", "CLOUDSDK_CONFIG": os.devnull, "NO_GCE_CHECK": "true"},
    text_of=lambda answer: getattr(answer, "text", None) if getattr(answer, "function_calls", True) is None else None,
)
