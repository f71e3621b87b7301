"""What OpenAI's Chat Completions refuses."""

import re
import sys
from collections.abc import Iterable, Iterator

from golden.providers.refusals.table import MISNAMED, TRIMMED, UNANSWERED, Found, Table, objects, schemas
from golden.providers.wire import WireRequest
from golden.values import Json, Object, strings

OWN_MODELS = r"(ft:)?(gpt-[3-9]|gpt-audio|chatgpt-|o[1-9](?![^-]))[^/]*"
TABLE = Table(OWN_MODELS)
rule = TABLE.rule

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_PARTS = ("text", "image_url", "input_audio", "file", "refusal", "audio")
_RANGES = {"temperature": (0, 2), "top_p": (0, 1), "frequency_penalty": (-2, 2), "presence_penalty": (-2, 2)}
_RANGES |= {"max_output_tokens": (16, sys.maxsize)}


def _rounds(wire: WireRequest) -> Iterator[tuple[str, Object, list[tuple[str, Object]]]]:
    """Yield each message with the tool results that follow it. Results at the very start get an empty message."""
    last: Object = {}
    place, results = "", list[tuple[str, Object]]()
    for at, message in objects(wire.body, "messages"):
        if message.get("role") == "tool":
            results.append((at, message))
        else:
            yield place, last, results
            place, last, results = at, message, []
    yield place, last, results


def _functions(wire: WireRequest) -> Iterator[tuple[str, Object]]:
    yield from objects(wire.body, "functions")
    yield from ((f"{at}.function", tool["function"]) for at, tool in objects(wire.body, "tools") if "function" in tool)


@rule(
    "result-without-call",
    "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'.",
    TRIMMED,
    source="microsoft/autogen#3178",
    everywhere=True,
)
def _(wire: WireRequest) -> Found:
    for _, message, results in _rounds(wire):
        if results:
            ids = [call.get("id") for _, call in objects(message, "tool_calls")]
            yield from ((at, result) for at, result in results if result.get("tool_call_id") not in ids)


@rule(
    "call-without-result",
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.",
    UNANSWERED,
    source="BerriAI/litellm#10083",
    everywhere=True,
)
def _(wire: WireRequest) -> Found:
    for place, message, results in _rounds(wire):
        if calls := objects(message, "tool_calls", place):
            ids = [result.get("tool_call_id") for _, result in results]
            yield from ((at, call) for at, call in calls if call.get("id") not in ids)


@rule(
    "empty-tool-calls",
    "Invalid 'tool_calls': empty array. Expected an array with minimum length 1.",
    "Leave the key out when there are no calls",
    source="openai/openai-python#2061",
    code="empty_array",
    itemwise=True,
)
def _(wire: WireRequest) -> Found:
    return (each for each in objects(wire.body, "messages") if each[1].get("tool_calls") == [])


@rule(
    "no-messages",
    "Invalid 'messages': empty array. Expected an array with minimum length 1.",
    "The history may have been trimmed to nothing",
    source="CopilotKit/CopilotKit#529",
    code="empty_array",
)
def _(wire: WireRequest) -> Found:
    return [] if wire.body["messages"] else [("messages", [])]


@rule(
    "null-content",
    "Invalid value for 'content': expected a string, got null.",
    "A tool or an answer may have given None",
    source="langchain-ai/langchainjs#4153",
    itemwise=True,
)
def _(wire: WireRequest) -> Found:
    for place, message in objects(wire.body, "messages"):
        if message.get("content") is None and message.get("role") in ("system", "developer", "user", "tool"):
            yield place, message


@rule(
    "content-not-text",
    "Invalid type for 'content': expected one of a string or array of objects.",
    "A tool's result may need `json.dumps`",
    source="openai/types/chat/chat_completion_tool_message_param.py",
    code="invalid_type",
    itemwise=True,
)
def _(wire: WireRequest) -> Found:
    for place, message in objects(wire.body, "messages"):
        content = message.get("content")
        is_parts = isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)
        if not (is_parts or isinstance(content, str | None)):
            yield place, message


@rule(
    "unsupported-role-or-part",
    "Invalid value: this model does not support that role or type of content.",
    "The message may be in the shape of another API, or meant for another model",
    source="openai/types/chat/chat_completion_message_param.py",
    code="invalid_value",
    itemwise=True,
)
def _(wire: WireRequest) -> Found:
    roles = _ROLES[2:] if wire.body["model"].startswith(("o1-mini", "o1-preview")) else _ROLES
    for place, message in objects(wire.body, "messages"):
        if message.get("role") not in roles:
            yield place, message
        for at, part in objects(message, "content", place):
            if part.get("type") not in _PARTS or (part["type"] == "input_audio" and "audio" not in wire.body["model"]):
                yield at, part


@rule(
    "stream-options-without-stream",
    "The 'stream_options' parameter is only allowed when 'stream' is enabled.",
    "Pass it only when streaming",
    source="openai/types/chat/completion_create_params.py",
)
def _(wire: WireRequest) -> Found:
    options = wire.body.get("stream_options")
    return [("stream_options", options)] if options is not None and not wire.body.get("stream") else []


@rule(
    "tool-choice-without-tools",
    "'tool_choice' and 'parallel_tool_calls' are only allowed when 'tools' are specified.",
    "Pass them only when there are tools",
    source="openai/swarm#30",
)
def _(wire: WireRequest) -> Found:
    keys = () if wire.body.get("tools") else ("tool_choice", "parallel_tool_calls")
    return ((key, wire.body[key]) for key in keys if wire.body.get(key) is not None)


@rule(
    "tool-name",
    "Invalid function name: it does not match the pattern '^[a-zA-Z0-9_-]{1,64}$'.",
    MISNAMED,
    source="openai/types/shared_params/function_definition.py",
    code="invalid_value",
    itemwise=True,
)
def _(wire: WireRequest) -> Found:
    return (
        (at, each["name"]) for at, each in _functions(wire) if not re.fullmatch("[a-zA-Z0-9_-]{1,64}", each["name"])
    )


@rule(
    "too-many-tools",
    "Invalid 'tools': array too long. Expected an array with maximum length 128.",
    "Offer fewer at a time",
    source="julep-ai/julep#330",
    code="array_above_max_length",
)
def _(wire: WireRequest) -> Found:
    return objects(wire.body, "tools")[128:]


@rule(
    "strict-schema",
    "Invalid schema: 'additionalProperties' must be false, and 'required' must include every key in properties.",
    "Make each optional property required and nullable, or turn `strict` off",
    source="langchain-ai/langchain#32879",
    code="invalid_function_parameters",
    itemwise=True,
)
def _(wire: WireRequest) -> Found:
    output = (wire.body.get("response_format") or {}).get("json_schema") or {}
    return loose_schemas([*_functions(wire), ("response_format.json_schema", output)])


def loose_schemas(holders: Iterable[tuple[str, Object]]) -> Found:
    for place, holder in holders:
        key = "schema" if "schema" in holder else "parameters"
        for at, schema in schemas(holder.get(key), f"{place}.{key}") if holder.get("strict") else ():
            optional = set(schema.get("properties") or ()) - set(schema.get("required") or ())
            if schema.get("type") == "object" and (optional or schema.get("additionalProperties") is not False):
                yield at, schema


@rule(
    "array-without-items",
    "Invalid schema: array schema missing items.",
    "Annotate the parameter as `list[str]` or the like, and not as `list`",
    source="modelscope/ms-agent#610",
    code="invalid_function_parameters",
    itemwise=True,
)
def _(wire: WireRequest) -> Found:
    for place, function in _functions(wire):
        found = schemas(function.get("parameters"), f"{place}.parameters")
        yield from (
            each for each in found if each[1].get("type") == "array" and not each[1].keys() & {"items", "prefixItems"}
        )


@rule(
    "json-mode-without-the-word",
    "'messages' must contain the word 'json' in some form, to use 'response_format' of type 'json_object'.",
    "Ask for JSON in the prompt",
    source="https://learn.microsoft.com/en-us/azure/ai-foundry/openai/how-to/json-mode",
)
def _(wire: WireRequest) -> Found:
    wanted: Json = wire.body.get("response_format") or {}
    if wanted.get("type") == "json_object" and not any(
        "json" in text.lower() for text in strings(wire.body["messages"])
    ):
        yield "response_format", wanted


def out_of_range(wire: WireRequest) -> Found:
    numbers = ((key, wire.body[key], *limits) for key, limits in _RANGES.items() if wire.body.get(key) is not None)
    return ((key, value) for key, value, least, most in numbers if not least <= value <= most)


OUT_OF_RANGE = "number-out-of-range", "Invalid value: a number is outside its range.", "Correct the setting"
rule(*OUT_OF_RANGE, source="openai/types/chat/completion_create_params.py", code="invalid_value")(out_of_range)
