"""Makes up a plain value that matches a JSON Schema."""

import math

from msgspec import UNSET

from golden.conversation.prompts.renames import named_tools, schema_of
from golden.conversation.transcript import Prompt
from golden.providers.fit import Demands, as_json_schema
from golden.values import Json, Object, at

_DEEPEST = 12
_LONGEST = 1000
_FORMATS = {
    "date": "2025-01-06",
    "date-time": "2025-01-06T09:00:00Z",
    "time": "09:00:00Z",
    "duration": "P1D",
    "email": "someone@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


def example_for(prompt: Prompt, demands: Demands) -> Json:
    """Return the `json` of a step that fits a request, or UNSET if the request does not ask for structured output."""
    schema = schema_of(named_tools(prompt).get(demands.output_tool or "", {})) or demands.schema
    return example(schema or {"type": "object"}) if schema or demands.forced else UNSET


def example(schema: Json) -> Json:
    """Make a value for a schema, in which an object gets only its required keys.

    The value may not match a `pattern`, so check it with `fit.errors`.
    """
    schema = as_json_schema(schema)
    return _example(schema, schema, 0)


def _example(schema: Json, root: Json, depth: int) -> Json:
    def inner(each: Json) -> Json:
        return _example(each, root, depth + 1)

    match schema if depth < _DEEPEST else None:
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"$ref": str(path)}:
            return inner(at(root, *path.split("/")[1:]))
        case {"anyOf": [*choices]} | {"oneOf": [*choices]} | {"allOf": [*choices]} if choices:
            return inner(next((each for each in choices if each != {"type": "null"}), None))
        case {"type": [*types]}:
            return inner(schema | {"type": next((each for each in types if each != "null"), "null")})
        case {"type": "object"} | {"properties": _}:
            properties, required = schema.get("properties"), schema.get("required")
            known = properties if isinstance(properties, dict) else {}
            return {
                str(key): inner(known.get(str(key), {})) for key in (required if isinstance(required, list) else ())
            }
        case {"type": "array"}:
            first = list(map(inner, prefix)) if isinstance(prefix := schema.get("prefixItems"), list) else []
            return first + [inner(schema.get("items", {}))] * (int(_bound(schema, "minItems", 0)) - len(first))
        case {"type": "integer" | "number" as kind}:
            low = max(_bound(schema, "minimum", -math.inf), _bound(schema, "exclusiveMinimum", -math.inf) + 1)
            high = min(_bound(schema, "maximum", math.inf), _bound(schema, "exclusiveMaximum", math.inf) - 1)
            value = min(max(1, low), high) if low <= high else (low + high) / 2
            return math.ceil(value) if kind == "integer" else value
        case {"type": "boolean"}:
            return True
        case None | {"type": "null"}:
            return None
    known = schema if isinstance(schema, dict) else {}
    text = "ok".ljust(int(_bound(known, "minLength", 0)), "k")[: int(_bound(known, "maxLength", _LONGEST))]
    return _FORMATS.get(str(known.get("format")), text)


def _bound(schema: Object, key: str, default: float) -> float:
    value: float = schema[key] if type(schema.get(key)) in (int, float) else default
    return min(value, _LONGEST) if key.endswith(("Items", "Length")) else value
