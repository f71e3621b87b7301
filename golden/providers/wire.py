"""What the wire formats share: JSON bodies and server-sent events."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby

from golden.network.http_messages import HttpResponse
from golden.values import Json, Object, to_bytes


@dataclass(frozen=True)
class WireRequest:
    """A model call in the provider's own format."""

    path: str
    body: Object
    memory: dict[object, Json] = field(default_factory=dict)  # What the server keeps between the requests of one play.


def json_response(body: Json, status: int = 200) -> HttpResponse:
    return HttpResponse(status, {"content-type": "application/json"}, [to_bytes(body)])


def event_stream(events: Iterable[Object | str], *, named: bool = False) -> HttpResponse:
    """Make a response of server-sent events. `named` gives each an `event:` line with its type."""
    chunks = []
    for event in events:
        name = f"event: {event['type']}\n" if named and isinstance(event, dict) else ""
        chunks.append(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
    return HttpResponse(200, {"content-type": "text/event-stream; charset=utf-8"}, chunks)


def without(mapping: Object, *keys: str) -> Object:
    return {key: value for key, value in mapping.items() if key not in keys}


def is_objects(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def filled(fields: Object) -> Object:
    """Drop empty fields. An answer that is sent back has all that this release of the SDK knows, mostly empty."""
    return {key: value for key, value in fields.items() if value is not None and value != []}


def flatten(settings: Object, key: str) -> Object:
    """Lift the settings that a format nests under one key, unless that would lose one."""
    nested = settings.get(key)
    return without(settings, key) | nested if isinstance(nested, dict) and not nested.keys() & settings else settings


def documents(body: bytes) -> list[Json]:
    """Parse a response that is one JSON value, server-sent events or JSON Lines. Raises ValueError."""
    text = body.decode("utf-8-sig")
    try:
        with suppress(json.JSONDecodeError):
            return whole if isinstance(whole := json.loads(text), list) else [whole]
        lines = re.split(r"\r\n?|\n", text)  # Not `splitlines`, which also splits at characters that JSON may hold.
        if any(line.startswith("data:") for line in lines):
            events = (event for is_event, event in groupby(lines, bool) if is_event)
            lines = ["\n".join(line[5:] for line in event if line.startswith("data:")) for event in events]
        return [json.loads(line) for line in lines if line.strip() not in ("", "[DONE]")]
    except json.JSONDecodeError, RecursionError:
        raise ValueError("the answer broke off, or is not JSON") from None
