"""Builds prompts and messages in the shapes that a file stores, whatever the provider.

Content is one line of text, or a list. In a list, strings are lines, and an object opens a part: it holds all of the
part but its text, whose lines follow. Whatever has a shape that we do not know is kept whole under `raw`.

Two things are treated alike only where a provider documents them as the same: text and a lone text part; an assistant's
empty text and no text; arguments as an object and as JSON text.
"""

import hashlib
import re

from golden.conversation.transcript import Message, Prompt
from golden.providers.wire import is_objects, without
from golden.values import Json, Object, as_object

_DATA_URL = re.compile(r"data:([^,]{0,200});base64,")
_BLOB_KEYS = ("data", "file_data", "images", "signature", "thoughtSignature", "encrypted_content")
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
        if key in _BLOB_KEYS and _BASE64.fullmatch(value):
            return blob(value.encode(), len(value.rstrip("=")) * 3 // 4)
    return value


def blob(data: bytes, size: int, kind: str = "data") -> Object:
    return {"blob": kind, "bytes": size, "sha256": hashlib.sha256(data).hexdigest()[:32]}


def call(name: str, arguments: Json, extra: Object | None = None) -> Object:
    """Text that is not a JSON object stays text, so that malformed arguments are kept as they are."""
    return with_extra({"tool": name, "args": as_object(arguments)}, extra)


def assistant(said: Json, calls: list[Object], thinking: str | None, extra: Object | None = None) -> Message:
    message = {"assistant": said} | ({} if thinking is None else {"thinking": lines(thinking)})
    return with_extra(message | {"calls": calls} if calls else message, extra)


def tool(definition: Json) -> Object:
    """A function's name, description, parameters and whatever else it has."""
    if not isinstance(definition, dict) or not isinstance(definition.get("name"), str):
        return raw(definition)
    if not isinstance(description := definition.get("description", ""), str):
        return raw(definition)
    described = {"description": lines(description)} if "description" in definition else {}
    return {"name": definition["name"]} | described | without(definition, "name", "description")


def prompt(model: Json, settings: Object, system: Json = None, tools: list[Object] | None = None) -> Prompt:
    system = system if system is None or isinstance(system, list) else [system]
    parts = {
        "model": model,
        "settings": dict(sorted(settings.items())) or None,
        "system": system,
        "tools": tools or None,
    }
    return {key: value for key, value in parts.items() if value is not None}


def with_extra(message: Object, extra: Object | None) -> Object:
    return message | {"extra": digest_blobs(extra)} if extra else message
