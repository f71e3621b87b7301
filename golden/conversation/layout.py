"""Lays a conversation out as text. Line breaks follow structure, never width, so an edit reflows nothing round it."""

import json
import re
from collections.abc import Callable

from golden.values import Json, Object

Layout = Callable[[Json], str]

# What a reviewer could not see, or an editor would mangle. The joiners and marks that scripts need are left alone.
_INVISIBLE = re.compile(
    "[\x7f-\xa0\xad\u2000-\u200b\u2028-\u202f\u205f-\u206f\ud800-\udfff\ufeff\ufff9-\uffff\U000e0000-\U000e007f]"
)
_MANY_FIELDS = 8
_scalar = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class Number(str):
    """A number with the spelling that its author gave it."""


def render(data: Object) -> str:
    return _visible(
        _block(data, _value, turns=_each(_turn), script=_script, stubs=_each(_stub), prompts=_each(_prompt))
    )


def render_prompt(prompt: Object) -> str:
    return _visible(_prompt(prompt))


def render_value(value: Json) -> str:
    return _visible(_value(value))


def _visible(text: str) -> str:
    return _INVISIBLE.sub(lambda match: json.dumps(match[0])[1:-1], text) + "\n"


def _turn(turn: Object) -> str:
    return _block(
        turn,
        _value,
        script=_script,
        sent=_sent,
        called=_each(_inline),
        changed=_each(_inline),
        judged=_each(_inline),
        stubs=_each(_stub),
        reply=_each(_value),
    )


def _script(steps: Json) -> str:
    is_long = steps and (len(steps) > 1 or _has_raw(steps[0]))
    return _block(steps, _step) if is_long else _inline(steps)


def _step(step: Json) -> str:
    return _block(step, _inline, raw=_each(_each(_each(_inline)))) if _has_raw(step) else _inline(step)


def _has_raw(step: Json) -> bool:
    return isinstance(step, dict) and "raw" in step


def _stub(value: Json) -> str:
    return _block(value, _inline) if isinstance(value, list) else _inline(value)


def _sent(requests: Json) -> str:
    return _unbroken(requests, _request) if len(requests) == 1 else _block(requests, _request)


def _request(entries: list[Json]) -> str:
    messages = [entry for entry in entries if isinstance(entry, dict) and not {"...", "prompt", "steps"} & entry.keys()]
    return _block(entries, _message) if len(messages) > 1 else _unbroken(entries, _message)


def _message(message: Json) -> str:
    """Write a message, with a line for each line of its text and for each field of a result that is JSON."""

    def content(value: Json) -> str:
        if isinstance(value, dict):
            return _unbroken(value, _inline, json=_result)
        return _block(value, _inline) if isinstance(value, list) and len(value) > 1 else _inline(value)

    return _unbroken(message, content, json=_result, steps=_inline)


def _result(value: Json) -> str:
    if isinstance(value, dict):
        return _block(value, _field) if len(value) > 1 else _unbroken(value, _result)
    return _field(value)


def _field(value: Json) -> str:
    """Write a value on one line, unless it holds several objects or lists, or is an object with many fields."""
    items = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
    is_table = sum(isinstance(item, dict | list) for item in items) > 1
    return (
        _block(value, _inline)
        if is_table or (isinstance(value, dict) and len(items) > _MANY_FIELDS)
        else _inline(value)
    )


def _prompt(prompt: Object) -> str:
    if "shared" in prompt or "edits" in prompt:
        return _unbroken(prompt, _inline, edits=_each(_edit), instead=_prompt)
    return _block(prompt, _value, system=_each(_inline), tools=_each(_tool))


def _edit(edit: Json) -> str:
    is_long = isinstance(edit, dict) and any(isinstance(each, dict | list) and len(each) > 2 for each in edit.values())
    return _block(edit, lambda value: _block(value, _value)) if is_long else _inline(edit)


def _tool(tool: Object) -> str:
    return _block(tool, _value, description=_each(_inline))


def _value(value: Json) -> str:
    """Write a value on one line, unless it holds an object."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    nested = (inner for item in items for inner in (item if isinstance(item, list) else [item]))
    return _block(value, _value) if any(isinstance(item, dict | list) and item for item in nested) else _inline(value)


def _each(layout: Layout) -> Layout:
    return lambda value: _block(value, layout)


def _block(value: Json, layout: Layout, **by_key: Layout) -> str:
    """Write a list or an object with one item on each line."""
    if not value or not isinstance(value, dict | list):
        return _inline(value)
    if isinstance(value, dict):
        brackets, items = "{}", [f"{_scalar(key)}: {by_key.get(key, layout)(item)}" for key, item in value.items()]
    else:
        brackets, items = "[]", [layout(item) for item in value]
    return brackets[0] + ("\n" + ",\n".join(items)).replace("\n", "\n  ") + "\n" + brackets[1]


def _unbroken(value: Json, layout: Layout, **by_key: Layout) -> str:
    """Write a list or an object with no line breaks of its own, round items that may have some."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_scalar(key)}: {by_key.get(key, layout)(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(layout, value)) + "]" if isinstance(value, list) else _inline(value)


def _inline(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join([f"{_scalar(key)}: {_inline(item)}" for key, item in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ", ".join([_inline(item) for item in value]) + "]"
    return value if isinstance(value, Number) else _scalar(value)
