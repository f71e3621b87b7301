"""Content blocks of Bedrock's Converse. Each is an object with one key. Calls and results are read as Anthropic's."""

from typing import Literal

from golden.logs.messages import Format, Part, Reader, Result, Text, Uncarried
from golden.providers.converse_blocks import to_anthropic
from golden.providers.wire import without
from golden.values import Json, strings


def _block(block: Json, reader: Reader) -> list[Part] | None:
    match block if isinstance(block, dict) and len(block) == 1 else None:
        case {"text": str(text)} | {"guardContent": {"text": {"text": str(text)}}}:
            return [Text(text)]
        case {"citationsContent": {"content": list(content)}}:
            return [Text("".join(strings(content)))]
        case {"toolResult": {"content": [{"json": value}]} as result}:
            outcome: Literal["failed", "returned"] = "failed" if result.get("status") == "error" else "returned"
            return [Result(result.get("toolUseId"), None, value, outcome)]
        case {"reasoningContent": {"reasoningText": {"text": str()}}}:
            return reader.parts([to_anthropic(block)])
        case {"toolUse": {"name": str()} as fields} | {"toolResult": {"content": _} as fields}:
            # A log may lack the id, and it does not matter who ran the tool.
            converted = to_anthropic({next(iter(block)): {"toolUseId": None} | without(fields, "type")})
            return reader.parts([converted | {"content": fields.get("content")}])
        case {"cachePoint": _}:
            return []
        case {"image": _} | {"document": _} | {"video": _} | {"audio": _} | {"reasoningContent": _}:
            return [Uncarried(next(iter(block)))]
    return None


FORMAT = Format(_block)
