"""Refuses, before it is made, any change that a play tries to make to a real file.

Python announces such changes to audit hooks. It does not announce those of native code or of a child process. SQLite,
dbm and readline are native, so `databases.py` and the patches here deal with them.
"""

import errno
import glob
import logging
import os
import re
import sys
import tempfile
import weakref
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial
from pathlib import PurePath
from types import FrameType
from typing import TYPE_CHECKING, Any, Literal
lazy import fcntl

from golden.config import Config
from golden.frames import callers, is_library, is_project_code, module_of
from golden.patching import Function, patch
from golden.problems import FaultKind
from golden.state import HOME, process, responsible_plays

if TYPE_CHECKING:
    from golden.player.play import Play

type Change = Literal["write", "remove", "new_folder"]

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_BYTECODE = re.compile(r"[\\/]__pycache__([\\/]|$)")
_LOG = re.compile(r"\.log(\.[\d_-]+)?$")
_RANDOM_NAME = re.compile(r"(?<=\btmp)[a-z0-9_]{8}\b")  # As `tempfile` makes them.
_OWN_OUTPUT = re.compile(r"/dev/(std\w+|fd/\d+)|nul")


class WritablePaths:
    """Says which paths a play may change. Each is absolute, with its symbolic links resolved."""

    def __init__(self, config: Config, is_scratch: Callable[[str], bool]) -> None:
        self._config, self._is_scratch = config, is_scratch

    def allows(self, path: str, change: Change = "write") -> bool:
        if (change == "write" and _LOG.search(path)) or (change == "new_folder" and self._needs_folder(path)):
            return True
        if any(_is_within(path, pattern, is_pattern=True) for pattern in self._patterns):
            return True
        if _BYTECODE.search(path) or self._is_scratch(path):
            return True
        if _is_within(self._project, path):  # Moving a folder above the project would move the project.
            return False
        return next((is_writable for folder, is_writable in self._folders if _is_within(path, folder)), False)

    def _needs_folder(self, path: str) -> bool:
        """Whether the folder is needed in order to write a log, or a file of `allow_writes`."""
        above = (str(folder) for pattern in self._patterns for folder in PurePath(pattern).parents)
        return os.path.basename(path) in ("log", "logs") or any(fnmatchcase(path, folder) for folder in above)

    def shown(self, path: str) -> str:
        """Return the path as `allow_writes` would name it."""
        return path.removeprefix(os.path.join(self._project, ""))

    @cached_property
    def _project(self) -> str:
        # With no settings, the root is only the working directory, which a test may have moved to its `tmp_path`.
        is_guess = not self._config.has_table and process.pytest.root
        return os.path.realpath(is_guess or self._config.root)

    @cached_property
    def _patterns(self) -> list[str]:
        entries = map(os.path.expanduser, self._config.settings.allow_writes)
        return [_real_pattern(str(self._config.root), entry) for entry in entries]

    @cached_property
    def _folders(self) -> list[tuple[str, bool]]:
        """List folders, each with whether it is writable. They may lie inside one another, so the deepest is first."""
        caches = [os.environ.get("XDG_CACHE_HOME"), os.path.join(HOME, ".cache"), os.path.join(HOME, "Library/Caches")]
        writable = [_temporary_folder(), process.pytest.temporary_folder, sys.pycache_prefix, "/dev", *caches]
        folders = [(self._project, False), *((os.path.realpath(each), True) for each in writable if each)]
        return sorted([*folders, (os.path.realpath(HOME), False)], key=lambda each: -len(each[0]))


@cache
def start_guarding(on_sqlite_connect: Callable[[Any, FrameType], None]) -> None:
    """Add the audit hook. Python cannot remove one, so it stays, and passes over code that belongs to no play.

    golden has only this one, since Python calls each hook for every `id()` in the process.
    """

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in _CHECKS:
            if (event != "open" or args[2] & _WRITING) and (responsible_plays() or _finalized_plays()):
                _CHECKS[event](*args)
        elif event == "sqlite3.connect":
            on_sqlite_connect(args[0], sys._getframe(1))

    _temporary_folder()
    sys.addaudithook(audit)


def check_write(path: str, change: Change = "write") -> None:
    """Raise PermissionError, and report a fault, unless the caller may change this resolved path."""
    finalized = _finalized_plays()
    plays = finalized or responsible_plays()
    if not plays or any(play.writes.allows(path, change) for play in plays):
        for play in plays if change != "remove" else ():
            play.file_times.note_write(path)
        return
    if (is_log := _is_logging_handler()) and change != "remove":
        return
    if not (is_log or finalized or _is_package_setup(path)):  # None is a part of what the bot does in a turn.
        for play in plays:
            report(play, "folder_refused" if change == "new_folder" else "write_refused", path)
    raise PermissionError(errno.EACCES, "golden lets a play change a real file only if `allow_writes` names it", path)


def report(play: Play, kind: FaultKind, path: str) -> None:
    shown = play.writes.shown(path)
    facts = {"path": shown, "name": os.path.basename(path), "entry": glob.escape(shown)}
    play.recorder.report(kind, None, **{name: _RANDOM_NAME.sub("*", text) for name, text in facts.items()})


def path_of(descriptor: int) -> str:
    """Return the path of a file or folder that is open. Windows cannot tell, which gives a path that is refused."""
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.path.realpath(f"/proc/self/fd/{descriptor}")


@cache
def _temporary_folder() -> str:
    return tempfile.gettempdir()  # The first call tries to write there, so it is made before there is a guard.


def _is_within(path: str, folder: str, *, is_pattern: bool = False) -> bool:
    path, folder = (os.path.normcase(os.path.join(each, "")) for each in (path, folder))
    return fnmatchcase(path, f"{folder}*") if is_pattern else path.startswith(folder)


def _real_pattern(root: str, entry: str) -> str:
    """Make a pattern absolute, and resolve the links in the part of it that has no wildcard."""
    fixed = re.split(r"[^\\/]*[*?[]", entry, maxsplit=1)[0]
    return os.path.join(glob.escape(os.path.realpath(os.path.join(root, fixed))), entry[len(fixed) :])


def _finalized_plays() -> list[Play]:
    """If the caller is a finalizer in a project's code, return that project's last play.

    The garbage collector runs one at any time, which may be long after the play that made its object.
    """
    files = []
    for frame in callers(sys._getframe()):
        files.append(frame.f_code.co_filename)
        if frame.f_code.co_name == "__del__" or frame.f_code is weakref.finalize.__call__.__code__:
            projects = list(process.projects.items())
            own = (state for root, state in projects if any(is_project_code(file, root) for file in files))
            return [state.last_play for state in own if state.last_play]
    return []


def _is_logging_handler() -> bool:
    """Whether a handler of `logging` or of loguru is making the change, as it opens its file."""
    frames = callers(sys._getframe())
    return any(
        issubclass(type(each.f_locals.get("self")), logging.Handler) or module_of(each) == "loguru._file_sink"
        for each in frames
    )


def _is_package_setup(path: str) -> bool:
    """Whether an installed package is writing to its own folder while it is imported.

    That happens only on its first import, so reporting it would make a check fail only on a fresh machine.
    """
    for frame in callers(sys._getframe()):
        if frame.f_code.co_name == "<module>" and is_library(frame.f_code.co_filename):
            package = sys.modules.get(module_of(frame).partition(".")[0])
            if any(_is_within(path, os.path.realpath(folder)) for folder in getattr(package, "__path__", ())):
                return True
    return False


def _resolve(path: Any, folder: int | None = None, *, follow: bool = True) -> str:
    """`folder` is the descriptor that a relative path starts from. Deleting or renaming a link does not follow it."""
    if isinstance(path, int):
        return path_of(path)
    whole = os.path.join(path_of(folder) if folder is not None and folder >= 0 else "", os.fsdecode(path))
    parent, name = os.path.split(whole.rstrip(os.sep))
    if follow or name in ("", ".", ".."):
        return os.path.realpath(whole)
    return os.path.join(os.path.realpath(parent), name)


def _on_open(path: Any, mode: Any, flags: int) -> None:
    """Opening a descriptor or a folder changes nothing. /dev/stdout is a link to wherever the output goes."""
    if not (isinstance(path, int) or os.path.isdir(path) or _OWN_OUTPUT.fullmatch(os.fsdecode(path))):
        check_write(_resolve(path))


def _on_mkdir(path: Any, mode: int, folder: int) -> None:
    if not os.path.lexists(path := _resolve(path, folder, follow=False)):  # Otherwise the call changes nothing.
        check_write(path, "new_folder")


def _on_remove(path: Any, folder: int | None) -> None:
    check_write(_resolve(path, folder, follow=False), "remove")


def _on_rename(source: Any, target: Any, source_folder: int, target_folder: int) -> None:
    _on_remove(target, target_folder)
    _on_remove(source, source_folder)
    for play in responsible_plays():
        play.file_times.note_rename(_resolve(source, source_folder), _resolve(target, target_folder))


def _on_change(path: Any, *details: Any) -> None:
    check_write(_resolve(path))


def _on_change_in_folder(path: Any, *details: Any) -> None:
    check_write(_resolve(path, details[-1]))


_CHECKS: dict[str, Callable[..., None]] = {
    "open": _on_open,
    "os.mkdir": _on_mkdir,
    "os.remove": _on_remove,
    "os.rmdir": _on_remove,
    "shutil.rmtree": _on_remove,
    "os.rename": _on_rename,
    "os.link": _on_rename,  # A hard link is a second way to change its source.
    "os.symlink": lambda source, target, folder: _on_remove(target, folder),
    "os.chmod": _on_change_in_folder,
    "os.chown": _on_change_in_folder,
    "os.utime": _on_change_in_folder,
    "os.chflags": _on_change,
    "os.truncate": _on_change,
    "os.setxattr": _on_change,
    "os.removexattr": _on_change,
}


@patch("dbm.gnu:open", "dbm.ndbm:open", guard=True, optional=True)  # `shelve` uses these.
def _open_dbm(open_database: Function, path: Any, flag: str = "r", *args: Any) -> Any:
    if not flag.startswith("r"):
        check_write(_resolve(path))
    return open_database(path, flag, *args)


@patch("readline:write_history_file", guard=True, optional=True)
def _write_history(write: Function, path: Any = None) -> None:
    check_write(_resolve(path or os.path.expanduser("~/.history")))
    write(path)


@patch("readline:append_history_file", guard=True, optional=True)
def _append_history(append: Function, lines: int, path: Any = None) -> None:
    _write_history(partial(append, lines), path)


@patch("logging.handlers:RotatingFileHandler.doRollover", "logging.handlers:TimedRotatingFileHandler.doRollover")
def _rotate_log(rotate: Function, handler: Any) -> None:
    """Rotating deletes the oldest archive, and days pass quickly on the fake clock."""
    if all(play.writes.allows(os.path.realpath(handler.baseFilename), "remove") for play in responsible_plays()):
        rotate(handler)
