"""Refuses, before it is made, any change that a play tries to make to a real file.

Python announces such changes to audit hooks. It does not announce those of native code or of a child process. SQLite
and dbm are native, so `databases.py` and a patch here deal with them.
"""

import errno
import glob
import logging
import os
import re
import sys
import tempfile
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from golden.config import Config
from golden.frames import callers, module_of
from golden.patching import Function, patch
from golden.problems import FaultKind
from golden.state import HOME, process, responsible_plays

if TYPE_CHECKING:
    from golden.player.play import Play

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_BYTECODE_OR_LOG = re.compile(r"[\\/]__pycache__([\\/]|$)|\.log(\.[\d_-]+)?(\.gz)?$")
_OWN_OUTPUT = re.compile(r"/dev/(std\w+|fd/\d+)|nul")


class WritablePaths:
    """Says which paths a play may change. Each is absolute, with its symbolic links resolved."""

    def __init__(self, config: Config, is_scratch: Callable[[str], bool]) -> None:
        self._config, self._is_scratch = config, is_scratch

    def allows(self, path: str) -> bool:
        if any(_is_within(path, pattern, is_pattern=True) for pattern in self._patterns):
            return True
        if _BYTECODE_OR_LOG.search(path) or self._is_scratch(path):
            return True
        if _is_within(self._project, path):  # Moving a folder above the project would move the project.
            return False
        return next((is_writable for folder, is_writable in self._folders if _is_within(path, folder)), False)

    def allows_new_folder(self, path: str) -> bool:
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
def start_guarding() -> None:
    """Add the audit hook. Python cannot remove one, so it stays, and passes over code that belongs to no play."""
    _temporary_folder()
    sys.addaudithook(_audit)


def check_write(path: str, *, is_new_folder: bool = False) -> None:
    """Raise PermissionError, and report a fault, unless the caller may change this resolved path."""
    plays = responsible_plays()
    if not plays or any(p.writes.allows(path) or (is_new_folder and p.writes.allows_new_folder(path)) for p in plays):
        return
    if not _is_logging_handler():
        for play in plays:
            report(play, "write_refused", path)
        raise PermissionError(errno.EACCES, "golden does not let a play change a real file", path)


def report(play: "Play", kind: FaultKind, path: str) -> None:
    shown = play.writes.shown(path)
    play.recorder.report(kind, path=shown, name=os.path.basename(path), entry=glob.escape(shown))


def path_of(descriptor: int) -> str:
    """Return the path of a file or folder that is open. Windows cannot tell, which gives a path that is refused."""
    if sys.platform == "darwin":
        import fcntl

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


def _is_logging_handler() -> bool:
    """Whether a handler of `logging` or of loguru is making the change, as it opens or rotates its file."""
    frames = callers(sys._getframe())
    return any(
        issubclass(type(each.f_locals.get("self")), logging.Handler) or module_of(each) == "loguru._file_sink"
        for each in frames
    )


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
        check_write(path, is_new_folder=True)


def _on_remove(path: Any, folder: int | None) -> None:
    check_write(_resolve(path, folder, follow=False))


def _on_rename(source: Any, target: Any, source_folder: int, target_folder: int) -> None:
    _on_remove(target, target_folder)
    _on_remove(source, source_folder)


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


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _CHECKS and (event != "open" or args[2] & _WRITING) and responsible_plays():
        _CHECKS[event](*args)


@patch("dbm.gnu:open", "dbm.ndbm:open", guard=True, optional=True)  # `shelve` uses these.
def _open_dbm(open_database: Function, path: Any, flag: str = "r", *args: Any) -> Any:
    if not flag.startswith("r"):
        check_write(_resolve(path))
    return open_database(path, flag, *args)
