"""LangSmith's runs."""

from golden.logs.messages import Format, Reader, Span, seconds_of
from golden.values import Json, Object, at


def _span(run: Object, reader: Reader) -> Span | None:
    """A run's own `session_id` is its project. That of a chat is in its metadata."""
    if "run_type" not in run:
        return None
    metadata = at(run, "extra", "metadata") or run.get("metadata")
    session = next(filter(None, (at(metadata, key) for key in ("session_id", "thread_id", "conversation_id"))), None)
    span = Span(
        session, run.get("trace_id"), run.get("id"), run.get("parent_run_id"), seconds_of(run.get("start_time"))
    )
    span.user = at(metadata, "user_id")
    if run["run_type"] in ("llm", "chat_model"):
        span.input = reader.messages(at(run, "inputs", "prompts") or run.get("inputs"), "user")
        span.output = reader.messages(run.get("outputs") or None, "assistant")
        span.tools = at(run, "inputs", "tools") or at(run, "extra", "invocation_params", "tools")
        span.error = str(run["error"]) if run.get("error") else None
    return span


def _rows(export: Object) -> list[Json] | None:
    if isinstance(children := export.get("child_runs"), list) and children:
        return [export | {"child_runs": None}, *children]
    return runs if isinstance(runs := export.get("runs"), list) else None


FORMAT = Format(span=_span, rows=_rows)
