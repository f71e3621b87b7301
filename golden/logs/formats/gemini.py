"""Gemini's contents, in the API's camel case or the SDK's snake case."""

from golden.logs.messages import Call, Format, Message, Part, Reader, Result, Text, Uncarried
from golden.values import Json

_NOT_TEXT = ("inlinedata", "filedata", "executablecode", "codeexecutionresult")


def _part(part: Json, reader: Reader) -> list[Part] | None:
    if not isinstance(part, dict) or "type" in part:
        return None
    fields = {key.replace("_", "").lower(): value for key, value in part.items() if value is not None}
    match fields:
        case {"functioncall": {"name": str(name)} as call}:
            return [Call(call.get("id"), name, call.get("args"))]
        case {"functionresponse": {"name": str(name)} as result}:
            match response := result.get("response"):  # The SDK wraps what a function returns, or its error.
                case {"result": value, **rest} | {"output": value, **rest} if not rest:
                    return [Result(result.get("id"), name, value)]
                case {"error": str(error), **rest} if not rest:
                    return [Result(result.get("id"), name, error, "failed")]
            return [Result(result.get("id"), name, response)]
        case {"text": str(text)}:
            return [Text(text, "thinking" if fields.get("thought") is True else "said")]
        case {"thoughtsignature": _, **rest} if not rest:
            return []
    return [Uncarried(kind) for kind in _NOT_TEXT if kind in fields] or None


def _content(content: Json, reader: Reader) -> list[Message] | None:
    """A streamed answer is kept as several contents."""
    match content.get("role"), content.get("parts"):
        case "model", parts if "parts" in content or len(content) == 1:
            return [Message("assistant", reader.parts(parts), is_piece=True)]
        case None | "function", list(parts):
            return [Message("user", reader.parts(parts))]
    return None


FORMAT = Format(_part, _content)
