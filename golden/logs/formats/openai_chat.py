"""Messages of OpenAI's Chat Completions. Ollama's, Anthropic's and Bedrock's have the same `role` and `content`."""

from golden.logs.messages import Call, Format, Message, Part, Reader, Result, Text, Uncarried
from golden.values import Json, at

_NOT_TEXT = ("image_url", "input_audio", "file")


def _part(part: Json, reader: Reader) -> list[Part] | None:
    match part:
        case {"type": "text", "text": str(text)}:
            return [Text(text)]
        case {"type": "refusal", "refusal": str(text)}:
            return [Text(text, "refusal")]
        case {"type": str(kind)} if kind in _NOT_TEXT:
            return [Uncarried(kind)]
    return None


def _message(message: Json, reader: Reader) -> list[Message] | None:
    content = message.get("content")
    match message.get("role"):
        case "system" | "developer":
            return [Message("system", reader.parts(content))]
        case "user" if "content" in message:
            return [Message("user", reader.parts(content) + [Uncarried("image")] * bool(message.get("images")))]
        case "tool" | "function" if "content" in message:
            name = message.get("name") or message.get("tool_name")
            return [Message("tool", [Result(message.get("tool_call_id") or None, name, reader.result(content))])]
        case "assistant" if message.keys() & {"content", "tool_calls", "function_call", "refusal"}:
            others = {
                "reasoning_content": "thinking",
                "reasoning": "thinking",
                "thinking": "thinking",
                "refusal": "refusal",
            }
            texts = [Text(text, kind) for key, kind in others.items() if isinstance(text := message.get(key), str)]  # type: ignore[arg-type]
            calls = [
                *(message.get("tool_calls") or ()),
                *([{"function": old}] if (old := message.get("function_call")) else ()),
            ]
            audio = [Uncarried("audio")] * bool(message.get("audio"))
            return [Message("assistant", [*texts, *reader.parts(content), *map(call_of, calls), *audio])]
    return None


def call_of(call: Json) -> Call:
    """Some loggers leave out the `function` round the name and the arguments."""
    function = at(call, "function") or call
    if not isinstance(name := at(function, "name"), str):
        raise ValueError(f"a tool call has no name: {call}")
    return Call(call.get("id") or None, name, function.get("arguments", function.get("args")))


FORMAT = Format(_part, _message)
