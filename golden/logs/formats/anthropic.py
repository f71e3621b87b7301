"""Content blocks of Anthropic's Messages."""

from golden.logs.messages import Call, Format, Part, Reader, Result, Text, Uncarried
from golden.values import Json

_NOT_TEXT = (
    "image",
    "document",
    "search_result",
    "redacted_thinking",
    "server_tool_use",
    "mcp_tool_use",
    "container_upload",
)


def _block(block: Json, reader: Reader) -> list[Part] | None:
    match block:
        case {"type": "thinking", "thinking": str(text)}:
            return [Text(text, "thinking")]
        case {"type": "tool_use", "name": str(name)}:
            return [Call(block.get("id"), name, block.get("input"))]
        case {"type": "tool_result", "tool_use_id": id}:
            return [
                Result(id, None, reader.result(block.get("content")), "failed" if block.get("is_error") else "returned")
            ]
        case {"type": str(kind)} if kind in _NOT_TEXT or kind.endswith("_tool_result"):
            return [Uncarried(kind)]
    return None


FORMAT = Format(_block)
