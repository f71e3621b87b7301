"""Finds all that the project's modules hold, saves it, and puts it back after a play.

The search starts from the modules' variables and follows whatever they hold: containers, instances, classes, default
arguments, closures and the objects of libraries. It stops at three kinds of thing, which are left alone:

- What a test defined, and mocks, so that a test can still read what its fake was given.
- What a library holds in one of its own modules, such as Django's settings, since that library's other state would no
  longer agree with it.
- Handles: clients, pools, locks, loggers and the like, which stand for something outside the process.

Searching costs far more than comparing. So when something changes between plays, only what it holds is searched again.
"""

import functools
import gc
import itertools
import sys
import threading
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from golden.isolation import saved_objects as saving
from golden.isolation.object_types import PLAIN, Layout, Owner, layout_of, library_values
from golden.isolation.saved_objects import Batch, Saved, SavedCounter, SavedDict, SavedNative

# These native types have no state but the objects that they hold.
_WRAPPERS = (types.MethodType, types.MethodWrapperType, functools.partial, staticmethod, classmethod, property)
_FROZEN = (tuple, frozenset, frozendict, types.MappingProxyType)
_ONLY_HOLDING = (*_WRAPPERS, *_FROZEN, types.SimpleNamespace, BaseException, ContextVar)
_CACHED_FUNCTION = type(functools.cache(print))
_FUNCTION_SLOTS = [vars(types.FunctionType)[name] for name in ("__defaults__", "__kwdefaults__", "__dict__")]


class ModuleState:
    def __init__(
        self, owner_of: Callable[[dict[str, Any]], Owner], keep: list[str], modules: list[types.ModuleType]
    ) -> None:
        """`owner_of` says whose a module is, given its variables."""
        self.caches: list[Any] = []
        self.resources: list[tuple[str, Any]] = []  # Files, and what may lead to SQLite, each with its variable.
        self._owner_of, self._keep = owner_of, keep
        self._seen: dict[int, Any] = {}
        self._batches: list[Batch] = []
        self._variables: dict[Saved, str] = {}  # The variable through which each was first reached.
        self._counters: dict[int, list[Saved | None]] = {}  # The holders of each `itertools.count`.
        self._kept_keys: dict[int, set[str]] = {}
        self._layouts: dict[type, Layout | None] = {}
        self._saved_again: set[Saved] = set()
        self.add(modules)
        self._first_sizes = list(map(len, self._findings()))

    def add(self, modules: Iterable[types.ModuleType]) -> None:
        self._note_kept()
        self._search(deque(("", vars(module), None) for module in modules))

    def changed(self) -> list[Saved]:
        return [saved for batch in self._batches for saved in batch.changed()]

    def has_lasting_change(self) -> bool:
        """Whether anything has changed, apart from attributes that a library's objects set up on first use."""
        objects = (each.target for each in self._variables if isinstance(each, saving.SavedSlots))
        library_types = {kind for kind, layout in self._layouts.items() if layout and layout.owner == "library"}
        attributes = {id(getattr(each, "__dict__", None)) for each in objects if type(each) in library_types}
        return not all(
            isinstance(each, SavedDict) and id(each.target) in attributes and each.has_only_gained()
            for each in self.changed()
        )

    def restore(self, changed: list[Saved]) -> list[str]:
        """Put everything back, and name the variables for which that could not be done."""
        natives = [saved for saved in changed if isinstance(saved, SavedNative)]
        for saved in changed:
            if not isinstance(saved, SavedNative):
                saved.restore()
        for saved in natives:  # These come last, since one may have differed only in what it holds.
            if saved.has_changed():
                saved.restore()
        return [self._variables[saved] for saved in natives if saved.has_changed()]

    @contextmanager
    def keeping_changes(self) -> Iterator[None]:
        """Let the changes that are made inside last. Those that the play made before are still undone."""
        earlier = {saved: saved.read() for saved in self.changed()}
        yield
        self._save_again({saved: saved.contents for saved in self.changed()} | earlier)

    def refresh(self) -> bool:
        """Save what has changed between plays, as by a fixture. Return False if only a new search can do that."""
        if not (changed := self.changed()):
            return True
        if self._counters:  # Their holders are known only from a whole search.
            return False
        for found, size in zip(self._findings(), self._first_sizes, strict=True):  # Forget the last fixture's objects.
            while len(found) > size:
                found.popitem() if isinstance(found, dict) else found.pop()
        self._save_again({each: each.contents for each in (*changed, *self._saved_again) if each in self._variables})
        return True

    def _findings(self) -> list[Any]:
        return [self._seen, self._variables, self._batches, self.caches, self.resources]

    def _save_again(self, earlier: dict[Saved, list[Any]]) -> None:
        """Keep the changes to these since each one's earlier reading, and search what they now hold."""
        for saved, contents in earlier.items():
            saved.keep_changes_since(contents)
        for batch in self._batches:
            batch.note_saved_again(earlier.keys())
        self._saved_again = {each for each in (*self._saved_again, *earlier) if each in self._variables}
        self._note_kept()
        self._search(deque(held for saved in earlier for held in self._held_by(saved, self._variables[saved])))

    def _note_kept(self) -> None:
        for name in self._keep:
            module, _, path = name.partition(":")
            *parents, last = path.split(".")
            with suppress(AttributeError, KeyError, TypeError):  # It has not been imported, or set, yet.
                holder = functools.reduce(getattr, parents, sys.modules[module])
                self._kept_keys.setdefault(id(holder if isinstance(holder, type) else vars(holder)), set()).add(last)
                value = vars(holder)[last]
                self._seen[id(value)] = value

    def _search(self, waiting: deque[tuple[str, Any, Saved | None]]) -> None:
        """Visit things breadth first, so that each is named by the variable that holds it most directly."""
        found: list[Saved] = []
        while waiting:
            variable, thing, holder = waiting.popleft()
            if type(thing) is itertools.count:
                self._counters.setdefault(id(thing), []).append(holder)
            if id(thing) in self._seen:
                continue
            self._seen[id(thing)] = thing
            for each in self._visit(variable, thing):
                if not isinstance(each, Saved):
                    waiting += ((variable, held, None) for held in each if type(held) not in PLAIN)
                    continue
                if isinstance(each, SavedDict):
                    each.kept = self._kept_keys.get(id(each.target), ())
                elif isinstance(each, SavedCounter):
                    each.holders = self._counters[id(thing)]
                self._variables[each] = variable
                found.append(each)
                waiting += self._held_by(each, variable)
        self._batches += (Batch(found[start : start + 500]) for start in range(0, len(found), 500))

    def _held_by(self, saved: Saved, variable: str) -> list[tuple[str, Any, Saved | None]]:
        """List what to visit next. The variable is empty for a module's own namespace."""
        if isinstance(saved, SavedNative):
            return []
        if isinstance(saved, saving.SavedClass):
            prefix, items = f"{saved.target.__module__}:{saved.target.__qualname__}.", saved.items()
            items = {name: value for name, value in items.items() if not saving.is_machinery(name, value)}
        elif not variable:
            prefix = f"{saved.target.get('__name__')}:"
            items = {name: value for name, value in list(saved.target.items()) if not str(name).startswith("__")}
        else:
            return [(variable, held, saved) for held in saved.contents if type(held) not in PLAIN]
        return [(f"{prefix}{name}", value, saved) for name, value in items.items() if type(value) not in PLAIN]

    def _visit(self, variable: str, thing: Any) -> Iterator[Saved | Iterable[Any]]:
        """Yield what saves the thing, and groups of what else it leads to."""
        kind = type(thing)
        if not variable:
            yield SavedDict(thing)
        elif issubclass(kind, types.ModuleType):
            self._add_module(vars(thing))
        elif issubclass(kind, type):
            if self._owner_of_class(thing) == "project":
                yield from (saving.SavedClass(thing), (kind, *thing.__bases__))
        elif kind is types.FunctionType:
            yield from self._visit_function(thing)
        elif (layout := self._layout_of(kind)) and (layout.owner == "project" or id(thing) not in library_values()):
            if layout.is_resource:
                self.resources.append((variable, thing))
            else:
                yield from self._visit_instance(thing, layout)

    def _add_module(self, variables: dict[str, Any]) -> None:
        if id(variables) not in self._seen and self._owner_of(variables) == "project":
            self._search(deque([("", variables, None)]))

    def _visit_function(self, function: types.FunctionType) -> Iterator[Saved | Iterable[Any]]:
        owner = self._owner_of(function.__globals__)
        if owner == "project":
            self._add_module(function.__globals__)
        elif owner == "test" or "mock" in vars(function) or id(function) in library_values():
            return
        yield from (saving.SavedSlots(function, _FUNCTION_SLOTS), function.__closure__ or ())

    def _visit_instance(self, thing: Any, layout: Layout) -> Iterator[Saved | Iterable[Any]]:
        base = layout.native
        if layout.is_table:
            yield saving.SavedTable(thing)
        elif layout.slots:
            yield from (saving.SavedSlots(thing, layout.slots), [type(thing)])
        if base is _CACHED_FUNCTION:
            self.caches.append(thing)
        elif base is threading.local:
            yield [threading.local.__getattribute__(thing, "__dict__")]  # That of this thread.
        elif issubclass(base, dict | list | set | deque):
            yield SavedDict(thing) if issubclass(base, dict) else Saved(thing)
        elif base is not object:
            held = gc.get_referents(thing)
            if not issubclass(base, _ONLY_HOLDING):
                yield saving.of_native(thing)
                # Its native fields may point into a container of its own, so restoring that could crash Python.
                held = [each for each in held if type(each) not in (list, dict, set, deque)]
            yield held

    def _layout_of(self, kind: type) -> Layout | None:
        if kind not in self._layouts:
            self._layouts[kind] = layout_of(kind, self._owner_of_class(kind))
        return self._layouts[kind]

    def _owner_of_class(self, kind: type) -> Owner:
        return self._owner_of(getattr(sys.modules.get(str(kind.__module__)), "__dict__", {}))
