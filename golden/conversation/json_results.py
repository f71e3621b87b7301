"""Stores a tool's result that is JSON text as JSON, if the very same text can be made from it again.

`{"result": "{\\"a\\":1}"}` becomes `{"json": {"a": 1}, "style": "compact"}`. With no `style`, it is as `json.dumps`
writes it.
"""

import json
from contextlib import suppress
from typing import Any

from golden.conversation.json_text import is_too_deep
from golden.conversation.transcript import Message
from golden.values import Json, parse

_SPACINGS: dict[str, dict[str, Any]] = {
    "": {},
    "compact": {"separators": (",", ":")},
    "indent 2": {"indent": 2},
    "indent 4": {"indent": 4},
}
_STYLES = {
    f"{name}, {letters}".strip(", "): json.JSONEncoder(ensure_ascii=not letters, **options).encode
    for name, options in _SPACINGS.items()
    for letters in ("", "unescaped")
}


def as_json(result: Json) -> Json:
    """Return the object or list that a result's text or lines spell, or else None."""
    text = _text(result)
    with suppress(ValueError, RecursionError):
        if text.startswith(("{", "[")):
            value = parse(text)
            return None if is_too_deep([[[[[[value]]]]]]) else value  # A file holds it six levels down.
    return None


def stored(message: Message) -> Message:
    """Return a message as a file stores it. Only a result whose text one of the styles gives exactly is changed."""
    if "tool" in message and (value := as_json(message.get("result"))):
        for style, encode in _STYLES.items():
            if encode(value) == _text(message["result"]):
                return _replaced(message, "result", {"json": value} | ({"style": style} if style else {}))
    return message


def restored(entry: Json) -> Json:
    """Undo `stored`. Raises ValueError on a style that is not known."""
    if not isinstance(entry, dict) or "json" not in entry:
        return entry
    if not (encode := _STYLES.get(style := str(entry.get("style", "")))):
        raise ValueError(f"{style!r} is not a style of JSON")
    text = encode(entry["json"])
    rest = {key: value for key, value in entry.items() if key != "style"}
    return _replaced(rest, "json", {"result": text.split("\n") if "\n" in text else text})


def _text(result: Json) -> str:
    is_lines = isinstance(result, list) and result[1:] and all(isinstance(line, str) for line in result)
    return "\n".join(result) if is_lines else result if isinstance(result, str) else ""


def _replaced(message: Message, old: str, new: Message) -> Message:
    """Return the message with the keys of `new` in the place of the key `old`."""
    return {
        key: value for name, item in message.items() for key, value in (new if name == old else {name: item}).items()
    }
