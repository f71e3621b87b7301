"""Deals with a file that one of the project's modules holds open, whose writes no audit hook sees."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from golden.isolation.writes import path_of, report

if TYPE_CHECKING:
    from golden.player.play import Play


@contextmanager
def open_file_restored(file: Any, play: Play) -> Iterator[None]:
    """Put back the position in a file that is open. If it is a real one, the play writes to a stand-in."""
    try:
        number, position = file.fileno(), _position(file)
        path = path_of(number)
        is_real = file.writable() and os.path.isfile(number) and number > 2 and not play.writes.allows(path)
    except OSError, ValueError:  # It is closed.
        yield
        return
    real = os.dup(number) if is_real else None
    try:
        if real is not None:
            _divert(number, path if file.readable() else os.devnull)
        yield
    finally:
        with suppress(OSError, ValueError):
            file.flush()
        if real is not None:
            if file.closed or os.fstat(number).st_mtime:
                report(play, "opened_before_play", path)
            if not file.closed:
                os.dup2(real, number, inheritable=False)
            os.close(real)
        if position is not None and not file.closed:
            file.seek(position)


def _position(file: Any) -> int | None:
    file.flush()
    with suppress(OSError):  # It is a pipe, or a loop over its lines is under way.
        return int(file.tell()) if file.readable() else None
    return None


def _divert(number: int, content: str) -> None:
    """Point a descriptor at a temporary file with this content. It is dated to zero, so that any write shows."""
    with tempfile.TemporaryFile(buffering=0) as stand_in, open(content, "rb") as source:
        shutil.copyfileobj(source, stand_in)
        stand_in.seek(os.lseek(number, 0, os.SEEK_CUR))
        os.utime(stand_in.fileno(), (0, 0))
        os.dup2(stand_in.fileno(), number, inheritable=False)
