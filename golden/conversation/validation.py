"""Turns plain data into typed data, with errors that name the place and the remedy."""

import re
from typing import Any

import msgspec
from msgspec import inspect

from golden.values import Json, suggestion

_NUMBERED = {"turns": "turn", "script": "step", "steps": "standing step"}
_TYPE_NAMES = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false", "array": "a list"}


def validate[T](data: Json, kind: type[T]) -> T:
    """Convert data to a type. Raises ValueError with a message for the file's author."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        # msgspec gives the path only as part of its message.
        message, _, path = str(error).partition(" - at `$")
        keys = re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", path)
        steps = [name or index for name, index in keys]
        place = _place(steps)
        raise ValueError((f"{place}: " if place else "") + _explain(message, _types_at(kind, steps))) from None
    except UnicodeEncodeError as error:
        raise ValueError(f"{error.object!r} holds half of a character. Retype it") from None


def _place(steps: list[str]) -> str:
    words: list[str] = []
    for step in steps:
        if step.isdigit():
            name = words.pop() if words and words[-1] in _NUMBERED else ""
            words.append(f"{_NUMBERED.get(name, 'item')} {int(step) + 1}")
        elif step != "...":
            words.append(step)
    return ", ".join(words)


def _explain(message: str, types: list[Any]) -> str:
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", message, re.DOTALL):
        known = [field.encode_name for kind in types for field in getattr(kind, "fields", ())]
        return f"unknown key {unknown[1]!r}. {suggestion(unknown[1], known)}"
    if unknown := re.fullmatch(r"Invalid enum value (.*)", message, re.DOTALL):
        known = [str(value) for kind in types for value in getattr(kind, "values", ())]
        word = unknown[1].strip("'")
        return f"unknown value {unknown[1]}. {suggestion(word, known)}"
    if missing := re.fullmatch(r"Object missing required field `(.*)`", message):
        return f"the key {missing[1]!r} is missing. Add it."
    if message.startswith("Expected `"):
        return re.sub(r"`(.*?)`", _name_types, message).replace("Expected", "expected") + ". Correct the value."
    return message if message.endswith("?") else f"{message}."


def _name_types(match: re.Match[str]) -> str:
    names = match[1].split(" | ")
    wanted = [name for name in names if name != "null"] or names
    return " or ".join("an object" if name == "object" else _TYPE_NAMES.get(name, name) for name in wanted)


def _types_at(kind: type, steps: list[str]) -> list[Any]:
    """Return the types that a value at this path may have."""
    types: list[Any] = [inspect.type_info(kind)]
    for step in steps:
        inner = [field.type for kind in types for field in getattr(kind, "fields", ()) if field.encode_name == step]
        if step.isdigit() or step == "...":
            inner = [getattr(kind, "item_type", None) or getattr(kind, "value_type", None) for kind in types]
        types = [member for kind in inner for member in _members(kind)]
    return types


def _members(kind: Any) -> list[Any]:
    """List the members of a union, and those of any union within it."""
    return [member for each in kind.types for member in _members(each)] if hasattr(kind, "types") else [kind]
