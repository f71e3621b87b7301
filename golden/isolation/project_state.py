"""All that would carry over from one play of a project to the next, and the one place that saves and restores it.

That is what the project's modules hold, its databases in memory, and its scratch folder. The first play to begin saves
them, and the last to end puts them back. What an import changes is kept, since a module is imported only once.
"""

import io
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from golden.errors import GoldenError
from golden.frames import is_library, is_project_code, is_test
from golden.isolation import databases, writes
from golden.isolation.memory_databases import MemoryDatabase, finish_queries, memory_connections
from golden.isolation.module_state import ModuleState
from golden.isolation.object_types import Owner
from golden.isolation.open_files import open_file_restored
from golden.isolation.scratch import Scratch
from golden.patching.import_hook import around_import
from golden.problems import Fault
from golden.state import process

if TYPE_CHECKING:
    from golden.player.play import Play


def state_of(root: Path) -> ProjectState:
    return process.projects.get(root) or process.projects.setdefault(root, ProjectState(root))


class ProjectState:
    def __init__(self, root: Path) -> None:
        self.scratch = Scratch()
        self.must_play_alone = False  # Whether plays that overlapped have been seen to change something.
        self._root, self._users, self._overlapped, self._imports = root, 0, False, 0
        self._bot_modules: set[str] = set()
        self._loaded: list[Any] = []  # All of `sys.modules`, when `_own` was worked out.
        self._own: list[ModuleType] = []
        self._state, self._searched = ModuleState(self._owner_of, [], []), (self._own, list[str]())
        self._memory: dict[sqlite3.Connection, MemoryDatabase] = {}
        self.last_play: Play | None = None  # Of those that overlap, it is the one that began first.
        self._open: dict[int, tuple[str, Any]] = {}  # The files and connections that a module holds open.
        self._undo, self._after_imports = ExitStack(), ExitStack()

    def note_bot(self, bot: object) -> None:
        """A module in which a bot is named is the project's, even if it is a test's or has been installed."""
        if isinstance(bot, str):
            name = bot.partition(":")[0]
        else:
            name = str(getattr(bot, "__module__", None))
            name = name if self._owner_of(getattr(sys.modules.get(name), "__dict__", {})) == "project" else ""
        if name and name not in self._bot_modules:
            self._bot_modules.add(name)
            self._loaded = []

    def modules(self) -> list[ModuleType]:
        if (loaded := list(sys.modules.values())) != self._loaded:
            found = (each for each in loaded if issubclass(type(each), ModuleType))
            self._loaded, self._own = loaded, [each for each in found if self._is_own(*_name_and_file(each))]
        return self._own

    @contextmanager
    def restored(self, play: Play, keep: list[str], *, forgets_imports: bool) -> Iterator[None]:
        """Wrap a play. If it overlapped another and either changed something, it is marked as disturbed."""
        with process.lock:
            if not self._users:
                with ExitStack() as self._undo:
                    self._save(play, keep, forgets_imports)
                    self._undo = self._undo.pop_all()
            self._users += 1
            self._overlapped = self._users > 1
        try:
            yield
        finally:
            with process.lock:
                self._users -= 1
                if self._overlapped and self._has_changed():
                    self.must_play_alone = play.was_disturbed = True
                if not self._users:
                    self._restore(play)

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Let what is changed inside last from play to play. Imports nest, and threads may make them side by side."""
        with process.lock:
            self._imports += 1
            if self._imports == 1:
                self._after_imports.enter_context(self._keeping_changes())
        try:
            yield
        finally:
            with process.lock:
                self._imports -= 1
                if not self._imports:
                    self._after_imports.close()

    def clear_caches(self) -> None:
        for cache in self._state.caches:
            cache.cache_clear()

    def _save(self, play: Play, keep: list[str], forgets_imports: bool) -> None:
        writes.start_guarding(databases.note_connection)
        if self._searched != (self.modules(), keep) or not self._state.refresh():
            self._state, self._searched = ModuleState(self._owner_of, keep, self._own), (self._own, keep)
        self.clear_caches()
        self._undo.enter_context(databases.earlier_connections_read_only(play))
        self.last_play, self._open = play, {}
        if not forgets_imports:
            self._undo.enter_context(around_import(self._is_own_spec, self._importing_module))
        self._save_stores([], [])
        with _explained():
            self.scratch.follow_originals(databases.is_still_open)

    def _save_stores(self, changed_files: list[str], changed_memory: list[MemoryDatabase]) -> None:
        """Save the open files, the scratch folder and the databases in memory, except for those that are given."""
        if not changed_files:
            databases.end_transactions(self.scratch, commit=True)
        for variable, thing in self._state.resources:
            if id(thing) not in self._open and _is_open(thing):
                self._open[id(thing)] = variable, thing
                if isinstance(thing, io.IOBase) and self.last_play:
                    self._undo.enter_context(open_file_restored(thing, self.last_play))
        self.scratch.save(except_for=changed_files)
        saved = {c: each for c, each in self._memory.items() if each in changed_memory or not each.has_changed()}
        found = memory_connections(self._state.resources).items()
        self._memory = {each: saved.get(each) or MemoryDatabase(variable, each) for each, variable in found}

    def _has_changed(self) -> bool:
        return self._state.has_lasting_change() or bool(self._changed_databases() or self.scratch.changed())

    def _changed_databases(self) -> list[MemoryDatabase]:
        """List the databases in memory that have changed, including any that a pool has opened during the play."""
        for connection, variable in memory_connections(self._state.resources).items():
            if connection not in self._memory:
                self._memory[connection] = MemoryDatabase(variable, connection, was_empty=True)
        return [each for each in self._memory.values() if each.has_changed()]

    def _restore(self, play: Play) -> None:
        with self._undo:
            stuck = self._state.restore(self._state.changed())
            self.clear_caches()
            finish_queries(self._state.resources)
        stuck += [variable for variable, thing in self._open.values() if not _is_open(thing)]
        stuck += [each.variable for each in self._changed_databases() if not each.restore()]
        for variable in dict.fromkeys(stuck):
            play.recorder.add_fault(Fault("state_not_restored", None, {"variable": variable}))
        databases.end_transactions(self.scratch, commit=False)
        with _explained():
            self.scratch.restore(databases.is_still_open)

    @contextmanager
    def _keeping_changes(self) -> Iterator[None]:
        """A file or database that the play has already changed is not saved again, since its change would last too."""
        files, memory = self.scratch.changed(), self._changed_databases()
        with self._state.keeping_changes():
            yield
        self._state.add(self.modules())
        self._save_stores(files, memory)

    @contextmanager
    def _importing_module(self, name: str, module: ModuleType) -> Iterator[None]:
        with self.importing():
            yield
            parent, _, child = name.rpartition(".")
            if parent in sys.modules:  # Python does this a moment later, when it would count as the play's change.
                setattr(sys.modules[parent], child, sys.modules.get(name, module))

    def _is_own_spec(self, spec: ModuleSpec) -> bool:
        return self._is_own(spec.name, spec.origin or "")

    def _is_own(self, name: str, file: str) -> bool:
        if name in self._bot_modules or (name != "__main__" and is_project_code(file, self._root)):
            return True
        package = name.partition(".")[0]
        return is_library(file) and any(package == bot.partition(".")[0] for bot in self._bot_modules)

    def _owner_of(self, variables: dict[str, Any]) -> Owner:
        """Say whose a module is. One outside the project's folder is the project's too, unless it is installed."""
        name, file = str(variables.get("__name__")), str(variables.get("__file__") or "<built in>")
        if self._is_own(name, file):
            return "project"
        if is_library(file):
            return "library"
        return "test" if name == "__main__" or is_test(file, self._root) else "project"


def _is_open(thing: Any) -> bool:
    if isinstance(thing, sqlite3.Connection):
        return databases.is_open(thing)
    return isinstance(thing, io.IOBase) and not thing.closed


def _name_and_file(module: ModuleType) -> tuple[str, str]:
    variables = object.__getattribute__(module, "__dict__")  # A module that is loaded lazily would load if asked.
    return str(variables.get("__name__")), str(variables.get("__file__") or "<built in>")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise GoldenError(f"the play's files cannot be put back ({error}). Have the bot close them.") from None
