"""Puts back what the project's modules hold outside Python's own objects: databases in memory, and open files."""

import gc
import io
import os
import re
import shutil
import sqlite3
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from golden.clock.asyncio.driver import loop_hidden
from golden.isolation.databases import files_of, is_open
from golden.isolation.scratch import overwrite
from golden.isolation.writes import path_of, report

if TYPE_CHECKING:
    from golden.player.play import Play

_POOL_DEPTH = 12  # How far below an engine or a session its connections may lie.
_HOLDERS = (dict, list, set, tuple, deque, sqlite3.Cursor)
_DATABASE_MODULES = re.compile(r"aiosqlite|sqlalchemy\.(engine|pool|orm\.s|ext\.asyncio|dialects|connectors|util\.q)")


class MemoryDatabase:
    def __init__(self, variable: str, connection: sqlite3.Connection, *, was_empty: bool = False) -> None:
        self.variable, self._connection = variable, connection
        self._content = self._state = b"" if was_empty else self._read()

    def has_changed(self) -> bool:
        return not is_open(self._connection) or self._read() != self._state

    def restore(self) -> bool:
        """Return whether that could be done."""
        with suppress(sqlite3.Error, TypeError), closing(sqlite3.Connection(":memory:")) as content:
            if self._connection.in_transaction:
                self._connection.execute("rollback")
            if self._content != b"":
                content.deserialize(self._content)
            overwrite(self._connection, content)
            self._state = self._read()
            return True
        return False

    def _read(self) -> Any:
        """Return the content. Of a connection that only another thread may use, just a count of changes is known."""
        try:
            with closing(sqlite3.Cursor(self._connection)) as cursor:
                return self._connection.serialize() if cursor.execute("pragma page_count").fetchone()[0] else b""
        except sqlite3.ProgrammingError:
            return self._connection.total_changes


def memory_connections(resources: list[tuple[str, Any]]) -> dict[sqlite3.Connection, str]:
    """Find the open databases in memory that these lead to, and Django's, each with its variable."""
    found: dict[sqlite3.Connection, str] = {}
    for variable, thing in resources:
        for connection in () if isinstance(thing, io.IOBase) else _connections_in(thing):
            found.setdefault(connection, variable)
    found |= dict.fromkeys(_django_connections(), "django.db:connections")
    return {each: variable for each, variable in found.items() if is_open(each) and not any(files_of(each) or ())}


def _django_connections() -> list[sqlite3.Connection]:
    """List Django's connections, except to the database that it makes for tests, which is theirs to empty."""
    if "django.db" not in sys.modules or not sys.modules["django.conf"].settings.configured:
        return []
    with loop_hidden():  # Under a loop, Django would give another set of connections.
        wrappers = sys.modules["django.db"].connections.all(initialized_only=True)
    own = (each.connection for each in wrappers if "memorydb_" not in str(each.settings_dict["NAME"]))
    return [each for each in own if isinstance(each, sqlite3.Connection)]


def _connections_in(thing: Any) -> list[sqlite3.Connection]:
    found, level, seen = [], [thing], set[int]()
    for _ in range(_POOL_DEPTH):
        level = list({id(each): each for each in level if id(each) not in seen}.values())
        seen.update(map(id, level))
        found += [each for each in level if issubclass(type(each), sqlite3.Connection)]
        level = gc.get_referents(*filter(_may_hold_connection, level))
    return found


def _may_hold_connection(thing: Any) -> bool:
    kind = type(thing)
    return kind in _HOLDERS or (not issubclass(kind, type) and bool(_DATABASE_MODULES.match(str(kind.__module__))))


def finish_queries(resources: list[tuple[str, Any]]) -> None:
    """End each query whose rows were not all read, since it keeps its database locked."""
    for _, thing in resources:
        if issubclass(type(thing), sqlite3.Cursor):
            with suppress(sqlite3.Error):
                sqlite3.Cursor.execute(thing, "")


@contextmanager
def open_file_restored(file: Any, play: "Play") -> Iterator[None]:
    """Put back the position in a file that is open. If it is a real one, the play writes to a stand-in."""
    try:
        number, position = file.fileno(), _position(file)
        path = path_of(number)
        is_real = file.writable() and os.path.isfile(number) and number > 2 and not play.writes.allows(path)
    except (OSError, ValueError):  # It is closed.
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
