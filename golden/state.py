"""The state that outlives a function call and is not inside a `Play`. Other modules keep only caches.

`scope` says which play the running code belongs to. Tasks inherit it, and the clock hands it on to threads. `process`
has what plays must share, because Python has only one of each: patches, variables and imported modules.

The pytest plugin loads this module in every project, so it imports the rest of golden for type checking only.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakSet

if TYPE_CHECKING:
    from sqlite3 import Connection

    from golden.clock.rebinding import Rebound, Site
    from golden.clock.timeline import Clock
    from golden.isolation.project_state import ProjectState
    from golden.patching import Patch, Replacement
    from golden.player.play import Play
    from golden.reports.summary import Entry
    from golden.runner.check_result import Notice

type Position = tuple[int, ...]

STARTED = time.time() - 0.05  # Files are stamped by a coarser clock, which lags.
STARTED_LOCALLY = time.localtime()
HOME = os.path.expanduser("~")  # A test may later point the variable at a folder of its own.


@dataclass(frozen=True, slots=True)
class Scope:
    play: Play | None = None
    clock: Clock | None = None  # None while the code is on real time.
    real_network: bool = False  # True while golden itself calls a real model or judge.
    in_mcp_transport: bool = False  # True for the code that starts a real MCP server, or talks to one.
    turn: int = 0  # Which of several overlapping turns the code works for, if it is one of those.
    branch: Position = ()  # With `counter`, this gives `next_position`.
    counter: Iterator[int] | None = None


_NO_PLAY = Scope()
scope = ContextVar("golden.scope", default=_NO_PLAY)


@contextmanager
def scoped(**changes: Any) -> Iterator[None]:
    token = scope.set(replace(scope.get(), **changes))
    try:
        yield
    finally:
        scope.reset(token)


def active_clock(context: Context | None = None) -> Clock | None:
    """Return the clock that the caller, or the given context, is on. None means real time."""
    clock = (scope.get() if context is None else context.get(scope, _NO_PLAY)).clock
    return None if clock is None or clock.closed else clock


def current_play() -> Play | None:
    """Return the caller's play. A thread that is older than the play is taken to work for it, if it is the only one."""
    play, running = scope.get().play, list(process.plays)
    return play if play in running else running[0] if len(running) == 1 else None


def responsible_plays() -> list[Play]:
    """Return the plays whose guards apply to the caller.

    A thread that has outlived its play may be working for any that is running. If none is, its own play's still apply.
    A thread that no play started works for one while it runs the code of that play's project.
    """
    play, running = scope.get().play, list(process.plays)
    if play is None:
        return [each for each in running if each.is_served_by_this_thread()]
    return [play] if play in running or not running else running


def next_position() -> Position:
    """Return a key that sorts this moment among the play's tasks and threads, whichever of them ran faster.

    It is the path of starts that led to this task or thread, and a count within it. So steps in sequence keep their
    order, and steps in parallel take the order in which they were started.
    """
    here = scope.get()
    return (*here.branch, next(here.counter)) if here.counter else ()


def is_within(position: Position, branch: Position) -> bool:
    """Whether a moment belongs to the task or thread with this branch, or to one that it started."""
    return position[: len(branch)] == branch


def fork(context: Context | None = None, **changes: Any) -> Context:
    """Prepare the context of a new task or thread: the one given, or a copy of the caller's."""
    context = copy_context() if context is None else context
    branch = next_position()[:50]  # A task that starts its own successor would make the path grow for ever.
    context.run(scope.set, replace(context.get(scope, _NO_PLAY), branch=branch, counter=count(), **changes))
    return context


class Patches:
    def __init__(self) -> None:
        self.registered: dict[str, list[Patch]] = {}  # By the name of the module that they wait for.
        self.changes: list[Callable[[], AbstractContextManager[Any]]] = []
        self.applied: dict[tuple[int, str, object], Replacement] = {}
        self.users = 0
        self.undo = ExitStack()
        self.error: str | None = None  # Set once a required name is found to be missing.


class Rebinding:
    def __init__(self) -> None:
        self.functions: dict[int, Rebound] = {}  # By the id of the real function.
        self.holders: list[Any] = []  # Kept alive, so that one which dies cannot hide a new one in the counts.
        self.sites: list[Site] = []
        self.reference_counts: list[int] = []


class Environment:
    def __init__(self) -> None:
        self.users = 0
        self.wanted: dict[str, str] | None = None  # None if the play that set it must run alone.
        self.displaced: dict[str, str | None] = {}  # The real values of the variables that golden set.
        self.overwritten: dict[str, str | None] = {}  # And of those that the bot set.
        self.folder = ""
        self.changes = 0  # Goes up whenever a variable is set during a play.


class Imports:
    """What importing the projects' code did. That happens once, and later plays must find the same result."""

    def __init__(self) -> None:
        self.root: Path | None = None  # The project that is first on `sys.path`.
        self.verified: set[str] = set()  # Its modules that no other module of the same name hides.
        self.modules: dict[str, Path] = {}  # Each module that came from a project, with that project.
        self.folders: dict[object, str] = {}  # The working directory that an import moved to.
        self.early_reads: dict[str, str] = {}  # For each variable, the line that first read its real value.
        self.endless: dict[object, str] = {}  # The error of each import that was stopped, which is not tried again.


class LibraryValues:
    def __init__(self) -> None:
        self.modules = 0  # How many had been imported when the values were listed.
        self.values: list[Any] = []  # Kept alive, so that their ids stay theirs.
        self.ids: set[int] = set()


class Databases:
    def __init__(self) -> None:
        self.opened_in_plays: WeakKeyDictionary[Connection, str] = WeakKeyDictionary()  # With its file, or "".
        self.lasting: WeakSet[Connection] = WeakSet()  # Those of them that have outlived a play.
        self.others: list[Connection] = []
        self.is_complete = False  # Whether `others` has every open connection that no play made.


class PytestRun:
    """What the pytest plugin and `check` tell each other about the present test."""

    def __init__(self, update: bool = False, root: Path | None = None, temporary_folder: str | None = None) -> None:
        self.update, self.root, self.temporary_folder = update, root, temporary_folder
        self.in_test = False
        self.notices: list[Notice] = []
        self.changes: list[Entry] = []
        self.problems: list[Entry] = []
        self.partial: list[str] = []  # The files that were compared only in part.
        self.updated: list[str] = []  # Those that an update recorded, or found to be as recorded.


class Process:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.plays: list[Play] = []  # Those that are running.
        self.play_threads: WeakSet[threading.Thread] = WeakSet()  # The guards stay while one of these is alive.
        self.lasting_threads: WeakSet[threading.Thread] = WeakSet()  # These serve one play after another.
        self.patches, self.rebinding = Patches(), Rebinding()
        self.environment, self.imports, self.pytest = Environment(), Imports(), PytestRun()
        self.projects: dict[Path, ProjectState] = {}
        self.libraries, self.databases = LibraryValues(), Databases()


process = Process()
