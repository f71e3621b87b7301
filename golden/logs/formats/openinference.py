"""Spans of OpenInference, which Phoenix stores. Their messages are flat, numbered attributes."""

import re
from collections.abc import Iterator

from golden.logs.formats.opentelemetry import as_json, attributes, bare_span
from golden.logs.messages import Format, Message, Reader, Span, with_stop
from golden.values import Json, Object, at


def _span(row: Object, reader: Reader) -> Span | None:
    found = attributes(row)
    if (kind := found.get("openinference.span.kind") or row.get("span_kind")) is None:
        return None
    span = bare_span(row)
    if kind == "LLM":
        own = {key: value for key, value in found.items() if key.startswith("llm.")}
        llm = at(_nested(dict(_flat(own, ""))), "llm")
        if not at(llm, "input_messages"):
            raise ValueError("this model call has no `llm.input_messages`. Have the instrumentation keep its inputs.")
        span.input, span.output = (_messages(at(llm, key), reader) for key in ("input_messages", "output_messages"))
        for message in with_stop(span.output, llm):
            message.is_piece = True  # Each item of a Responses answer is a message of its own.
        span.tools = [as_json(at(each, "tool", "json_schema")) for each in _listed(at(llm, "tools"))]
    return span


def _messages(numbered: Json, reader: Reader) -> list[Message]:
    """Read numbered messages, by putting each into the shape that Chat Completions has."""
    found = []
    for message in (at(each, "message") or {} for each in _listed(numbered)):
        contents = [at(each, "message_content") for each in _listed(message.get("contents"))]
        parts = [
            {"type": "reasoning", "text": each.get("text", "")} if at(each, "type") == "reasoning" else each
            for each in contents
            if at(each, "type") != "tool_use"
        ]
        calls = [at(each, "tool_call") for each in _listed(message.get("tool_calls"))]
        name = message.get("function_call_name")
        old_call = {"name": name, "arguments": message.get("function_call_arguments_json")} if name else None
        role = "tool" if message.get("tool_call_id") else message.get("role")
        role = "assistant" if role == "model" else role
        chat = message | {
            "role": role,
            "content": parts or message.get("content"),
            "tool_calls": calls,
            "function_call": old_call,
        }
        found += reader.messages(chat)
        found[-1].is_piece = role == "assistant" and not found[-1].text()
    return found


def _flat(value: Json, name: str) -> Iterator[tuple[str, Json]]:
    """Phoenix's own exports have lists where a span has numbered names."""
    if isinstance(value, dict) or (
        isinstance(value, list) and re.search(r"(messages|contents|tool_calls|tools)$", name)
    ):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            inner = f"{name}.{key}".lstrip(".")
            yield from [(inner, item)] if inner.endswith(("arguments", "json_schema")) else _flat(item, inner)
    else:
        yield name, value


def _nested(flat: Object) -> Object:
    root: Object = {}
    for name, value in flat.items():
        *parents, last = name.split(".")
        holder = root
        for key in parents:
            holder = holder.setdefault(key, {})
        holder[last] = value
    return root


def _listed(numbered: Json) -> list[Json]:
    return [numbered[key] for key in sorted(numbered, key=int)] if numbered else []


FORMAT = Format(span=_span)
