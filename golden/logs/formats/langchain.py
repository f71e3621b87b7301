"""LangChain's messages, as `messages_to_dict`, `dumpd` and `model_dump` write them."""

from golden.logs.formats.openai_chat import call_of
from golden.logs.messages import Call, Format, Message, Part, Reader, Result, Text, Uncarried, with_stop
from golden.values import Json, at


def _block(block: Json, reader: Reader) -> list[Part] | None:
    match block:
        case {"type": "tool_call" | "invalid_tool_call", "name": str(name), "args": args}:
            return [Call(block.get("id"), name, args)]
        case {"type": "reasoning", "reasoning": str(text)} | {"type": "reasoning", "text": str(text)}:
            return [Text(text, "thinking")]
        case {"type": "audio" | "video" | "text-plain" | "server_tool_result" as kind}:
            return [Uncarried(kind)]
    return None


def _message(message: Json, reader: Reader) -> list[Message] | None:
    match message:
        case {"lc": 1, "id": [*_, str(name)], "kwargs": dict(fields)}:
            kind = name
        case {"type": str(kind), "data": dict(fields)} if "content" in fields:
            pass
        case {"type": str(kind), "content": _} if "role" not in message:
            fields = message
        case _:
            return None
    content = fields.get("content")
    match kind.removesuffix("Chunk").removesuffix("Message").lower():
        case "human":
            return [Message("user", reader.parts(content))]
        case "system":
            return [Message("system", reader.parts(content))]
        case "tool" | "function":
            is_error = fields.get("status") == "error"
            result = Result(
                fields.get("tool_call_id"),
                fields.get("name"),
                reader.result(content),
                "failed" if is_error else "returned",
            )
            return [Message("tool", [result])]
        case "ai":
            listed = [*(fields.get("tool_calls") or ()), *(fields.get("invalid_tool_calls") or ())]
            calls = list(map(call_of, listed or at(fields, "additional_kwargs", "tool_calls") or ()))
            # Calls that are listed may be in the content too.
            parts = [each for each in reader.parts(content) if not (calls and isinstance(each, Call))]
            refusal = at(fields, "additional_kwargs", "refusal")
            parts += [*calls, *([Text(refusal, "refusal")] if isinstance(refusal, str) else ())]
            return with_stop([Message("assistant", parts)], fields.get("response_metadata"))
    return None


FORMAT = Format(_block, _message)
