"""Langfuse's observations and traces, from its exports, its API and the files that its page downloads."""

from golden.logs.formats.opentelemetry import as_json
from golden.logs.messages import Format, Reader, Span, Text, seconds_of
from golden.values import Json, Object, at

_KINDS = ("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL")


def _field(row: Object, name: str) -> Json:
    """Return a field, which an export names with underscores and the API in camel case."""
    first, *others = name.split("_")
    return row.get(name) or row.get(first + "".join(map(str.title, others)))


def _span(row: Object, reader: Reader) -> Span | None:
    session, user = _field(row, "session_id"), _field(row, "user_id")
    if row.get("type") not in _KINDS:
        if {"type", "input"} <= row.keys() and row.keys() & {"traceId", "sessionId"}:
            raise ValueError(f"{row['type']!r} is no type of observation that golden knows: {', '.join(_KINDS)}.")
        is_trace = {"id", "timestamp"} <= row.keys() and row.keys() & {"session_id", "sessionId"} and "role" not in row
        return Span(session, row["id"], user=user) if is_trace and "messages" not in row else None
    trace, parent = _field(row, "trace_id"), _field(row, "parent_observation_id")
    span = Span(session, trace, row.get("id"), parent, seconds_of(_field(row, "start_time")), user=user)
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
        if row.get("level") == "ERROR":
            span.error = str(_field(row, "status_message") or "error")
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
