"""Turns what a bot returns into JSON, or says why it cannot."""

import dataclasses
import enum
import math
from collections.abc import Mapping, Set
from pathlib import PurePath
from typing import Any

import msgspec

from golden.providers.answers import Answer
from golden.providers.messages import blob
from golden.values import Json, fingerprint

_MAX_NESTING = 60


class NotJson(Exception):
    pass


def to_json(value: Any, depth: int = 0) -> Json:
    """A copy, so that the bot's later changes to the value do not reach the transcript."""
    if type(value) in (str, int, bool) or value is None:
        return value
    if depth > _MAX_NESTING:
        raise NotJson(f"a value that holds itself, or is nested more than {_MAX_NESTING} deep")
    if isinstance(value, float):
        if not math.isfinite(value):
            raise NotJson(f"the number {value}")
        return float(value)
    if isinstance(value, Mapping):
        converted = {_key(key): to_json(item, depth + 1) for key, item in value.items()}
        if len(converted) < len(value):
            raise NotJson("a dict with keys that are the same as text")
        return converted
    if isinstance(value, list | tuple | Set):
        items = [to_json(item, depth + 1) for item in value]
        return sorted(items, key=fingerprint) if isinstance(value, Set) else items
    return to_json(_simplify(value), depth + 1)


def to_reply(value: Any) -> Json:
    return to_json(_content(value))


def join_pieces(pieces: list[Any]) -> Json:
    """What a bot yielded: text is joined, and anything else stays a list."""
    replies = [to_reply(piece) for piece in pieces]
    return "".join(replies) if all(isinstance(reply, str) for reply in replies) else replies


def _key(key: Any) -> str:
    converted = to_json(key)
    return converted if isinstance(converted, str) else fingerprint(converted)


def _simplify(value: Any) -> Any:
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


def _content(value: Any) -> Any:
    """An SDK's message is reduced to its content, unless there is more to it than that."""
    if isinstance(value, Answer):
        return value.quoted() if value.tool_calls else value.text
    if type(value).__module__.startswith("openai."):
        if len(getattr(value, "choices", ())) == 1 and hasattr(value.choices[0], "message"):
            value = value.choices[0].message
        if getattr(value, "role", None) == "assistant" and isinstance(value.content, str):
            return value if getattr(value, "tool_calls", None) else value.content
    return value
