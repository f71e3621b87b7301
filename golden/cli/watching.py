"""`golden check --watch`.

This process never imports the project's code. Each round is a fork of it, which does, so that code is always the saved
one. The fork reports each library that it imports, and this process imports those too, for later forks to inherit.
"""

import importlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from importlib.machinery import ModuleSpec
from multiprocessing import get_context
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import click
import watchfiles

from golden.cli.output import playing
from golden.config import Config, Settings, nearest
from golden.conversation.types import Conversation, Turn
from golden.errors import GoldenError
from golden.frames import is_library
from golden.masking.masks import Masks
from golden.patching.import_hook import around_import, on_import
from golden.player.play import play
from golden.reports.tally import Tally
from golden.reports.text import relative, safe
from golden.state import process

_SETTINGS = ("pyproject.toml", ".env", ".env.local")  # A library may have read what they hold as it was imported.
_MOST_ECHOES = 2


def run(check_once: Callable[[], int], *, written: list[str]) -> NoReturn:
    """Check now, and after each save, until interrupted. `written` has the paths of the reports."""
    reports, echoes, libraries = set(map(os.path.realpath, written)), Counter[str](), _Libraries()
    batches = watchfiles.watch(*_folders(), step=10, debounce=300, rust_timeout=20, yield_on_timeout=True)

    def saved() -> set[str]:
        paths = {path for change, path in next(batches) if not (change == change.modified and os.path.isdir(path))}
        return {path for path in paths if os.path.realpath(path) not in reports and not _is_output(path)}

    with closing(batches), suppress(KeyboardInterrupt):
        saved()  # The watcher starts here.
        while True:
            meanwhile = {path for _ in _round(check_once, libraries) for path in saved()} | saved()
            # A file that changes in round after round is one that the bot's own tools write, such as a log.
            echoes = Counter({path: echoes[path] + 1 for path in meanwhile})
            changed = {path for path in meanwhile if echoes[path] <= _MOST_ECHOES or path.endswith(".py")}
            if meanwhile and not changed:
                names = safe(", ".join(sorted(map(relative, map(Path, meanwhile)))))
                click.echo(
                    f"Not checked again for {names}, which changed in every round. Save again to check.", err=True
                )
            while not changed:
                changed = saved()
            click.echo()
            if libraries.can_fork and any(map(_may_change_libraries, changed)):
                os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    sys.exit(130)


def _may_change_libraries(path: str) -> bool:
    """Whether it is a file of settings, or code that would be imported in place of a library."""
    file = Path(path)
    is_importable = file.suffix == ".py" and file.parent.name in (_folders()[0].name, "src")
    return file.name in _SETTINGS or (is_importable and file.stem in sys.modules)


def _round(check_once: Callable[[], int], libraries: _Libraries) -> Iterator[None]:
    """Start a check, and yield until it has ended."""
    if not libraries.can_fork:
        with subprocess.Popen([sys.executable, *(each for each in sys.orig_argv[1:] if each != "--watch")]) as fresh:
            while fresh.poll() is None:
                yield
        return
    fork = get_context("fork").Process(target=_check_in_fork, args=(check_once, libraries))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # The watcher's thread is not Python's.
        fork.start()
    while fork.is_alive():
        libraries.import_reported()
        yield
    if fork.exitcode:
        _end_with(f"the check ended early, with the exit code {fork.exitcode}.")
    libraries.import_reported()


def _check_in_fork(check_once: Callable[[], int], libraries: _Libraries) -> None:
    process.projects.clear()
    importlib.invalidate_caches()
    with suppress(KeyboardInterrupt), on_import(lambda name: True, libraries.report):
        try:
            check_once()
        except GoldenError as error:
            _end_with(str(error))


def _end_with(error: str) -> None:
    click.echo(safe(error), err=True)
    click.echo(Tally().headline)


class _Libraries:
    """The forks write a line to a file for each library's module, with the variables that it was imported under."""

    def __init__(self) -> None:
        self.can_fork = sys.platform == "linux"
        self._file, self._read = tempfile.TemporaryFile("ab+", buffering=0), 0  # noqa: SIM115
        self._variables, self._changes, self._changed = dict(os.environ), -1, "{}"

    def report(self, name: str, module: ModuleType) -> None:
        if is_library(str(vars(module).get("__file__"))) and process.plays:
            if self._changes != process.environment.changes:
                self._changes = process.environment.changes
                self._changed = json.dumps(dict(os.environ.items() - self._variables.items()))
            os.write(self._file.fileno(), f"{name} {self._changed}\n".encode())

    def import_reported(self) -> None:
        text = os.pread(self._file.fileno(), 1 << 24, self._read).rpartition(b"\n")[0]
        self._read += len(text) + bool(text)
        if wanted := [line.split(" ", 1) for line in text.decode().splitlines()]:
            config = Config(Path(tempfile.gettempdir(), "no-project"), Settings(timeout=600))
            played = playing(play(Conversation([Turn(say="")]), config, lambda say: _import(wanted), Masks({})))
            os.environ.clear()
            os.environ.update(self._variables)
            # A fork would lack a thread that a library has started, and would not see a fault of its import.
            self.can_fork &= threading.active_count() == 1 and not played.faults


def _import(wanted: list[list[str]]) -> None:
    """Import these libraries. It is called inside a play, so they are kept from real files and the network."""

    def refuse(name: str, module: ModuleType) -> Any:
        raise ImportError(f"{name} is the project's, and must not outlast a round")

    def is_the_projects(spec: ModuleSpec) -> bool:
        return spec.has_location and not is_library(str(spec.origin))

    with around_import(is_the_projects, refuse):
        for name, variables in wanted:
            if name not in sys.modules:
                os.environ.update(json.loads(variables))
                with suppress(Exception, SystemExit):  # It may need the project, as Django's models do.
                    importlib.import_module(name)


def _folders() -> list[Path]:
    """Return the project's folder, even if its settings cannot be read, and any of its `paths` that lie outside it."""
    with suppress(GoldenError):
        if config := nearest(Path.cwd()):
            paths = (path.resolve() for path in config.paths if path.exists())
            return [config.root, *(path for path in paths if not path.is_relative_to(config.root.resolve()))]
    here = Path.cwd()
    return [next((each for each in (here, *here.parents) if (each / "pyproject.toml").is_file()), here)]


def _is_output(path: str) -> bool:
    """Whether it is a log, or where this command's own output goes."""
    with suppress(OSError):
        if any(os.path.samestat(os.stat(path), os.fstat(stream)) for stream in (1, 2)):
            return True
    return path.endswith(".log")
