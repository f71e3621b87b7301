"""Gives the files that a play has written the times of its own clock. The files themselves keep their real times."""

import os
import time
from collections.abc import Callable
from contextvars import Context
from typing import Any

from golden.clock.timeline import Clock
from golden.frames import is_golden, is_library
from golden.isolation.writes import path_of
from golden.patching import Function, Proxy, patch, patched_caller
from golden.state import STARTED, active_clock, scope

_LAG = 0.05  # In seconds. Files are stamped by a coarser clock than the one that `time.time` reads.


def real_time() -> float:
    return Context().run(time.time)


class FileTimes:
    def __init__(self, clock: Clock, is_scratch: Callable[[str], bool]) -> None:
        self._clock, self._is_scratch = clock, is_scratch
        self._began, self._start = real_time(), clock.time_ns()
        self._written: dict[str, int] = {}  # The play's time at which each path was last changed.
        self._stamps: dict[str, tuple[int, int]] = {}  # Its real time and its size, when golden last looked.
        clock.before_jump = self._look_at_all

    def note_write(self, path: str) -> None:
        for each in (path,) if os.path.lexists(path) else (path, os.path.dirname(path)):
            self._written[each] = self._clock.time_ns()
            self._stamps.pop(each, None)

    def note_rename(self, source: str, target: str) -> None:
        self._written[target] = self._written.pop(source, self._start)
        self._stamps.pop(target, None)

    def _look_at_all(self) -> None:
        """No audit hook sees a write to a file that is open already, so those are found before time moves on."""
        for path in list(self._written):
            try:
                self._look(path, os.stat(path))
            except OSError:
                self._written.pop(path, None)

    def _look(self, path: str, status: os.stat_result) -> None:
        stamp = status.st_mtime_ns, status.st_size
        if path not in self._written or self._stamps.get(path, stamp) != stamp:
            self._written[path] = self._clock.time_ns()
        self._stamps[path] = stamp

    def translate(self, status: os.stat_result, path: Any) -> os.stat_result:
        """Return a file's status with the play's times in it, if the play has written that file or it is a scratch one.

        A file that a child process makes is dated to when the bot first looks at it.
        """
        if not STARTED <= status.st_mtime <= real_time() + _LAG:
            return status
        path = path_of(path) if isinstance(path, int) else os.path.realpath(os.fsdecode(path))
        if path in self._written or status.st_mtime >= self._began:
            self._look(path, status)
        elif not self._is_scratch(path):
            return status
        nanoseconds = self._written.get(path, self._start)
        fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        for name in fields.keys() & {"st_atime", "st_mtime", "st_ctime", "st_birthtime"}:
            fields |= {name: nanoseconds / 1e9} | ({f"{name}_ns": nanoseconds} if f"{name}_ns" in fields else {})
        unnamed = fields.keys() - {"st_mode", "st_ino", "st_dev", "st_nlink", "st_uid", "st_gid", "st_size"}
        return os.stat_result((*status[:7], *[nanoseconds // 10**9] * 3), {name: fields[name] for name in unnamed})


@patch("os:stat", "os:fstat")  # `os.path.getmtime` and `Path.stat` call the first.
def _stat(stat: Function, path: Any, **options: Any) -> Any:
    status = stat(path, **options)
    play, clock = scope.get().play, active_clock()
    if play is None or clock is None or clock.real or options.get("dir_fd") is not None:
        return status
    return status if is_golden(patched_caller().f_code.co_filename) else play.file_times.translate(status, path)


class _Entry(Proxy):
    def __fspath__(self) -> Any:
        return self._real.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        status: os.stat_result = self._real.stat(follow_symlinks=follow_symlinks)
        return play.file_times.translate(status, self) if (play := scope.get().play) and active_clock() else status


class _Entries(Proxy):
    def __iter__(self) -> _Entries:
        return self

    __enter__ = __iter__

    def __next__(self) -> _Entry:
        return _Entry(next(self._real))

    def __exit__(self, *error: object) -> None:
        self._real.close()


@patch("os:scandir")
def _scandir(scandir: Function, path: Any = None) -> Any:
    """Wrap the entries for the bot's own code only. A library may need real ones, which cannot be subclassed."""
    is_own = active_clock() and not is_library(patched_caller().f_code.co_filename)
    return _Entries(scandir(path)) if is_own else scandir(path)
