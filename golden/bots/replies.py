"""Turns what a bot returns into JSON, or says why it cannot."""

import dataclasses
import enum
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Set
from functools import partial
from itertools import chain
from pathlib import PurePath
from typing import Any

import msgspec

from golden.bots.frameworks import LIBRARIES
from golden.frames import is_library
from golden.providers.answers import Answer
from golden.providers.messages import blob
from golden.values import Json, fingerprint

MAX_NESTING = 60
_UNRECORDED = ("golden.", *(name for each in LIBRARIES if not each.records_classes for name in each.modules))


class NotJson(Exception):
    pass


class _TooDeep(NotJson):
    pass


def to_json(value: Any, depth: int = 0) -> Json:
    """Return a copy, so that the bot's later changes to the value do not reach the transcript."""
    if type(value) in (str, int, bool) or value is None:
        return value
    if depth > MAX_NESTING:
        raise _TooDeep(f"a value that holds itself, or is nested more than {MAX_NESTING} deep")
    if type(value) is dict and {*map(type, value), *map(type, value.values())} == {str}:
        return value.copy()  # As most messages of a long history are.
    return _convert(value, partial(to_json, depth=depth + 1))


def _convert(value: Any, inner: Callable[[Any], Json]) -> Json:
    if isinstance(value, float):
        if not math.isfinite(value):
            raise NotJson(f"the number {value}")
        return float(value)
    if isinstance(value, Mapping):
        converted = {key_text(key): inner(item) for key, item in value.items()}
        if len(converted) < len(value):
            raise NotJson("a dict with keys that are the same as text")
        return converted
    if isinstance(value, list | tuple | Set):
        items = [inner(item) for item in value]
        return sorted(items, key=fingerprint) if isinstance(value, Set) else items
    return inner(simplify(value))


def to_reply(value: Any) -> Json:
    return to_json(content(value))


def lost_classes(value: Any) -> list[str]:
    """Name the classes that JSON loses: `Approve(7)` is not `Reject(7)`, nor is an SDK's answer its text."""
    if type(value) is str:
        return []
    if content(value) is not value:
        return [f"an answer of {type(value).__module__.partition('.')[0]}"]
    try:
        return _classes_in(value, set())
    except _TooDeep:  # `to_json` has refused it too, or shown it by its type.
        return []


def _classes(parts: Iterable[Any], holders: set[int]) -> list[str]:
    """List the classes of the parts in order. Parts that are all alike count once, so a longer list is no change."""
    each = [_classes_in(part, holders) for part in parts]
    return list(chain(*(each[:1] if all(classes == each[0] for classes in each) else each)))


def _classes_in(value: Any, holders: set[int]) -> list[str]:
    kind = type(value)
    if kind in (str, int, float, bool) or (kind.__module__.startswith(_UNRECORDED) and not _is_the_bots_own(kind)):
        return []
    if id(value) in holders or len(holders) > MAX_NESTING:
        raise _TooDeep
    holders = holders | {id(value)}
    if (fields := _fields(value)) is not None:
        return [kind.__name__, *_classes([getattr(value, field, None) for field in fields], holders)]
    if isinstance(value, Mapping):
        return _classes([value[key] for key in sorted(value, key=str)], holders)
    return _classes(value, holders) if isinstance(value, list | tuple) else []


def _fields(value: Any) -> Iterable[str] | None:
    """Return its fields if it is a record: of dataclasses, pydantic, attrs or msgspec, or a named tuple."""
    kind = type(value)
    if hasattr(kind, "__attrs_attrs__"):
        return [field.name for field in kind.__attrs_attrs__]
    for name in ("__dataclass_fields__", "model_fields", "__struct_fields__", "_fields"):
        if isinstance(fields := getattr(kind, name, None), dict | tuple):
            return fields
    return None


def join_pieces(pieces: list[Any]) -> Any:
    """Join the pieces that a bot yielded if they are all text. Otherwise they stay a list."""
    replies = [content(piece) for piece in pieces]
    return "".join(replies) if all(isinstance(reply, str) for reply in replies) else replies


def _is_the_bots_own(kind: type) -> bool:
    source = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return source is not None and not is_library(source)


def key_text(key: Any) -> str:
    converted = to_json(key)
    return converted if isinstance(converted, str) else fingerprint(converted)


def simplify(value: Any) -> Any:
    """Return a value that is one step nearer to JSON."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, str | int):
        return str.__str__(value) if isinstance(value, str) else int(value)
    if isinstance(value, bytes | bytearray):
        return blob(bytes(value), len(value))
    if isinstance(value, PurePath):
        return value.as_posix()
    if not isinstance(value, type):
        if hasattr(type(value), "model_dump"):
            return value.model_dump()
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    try:
        return msgspec.to_builtins(value, order="deterministic")
    except TypeError:
        if type(value).__module__.startswith("pydantic"):  # Its URLs and the like.
            return str(value)
        raise NotJson(f"a value of type {type(value).__qualname__}") from None


def content(value: Any) -> Any:
    """Reduce an SDK's answer to its text, unless there is more to it than that."""
    if isinstance(value, Answer):
        return value.quoted() if value.tool_calls else value.text
    text = next((each.text_of(value) for each in LIBRARIES if each.defines(type(value))), None)
    return value if text is None else text
