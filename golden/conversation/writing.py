"""Puts a transcript into a file's recorded keys, and the file on disk, whole or not at all."""

import json
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec import UNSET

from golden.conversation import sent
from golden.conversation.layout import Number, render
from golden.conversation.reading import MAX_BYTES, File, read
from golden.conversation.transcript import PlayedTurn, Transcript
from golden.conversation.types import FORMAT
from golden.errors import GoldenError
from golden.values import Object


def rerecord(file: File, transcript: Transcript) -> File:
    """The file as it would be after an update, read back from its new bytes."""
    conversation = file.conversation
    requests, prompts = sent.encode(
        [turn.exchanges for turn in transcript.turns],
        [turn.sent or [] for turn in conversation.turns],
        conversation.prompts or {},
    )
    data = json.loads(file.content, parse_float=Number)
    turns = zip(data["turns"], transcript.turns, requests, strict=True)
    data["turns"] = [_merge(turn, _recorded(played, calls)) for turn, played, calls in turns]
    data = _merge(data if "format" in data else {"format": FORMAT} | data, {"prompts": prompts or UNSET})

    encoding = json.detect_encoding(file.content)
    newline = "\r\n" if "\r\n" in file.content.decode(encoding) else "\n"
    content = render(data).replace("\n", newline).encode(encoding)
    if len(content) > MAX_BYTES:
        raise GoldenError(f"{file.path}: would grow past {MAX_BYTES // 10**6} MB. Split it into shorter conversations.")
    return read(file.path, content)


def save(old: File, new: File) -> None:
    """Replace the file in one step, unless someone has changed it since it was read."""
    target = old.path.resolve()
    try:
        descriptor, temporary = tempfile.mkstemp(prefix=".golden-", suffix=".tmp", dir=target.parent)
        try:
            with open(descriptor, "wb") as stream:
                stream.write(new.content)
                stream.flush()
                os.fsync(descriptor)
            _copy_permissions(target, temporary)
            if target.read_bytes() not in (old.content, new.content):
                raise GoldenError(f"{old.path}: changed during the update, so it was left alone. Update again.")
            os.replace(temporary, target)
        finally:
            Path(temporary).unlink(missing_ok=True)
    except OSError as error:
        raise GoldenError(f"{old.path}: cannot be written ({error.strerror}), so it is as it was.") from None


def _recorded(played: PlayedTurn, requests: sent.Sent) -> Object:
    raised = next(iter(played.raised), UNSET)
    return {"sent": requests or UNSET, "called": played.called or UNSET, "reply": played.reply, "raised": raised}


def _merge(written: Object, recorded: Object) -> Object:
    """Keys stay where they are. A new one goes before the recorded key that follows it, or last."""
    keys, position = list(written), len(written)
    for key in reversed(recorded):
        if key in written:
            position = keys.index(key)
        else:
            keys.insert(position, key)
    merged = written | recorded
    return {key: merged[key] for key in keys if merged[key] is not UNSET}


def _copy_permissions(source: Path, target: str) -> None:
    status = source.stat()
    if hasattr(os, "chown"):
        with suppress(PermissionError):  # Only root, as in a container, can give a file back to its owner.
            os.chown(target, status.st_uid, status.st_gid)
    os.chmod(target, stat.S_IMODE(status.st_mode))
