"""Parses the bodies of one play's requests, each of which repeats most of the one before.

A message, tool or setting whose bytes have come before is the very same object as it was then. So masks, readers and
rules can tell by identity what they have already done. Nothing may change a parsed body.
"""

from contextlib import suppress

import msgspec

from golden.values import Json, as_object, parse

_OBJECT, _LIST = msgspec.json.Decoder(dict[str, msgspec.Raw]), msgspec.json.Decoder(list[msgspec.Raw])


class BodyParser:
    def __init__(self) -> None:
        self._parts: dict[bytes, Json] = {}

    def parse(self, body: bytes) -> Json:
        """Return the body's object, or anything else if it has none."""
        with suppress(ValueError, RecursionError):
            return {key: self._value(bytes(raw)) for key, raw in _OBJECT.decode(body).items()}
        with suppress(UnicodeDecodeError):
            return as_object(body.decode())  # It may hold half of a character, which msgspec refuses.
        return None

    def _value(self, text: bytes) -> Json:
        return [self._part(bytes(raw)) for raw in _LIST.decode(text)] if text.startswith(b"[{") else self._part(text)

    def _part(self, text: bytes) -> Json:
        if (part := self._parts.get(text)) is None:
            part = self._parts[text] = parse(text.decode())
        return part
