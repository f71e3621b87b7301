"""JSON values: reading them strictly and telling them apart.

Python's `==` holds 1, 1.0 and True equal, so nothing in golden decides a pass with it.
"""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from hashlib import sha256
from typing import Any, Literal

import msgspec

type Json = Any
type Object = dict[str, Any]


class DuplicateKey(ValueError):
    def __init__(self, key: str) -> None:
        super().__init__(f"the key {key!r} appears twice in one object")
        self.key = key


def parse(text: str) -> Json:
    """Read JSON, refusing what the standard parser would lose or let through: duplicate keys, NaN, infinities."""
    return _decoder.decode(text)


def fingerprint(value: Json) -> str:
    """Return a string that two values share only if they are the same, whatever the order of their keys."""
    return to_bytes(value, order="sorted").decode()


def digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def to_bytes(value: Json, order: Literal["sorted"] | None = None) -> bytes:
    try:
        return msgspec.json.encode(value, order=order)
    except UnicodeEncodeError:  # Half of a character, which only an escape can hold.
        return json.dumps(value, sort_keys=bool(order), separators=(",", ":"), default=msgspec.to_builtins).encode()


def as_object(value: Json) -> Json:
    """Parse the value if it is the JSON text of an object. Otherwise return it as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return parsed if isinstance(parsed := parse(value), dict) else value
    return value


def same(one: Json, other: Json) -> bool:
    return to_bytes(one) == to_bytes(other) or fingerprint(one) == fingerprint(other)  # Sorting keys is slower.


def at(value: Json, *keys: str) -> Json:
    """Return what lies at a path of keys, or None if there is nothing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def strings(value: Json) -> Iterator[str]:
    """Yield every string in a value, except its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def suggestion(word: str, known: list[str]) -> str:
    """Return the remedy for a name that is not among the known ones."""
    if nearest := get_close_matches(word.lower(), lowered := {name.lower(): name for name in known}, n=1):
        return f"Did you mean {lowered[nearest[0]]!r}?"
    return f"Use one of: {', '.join(known)}." if known else "None is defined."


def _unique(pairs: list[tuple[str, Json]]) -> Object:
    found = dict(pairs)
    if len(found) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise DuplicateKey(key)
            seen.add(key)
    return found


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a number that JSON can hold")
    return number


_decoder = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_finite, parse_float=_finite)
