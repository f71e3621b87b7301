"""Items of OpenAI's Responses, as a request, a response and OpenAI Agents' `to_input_list` have them."""

from golden.logs.messages import Call, Format, Message, Part, Reader, Result, Text, Uncarried
from golden.values import Json, strings

_RUN_BY_THE_SERVER = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
    "mcp_list_tools",
)


def _part(part: Json, reader: Reader) -> list[Part] | None:
    match part:
        case {"type": "input_text" | "output_text", "text": str(text)}:
            return [Text(text)]
        case {"type": "input_image" | "input_file" as kind}:
            return [Uncarried(kind)]
        case {"type": "reasoning", "summary": list(summary)}:
            texts = strings([each.get("text") for each in summary if isinstance(each, dict)])
            return [Text("\n\n".join(texts), "thinking")]
        case {"type": "function_call", "name": str(name)}:
            return [Call(part.get("call_id"), name, part.get("arguments"))]
    return None


def _item(item: Json, reader: Reader) -> list[Message] | None:
    match item:
        case {"type": "function_call" | "reasoning"}:
            return [Message("assistant", reader.parts(item), is_piece=True)]
        case {"type": "function_call_output", "output": output}:
            return [Message("tool", [Result(item.get("call_id"), None, reader.result(output))])]
        case {"type": str(kind)} if kind in _RUN_BY_THE_SERVER:
            return [Message("assistant", [Uncarried(kind)], is_piece=True)]
    return None


FORMAT = Format(_part, _item)
