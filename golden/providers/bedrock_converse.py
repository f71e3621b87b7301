"""Bedrock's Converse and ConverseStream. The model's name and the choice to stream are in the path.

Its messages are read as Anthropic's, so a file stores the same history for both.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.network.http_messages import HttpResponse
from golden.providers import anthropic, aws, aws_frames, messages
from golden.providers.answers import Answer, Failure, fragments
from golden.providers.converse_blocks import as_anthropic, from_anthropic, to_anthropic
from golden.providers.fit import Demands, any_tool
from golden.providers.made_up import RealBody
from golden.providers.refusals import bedrock_converse as refusals
from golden.providers.wire import WireRequest, flatten, is_objects, merge, take_tools, without
from golden.values import Json, Object, as_object, at, strings

PATHS: tuple[str, ...] = ("/model/.+/converse", "/model/.+/converse-stream")
NAME, REFUSALS = "bedrock_converse", refusals.TABLE
HAS_TEXT_ARGUMENTS = False
SDK, SIDE_CALLS, ERRORS, CODES, fail = aws.SDK, aws.SIDE_CALLS, aws.ERRORS, aws.CODES, aws.fail
ENVELOPE: tuple[str, ...] = ("usage", "metrics", "performanceConfig", "serviceTier")
INCIDENTAL: Object = {"toolUseId": None, "type": "tool_use"}
streams = anthropic.streams

_STOP_REASONS = {
    "length": "max_tokens",
    "filtered": "content_filtered",
    "refusal": "content_filtered",
    "pause": "end_turn",
}
_FILTERED = ("content_filtered", "guardrail_intervened")
_IN_MESSAGE_STOP = ("stopReason", "additionalModelResponseFields")


def recognise(wire: WireRequest) -> WireRequest | None:
    """A request for a prompt that Bedrock keeps has variables, and need have no messages."""
    if not isinstance(history := wire.body.get("messages", [] if "promptVariables" in wire.body else None), list):
        return None
    in_path = {"model": aws.model_of(wire.path), "stream": wire.path.endswith("-stream")}
    return replace(wire, body=wire.body | in_path | {"messages": history})


def demands(prompt: Prompt) -> Demands:
    settings = prompt.get("settings")
    schema = as_object(at(settings, "outputConfig", "textFormat", "structure", "jsonSchema", "schema"))
    match at(settings, "toolChoice"):
        case {"tool": {"name": str(name)}}:
            return Demands([name], schema)
        case {"any": _}:
            tools = [tool for tool in prompt.get("tools", ()) if not at(tool, "raw", "cachePoint")]
            return Demands(any_tool({"tools": tools}), schema)
    return Demands(None, schema)


def read(wire: WireRequest) -> Request:
    asked = _with_digests(wire.body)
    as_messages = anthropic.read(as_anthropic(replace(wire, body=asked)))
    settings = without(asked, "messages", "model", "system", "stream")
    settings = flatten(flatten(settings, "inferenceConfig"), "toolConfig")
    tools = [_read_tool(tool) for tool in take_tools(settings)]
    history = messages.History()
    history.messages = as_messages.messages
    return history.request(asked.get("model"), settings, tools, as_messages.prompt.get("system"))


def _with_digests(value: Json, key: str = "") -> Json:
    """Replace binary data by its digest, under the keys that only Converse has for it. A call's arguments stay."""
    if isinstance(value, dict):
        return {name: item if name == "input" else _with_digests(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_digests, value))
    return messages.digest_blobs(value, "data") if key in ("bytes", "redactedContent") else value


def _read_tool(tool: Object) -> Object:
    schema = at(tool, "toolSpec", "inputSchema")
    if len(tool) == 1 and isinstance(schema, dict) and list(schema) == ["json"]:
        return messages.tool({"parameters": schema["json"]} | without(tool["toolSpec"], "inputSchema"))
    return messages.raw(tool)


def body(wire: WireRequest, answer: Answer) -> Object:
    blocks = list(map(from_anthropic, anthropic.body(as_anthropic(wire), answer)["content"]))
    taken, given, cached = answer.usage.input, answer.usage.output, answer.usage.cached
    usage = {"inputTokens": taken - cached, "outputTokens": given, "totalTokens": taken + given}
    return {
        "output": {"message": {"role": "assistant", "content": blocks}},
        "stopReason": _STOP_REASONS.get(answer.stop_reason, answer.stop_reason),
        "usage": usage | {"cacheReadInputTokens": cached, "cacheWriteInputTokens": 0},
        "metrics": {"latencyMs": 300},
    }


def for_real(wire: WireRequest) -> RealBody:
    """Take out the thinking that golden signed, as `anthropic.for_real` does, but from Converse's own blocks."""
    history = []
    for message in wire.body["messages"]:
        blocks = content if is_objects(content := at(message, "content")) else []
        kept = [block for block in blocks if not anthropic.is_own_thinking(to_anthropic(block))]
        if len(kept) == len(blocks):
            history.append(message)
        elif kept:
            history.append(message | {"content": kept})
    asked: Object = wire.as_sent | ({"messages": history} if history else {})
    if obstacle := anthropic.for_real(as_anthropic(wire)).obstacle:
        fields = without(asked["additionalModelRequestFields"], "thinking", "reasoning_config")
        return RealBody(asked | {"additionalModelRequestFields": fields}, obstacle)
    return RealBody(asked)


def remember(wire: WireRequest, body: Object) -> None:
    anthropic.remember(as_anthropic(wire), _as_message(body))


def _as_message(body: Object) -> Object:
    """Convert an answer to one of Anthropic's, as far as `remember` and `step_of` read it."""
    blocks = [
        {"text": "".join(strings(each["citationsContent"].get("content")))} if "citationsContent" in each else each
        for each in body["output"]["message"]["content"]
    ]
    usage = body.get("usage") or {}
    counts = {"input_tokens": usage.get("inputTokens"), "output_tokens": usage.get("outputTokens")}
    return {
        "content": list(map(to_anthropic, blocks)),
        "stop_reason": body["stopReason"],
        "usage": counts | {"cache_read_input_tokens": usage.get("cacheReadInputTokens")},
    }


def events(wire: WireRequest, body: Object, answer: Answer, breaks: Failure | None) -> Iterator[Object]:
    yield {"messageStart": {"role": "assistant"}}
    for index, block in enumerate(body["output"]["message"]["content"]):
        place = {"contentBlockIndex": index}
        start, deltas = _deltas(block, answer)
        if start:
            yield {"contentBlockStart": {"start": start} | place}
        yield from ({"contentBlockDelta": {"delta": delta} | place} for delta in deltas)
        if breaks and "text" in block:
            if breaks.status:
                yield aws.error_event(breaks)
            return
        yield {"contentBlockStop": place}
    yield {"messageStop": {key: body[key] for key in _IN_MESSAGE_STOP if key in body}}
    yield {"metadata": without(body, "output", *_IN_MESSAGE_STOP)}


def _deltas(block: Object, answer: Answer) -> tuple[Object | None, list[Object]]:
    """Return what starts a block, which text and thinking do without, and the deltas that fill it."""
    match block:
        case {"text": text}:
            return None, [{"text": piece} for piece in answer.pieces(text)]
        case {"citationsContent": cited}:
            pieces = [{"text": piece} for piece in answer.pieces("".join(strings(cited.get("content"))))]
            return None, [*pieces, *({"citation": each} for each in cited.get("citations") or ())]
        case {"reasoningContent": {"reasoningText": thought} | thought}:
            return None, [{"reasoningContent": {key: value}} for key, value in thought.items()]
        case {"toolUse": {"input": arguments, **call}}:
            return {"toolUse": call}, [{"toolUse": {"input": piece}} for piece in fragments(arguments)]
        case {"toolResult": {"content": content, **result}}:
            return {"toolResult": result}, [{"toolResult": content}]
        case {"image": {"format": kind, **image}}:
            return {"image": {"format": kind}}, [{"image": image}]
    return None, [block]


def stream(wire: WireRequest, events: Iterable[Object]) -> HttpResponse:
    return aws_frames.response(events)


def assemble(documents: list[Json]) -> Object:
    if "output" in documents[0]:
        return dict(documents[0]) | {"stopReason": documents[0]["stopReason"]}
    whole: Object = {}
    blocks: dict[int, Object] = {}
    for event in documents:
        match event:
            case {"contentBlockStart": {"start": more} as fields} | {"contentBlockDelta": {"delta": more} as fields}:
                _grow(blocks.setdefault(fields["contentBlockIndex"], {}), more)
            case {"messageStop": fields} | {"metadata": fields}:
                whole |= fields
    message = {"role": "assistant", "content": [_finished(block) for block in blocks.values()]}
    return {"output": {"message": message}, "stopReason": whole["stopReason"]} | whole


def _grow(block: Object, more: Object) -> None:
    match more:
        case {"toolUse": {"input": piece}}:
            merge(block, {"toolUse": {"arguments": piece}})
        case {"citation": citation}:
            merge(block, {"citations": [citation]})
        case {"toolResult": list(content)}:
            merge(block, {"toolResult": {"content": content}})
        case _:
            merge(block, more)


def _finished(block: Object) -> Object:
    """Turn what `_grow` gathered from a stream into the block that an unstreamed answer has."""
    match block:
        case {"toolUse": call}:
            return {"toolUse": without(call, "arguments") | {"input": as_object(call.get("arguments") or "{}")}}
        case {"citations": citations}:
            return {"citationsContent": {"content": [{"text": block.get("text", "")}], "citations": citations}}
        case {"reasoningContent": thought} if "redactedContent" not in thought:
            return {"reasoningContent": {"reasoningText": {"text": ""} | thought}}
    return block


def step_of(body: Object) -> Step:
    step = anthropic.step_of(_as_message(body))
    return step.replace(stop="filtered") if body["stopReason"] in _FILTERED else step


def piece_of(event: Object) -> Json:
    return at(event, "contentBlockDelta", "delta", "text")
