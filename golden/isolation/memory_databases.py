"""Saves and restores the SQLite databases in memory that the project's modules hold, directly or in a pool."""

import gc
import io
import re
import sqlite3
import sys
from collections import deque
from contextlib import closing, suppress
from typing import Any

from golden.clock.asyncio.driver import loop_hidden
from golden.isolation.databases import files_of, is_open
from golden.isolation.scratch import overwrite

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
