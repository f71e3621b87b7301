"""Says whether a step is an answer that its request allows: the tool is offered, and the JSON matches its schema."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import UNSET
lazy import jsonschema_rs

from golden.conversation.prompts.renames import named_tools, schema_of
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step, ToolStep
from golden.values import Json, Object, fingerprint, parse

_TYPES = ("OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "NULL")
_KEPT_BY_THE_SERVER = {"prompt", "cachedContent", "cached_content"}  # Settings that may bring tools with them.


class Demands(NamedTuple):
    """What a request demands of its answer."""

    forced: list[str] | None = None  # It must call one of these tools. If the list is empty, it must call none.
    schema: Json = None  # That of its text, if that must be JSON.

    @property
    def output_tool(self) -> str | None:
        """The tool through which the request asks for structured output. Frameworks list that one last."""
        return self.forced[-1] if self.forced else None


class Misfit(NamedTuple):
    kind: Literal["tool_not_offered", "tool_not_allowed", "tool_forced", "args_against_schema", "json_against_schema"]
    facts: Object
    rule: str = ""  # Which part of a schema it breaks.


def any_tool(prompt: Prompt) -> list[str] | None:
    """Return the tools among which a request forces a choice, unless one has no name, as when the server runs it."""
    names = list(named_tools(prompt))
    return names if names and len(names) >= len(prompt.get("tools", ())) else None


def misfit(step: Step, request: Request, demands: Demands, *, knows_tools: bool = True) -> Misfit | None:
    """Say how a step does not fit its request. An error, a refusal and an empty or stopped answer fit any."""
    if step.error is not None or step.refusal is not None:
        return None
    if calls := step.calls(demands.output_tool):
        return next((each for call in calls for each in _call_misfits(call, request, demands, knows_tools)), None)
    if step.stop is not None or not (step.said or step.json is not UNSET):
        return None
    tools = named_tools(request.prompt)
    if demands.forced and all(name in tools and "type" not in tools[name] for name in demands.forced):
        return Misfit("tool_forced", {"tools": demands.forced})
    if demands.schema is None:
        return None
    try:
        value = parse(step.said or "") if step.json is UNSET else step.json
    except ValueError, RecursionError:
        return None  # It says nothing of the schema, and tests how the bot takes an answer that it cannot parse.
    return next(
        (Misfit("json_against_schema", {"reason": why}, rule) for why, rule in errors(demands.schema, value)), None
    )


def errors(schema: Json, value: Json) -> Iterator[tuple[str, str]]:
    """Yield each way in which a value breaks a schema, with the place of that rule. A bad schema demands nothing."""
    with suppress(ValueError):
        if isinstance(schema, dict) and (validator := _validator(fingerprint(schema))):
            for error in validator.iter_errors(value):
                place = ".".join(map(str, error.instance_path))
                yield f"{place}: " * bool(place) + error.message, fingerprint(error.schema_path)


def as_json_schema(schema: Json) -> Json:
    """Convert the OpenAPI dialect that Gemini takes, with its types in capitals and `nullable`."""
    if isinstance(schema, list):
        return list(map(as_json_schema, schema))
    if not isinstance(schema, dict):
        return schema
    found = {"anyOf" if key == "any_of" else key: as_json_schema(item) for key, item in schema.items()}
    if found.get("type") in _TYPES:
        found["type"] = found["type"].lower()
    return {"anyOf": [found, {"type": "null"}]} if found.get("nullable") is True else found


def _call_misfits(call: ToolStep, request: Request, demands: Demands, knows_tools: bool) -> Iterator[Misfit]:
    prompt, tools = request.prompt, named_tools(request.prompt)
    if call.tool not in tools:
        unread = [prompt.get("tools"), [each for each in request.messages if "raw" in each]]
        may_be_offered = f'"name":{fingerprint(call.tool)}' in fingerprint(unread)
        if knows_tools and not may_be_offered and _KEPT_BY_THE_SERVER.isdisjoint(prompt.get("settings", ())):
            yield Misfit("tool_not_offered", {"tool": call.tool, "tools": list(tools)})
    elif demands.forced is not None and call.tool not in demands.forced:
        yield Misfit("tool_not_allowed", {"tool": call.tool})
    elif not isinstance(call.args, str):
        for reason, rule in errors(schema_of(tools[call.tool]), call.args):
            yield Misfit("args_against_schema", {"tool": call.tool, "reason": reason}, rule)


@lru_cache(maxsize=256)
def _validator(schema: str) -> jsonschema_rs.Validator | None:
    """Compile a schema, or return None for a bad one. `offline` keeps it from fetching what a `$ref` names."""
    with suppress(ValueError, jsonschema_rs.ReferencingError):
        return jsonschema_rs.validator_for(as_json_schema(parse(schema)), offline=True, validate_formats=False)
    return None
