"""What Anthropic's Messages refuses, there and on Bedrock and Vertex."""

import math
import re
from collections import Counter
from dataclasses import replace
from itertools import groupby, pairwise

from golden.providers.refusals.table import MISNAMED, REBUILT, TRIMMED, UNANSWERED, Found, Table, objects
from golden.providers.wire import WireRequest
from golden.values import Json, Object, at, fingerprint


def _is_on_a_cloud(wire: WireRequest) -> bool:
    return not wire.path.endswith("/messages")


def _is_on_bedrock(wire: WireRequest) -> bool:
    return "/model/" in wire.path and _is_on_a_cloud(wire)


def _model_of(wire: WireRequest) -> str:
    """Return Anthropic's own name for the model, without what Bedrock or Vertex adds."""
    model = str(wire.body.get("model"))
    return re.sub(r"^.*anthropic\.|-v\d+(:.*)?$|@.*", "", model) if _is_on_a_cloud(wire) else model


TABLE = Table(r"claude-[a-z0-9-]+", _model_of)
rule = TABLE.rule

type Blocks = list[tuple[str, Object]]

_NO_PREFILL = re.compile(r"claude-[a-z]+-(4-[6-9]|[5-9])(-.*)?")
_NO_SAMPLING_FROM = "2026-10-21"


def _turns(wire: WireRequest) -> list[tuple[Json, Blocks]]:
    """List each role with its blocks. The API joins neighbouring messages of one role."""
    messages = (each for each in objects(wire.body, "messages") if each[1].get("role") != "system")
    runs = groupby(messages, lambda each: each[1].get("role"))
    return [(role, [block for place, message in run for block in _blocks(place, message)]) for role, run in runs]


def _blocks(place: str, message: Object) -> Blocks:
    if isinstance(text := message.get("content"), str):
        return [(place, {"type": "text", "text": text})] if text else []
    return list(objects(message, "content", place))


def _of_type(kind: str, blocks: Blocks) -> Blocks:
    return [each for each in blocks if each[1].get("type") == kind]


def _all(kind: str, wire: WireRequest) -> Blocks:
    return _of_type(kind, [block for each in objects(wire.body, "messages") for block in _blocks(*each)])


def is_thinking(wire: WireRequest) -> bool:
    return bool(at(wire.body, "thinking", "type") == "enabled")


@rule(
    "result-without-call",
    "Unexpected `tool_use_id` found in `tool_result` blocks. Each must have a `tool_use` in the previous message.",
    TRIMMED,
    source="anthropics/claude-code#18947",
    everywhere=True,
)
def _(wire: WireRequest) -> Found:
    is_continued = (wire.body.get("thread") or {}).get("type") == "continue"  # From a history that golden lacks.
    for (_, before), (_, blocks) in pairwise([*([] if is_continued else [(None, [])]), *_turns(wire)]):
        ids = [block.get("id") for _, block in before]
        yield from (each for each in _of_type("tool_result", blocks) if each[1].get("tool_use_id") not in ids)


@rule(
    "call-without-result",
    "`tool_use` ids were found without `tool_result` blocks immediately after.",
    UNANSWERED,
    source="anthropics/claude-code#5060",
    everywhere=True,
)
def _(wire: WireRequest) -> Found:
    for (_, blocks), (_, after) in pairwise([*_turns(wire), (None, [])]):
        ids = [block.get("tool_use_id") for _, block in after]
        yield from (each for each in _of_type("tool_use", blocks) if each[1].get("id") not in ids)


@rule(
    "text-before-result",
    "`tool_result` blocks must come first in their message, before any text.",
    "Put the results first",
    source="https://platform.claude.com/docs/en/agents-and-tools/tool-use/handle-tool-calls",
)
def _(wire: WireRequest) -> Found:
    for _, blocks in _turns(wire):
        yield from (
            one for one, other in pairwise(blocks) if (one[1]["type"], other[1]["type"]) == ("text", "tool_result")
        )


@rule(
    "empty-message",
    "All messages must have non-empty content except for the optional final assistant message.",
    "The bot may keep an empty answer in its history",
    source="anthropics/claude-code#4416",
)
def _(wire: WireRequest) -> Found:
    messages = list(objects(wire.body, "messages"))
    yield from [] if messages else [("messages", [])]
    for place, message in messages[:-1] if messages and messages[-1][1]["role"] == "assistant" else messages:
        if not message.get("content") and message["role"] != "system":
            yield place, message


@rule(
    "blank-text",
    "Text content blocks must be non-empty, and contain non-whitespace text.",
    "The bot may add a text block even when the answer had no text",
    source="anthropics/claude-code#59812",
)
def _(wire: WireRequest) -> Found:
    in_results = (inner for place, result in _all("tool_result", wire) for inner in objects(result, "content", place))
    blocks = [*objects(wire.body, "system"), *_all("text", wire), *_of_type("text", list(in_results))]
    return (each for each in blocks if not each[1]["text"].strip())


@rule(
    "arguments-not-an-object",
    "`tool_use.input`: Input should be a valid dictionary.",
    "The bot may send the arguments back as JSON text",
    source="anthropics/anthropic-sdk-typescript#648",
)
def _(wire: WireRequest) -> Found:
    return (each for each in _all("tool_use", wire) if not wire.are_arguments(each[1].get("input")))


@rule(
    "duplicate-call-id",
    "`tool_use` ids must be unique.",
    "The bot may add an answer to its history twice, or give every call one id",
    source="anthropics/claude-code#21317",
)
def _(wire: WireRequest) -> Found:
    seen = set()
    for place, call in _all("tool_use", wire):
        # An id from golden may by chance be that of a different call in a history that the bot loaded.
        if (key := fingerprint(call) if ("call", call["id"]) in wire.memory else call["id"]) in seen:
            yield place, call
        seen.add(key)


@rule(
    "duplicate-tool",
    "Tool names must be unique.",
    "The bot may add its tools again in each turn, or two servers may offer one name",
    source="anthropics/claude-code#10687",
)
def _(wire: WireRequest) -> Found:
    names = Counter(tool["name"] for _, tool in objects(wire.body, "tools") if "name" in tool)
    return (("tools", name) for name, count in names.items() if count > 1)


@rule(
    "tool-name",
    "A tool's name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'.",
    MISNAMED,
    source="CircleCI-Public/mcp-server-circleci#110",
)
def _(wire: WireRequest) -> Found:
    named = ((place, tool["name"]) for place, tool in objects(wire.body, "tools") if "name" in tool)
    return (each for each in named if not re.fullmatch("[a-zA-Z0-9_-]{1,128}", each[1]))


def dropped_thinking(wire: WireRequest) -> Found:
    for role, blocks in reversed(_turns(wire)) if is_thinking(wire) else ():
        if role == "user" and not _of_type("tool_result", blocks):
            break
        first = blocks[0][1] if blocks else {}
        if not (first.get("signature") or first.get("type") in ("redacted_thinking", "reasoningContent")):
            yield from (each for each in blocks if ("after thinking", each[1].get("id")) in wire.memory)


rule(
    "thinking-dropped",
    "Expected `thinking` or `redacted_thinking`. When thinking is enabled, the last assistant turn must start with it.",
    REBUILT,
    source="deepset-ai/haystack-core-integrations#2146",
)(dropped_thinking)


@rule(
    "too-many-cache-marks",
    "A maximum of 4 blocks with cache_control may be provided.",
    "The bot may mark each new message, and leave the earlier marks in its history",
    source="tghamm/Anthropic.SDK#50",
)
def _(wire: WireRequest) -> Found:
    wire = replace(wire, body=wire.as_sent or wire.body)  # The marks of a thread's earlier requests do not count.
    blocks = [*objects(wire.body, "tools"), *objects(wire.body, "system"), *(b for _, run in _turns(wire) for b in run)]
    return [each for each in blocks if each[1].get("cache_control")][4:]


@rule(
    "prefill-not-supported",
    "This model does not support assistant message prefill. The conversation must end with a user message.",
    "Ask for the form of the answer in the prompt, or use structured output",
    source="langchain-ai/deepagents#1585",
)
def _(wire: WireRequest) -> Found:
    for place, last in list(objects(wire.body, "messages"))[-1:]:
        is_only_text = all(block["type"] == "text" for _, block in _blocks(place, last))  # Not a paused turn.
        if _NO_PREFILL.fullmatch(_model_of(wire)) and last["role"] == "assistant" and is_only_text:
            yield from [] if wire.memory.get("is paused") or not last["content"] else [(place, last)]


@rule(
    "prefill-ends-in-space",
    "Final assistant content cannot end with trailing whitespace.",
    "Strip the last message",
    source="camel-ai/owl#564",
)
def _(wire: WireRequest) -> Found:
    for role, blocks in _turns(wire)[-1:]:
        if role == "assistant" and not wire.memory.get("is paused"):
            yield from (each for each in _of_type("text", blocks[-1:]) if each[1]["text"][-1:].isspace())


@rule("no-version", "anthropic_version: Field required.", "Add it to the body", source="QuantumNous/new-api#3339")
def _(wire: WireRequest) -> Found:
    return [("anthropic_version", None)] if _is_on_bedrock(wire) and "anthropic_version" not in wire.as_sent else []


@rule(
    "model-or-stream-in-body",
    "Malformed input request: extraneous key is not permitted.",
    "Bedrock takes the model and the choice to stream in the path. Remove the key from the body",
    source="fumito-ito/AnthropicSwiftSDK#19",
    everywhere=True,  # The name of an inference profile does not say that it is Claude.
)
def _(wire: WireRequest) -> Found:
    return ((key, wire.as_sent[key]) for key in ("model", "stream") if key in wire.as_sent and _is_on_bedrock(wire))


@rule("no-max-tokens", "max_tokens: Field required.", "Add it", source="anthropic/types/message_create_params.py")
def _(wire: WireRequest) -> Found:
    return [("max_tokens", None)] if wire.body.get("max_tokens") is None else []


@rule(
    "thinking-budget",
    "`thinking.budget_tokens` must be at least 1024, and less than `max_tokens`.",
    "Raise `max_tokens`, or correct the budget",
    source="anthropic/types/thinking_config_enabled_param.py",
)
def _(wire: WireRequest) -> Found:
    budget, most = at(wire.body, "thinking", "budget_tokens"), wire.body.get("max_tokens") or math.inf
    spans_the_turn = "interleaved-thinking" in wire.headers.get("anthropic-beta", "")
    if is_thinking(wire) and (budget < 1024 or (budget >= most and not spans_the_turn)):
        yield "thinking", wire.body["thinking"]


@rule(
    "forced-tool-with-thinking",
    "Thinking may not be enabled when tool_choice forces tool use.",
    "Structured output may be forcing a tool. Turn thinking off for this call",
    source="pydantic_ai/models/anthropic/_thinking_type.py",
)
def _(wire: WireRequest) -> Found:
    if is_thinking(wire) and at(wire.body, "tool_choice", "type") in ("any", "tool"):
        yield "tool_choice", wire.body["tool_choice"]


@rule(
    "beta-field-without-header",
    "Extra inputs are not permitted.",
    "The field needs its `anthropic-beta` header, as `betas=` gives",
    source="pydantic_ai/models/anthropic/__init__.py",
)
def _(wire: WireRequest) -> Found:
    if (binding := at(wire.body, "thinking", "block_binding")) is not None and not wire.headers.get("anthropic-beta"):
        yield "thinking.block_binding", binding


@rule(
    "sampling-not-supported",
    "This version of the API does not accept `temperature`, `top_p` or `top_k`.",
    "Version 2 of the SDK asks for that version. Remove the setting",
    source="anthropic/_constants.py and pydantic_ai/models/anthropic/__init__.py",
)
def _(wire: WireRequest) -> Found:
    keys = ("temperature", "top_p", "top_k") if wire.headers.get("anthropic-version", "") >= _NO_SAMPLING_FROM else ()
    return ((key, wire.body[key]) for key in keys if wire.body.get(key) is not None)
