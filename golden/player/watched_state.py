"""Reads what `[tool.golden.state]` names after each turn, so that the file records what the turn changed there."""

import json
import os
import re
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from golden.bots.replies import NotJson, to_json
from golden.compare.state_changes import Rows, changes
from golden.config import Config, is_code_name
from golden.isolation import project_modules
from golden.isolation.databases import SQLITE_HEADER
from golden.isolation.file_times import real_time
from golden.isolation.scratch import SIDE_FILES
from golden.state import STARTED
from golden.values import Json, Object, parse

if TYPE_CHECKING:
    from golden.player.play import Play

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\S*")


class WatchedState:
    def __init__(self, play: Play, config: Config) -> None:
        self._play, self._root, self._sources = play, config.root, config.settings.state
        self._last: Object = {}

    async def read_changes(self, call: Callable[[Callable[[], Any]], Awaitable[Any]]) -> list[Object]:
        """Return what has changed since the last reading. `call` runs a function of the project's."""
        recorder, now = self._play.recorder, dict[str, Json]()
        for name, source in self._sources.items():
            try:
                if is_code_name(source):
                    with recorder.muted():
                        now[name] = to_json(await call(project_modules.resolve(source, self._root)[-1]))
                else:
                    now |= self._read(name, self._path(source))
            except Exception as error:
                reason = f"it holds {error}" if isinstance(error, NotJson) else f"{type(error).__name__}: {error}"
                recorder.report("state_unreadable", name=name, reason=reason)
        before, self._last = self._last, now
        return [recorder.hide_values(_without_real_times(entry)) for entry in changes(before, now)]

    def _path(self, source: str) -> str:
        path = source.replace("{tmp}", self._play.project.scratch.tmp()) if "{tmp}" in source else source
        return os.path.realpath(os.path.join(self._root, os.path.expanduser(path)))

    def _read(self, name: str, path: str) -> Iterator[tuple[str, Json]]:
        """Yield each table or file that is there, under the name by which the recording knows it."""
        scratch = self._play.project.scratch
        if os.path.isdir(path):
            for entry in sorted({*os.listdir(path), *scratch.copied_in(path)}):
                if not entry.endswith(SIDE_FILES) and not os.path.islink(os.path.join(path, entry)):
                    yield from self._read(f"{name}/{entry}", os.path.join(path, entry))
        elif os.path.basename(path) in scratch.copied_in(os.path.dirname(path)) or _is_database(path):
            path = path if self._play.writes.allows(path) else scratch.copy_of(path)
            if os.path.exists(path):
                yield from ((f"{name}.{table}", rows) for table, rows in _tables(path))
        elif os.path.isfile(path):
            yield name, _content(Path(path).read_bytes())


def _is_database(path: str) -> bool:
    """An empty file with such a name is one that SQLite has opened and not yet written."""
    with suppress(FileNotFoundError), open(path, "rb") as file:
        start = file.read(16)
        return start == SQLITE_HEADER or (not start and path.endswith((".db", ".sqlite", ".sqlite3")))
    return False


def _tables(path: str) -> Iterator[tuple[str, Rows]]:
    """Read what has been committed. The tables in which an index such as FTS keeps its own data are left out."""
    with closing(sqlite3.Connection(path, timeout=0)) as database:
        database.text_factory = lambda data: data.decode(errors="replace")
        tables = database.execute("select name, rootpage from sqlite_master where type = 'table'").fetchall()
        virtual = [name for name, page in tables if not page]
        for name, page in tables:
            if not name.startswith(("sqlite_", *(f"{each}_" for each in virtual))):
                with suppress(*[] if page else [sqlite3.OperationalError]):  # It may need an extension.
                    yield name, _rows(database, name)


def _rows(database: sqlite3.Connection, table: str) -> Rows:
    keys = [name for (name,) in database.execute("select name from pragma_table_info(?) where pk", [table])]
    cursor = database.execute('select * from "{}"'.format(table.replace('"', '""')))
    columns = [column[0] for column in cursor.description]
    return Rows(keys, [to_json(dict(zip(columns, row, strict=True))) for row in cursor])


def _content(data: bytes) -> Json:
    """Return a file's JSON, or else its lines, or else a digest."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return to_json(data)
    with suppress(ValueError, RecursionError):
        return parse(text)
    return to_json(data) if "\0" in text else text.splitlines()


def _without_real_times(value: Json) -> Json:
    """Replace a time that was read from the real clock during this run, as by a database's `CURRENT_TIMESTAMP`."""
    if isinstance(value, dict):
        return {key: _without_real_times(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_real_times, value))
    moment = value if isinstance(value, int | float) else 0
    if isinstance(value, str) and _TIMESTAMP.fullmatch(value):
        with suppress(ValueError):
            parsed = datetime.fromisoformat(value)
            moment = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    return "<real time>" if STARTED - 1 <= moment <= real_time() + 1 else value
