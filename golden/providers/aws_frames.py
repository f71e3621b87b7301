"""AWS's binary event streams, in which Bedrock streams its answers.

A frame is its length, its headers' length and a CRC32 of those two; the headers; a JSON payload; and a CRC32 of it all.
As an object, an event has one key, which is its type, as boto3 gives it. An exception is `{"error": {"type": ...}}`.
"""

import base64
import json
import struct
import zlib
from collections.abc import Iterable, Iterator

from golden.network.http_messages import HttpResponse
from golden.values import Json, Object, to_bytes

_STRING = 7
_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # Of each type of header value that states no length.


def response(events: Iterable[Object]) -> HttpResponse:
    return HttpResponse(200, {"content-type": "application/vnd.amazon.eventstream"}, list(map(_frame, events)))


def as_chunk(event: Object) -> Object:
    """Wrap an event in a model's own format, as InvokeModel streams it."""
    return {"chunk": {"bytes": base64.b64encode(to_bytes(event)).decode()}}


def are_frames(body: bytes) -> bool:
    return _checked(body[:8]) == body[:12]


def decode(body: bytes) -> Iterator[Json]:
    """Yield each event, with chunks unwrapped. Raises ValueError."""
    start = 0
    try:
        while start < len(body):
            size, headers_size = struct.unpack_from(">II", body, start)
            frame, start = body[start : start + size], start + size
            if not are_frames(frame) or _checked(frame[:-4]) != frame:
                raise ValueError
            yield _event(dict(_headers(frame[12 : 12 + headers_size])), frame[12 + headers_size : -4])
    except ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error:
        raise ValueError("the answer broke off, or is not an AWS event stream") from None


def _checked(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))


def _frame(event: Object) -> bytes:
    ((kind, payload),) = event.items()
    named = {":event-type": kind, ":message-type": "event"}
    if kind == "error":
        named = {":exception-type": payload["type"], ":message-type": "exception"}
        payload = {"message": payload["message"]}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _STRING, len(value.encode())) + value.encode()
        for name, value in (named | {":content-type": "application/json"}).items()
    )
    content = headers + to_bytes(payload)
    return _checked(_checked(struct.pack(">II", len(content) + 16, len(headers))) + content)


def _headers(data: bytes) -> Iterator[tuple[str, str]]:
    while data:
        name, kind, data = data[1 : 1 + data[0]], data[1 + data[0]], data[2 + data[0] :]
        size = _SIZES[kind] if kind in _SIZES else 2 + int.from_bytes(data[:2])
        if kind == _STRING:
            yield name.decode(), data[2:size].decode()
        data = data[size:]


def _event(headers: dict[str, str], payload: bytes) -> Json:
    if headers[":message-type"] == "error":
        return {"error": {"type": headers[":error-code"], "message": headers.get(":error-message")}}
    fields = json.loads(payload)
    fields.pop("p", None)  # Random padding, which hides the length of each token.
    if headers[":message-type"] == "exception":
        return {"error": {"type": headers[":exception-type"]} | fields}
    kind = headers[":event-type"]
    return json.loads(base64.b64decode(fields["bytes"])) if kind == "chunk" else {kind: fields}
