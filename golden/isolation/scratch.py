"""A project's scratch folder. It holds `{tmp}`, and the copy that plays get of each real SQLite database.

Its paths are the same for every play, since a bot may read them just once, and a pool may keep a connection open. So
each play must leave the files as it found them: they are saved when they have changed, and put back in place.
"""

import atexit
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from contextvars import Context
from typing import NamedTuple

from golden.conversation.times import DEFAULT_START, instant
from golden.values import digest

type _Stamp = tuple[tuple[int, int, int], ...]

SIDE_FILES = ("-wal", "-journal", "-shm")  # SQLite keeps these beside a database.
_SAVED_TIME = instant(DEFAULT_START).timestamp()
"""Each saved file is dated to this, so that a write shows in its stamp however soon it comes."""


class _Saved(NamedTuple):
    stamp: _Stamp
    source: str | None  # Where its content is. None for a folder.


class Scratch:
    def __init__(self) -> None:
        self.databases: set[str] = set()  # The files here that SQLite has opened.
        self._folder = ""
        self._saved: dict[str, _Saved] = {}
        self._originals: dict[str, tuple[str, _Stamp]] = {}  # For each copy, the real file, as it was when copied.

    def folder(self) -> str:
        """Return the folder's path, making it at the first call."""
        if not self._folder:
            self._folder = Context().run(_make_folder)  # Outside the play, or its clean-up at exit would be dropped.
            self.save()
        return self._folder

    def tmp(self) -> str:
        return os.path.join(self.folder(), "tmp")

    def holds(self, path: str) -> bool:
        return bool(self._folder) and path.startswith(self._folder + os.sep)

    def copy_of(self, real: str) -> str:
        """Return the copy of a real database. That is only read as bytes, since SQLite may write as it opens."""
        copy = os.path.join(self.folder(), "databases", digest(real)[:16])
        if copy not in self._originals:
            self.databases.add(copy)
            self._copy_original(copy, real, is_open=False)
        return copy

    def copied_in(self, folder: str) -> list[str]:
        """Name the databases in a real folder that have a copy. The real file need not exist."""
        return [os.path.basename(real) for real, _ in self._originals.values() if os.path.dirname(real) == folder]

    def changed(self) -> list[str]:
        """List what has been made, changed or removed since it was saved. A folder comes before its files."""
        now = dict.fromkeys(self._originals, ()) | self._list()
        return sorted(p for p in now.keys() | self._saved.keys() if now.get(p) != self._saved.get(p, [None])[0])

    def save(self, *, except_for: Collection[str] = ()) -> None:
        for path in self.changed():
            if path in except_for:
                continue
            source = os.path.join(self._folder, "saved", digest(path)[:16])
            if not os.path.lexists(path) and path not in self._originals:
                del self._saved[path]
            elif _is_folder(path):
                self._saved[path] = _Saved((), None)
            else:
                self._copy(path, source)
                self._saved[path] = _Saved(self._redate(path), source)

    def follow_originals(self, is_open: Callable[[str], bool]) -> None:
        """Copy each real database again if it has changed, as it does when a fixture fills it."""
        for copy, (real, stamp) in list(self._originals.items()):
            if _stamp(real, is_database=True) != stamp:
                self._copy_original(copy, real, is_open=is_open(copy))

    def restore(self, is_open: Callable[[str], bool]) -> None:
        changed = self.changed()
        for path in reversed(changed):
            saved = self._saved.get(path)
            if _is_folder(path):
                shutil.rmtree(path)
            elif saved is None or saved.source is None:
                self._put(None, path, is_open=is_open(path))
        for path in changed:
            if (saved := self._saved.get(path)) and saved.source is None:
                os.mkdir(path)
            elif saved:
                self._put(saved.source, path, is_open=is_open(path))
                self._saved[path] = _Saved(self._redate(path), saved.source)

    def _list(self) -> dict[str, _Stamp]:
        found: dict[str, _Stamp] = {}
        for top in ("tmp", "databases") if self._folder else ():
            for folder, folders, files in os.walk(os.path.join(self._folder, top)):
                found[folder] = ()
                for path in (os.path.join(folder, name) for name in folders + files):
                    if not (path.endswith(SIDE_FILES) and path.rpartition("-")[0] in self.databases):
                        found[path] = () if _is_folder(path) else _stamp(path, path in self.databases)
        return found

    def _copy_original(self, copy: str, real: str, *, is_open: bool) -> None:
        self._originals[copy] = real, _stamp(real, is_database=True)
        self._put(real, copy, is_open=is_open)
        self._saved[copy] = _Saved(self._redate(copy), real)

    def _put(self, source: str | None, path: str, *, is_open: bool) -> None:
        """Give a file the content of another, or remove it. A database that is open is filled through SQLite."""
        if not is_open:
            return self._copy(source, path)
        staged = os.path.join(self._folder, "saved", "staged")
        _copy_files(source, staged, SIDE_FILES)
        with closing(sqlite3.Connection(staged)) as content, closing(sqlite3.Connection(path, timeout=0)) as database:
            database.execute("pragma synchronous = off")
            overwrite(database, content)

    def _copy(self, source: str | None, target: str) -> None:
        _copy_files(source, target, SIDE_FILES if self.databases & {source, target} else ())

    def _redate(self, path: str) -> _Stamp:
        for each in (path, f"{path}-wal"):
            with suppress(FileNotFoundError):
                os.utime(each, (_SAVED_TIME, _SAVED_TIME), follow_symlinks=not os.path.islink(each))
        return _stamp(path, path in self.databases)


def overwrite(database: sqlite3.Connection, content: sqlite3.Connection) -> None:
    """Replace all that a database holds. If it is locked this raises, where `backup` would wait for ever."""

    def give_up_if_locked(status: int, remaining: int, total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("a database there is locked by a transaction or a query that is not over")

    content.backup(database, progress=give_up_if_locked)


def _make_folder() -> str:
    path = os.path.realpath(tempfile.mkdtemp(prefix="golden-"))
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    for name in ("tmp", "databases", "saved"):
        os.mkdir(os.path.join(path, name))
    return path


def _copy_files(source: str | None, target: str, side_files: tuple[str, ...]) -> None:
    """Copy a file in place, for the sake of whoever has it open. If there is no source, remove the target."""
    for ending in ("", *side_files):
        exists = source is not None and ending != "-shm" and os.path.lexists(source + ending)
        if not exists or os.path.islink(target + ending) or os.path.islink(f"{source}{ending}"):
            with suppress(FileNotFoundError):
                os.unlink(target + ending)
        if exists:
            shutil.copyfile(f"{source}{ending}", target + ending, follow_symlinks=False)


def _stamp(path: str, is_database: bool) -> _Stamp:
    """Return what changes when a file does. It is empty if there is no such file."""
    found = []
    for each in (path, f"{path}-wal") if is_database else (path,):
        with suppress(FileNotFoundError):
            if (status := os.lstat(each)).st_size or each == path:  # Even a reader makes an empty log.
                found.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return tuple(found)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
