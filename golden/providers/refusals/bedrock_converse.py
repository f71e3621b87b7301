"""What Bedrock's Converse refuses, whatever the model. It also passes on what Claude refuses about thinking."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from golden.providers.converse_blocks import as_anthropic
from golden.providers.refusals import anthropic
from golden.providers.refusals.table import MISNAMED, REBUILT, TRIMMED, UNANSWERED, Found, Table, objects
from golden.providers.wire import WireRequest
from golden.values import Json, Object, at

TABLE = Table(".*")
rule = TABLE.rule


def _of_kind(kind: str, *messages: tuple[str, Object]) -> list[tuple[str, Json]]:
    """List what the blocks of one kind hold, except those of a tool that the server runs."""
    blocks = (block for place, message in messages for block in objects(message, "content", place))
    return [
        (f"{place}.{kind}", block[kind])
        for place, block in blocks
        if kind in block and at(block[kind], "type") in (None, "tool_use")
    ]


def _all(kind: str, wire: WireRequest) -> list[tuple[str, Json]]:
    return _of_kind(kind, *objects(wire.body, "messages"))


def _turns(wire: WireRequest) -> Iterator[list[tuple[str, Object]]]:
    messages = (each for each in objects(wire.body, "messages") if each[1].get("role") != "system")
    return (list(run) for _, run in groupby(messages, lambda each: each[1].get("role")))


@rule(
    "result-without-call",
    "The number of toolResult blocks exceeds the number of toolUse blocks of previous turn.",
    TRIMMED,
    source="Just-Curieous/Curie#16",
)
def _(wire: WireRequest) -> Found:
    for before, turn in pairwise([[], *_turns(wire)]):
        ids = [call.get("toolUseId") for _, call in _of_kind("toolUse", *before)]
        results = _of_kind("toolResult", *turn) if turn[0][1].get("role") == "user" else []
        yield from (each for each in results if each[1].get("toolUseId") not in ids)


@rule(
    "call-without-result",
    "Expected toolResult blocks in the next message for these Ids.",
    f"{UNANSWERED}. All the results must be in one message",
    source="genkit-ai/aws-bedrock-js-plugin#664",
)
def _(wire: WireRequest) -> Found:
    for turn, after in pairwise([*_turns(wire), []]):
        ids = [result.get("toolUseId") for _, result in _of_kind("toolResult", *after[:1])]
        yield from (each for each in _of_kind("toolUse", *turn) if each[1].get("toolUseId") not in ids)


@rule(
    "calls-without-tools",
    "The toolConfig field must be defined when using toolUse and toolResult content blocks.",
    "The bot may leave the tools out of a last call, or of a summary, whose history has calls",
    source="langgenius/dify#17545",
)
def _(wire: WireRequest) -> Found:
    is_kept_by_the_server = ":prompt/" in wire.body["model"]
    return [] if wire.body.get("toolConfig") or is_kept_by_the_server else _all("toolUse", wire)


@rule(
    "empty-message",
    "The content field in the Message object is empty. Add a ContentBlock object to the content field.",
    "The bot may keep an empty answer in its history",
    source="earendil-works/pi#3443",
)
def _(wire: WireRequest) -> Found:
    return (each for each in objects(wire.body, "messages") if not each[1].get("content"))


@rule(
    "blank-text",
    "The text field in the ContentBlock object is blank. Add text to the text field, and try again.",
    "The bot may add a text block even when the answer had no text",
    source="earendil-works/pi#4975",
)
def _(wire: WireRequest) -> Found:
    # Some models put white space before a call, and may be sent it back.
    is_strict = anthropic.TABLE.is_own(wire)
    return ((place, text) for place, text in _all("text", wire) if not (text.strip() if is_strict else text))


@rule(
    "arguments-not-an-object",
    "The format of the value at `toolUse.input` is invalid. Provide a json object for the field.",
    "The bot may join the pieces of a streamed call, and send them back as text",
    source="vercel/ai#19023",
)
def _(wire: WireRequest) -> Found:
    return (each for each in _all("toolUse", wire) if not wire.are_arguments(each[1].get("input")))


@rule(
    "result-not-an-object",
    "The format of the value at `toolResult.content.json` is invalid. Provide a json object for the field.",
    "Put the list or the value in an object, or send it as text",
    source="sigoden/aichat#1550",
)
def _(wire: WireRequest) -> Found:
    parts = (part for place, result in _all("toolResult", wire) for part in objects(result, "content", place))
    return (each for each in parts if not isinstance(each[1].get("json", {}), dict))


@rule(
    "empty-error-result",
    "The content field of a toolResult cannot be empty when status value is error.",
    "Say what went wrong in the result",
    source="aws-samples/sample-multi-agent-orchestration-chat-on-agentcore#15",
)
def _(wire: WireRequest) -> Found:
    return (
        each for each in _all("toolResult", wire) if each[1].get("status") == "error" and not each[1].get("content")
    )


@rule(
    "tool-name",
    "A tool's name must satisfy regular expression pattern [a-zA-Z0-9_-]+, and have at most 64 characters.",
    MISNAMED,
    source="botocore/data/bedrock-runtime/2023-09-30/service-2.json",
)
def _(wire: WireRequest) -> Found:
    tools = objects(wire.body.get("toolConfig") or {}, "tools", "toolConfig")
    named = ((place, name) for place, tool in tools if (name := at(tool, "toolSpec", "name")))
    return (each for each in named if not re.fullmatch("[a-zA-Z0-9_-]{1,64}", each[1]))


@rule(
    "thinking-dropped",
    "Expected `thinking` or `redacted_thinking`. When thinking is enabled, the last assistant turn must start with it.",
    REBUILT,
    source="deepset-ai/haystack-core-integrations#2146",
)
def _(wire: WireRequest) -> Found:
    return anthropic.dropped_thinking(as_anthropic(wire)) if anthropic.TABLE.is_own(wire) else []


@rule(
    "forced-tool-with-thinking",
    "Thinking may not be enabled when tool_choice forces tool use.",
    "Structured output may be forcing a tool. Turn thinking off for this call",
    source="pydantic_ai/models/anthropic/_thinking_type.py",
)
def _(wire: WireRequest) -> Found:
    choice = at(wire.body, "toolConfig", "toolChoice") or {}
    if choice.keys() & {"any", "tool"} and anthropic.TABLE.is_own(wire) and anthropic.is_thinking(as_anthropic(wire)):
        yield "toolConfig.toolChoice", choice
