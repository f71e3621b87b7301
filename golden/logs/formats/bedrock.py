"""Content blocks of Bedrock's Converse. Each is an object with one key."""

from golden.logs.messages import Call, Format, Part, Reader, Result, Text, Uncarried
from golden.values import Json, strings


def _block(block: Json, reader: Reader) -> list[Part] | None:
    match block if isinstance(block, dict) and len(block) == 1 else None:
        case {"text": str(text)} | {"guardContent": {"text": {"text": str(text)}}}:
            return [Text(text)]
        case {"citationsContent": {"content": list(content)}}:
            return [Text("".join(strings(content)))]
        case {"reasoningContent": {"reasoningText": {"text": str(text)}}}:
            return [Text(text, "thinking")]
        case {"toolUse": {"name": str(name)} as call}:
            return [Call(call.get("toolUseId"), name, call.get("input"))]
        case {"toolResult": {"content": content} as result}:
            match content:
                case [{"json": value}]:
                    pass
                case _:
                    value = reader.result(content)
            return [
                Result(
                    result.get("toolUseId"), None, value, "failed" if result.get("status") == "error" else "returned"
                )
            ]
        case {"cachePoint": _}:
            return []
        case {"image": _} | {"document": _} | {"video": _} | {"audio": _} | {"reasoningContent": _}:
            return [Uncarried(next(iter(block)))]
    return None


FORMAT = Format(_block)
