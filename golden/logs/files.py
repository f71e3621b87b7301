"""Reads a log's file, and groups its rows into chats."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from golden.conversation.json_text import decode, explain_syntax, is_too_deep
from golden.errors import GoldenError
from golden.logs.messages import Message, Span
from golden.logs.reader import LogReader, is_message, unpacked
from golden.logs.sessions import chat_of, sessions
from golden.values import Json, at, parse

MAX_BYTES = 200_000_000

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_BETWEEN_OBJECTS = re.compile(r"(?<=\n\})\s*\n(?=\{\r?\n)")  # As OpenTelemetry's console exporter prints spans.


@dataclass
class Chat:
    place: str
    messages: list[Message] = field(default_factory=list)
    error: str | None = None
    remarks: list[str] = field(default_factory=list)


def chats(path: Path) -> Iterator[Chat]:
    """Yield each whole chat as it is read, and then the sessions of the spans. A bad row is a chat with an error."""
    reader, spans, lost = LogReader(), list[tuple[str, Span]](), dict[Json, str]()
    for place, row in _rows(path):
        chat = Chat(place)
        with _noting_error(chat):
            if isinstance(row, ValueError):
                raise row
            if span := reader.span(row):
                spans.append((place, span))
                continue
            if not isinstance(row, list | dict):
                raise ValueError("it is not a chat, or a span of a trace.")
            chat.messages = reader.messages(row)
            for message in chat.messages:
                message.request = {"tools": at(row, "tools")}
        if chat.error:
            lost |= dict.fromkeys(_ids_in(row), place)
        yield chat
    if spans and all(span.input is None for _, span in spans) and not lost:
        raise GoldenError(f"{path}: none of its {len(spans):,} spans is a model call.")
    for group in sessions(spans):
        with _noting_error(chat := Chat(f"{group[0][0]} on" if group[1:] else group[0][0])):
            ids = (str(id) for _, span in group for id in (span.session, span.trace))
            if missing := next((lost[id] for id in ids if id in lost), None):
                raise ValueError(f"its session has a call at {missing}, which cannot be read.")
            chat.messages = chat_of([span for _, span in group], chat.remarks)
        yield chat


@contextmanager
def _noting_error(chat: Chat) -> Iterator[None]:
    """Store an error from reading the chat in `chat.error`. A value of the wrong type in the log counts as one."""
    try:
        yield
    except ValueError as error:
        chat.error = str(error)
    except AttributeError, LookupError, TypeError:
        chat.error = "a value in it is not of the kind that its format has there."


def _ids_in(row: Json) -> list[str]:
    """Find the session and the trace of a row that cannot be read, so that no session is imported with a gap."""
    keys = r"(?:trace|session|thread|conversation)[._]?id"
    text = "" if isinstance(row, ValueError) else json.dumps(row)
    return re.findall(rf'(?i){keys}"(?:, "value": \{{"string_?value")?: "([^"]+)"', text)


def _rows(path: Path) -> Iterator[tuple[str, Json | ValueError]]:
    """Yield each row of a log with its place. A row that is not JSON is given as the error that says so."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"larger than {MAX_BYTES // 10**6} MB. Split it.")
        if path.suffix.lower() in (".csv", ".parquet", ".gz", ".zip"):
            raise ValueError("golden reads JSON and JSON Lines. Export it as one of those, and unpack it.")
        text = decode(path.read_bytes())
    except (OSError, ValueError) as error:
        raise GoldenError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    first = next(_lines(text), (0, ""))[1]
    if not isinstance(whole := _parse(text), ValueError):
        del text
        items = whole if isinstance(whole, list) else [whole]
        if isinstance(whole, list) and any(map(is_message, whole[:20])):
            yield from _by_session(path, whole)
        else:
            yield from (row for n, item in enumerate(items, 1) for row in _unpacked(f"row {n}", item))
    elif len(objects := _BETWEEN_OBJECTS.split(text) if first.strip() == "{" else []) > 1:
        yield from (row for n, item in enumerate(objects, 1) for row in _unpacked(f"row {n}", _parse(item)))
    elif first.strip() in ("[", "{"):  # One value over many lines, and a broken one.
        raise GoldenError(f"{path}: {whole}")
    elif is_message(_parse(first)) and all(map(is_message, rows := [_parse(line) for _, line in _lines(text)])):
        yield from _by_session(path, rows)
    else:
        yield from (row for n, line in _lines(text) for row in _unpacked(f"line {n}", _parse(line)))


def _by_session(path: Path, messages: list[Json]) -> Iterator[tuple[str, Json]]:
    """Split a flat list of messages into chats, by the session, conversation, thread, chat or user id of each."""
    keys = (f"{name}{end}" for name in ("session", "conversation", "thread", "chat", "user") for end in ("_id", "Id"))
    key = next((key for key in keys if any(at(each, key) is not None for each in messages)), "")
    ids = [at(each, key) for each in messages]
    is_mixed = len({str(id) for id in ids if id is not None}) > 1
    if is_mixed and None in ids:
        raise GoldenError(f"{path}, row {ids.index(None) + 1}: it has no {key}, so its chat is not known. Give it one.")
    found: dict[str, tuple[str, list[Json]]] = {}
    for number, (id, message) in enumerate(zip(ids, messages, strict=True), 1):
        found.setdefault(str(id) if is_mixed else "", (f"row {number}", []))[1].append(message)
    yield from found.values()


def _lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, found[1]) for number, found in enumerate(_LINE.finditer(text), 1) if found[1].strip())


def _unpacked(place: str, row: Json) -> Iterator[tuple[str, Json]]:
    if (rows := unpacked(row)) is None:
        yield place, row
    for number, each in enumerate(rows or (), 1):
        yield from _unpacked(f"{place}.{number}" if rows and rows[1:] else place, each)


def _parse(text: str) -> Json | ValueError:
    try:
        value = parse(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and "\n" in text[: error.pos + 1] and len(text) > 100_000:
            return error  # It is most likely JSON Lines, and explaining so long a text would be slow.
        return ValueError(explain_syntax(text, error).removeprefix("line 1, " if "\n" not in text else ""))
    except RecursionError:
        return ValueError("it is nested too deep.")
    except ValueError as error:
        return ValueError(f"{error}.")
    return ValueError("it is nested too deep.") if is_too_deep([[[[value]]]]) else value  # As deep as a turn holds it.
