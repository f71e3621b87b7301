"""Converts between Bedrock's Converse and Anthropic's Messages, which differ in little but their names.

So the provider, its rules and the reader of logs all use what golden has for Anthropic.
"""

from dataclasses import replace

from golden.providers.wire import WireRequest, is_objects, without
from golden.values import Json, Object, at


def to_anthropic(block: Object) -> Object:
    """Convert a content block, and lose nothing. One that Anthropic has no match for gets its key as its `type`."""
    match block if len(block) == 1 else None:
        case {"text": str()}:
            return {"type": "text"} | block
        case {"toolUse": {"toolUseId": id}} if block["toolUse"].get("type", "tool_use") == "tool_use":
            return without(block["toolUse"], "toolUseId") | {"type": "tool_use", "id": id}
        case {"toolResult": {"toolUseId": id, "content": content}} if "type" not in block["toolResult"]:
            rest = without(block["toolResult"], "toolUseId")
            if rest.get("status") in ("success", "error"):
                rest["is_error"] = rest.pop("status") == "error"
            return rest | {"type": "tool_result", "tool_use_id": id, "content": _blocks(content)}
        case {"reasoningContent": {"reasoningText": {"text": text}}} if len(block["reasoningContent"]) == 1:
            return without(block["reasoningContent"]["reasoningText"], "text") | {"type": "thinking", "thinking": text}
    return {"type": next(iter(block), "")} | block


def from_anthropic(block: Object) -> Object:
    """Convert a block of an answer that golden made."""
    match block["type"]:
        case "tool_use":
            return {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}
        case "thinking":
            return {"reasoningContent": {"reasoningText": {"text": block["thinking"], "signature": block["signature"]}}}
    return without(block, "type")


def as_anthropic(wire: WireRequest) -> WireRequest:
    """Convert a request's model, messages, system text and thinking. It gets no other settings."""
    asked = wire.body
    history = [
        each | {"content": _blocks(each["content"])} if at(each, "content") else each for each in asked["messages"]
    ]
    converted: Object = {"model": asked.get("model"), "messages": history}
    if asked.get("system"):
        converted["system"] = _blocks(asked["system"])
    fields = asked.get("additionalModelRequestFields")
    if thinking := at(fields, "thinking") or at(fields, "reasoning_config"):
        converted["thinking"] = thinking
    return replace(wire, body=converted, as_sent=converted, is_format_1=False)


def _blocks(content: Json) -> Json:
    return list(map(to_anthropic, content)) if is_objects(content) else content
