"""Builds a request's prompt and messages in the shapes that a file stores, whatever the provider.

Content is one line of text, or a list. In a list, strings are lines, and an object opens a part: it holds all of the
part but its text, whose lines follow. Whatever has a shape that we do not know is kept whole under `raw`.

Two things are treated alike only where a provider documents them as the same: text and a lone text part; an assistant's
empty text and no text; arguments as an object and as JSON text.
"""

import enum
import hashlib
import operator
import re
from collections import Counter
from collections.abc import Callable
from copy import copy

from golden.conversation.transcript import Message, Request
from golden.providers.wire import WireRequest, is_objects, without
from golden.values import Json, Object, as_object, fingerprint

_DATA_URL = re.compile(r"data:([^,]{0,200});base64,")
_BLOB_KEYS = ("data", "file_data", "images", "signature", "thoughtSignature", "encrypted_content")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{200,}={0,2}")


def lines(text: str) -> str | list[str]:
    return text.split("\n") if "\n" in text else text


def raw(value: Json) -> Object:
    return {"raw": digest_blobs(value)}


def content(value: Json) -> Json:
    """Convert text, or a list of parts such as `{"type": "text", "text": ...}`, to stored content."""
    if isinstance(value, str):
        return lines(value)
    if not value or not is_objects(value) or not all(isinstance(part.get("type"), str) for part in value):
        return raw(value)
    entries: list[Json] = []
    for part in value:
        if isinstance(part.get("text"), str):
            entries += [digest_blobs(without(part, "text")), *part["text"].split("\n")]
        else:
            entries.append(digest_blobs(part))
    if len(value) == 1 and entries[0] == {"type": "text"} and len(entries) > 1:
        return lines(value[0]["text"])
    return entries


def digest_blobs(value: Json, key: str = "") -> Json:
    """Images, audio and files become a digest and a size."""
    if isinstance(value, dict):
        return {name: digest_blobs(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [digest_blobs(item, key) for item in value]
    if isinstance(value, str):
        if url := _DATA_URL.match(value):
            return blob(value.encode(errors="surrogatepass"), len(value[url.end() :].rstrip("=")) * 3 // 4, url[1])
        if key in _BLOB_KEYS and _BASE64.fullmatch(value):
            return blob(value.encode(), len(value.rstrip("=")) * 3 // 4)
    return value


def blob(data: bytes, size: int, kind: str = "data") -> Object:
    return {"blob": kind, "bytes": size, "sha256": hashlib.sha256(data).hexdigest()[:32]}


def call(name: str, arguments: Json, extra: Object | None = None) -> Object:
    """Make a stored tool call. Arguments that are not a JSON object stay text, so malformed ones are kept."""
    return with_extra({"tool": name, "args": as_object(arguments)}, extra)


def assistant(said: Json, calls: list[Object], thinking: str | None, extra: Object | None = None) -> Message:
    message = {"assistant": said} | ({} if thinking is None else {"thinking": lines(thinking)})
    return with_extra(message | {"calls": calls} if calls else message, extra)


def tool(definition: Json) -> Object:
    """Make a stored tool from a function's name, description, parameters and whatever else it has."""
    if not isinstance(definition, dict) or not isinstance(definition.get("name"), str):
        return raw(definition)
    if not isinstance(description := definition.get("description", ""), str):
        return raw(definition)
    described = {"description": lines(description)} if "description" in definition else {}
    return {"name": definition["name"]} | described | without(definition, "name", "description")


def flat_tool(given: Object) -> Object:
    """Make a stored tool from one that has a function's fields right beside its `type`."""
    return tool(without(given, "type")) if given.get("type") == "function" else raw(given)


def with_extra(message: Object, extra: Object | None) -> Object:
    return message | {"extra": digest_blobs(extra)} if extra else message


class Kind(enum.IntEnum):
    """A kind of piece of an answer. They are numbered in the order in which one message holds them."""

    THINKING = 1
    SAID = 2
    CALL = 3


type Piece = tuple[Kind, Json]


class History:
    """A request's messages as they are read. It ties each tool result to its call, so that no id need be kept."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._calls: dict[str, tuple[int, int, str]] = {}
        self._unanswered: list[tuple[int, int, str]] = []
        self._rounds = self._results = 0

    @classmethod
    def of(cls, wire: WireRequest, items: list[Json], read: Callable[[Json, History], None]) -> History:
        """Read a request's items into a history.

        If the list starts with the very objects that an earlier request had, only the items after those are read.
        """
        key, history = (read, id(items[0]) if items else 0), cls()
        known, earlier = wire.memory.get(key, ([], history))
        start = len(known) if len(known) <= len(items) and all(map(operator.is_, known, items, strict=False)) else 0
        if start:
            vars(history).update({name: copy(value) for name, value in vars(earlier).items()})
        for item in items[start:]:
            read(item, history)
        wire.memory[key] = items, history
        return history

    def say(self, role: str, said: Json, extra: Object | None = None) -> None:
        self.messages.append(with_extra({role: said}, extra))

    def answer(
        self, said: Json, calls: list[tuple[Json, Object]], thinking: str | None = None, extra: Object | None = None
    ) -> None:
        """Add an answer. `calls` pairs each call's id, or None in a format without ids, with the call."""
        if calls:
            self._begin_round(calls)
        self.messages.append(assistant(said, [made for _, made in calls], thinking, extra))

    def pieces(self, pieces: list[Piece]) -> None:
        """Add an answer that comes in pieces. Thinking, content and calls make one message if in that order."""
        runs: list[dict[Kind, list[Json]]] = []
        for kind, value in pieces:
            if not runs or (kind <= max(runs[-1]) and kind is not Kind.CALL):
                runs.append({})
            runs[-1].setdefault(kind, []).append(value)
        for run in runs:
            self.answer(run.get(Kind.SAID, [""])[0], run.get(Kind.CALL, []), run.get(Kind.THINKING, [None])[0])

    def result(self, id: Json, said: Json, extra: Object | None = None, *, name: Json = None) -> None:
        """Add a tool's result. With no id, it answers the first call of that name that has no result yet.

        A result names its call only when that is not simply the next one of the latest answer.
        """
        self._results += 1
        message: Message = {"tool": None, "id": id}
        by_name = (found for found in self._unanswered if name in (None, found[2]))
        found = next(by_name, None) if id is None else self._calls.get(fingerprint(id))
        if name is not None and (not found or name != found[2]):
            extra = (extra or {}) | {"name": name}
        if found:
            if found in self._unanswered:
                self._unanswered.remove(found)
            round, position, called = found
            message = {"tool": called}
            if round != self._rounds:
                message["back"] = self._rounds - round + 1
            if position != self._results:
                message["call"] = position
        self.messages.append(with_extra(message | {"result": said}, extra))

    def request(self, model: Json, settings: Object, tools: list[Object], system: Json = None) -> Request:
        """Finish the request. With no `system`, a leading system or developer message becomes the system text."""
        messages, role = self.messages, "system"
        if system is None and messages and list(messages[0]) in (["system"], ["developer"]):
            ((role, system),), messages = messages[0].items(), messages[1:]
        system = system if system is None or isinstance(system, list) else [system]
        parts = {"model": model, "settings": dict(sorted(settings.items())) or None, "system": system}
        parts |= {"tools": tools or None, "role": None if role == "system" else role}
        return Request({key: value for key, value in parts.items() if value is not None}, messages)

    def _begin_round(self, calls: list[tuple[Json, Object]]) -> None:
        self._rounds, self._results, self._unanswered = self._rounds + 1, 0, []
        ids = Counter(fingerprint(id) for id, _ in calls)
        for position, (id, made) in enumerate(calls, 1):
            self._unanswered.append(found := (self._rounds, position, made["tool"]))
            if id is not None:
                self._calls[fingerprint(id)] = found
                if ids[fingerprint(id)] > 1:  # An id that does not tell calls apart is a fault worth seeing.
                    made["id"] = id
