"""pydantic-ai's `all_messages_json()`."""

from golden.logs.messages import Call, Format, Message, Part, Reader, Result, Text, Uncarried, seconds_of
from golden.values import Json


def _part(part: Json, reader: Reader) -> list[Part] | None:
    match part:
        case {"part_kind": "user-prompt", "content": content}:
            items = content if isinstance(content, list) else [content]
            return [Text(each) if isinstance(each, str) else Uncarried(str(each.get("kind"))) for each in items]
        case {"part_kind": "text" | "thinking" as kind, "content": str(text)}:
            return [Text(text, "said" if kind == "text" else "thinking")]
        case {"part_kind": "tool-call", "tool_name": str(name)}:
            return [Call(part.get("tool_call_id"), name, part.get("args"))]
        case {"part_kind": "tool-return" | "retry-prompt" | "retry-feedback" as kind, "tool_name": str(name)}:
            outcome = part.get("outcome", "success") if kind == "tool-return" else "retried"
            result = Result(part.get("tool_call_id"), name, part.get("content"))
            if outcome != "success":
                result = result._replace(outcome="failed" if outcome == "failed" else "not run")
            return [result]
        case {"part_kind": "system-prompt" | "instruction" | "retry-prompt" | "retry-feedback"}:
            return []  # These are the bot's words, which it will send again.
        case {"part_kind": str(kind)}:
            return [Uncarried(kind)]
    return None


def _message(message: Json, reader: Reader) -> list[Message] | None:
    match message:
        case {"kind": "request" | "response" as kind, "parts": list(parts)}:
            times = (each.get("timestamp") for each in (*parts, message) if isinstance(each, dict))
            time = seconds_of(next(filter(None, times), None))
            return [Message("user" if kind == "request" else "assistant", reader.parts(parts), time)]
    return None


FORMAT = Format(_part, _message)
