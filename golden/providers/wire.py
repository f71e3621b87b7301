"""What the providers' formats share: the request, JSON bodies, server-sent events, and joining a stream's pieces."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby

from golden.network.http_messages import HttpResponse
from golden.providers import aws_frames
from golden.values import Json, Object, to_bytes

DONE: Object = {"[DONE]": True}  # It stands for the line that ends one of OpenAI's streams, which is not JSON.
_GROWING = {"content", "refusal", "reasoning", "reasoning_content", "thinking", "text", "summary", "arguments"}
_GROWING |= {"partial_json", "signature", "data", "transcript", "response"}
SIGNATURE = "Z29sZGVu"  # Base64, since Google's SDK decodes it.


@dataclass(frozen=True)
class WireRequest:
    """A model call in the provider's own format."""

    path: str
    body: Object
    memory: dict[object, Json] = field(default_factory=dict)  # What the server keeps between the requests of one play.
    headers: Mapping[str, str] = field(default_factory=dict)
    query: Mapping[str, str] = field(default_factory=dict)
    as_sent: Object = field(default_factory=dict)  # The body before `recognise` added the stored history.
    is_format_1: bool = False  # Such a file was recorded with plainer answers, and still gets those.

    def are_arguments(self, value: Json) -> bool:
        """Whether a value is an object, or malformed arguments that the script itself gave."""
        return isinstance(value, dict) or (isinstance(value, str) and ("arguments", value) in self.memory)

    def keep_for_get(self, ending: str, answer: Object) -> None:
        """Have the server give this answer again, at a path whose last two parts are `ending`."""
        self.memory["GET", ending] = answer

    @property
    def is_signed(self) -> bool:
        """Whether it has AWS's signature, which covers its URL, its headers and every byte of its body."""
        return self.headers.get("authorization", "").startswith("AWS4-")


def json_response(body: Json, status: int = 200) -> HttpResponse:
    return HttpResponse(status, {"content-type": "application/json"}, [to_bytes(body)])


def event_stream(events: Iterable[Object], *, named_by: str | None = None) -> HttpResponse:
    """Make a response of server-sent events. `named_by` is the key whose value goes in an `event:` line."""
    chunks = []
    for event in events:
        name = f"event: {event[named_by]}\n" if named_by and named_by in event else ""
        chunks.append(f"{name}data: {'[DONE]' if event == DONE else json.dumps(event)}\n\n".encode())
    return HttpResponse(200, {"content-type": "text/event-stream; charset=utf-8"}, chunks)


def without(mapping: Object, *keys: str) -> Object:
    return {key: value for key, value in mapping.items() if key not in keys}


def is_objects(value: Json) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def filled(fields: Object) -> Object:
    """Drop the fields that are null or an empty list, of which an SDK adds many when a bot sends an answer back."""
    return {key: value for key, value in fields.items() if value is not None and value != []}


def flatten(settings: Object, key: str) -> Object:
    """Lift the settings that a format nests under one key, unless that would lose one."""
    nested = settings.get(key)
    return without(settings, key) | nested if isinstance(nested, dict) and not nested.keys() & settings else settings


def take_tools(settings: Object) -> list[Object]:
    """Remove the tools from a request's settings, and return them. If they are not a list of objects, they stay."""
    return settings.pop("tools") if is_objects(settings.get("tools")) else []


def asks_to_stream(wire: WireRequest) -> bool:
    return bool(wire.body.get("stream"))


def merge(whole: Object, delta: Object) -> None:
    """Add a piece of a streamed message: texts grow, items with an `index` are found by it, and the rest is set."""
    for key, value in delta.items():
        had = whole.get(key)
        if isinstance(value, dict):
            whole[key] = had = had if isinstance(had, dict) else {}
            merge(had, value)
        elif isinstance(value, list) or (isinstance(had, list) and value):
            whole[key] = _merged_items(_as_parts(had), _as_parts(value))
        elif key in _GROWING and isinstance(had, str) and isinstance(value, str):
            whole[key] = had + value
        elif had is None or value:
            whole[key] = value


def _as_parts(content: Json) -> list[Json]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}] if content else []


def _merged_items(items: list[Json], more: list[Json]) -> list[Json]:
    """Some servers give every call the index 0, so a new id begins a new item."""
    for item in more:
        is_indexed = isinstance(item, dict) and item.get("index") is not None
        earlier = [each for each in items if each.get("index") == item["index"]] if is_indexed else []
        if earlier and all(not item.get(key) or item[key] == earlier[-1].get(key) for key in ("id", "type")):
            merge(earlier[-1], item)
        else:
            items.append(item)
    return items


def count_asked(value: Json) -> int:
    """Return how many choices or alternatives a request asks for, within any provider's limit."""
    return min(value, 128) if type(value) is int and value > 0 else 0


def documents(body: bytes) -> list[Json]:
    """Parse a response that is one JSON value, server-sent events, JSON Lines or AWS's frames. Raises ValueError."""
    if aws_frames.are_frames(body):
        return list(aws_frames.decode(body))
    text = body.decode("utf-8-sig")
    try:
        with suppress(json.JSONDecodeError):
            return whole if isinstance(whole := json.loads(text), list) else [whole]
        lines = re.split(r"\r\n?|\n", text)  # Not `splitlines`, which also splits at characters that JSON may hold.
        if any(line.startswith("data:") for line in lines):
            events = (event for is_event, event in groupby(lines, bool) if is_event)
            lines = ["\n".join(line[5:] for line in event if line.startswith("data:")) for event in events]
        return [DONE if line.strip() == "[DONE]" else json.loads(line) for line in lines if line.strip()]
    except json.JSONDecodeError, RecursionError:
        raise ValueError("the answer broke off, or is not JSON") from None
