"""Puts a transcript into a file's recorded keys, and the file on disk, whole or not at all."""

import json
import os
import secrets
import stat
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from msgspec import UNSET, structs

from golden.config import config_for
from golden.conversation import prompts, sent
from golden.conversation.layout import Number, render
from golden.conversation.reading import MAX_BYTES, File, read
from golden.conversation.transcript import PlayedTurn, Transcript
from golden.conversation.types import FORMAT
from golden.errors import GoldenError
from golden.values import Json, Object

_RECORDED = ("sent", "called", "changed", "timing", "reply", "raised", "judged")


def rerecord(file: File, transcript: Transcript) -> File:
    """Return the file as it would be after an update, read back from its new bytes."""
    old_sent = [turn.sent or [] for turn in file.conversation.turns]
    exchanges, has_one_script = [turn.exchanges for turn in transcript.turns], file.conversation.script is not None
    requests, used = sent.encode(exchanges, old_sent, file.prompts, has_one_script=has_one_script)
    links = prompts.links_of(file.conversation.prompts or {})
    stored = prompts.encode(used, links if links and config_for(file.path).covers(file.path) else {}, file.folder.find)
    data = _data_of(file)
    turns = zip(data["turns"], transcript.turns, requests, strict=True)
    data["turns"] = [_merge(turn, _recorded(played, calls)) for turn, played, calls in turns]
    data = data if "format" in data else {"format": None} | data
    data = _merge(data | {"format": file.conversation.played_format}, {"prompts": stored or UNSET})
    return _rewritten(file, data)


def upgraded(file: File) -> File:
    """Return a file with the present format's number, which needs no other change. Its bytes stay as they are."""
    if file.conversation.played_format == FORMAT:
        return file
    return replace(file, conversation=structs.replace(file.conversation, format=FORMAT))


def draft(path: Path, data: Object) -> File:
    """Make a file that is not on disk yet."""
    return replace(read(path, render(data).encode()), on_disk=None)


def with_turns(file: File, edits: list[Object]) -> File:
    """Return the file with these keys set in its turns, or in new ones. UNSET removes a key; stubs are added."""
    data = _data_of(file)
    turns: Iterable[tuple[Object, Object]] = zip_longest(data["turns"], edits, fillvalue={})
    data["turns"] = [_edit(turn, edit) for turn, edit in turns]
    return replace(_rewritten(file, data), rescripted={n for n, edit in enumerate(edits, 1) if "script" in edit})


def with_edit[T](file: File, edit: Callable[[Object], T]) -> tuple[File, T]:
    """Let a function change the file's data in place. Return the file as it then is, and the function's result."""
    result = edit(data := _data_of(file))
    return _rewritten(file, data), result


def without_recording(file: File, turns: Container[int]) -> File:
    """Return the file with only the keys that people write in these turns, which are numbered from 1."""
    data = _data_of(file)
    unset = dict.fromkeys(_RECORDED, UNSET)
    data["turns"] = [_merge(turn, unset) if n in turns else turn for n, turn in enumerate(data["turns"], 1)]
    return _rewritten(file, data)


def save(new: File) -> None:
    if new.content != new.on_disk:
        replace_file(new.path, new.content, new.on_disk)


def replace_file(path: Path, content: bytes, before: bytes | None) -> None:
    """Put a file in place in one step, unless it no longer holds `before`. None means that it is new."""
    target = path.resolve()
    temporary = target.with_name(f".golden-{secrets.token_hex(8)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("xb") as stream:
                if before is not None:
                    _copy_permissions(target, temporary)
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            if (target.read_bytes() if target.exists() else None) not in (before, content):
                raise GoldenError("changed during the update, so it was left alone. Update again.", path)
            os.replace(temporary, target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise GoldenError(f"cannot be written ({error.strerror}), so it is as it was.", path) from None


def in_style_of(old: bytes | None, text: str) -> bytes:
    """Encode the text as the file that it replaces was encoded, with the same line ends."""
    encoding = json.detect_encoding(old or b"")
    newline = "\r\n" if "\r\n" in (old or b"").decode(encoding, "replace") else "\n"
    return text.replace("\n", newline).encode(encoding)


def _data_of(file: File) -> Json:
    """Parse a file for rewriting, so that each number with a fraction or an exponent keeps its spelling."""
    return json.loads(file.content, parse_float=Number)


def _rewritten(file: File, data: Object) -> File:
    content = in_style_of(file.content, render(data))
    if len(content) > MAX_BYTES:
        raise GoldenError(f"would grow past {MAX_BYTES // 10**6} MB. Split it into shorter conversations.", file.path)
    return replace(read(file.path, content, file.folder), on_disk=file.on_disk)


def _edit(turn: Object, edit: Object) -> Object:
    stubs = {"stubs": edit["stubs"] | (turn.get("stubs") or {})} if "stubs" in edit else {}
    return _merge(turn, edit | stubs | {key: turn[key] for key in _RECORDED if key in turn})


def _recorded(played: PlayedTurn, requests: sent.Sent) -> Object:
    raised = next(iter(played.raised), UNSET)
    before = (each or UNSET for each in (requests, played.called, played.changed, played.timing))
    values = (*before, played.reply, raised, played.judged or UNSET)
    return dict(zip(_RECORDED, values, strict=True))


def _merge(written: Object, recorded: Object) -> Object:
    """Merge without moving any key. A new key goes before the recorded key that follows it, or last."""
    keys, position = list(written), len(written)
    for key in reversed(recorded):
        if key in written:
            position = keys.index(key)
        else:
            keys.insert(position, key)
    merged = written | recorded
    return {key: merged[key] for key in keys if merged[key] is not UNSET}


def _copy_permissions(source: Path, target: Path) -> None:
    status = source.stat()
    if hasattr(os, "chown"):
        with suppress(PermissionError):  # Only root, as in a container, can give a file back to its owner.
            os.chown(target, status.st_uid, status.st_gid)
    os.chmod(target, stat.S_IMODE(status.st_mode))
