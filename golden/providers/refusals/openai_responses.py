"""What OpenAI's Responses refuses. A request's `input` here includes the stored history that it names."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from golden.providers.refusals.openai_chat import OUT_OF_RANGE, OWN_MODELS, loose_schemas, out_of_range
from golden.providers.refusals.table import MISNAMED, REBUILT, TRIMMED, UNANSWERED, Found, Table, objects
from golden.providers.wire import WireRequest
from golden.values import Object

TABLE = Table(OWN_MODELS)
rule = TABLE.rule

_PREFIXES = {"function_call": "fc", "reasoning": "rs"}


def _items(wire: WireRequest, *kinds: str) -> Iterator[tuple[str, Object]]:
    """Yield the items, or those of these types. One from the stored history has no place in the request."""
    given = wire.as_sent.get("input", [])
    stored = len(wire.body["input"]) - (len(given) if isinstance(given, list) else 1)
    for number, (_, item) in enumerate(objects(wire.body, "input"), -stored):
        if not kinds or item.get("type") in kinds:
            yield f"input[{number}]" if number >= 0 else "the previous response", item


@rule(
    "result-without-call",
    "No tool call found for function call output.",
    TRIMMED,
    source="continuedev/continue#10092",
    everywhere=True,
)
def _(wire: WireRequest) -> Found:
    if wire.body.get("previous_response_id") or wire.body.get("conversation") or any(_items(wire, "item_reference")):
        return  # The call may be in a history that golden does not have.
    calls = [item.get("call_id") for _, item in _items(wire) if str(item.get("type")).endswith("_call")]
    yield from (each for each in _items(wire, "function_call_output") if each[1].get("call_id") not in calls)


@rule(
    "call-without-result",
    "No tool output found for function call.",
    UNANSWERED,
    source="bytedance/trae-agent#245",
    everywhere=True,
)
def _(wire: WireRequest) -> Found:
    results = {item.get("call_id") for _, item in _items(wire) if str(item.get("type")).endswith("_output")}
    if not any(_items(wire, "item_reference")):
        yield from (each for each in _items(wire, "function_call") if each[1].get("call_id") not in results)


@rule(
    "item-without-reasoning",
    "An item was provided without its required 'reasoning' item.",
    "The bot, or a hand-off's filter, may keep only some types of item. Send back all of them, or leave out the ids",
    source="continuedev/continue#10018",
)
def _(wire: WireRequest) -> Found:
    ids = {None, *(item.get("id") for _, item in _items(wire, "reasoning"))}
    return (each for each in _items(wire) if wire.memory.get(("reasoning before", each[1].get("id"))) not in ids)


@rule(
    "reasoning-without-item",
    "An item of type 'reasoning' was provided without its required following item.",
    "The history may have been trimmed, filtered or rebuilt. Send the whole `output` back, with its ids",
    source="mastra-ai/mastra#11103, vercel/ai#7099",
)
def _(wire: WireRequest) -> Found:
    items = list(_items(wire))
    for (place, item), (_, following) in zip_longest(items, items[1:], fillvalue=("", {"role": "user"})):
        is_rebuilt = ("item", item.get("id")) in wire.memory and not following.get("id")  # A stored pair goes by ids.
        is_left = is_rebuilt or following.get("role") in ("user", "system", "developer")
        if item.get("type") == "reasoning" and is_left and wire.memory.get(("has following", item.get("id"))):
            yield place, item


@rule(
    "reasoning-not-stored",
    "Item not found. Items are not persisted when 'store' is set to false.",
    f"It needs its `encrypted_content`, and a reference will not do. {REBUILT}",
    source="anomalyco/opencode#7724",
)
def _(wire: WireRequest) -> Found:
    for place, item in _items(wire, "reasoning", "item_reference"):
        if ("not stored", item.get("id")) in wire.memory and not (item.get("encrypted_content") or wire.is_format_1):
            yield place, item


@rule(
    "null-status",
    "Unknown parameter: 'status'.",
    "`model_dump()` adds it to a reasoning item. Pass `exclude_none=True`",
    source="openai/openai-python#3008",
    code="unknown_parameter",
)
def _(wire: WireRequest) -> Found:
    return (each for each in _items(wire, "reasoning") if each[1].get("status", "") is None)


@rule(
    "item-id-prefix",
    "Invalid 'id': expected an ID that begins with the prefix of the item's type, such as 'fc'.",
    "The bot may give a call's `call_id` as its `id`",
    source="BigPizzaV3/CodexPlusPlus#1796",
    code="invalid_value",
)
def _(wire: WireRequest) -> Found:
    named = (each for each in _items(wire, *_PREFIXES) if each[1].get("id"))
    return ((place, item) for place, item in named if not item["id"].startswith(_PREFIXES[item["type"]]))


@rule(
    "duplicate-item",
    "Duplicate item found with this id.",
    "The bot may add an answer twice, or send the history as well as `previous_response_id`",
    source="continuedev/continue#10723",
)
def _(wire: WireRequest) -> Found:
    seen = set()
    for place, item in _items(wire):
        if item.get("id") and item["id"] in seen:
            yield place, item
        seen.add(item.get("id"))


@rule(
    "previous-response-not-found",
    "Previous response with this id not found.",
    "That response may have been made with `store=False`, or the id may be an item's",
    source="maximhq/bifrost#2441",
    code="previous_response_not_found",
)
def _(wire: WireRequest) -> Found:
    named = wire.body.get("previous_response_id") or ""  # It is gone from the body if it was found.
    if ("not stored", named) in wire.memory or re.match("(msg|fc|rs|call)_", named):
        yield "previous_response_id", named


@rule(
    "previous-response-with-conversation",
    "'previous_response_id' cannot be used together with 'conversation'.",
    "Use one or the other",
    source="openai/types/responses/response_create_params.py",
)
def _(wire: WireRequest) -> Found:
    if wire.as_sent.get("previous_response_id") and wire.body.get("conversation"):
        yield "conversation", wire.body["conversation"]


@rule(
    "tool-name",
    "Invalid tool name: it does not match the pattern '^[a-zA-Z0-9_-]+$'.",
    MISNAMED,
    source="openai/openai-dotnet#441",
    code="invalid_value",
    itemwise=True,
)
def _(wire: WireRequest) -> Found:
    named = ((place, tool["name"]) for place, tool in objects(wire.body, "tools") if tool.get("type") == "function")
    return (each for each in named if not re.fullmatch("[a-zA-Z0-9_-]+", each[1]))


@rule(
    "strict-schema",
    "Invalid schema: 'additionalProperties' must be false, and 'required' must include every key in properties.",
    "Make each optional property required and nullable, or turn `strict` off",
    source="mavam/pi-web-providers#14",
    code="invalid_json_schema",
    itemwise=True,
)
def _(wire: WireRequest) -> Found:
    return loose_schemas(
        [*objects(wire.body, "tools"), ("text.format", (wire.body.get("text") or {}).get("format") or {})]
    )


rule(*OUT_OF_RANGE, source="earendil-works/pi#6265, and the SDK's response_create_params.py", code="invalid_value")(
    out_of_range
)
