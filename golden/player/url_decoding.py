"""Decodes the URL and the form of a recorded request, so that people can read them.

Two requests that a server could tell apart stay different: an escape is kept wherever its character would mean
something else, as `%26` would in a query.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import parse_qsl, unquote

from golden.values import Json, Object

_ESCAPES = re.compile(r"(?:%[0-9A-Fa-f]{2})+")
_PLACEHOLDER = re.compile(r"(<[\w:]+>)")


def decoded(entry: Object, hide: Callable[[Json], Json]) -> Object:
    """Decode a masked entry of `called`. What that brings to light is masked too."""

    def shown(text: str, plain: str) -> str:
        if plain == text:
            return text
        return "".join(part if n % 2 else hide(part) for n, part in enumerate(_PLACEHOLDER.split(plain)))

    found = entry | {"http": shown(entry["http"], readable_url(entry["http"]))}
    with suppress(KeyError, ValueError):
        pairs = parse_qsl(entry["form"], keep_blank_values=True, strict_parsing=True, errors="strict")
        encoded = (field.partition("=")[2] for field in entry["form"].split("&"))
        fields: dict[str, list[str]] = {}
        for (name, value), text in zip(pairs, encoded, strict=True):
            fields.setdefault(name, []).append(shown(text, value))
        found["form"] = {name: values if values[1:] else values[0] for name, values in fields.items()}
    return found


def readable_url(text: str) -> str:
    address, mark, query = text.partition("?")
    return _unescaped(address, "/?#%@:") + mark + _unescaped(query.replace("+", " "), "&=#%")


def _unescaped(text: str, kept: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        with suppress(UnicodeDecodeError):
            characters = unquote(match[0], errors="strict")
            return "".join(f"%{ord(c):02X}" if c in kept or c < " " else c for c in characters)
        return match[0]

    return _ESCAPES.sub(unescape, text)
