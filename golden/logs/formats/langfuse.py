"""Langfuse's observations and traces, from its exports, its API and the files that its page downloads."""

from golden.logs.formats.opentelemetry import as_json
from golden.logs.messages import Format, Reader, Span, Text, seconds_of
from golden.values import Json, Object, at

_KINDS = ("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")


def _span(row: Object, reader: Reader) -> Span | None:
    session, user = row.get("session_id") or row.get("sessionId"), row.get("user_id") or row.get("userId")
    if row.get("type") not in _KINDS:
        if {"type", "input"} <= row.keys() and row.keys() & {"traceId", "sessionId"}:
            raise ValueError(f"{row['type']!r} is no type of observation that golden knows: {', '.join(_KINDS)}.")
        is_trace = {"id", "timestamp"} <= row.keys() and row.keys() & {"session_id", "sessionId"} and "role" not in row
        return Span(session, row["id"], user=user) if is_trace and "messages" not in row else None
    trace, parent = (
        row.get("trace_id") or row.get("traceId"),
        row.get("parent_observation_id") or row.get("parentObservationId"),
    )
    span = Span(
        session, trace, row.get("id"), parent, seconds_of(row.get("start_time") or row.get("startTime")), user=user
    )
    if row["type"] == "GENERATION":
        if row.get("input") is None:
            raise ValueError("this generation has no `input`. Export it with its input and output.")
        span.input, span.output = reader.messages(row["input"], "user"), reader.messages(row.get("output"), "assistant")
        if row.get("tool_calls") and all(isinstance(part, Text) for each in span.output for part in each.parts):
            said = "".join(each.text() for each in span.output)
            span.output = reader.messages(
                {"role": "assistant", "content": said, "tool_calls": list(map(as_json, row["tool_calls"]))}
            )
        span.tools = at(row["input"], "tools")
        span.error = (
            str(row.get("status_message") or row.get("statusMessage") or "error")
            if row.get("level") == "ERROR"
            else None
        )
    return span


def _rows(export: Object) -> list[Json] | None:
    """A trace or a session holds its rows, and gives them its session."""
    if isinstance(export.get("data"), list):
        return list(export["data"])
    holder = export["trace"] if isinstance(export.get("trace"), dict) else export
    for key, session in (
        ("observations", holder.get("sessionId") or holder.get("session_id")),
        ("traces", holder.get("id")),
    ):
        rows = export.get(key) or holder.get(key)
        if isinstance(rows, list) and rows and all(isinstance(each, dict) for each in rows):
            given = {"sessionId": session, "userId": holder.get("userId") or holder.get("user_id")}
            return [each | {key: each.get(key) or value for key, value in given.items()} for each in rows]
    return None


FORMAT = Format(span=_span, rows=_rows)
