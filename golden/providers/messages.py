"""Builds prompts and messages in the shapes that a file stores, whatever the provider.

Content is one line of text, or a list. In a list, strings are lines, and an object opens a part: it holds all of the
part but its text, whose lines follow. Whatever has a shape that we do not know is kept whole under `raw`.

Two things are treated alike only where a provider documents them as the same: text and a lone text part; an assistant's
empty text and no text; arguments as an object and as JSON text.
"""

import hashlib
import re
from contextlib import suppress

from golden.conversation.transcript import Message, Prompt, Request
from golden.providers.wire import is_objects, without
from golden.values import Json, Object, fingerprint, parse

_DATA_URL = re.compile(r"data:([^,]{0,200});base64,")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{200,}={0,2}")


def lines(text: str) -> str | list[str]:
    return text.split("\n") if "\n" in text else text


def raw(value: Json) -> Object:
    return {"raw": digest_blobs(value)}


def content(value: Json) -> Json:
    """Text, or a list of parts of the form `{"type": "text", "text": ...}`."""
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
        if key in ("data", "file_data", "images") and _BASE64.fullmatch(value):
            return blob(value.encode(), len(value.rstrip("=")) * 3 // 4)
    return value


def blob(data: bytes, size: int, kind: str = "data") -> Object:
    return {"blob": kind, "bytes": size, "sha256": hashlib.sha256(data).hexdigest()[:32]}


def call(name: str, arguments: Json, extra: Object | None = None) -> Object:
    """Text that is not a JSON object stays text, so that malformed arguments are kept as they are."""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = parsed if isinstance(parsed := parse(arguments), dict) else arguments
    return _with_extra({"tool": name, "args": arguments}, extra)


def assistant(said: Json, calls: list[Object], extra: Object | None = None) -> Message:
    return _with_extra({"assistant": said, "calls": calls} if calls else {"assistant": said}, extra)


def tool(definition: Json) -> Object:
    """A function's name, description, parameters and whatever else it has."""
    if not isinstance(definition, dict) or not isinstance(definition.get("name"), str):
        return raw(definition)
    if not isinstance(description := definition.get("description", ""), str):
        return raw(definition)
    ordered = {"name": definition["name"]} | (
        {"description": lines(description)} if "description" in definition else {}
    )
    return ordered | without(definition, "name", "description")


def prompt(model: Json, settings: Object, system: Json = None, tools: list[Object] | None = None) -> Prompt:
    system = system if system is None or isinstance(system, list) else [system]
    parts = {
        "model": model,
        "settings": dict(sorted(settings.items())) or None,
        "system": system,
        "tools": tools or None,
    }
    return {key: value for key, value in parts.items() if value is not None}


class History:
    """A request's messages as they are read. It ties each tool result to its call, so that no id need be kept."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._calls: dict[str, tuple[int, int, str]] = {}
        self._rounds = self._results = 0

    def say(self, role: str, said: Json, extra: Object | None = None) -> None:
        self.messages.append(_with_extra({role: said}, extra))

    def answer(self, said: Json, calls: list[tuple[Json, Object]], extra: Object | None = None) -> None:
        """`calls` has each call's id, and the call."""
        if calls:
            self._rounds, self._results = self._rounds + 1, 0
        ids = [fingerprint(id) for id, _ in calls]
        for position, (key, (id, made)) in enumerate(zip(ids, calls, strict=True), 1):
            if ids.count(key) > 1:  # An id that does not tell calls apart is a fault worth seeing.
                made["id"] = id
            self._calls[key] = (self._rounds, position, made["tool"])
        self.messages.append(assistant(said, [made for _, made in calls], extra))

    def result(self, id: Json, said: Json, extra: Object | None = None) -> None:
        """A result names its call only when it is not simply the next one of the latest answer."""
        self._results += 1
        message: Message = {"tool": None, "id": id}
        if found := self._calls.get(fingerprint(id)):
            round, position, name = found
            message = {"tool": name}
            if round != self._rounds:
                message["back"] = self._rounds - round + 1
            if position != self._results:
                message["call"] = position
        self.messages.append(_with_extra(message | {"result": said}, extra))

    def request(self, model: Json, settings: Object, tools: list[Object], system: Json = None) -> Request:
        """Where the format has no place for system text, a leading system or developer message is it."""
        messages, role = self.messages, "system"
        if system is None and messages and list(messages[0]) in (["system"], ["developer"]):
            ((role, system),), messages = messages[0].items(), messages[1:]
        return Request(prompt(model, settings, system, tools) | ({} if role == "system" else {"role": role}), messages)


def _with_extra(message: Object, extra: Object | None) -> Object:
    return message | {"extra": digest_blobs(extra)} if extra else message
