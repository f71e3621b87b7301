"""Keeps a play's SQLite connections away from real files, which SQLite changes unseen by audit hooks.

A connection that a play opens to a real file is given a copy in the scratch folder. One that was open before the play
cannot be moved, so it may read, and its writes are refused.
"""

import gc
import os
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from types import FrameType
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from golden.clock.rebinding import rebind
from golden.errors import GoldenError
from golden.isolation.scratch import Scratch
from golden.isolation.sqlite_clock import use_play_clock
from golden.isolation.writes import check_write, path_of, report
from golden.network.allowed_hosts import open_descriptors
from golden.patching import Function
from golden.state import process, responsible_plays

if TYPE_CHECKING:
    from golden.player.play import Play

SQLITE_HEADER = b"SQLite format 3\0"  # The first 16 bytes of every database file.
_READING = {sqlite3.SQLITE_READ, sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_READING |= {sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT, sqlite3.SQLITE_DETACH}
_STORED_PRAGMA = re.compile(r"(journal_mode|auto_vacuum|application_id|\w+_version)=|incremental_v|optimize|wal_check")


class _Weak(Connection):
    """A connection that can be referred to weakly, as a plain one cannot, so that golden does not keep it alive."""


# A recording may name the class, so it goes by the name of the plain one.
_Weak.__module__, _Weak.__name__, _Weak.__qualname__ = "sqlite3", "Connection", "Connection"


def _connect(clock: Any, caller: Any, connect: Function, /, database: Any, *args: Any, **options: Any) -> Any:
    plays, (path, query) = responsible_plays(), _parse(database)
    if not plays:
        return connect(database, *args, **options)
    scratch = plays[0].project.scratch
    if path and not plays[0].writes.allows(path):
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path)):
            raise sqlite3.OperationalError("unable to open database file")  # As the real one would.
        with process.lock:
            path = scratch.copy_of(path)
        database = f"{Path(path).as_uri()}?{query}" if query else path
    if len(args) < 5 and options.get("factory", Connection) is Connection:  # The fifth would be `factory`.
        options["factory"] = _Weak
    connection = connect(database, *args, **options)
    if path and scratch.holds(path):
        scratch.databases.add(path)
    connection.set_authorizer(_check_attach)
    use_play_clock(connection)
    with suppress(TypeError):
        process.databases.opened_in_plays[connection] = path
    return connection


rebind("sqlite3:connect", _connect)


def note_connection(database: Any, caller: FrameType) -> None:
    """See every connection as it is opened. One that did not come through `_connect` may not have a real file."""
    process.databases.is_complete &= caller.f_globals.get("__package__") == __package__
    if responsible_plays() and (path := _parse(database)[0]):
        check_write(path)


def _parse(database: Any) -> tuple[str, str]:
    """Return a database's resolved path, which is empty if it is in memory, and the query of its URI."""
    name, query = os.fsdecode(database), ""
    if name.startswith("file:"):
        uri = urlsplit(name)
        name, query = re.sub(r"^/(?=\w:)", "", unquote(uri.path)), uri.query  # On Windows, a slash precedes the drive.
    is_in_memory = name in ("", ":memory:") or re.search(r"\b(mode=memory|vfs=memdb)\b", query)
    return "" if is_in_memory else os.path.realpath(name), query


def _check_attach(action: int, name: str | None, *details: Any) -> int:
    """`ATTACH` and `VACUUM INTO` open a second file. If its name is a parameter, SQLite does not say what it is."""
    if action == sqlite3.SQLITE_ATTACH and name is None and (plays := responsible_plays()):
        plays[0].recorder.report("attach_unknown")
        return sqlite3.SQLITE_DENY
    if action == sqlite3.SQLITE_ATTACH and name and (path := _parse(name)[0]):
        check_write(path)  # SQLite takes an exception for a denial.
    return sqlite3.SQLITE_OK


@contextmanager
def earlier_connections_read_only(play: Play) -> Iterator[None]:
    """Refuse writes through each connection to a real file that is open already."""
    known, unknown = Counter[str](), False
    with ExitStack() as undo:
        for connection in _earlier_connections():
            if (files := files_of(connection)) is None:
                unknown = True
            elif real := [path for path in files if path and not play.writes.allows(path)]:
                known.update(real)
                connection.set_authorizer(partial(_refuse_writes, play, real[0]))
                undo.callback(_drop_authorizer, connection)
        for path in Counter(_open_database_files()) - known if unknown else ():
            if not play.writes.allows(path):
                raise GoldenError(
                    f"another thread has had {play.writes.shown(path)} open since before the play, and the bot could "
                    "change it through that connection. Close it first, as `engine.dispose()` in an autouse fixture "
                    "does, or open it as the bot is built."
                )
        yield


def _refuse_writes(play: Play, path: str, action: int, first: Any, second: Any, schema: Any, trigger: Any) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        writes = bool(_STORED_PRAGMA.match(first.lower() + ("" if second is None else "=")))
    else:  # SQLite updates its schema table on the way to some reads, and asks again if a statement really does.
        writes = action not in _READING and schema != "temp" and first != "sqlite_master"
    if writes:
        report(play, "opened_before_play", path)
    return sqlite3.SQLITE_DENY if writes else sqlite3.SQLITE_OK


def _drop_authorizer(connection: Connection) -> None:
    with suppress(sqlite3.ProgrammingError):  # The bot has closed it.
        connection.set_authorizer(None)


def _earlier_connections() -> list[Connection]:
    """List the open connections that no play made. Finding them is slow, so it is done only if there are new ones."""
    databases = process.databases
    if not databases.is_complete:
        databases.is_complete, databases.others = True, []
        kinds = [Connection]
        for kind in kinds:
            kinds += kind.__subclasses__()
        ours = set(map(id, databases.opened_in_plays))
        found = (each for each in gc.get_referrers(*kinds) if issubclass(type(each), Connection))
        databases.others = [each for each in found if id(each) not in ours]
    databases.others = list(filter(is_open, databases.others))
    return databases.others


def _open_database_files() -> Iterator[str]:
    for descriptor in open_descriptors():
        with suppress(OSError):
            if os.path.isfile(descriptor) and os.pread(descriptor, 16, 0) == SQLITE_HEADER:
                yield path_of(descriptor)


def is_open(connection: Connection) -> bool:
    with suppress(sqlite3.ProgrammingError):
        return connection.total_changes >= 0  # Unlike a method, this may be asked from any thread.
    return False


def files_of(connection: Connection) -> list[str] | None:
    """List a connection's files, with "" for memory. Return None if only another thread may use it."""
    if connection in process.databases.opened_in_plays:
        return [process.databases.opened_in_plays[connection]]
    with suppress(sqlite3.Error), closing(sqlite3.Cursor(connection)) as cursor:  # A bare cursor has no row factory.
        rows = cursor.execute("pragma database_list").fetchall()
        return [path and os.path.realpath(os.fsdecode(path)) for _, _, path in rows]
    return None


def end_transactions(scratch: Scratch, *, commit: bool) -> None:
    for connection, path in list(process.databases.opened_in_plays.items()):
        with suppress(sqlite3.Error):  # It is closed, or only another thread may use it.
            if scratch.holds(path) and connection.in_transaction:
                connection.execute("commit" if commit else "rollback")


def is_still_open(path: str) -> bool:
    """Whether something that outlives a play, such as a pool, has a connection to this file."""

    def connections() -> set[Connection]:
        opened = list(process.databases.opened_in_plays.items())
        return {connection for connection, its_path in opened if its_path == path and is_open(connection)}

    # A connection that was dropped without being closed lingers until it is collected.
    # Collecting the young objects is quick and is usually enough, so that is tried first.
    for generation in (1, 2):
        if connections() - set(process.databases.lasting):
            gc.collect(generation)
    process.databases.lasting.update(found := connections())
    return bool(found)
