"""Spans of OpenTelemetry's GenAI conventions, as OTLP's JSON or the SDK's `to_json` has them."""

from collections.abc import Iterator

from golden.logs.messages import Call, Format, Message, Part, Reader, Result, Span, Text, Uncarried, seconds_of
from golden.values import Json, Object, at, parse

_MODEL_CALLS = (None, "chat", "generate_content", "text_completion")


def _part(part: Json, reader: Reader) -> list[Part] | None:
    match part:
        case {"type": "text" | "reasoning" | "thinking" | "refusal" as kind, "content": str(text)}:
            return [Text(text, "said" if kind == "text" else "refusal" if kind == "refusal" else "thinking")]
        case {"type": "tool_call", "name": str(name)}:
            return [Call(part.get("id"), name, part.get("arguments"))]
        case {"type": "tool_call_response"}:  # pydantic-ai writes `result`.
            return [Result(part.get("id"), part.get("name"), reader.result(part.get("response", part.get("result"))))]
        case {"type": "server_tool_call" | "server_tool_call_response" | "blob" | "uri" as kind}:
            return [Uncarried(kind)]
    return None


def _message(message: Json, reader: Reader) -> list[Message] | None:
    match message:
        case {"role": "system" | "developer" | "user" | "assistant" | "tool" as role, "parts": list(parts)}:
            return [Message("system" if role == "developer" else role, reader.parts(parts))]
    return None


def _span(row: Object, reader: Reader) -> Span | None:
    if not (row.keys() & {"attributes", "spanId"} or any(key.startswith("gen_ai.") for key in row)):
        return None
    span, found = bare_span(row), attributes(row)
    span.session = found.get("gen_ai.conversation.id") or span.session
    has_content = "gen_ai.input.messages" in found
    if found.get("gen_ai.operation.name") in _MODEL_CALLS and (has_content or "gen_ai.request.model" in found):
        if not has_content:
            raise ValueError(
                "this model call has no `gen_ai.input.messages`. Have the instrumentation capture content in spans."
            )
        system = reader.parts(as_json(found.get("gen_ai.system_instructions")))
        span.input = [Message("system", system), *reader.messages(as_json(found["gen_ai.input.messages"]))]
        answers = as_json(found.get("gen_ai.output.messages")) or []
        # Any answers after the first are other choices.
        span.output = reader.messages(answers[:1] if isinstance(answers, list) else answers)
        span.tools = as_json(found.get("gen_ai.tool.definitions"))
    return span


def _rows(export: Object) -> list[Json] | None:
    keys = ("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans", "spans")
    return next((export[key] for key in keys if isinstance(export.get(key), list)), None)


def bare_span(row: Object) -> Span:
    """Read what any span has: its ids, its time, and whether it failed."""
    found = attributes(row)
    trace, id = (
        row.get(f"{name}Id")
        or row.get(f"{name}_id")
        or row.get(f"context.{name}_id")
        or at(row, "context", f"{name}_id")
        for name in ("trace", "span")
    )
    parent = row.get("parentSpanId") or row.get("parent_span_id") or row.get("parent_id")
    time = seconds_of(row.get("startTimeUnixNano") or row.get("start_time_unix_nano") or row.get("start_time"))
    status = at(row, "status", "code") or at(row, "status", "status_code") or row.get("status_code")
    about = [
        found.get("error.type"),
        at(row, "status", "message"),
        at(row, "status", "description"),
        row.get("status_message"),
    ]
    has_failed = status in (2, "ERROR", "STATUS_CODE_ERROR")
    error = (" ".join(map(str, filter(None, about))) or "error") if has_failed else None
    user = found.get("user.id") or found.get("enduser.id")
    return Span(found.get("session.id"), trace, id, parent, time, error=error, user=user)


def attributes(row: Object) -> Object:
    """Return a span's attributes by their dotted names, however the export nests or lists them."""
    match row.get("attributes"):
        case list(pairs):
            return _plain({"kvlistValue": {"values": pairs}})  # type: ignore[no-any-return]
        case dict(given):
            return dict(_flat(given, ""))
        case str(text) if isinstance(given := as_json(text), dict):
            return dict(_flat(given, ""))
    return {key.removeprefix("attributes."): value for key, value in row.items() if value is not None}


def as_json(value: Json) -> Json:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return parse(value)
        except ValueError, RecursionError:
            raise ValueError(f"this is not whole JSON, perhaps since the exporter cut it short: {value}") from None
    return value


def _flat(value: Object, prefix: str) -> Iterator[tuple[str, Json]]:
    for key, item in value.items():
        yield from _flat(item, f"{prefix}{key}.") if isinstance(item, dict) else [(prefix + key, item)]


def _plain(value: Json) -> Json:
    """Unwrap one of OTLP's typed values."""
    match value:
        case {"kvlistValue": dict(holder)} | {"kvlist_value": dict(holder)}:
            return {each["key"]: _plain(each.get("value")) for each in holder.get("values", ())}
        case {"arrayValue": dict(holder)} | {"array_value": dict(holder)}:
            return list(map(_plain, holder.get("values", ())))
        case {"intValue": number} | {"int_value": number}:
            return int(number)
    return next(iter(value.values()), None) if isinstance(value, dict) else value


FORMAT = Format(_part, _message, _span, _rows)
