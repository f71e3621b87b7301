"""The one way in which golden changes other people's code.

Patches are in place only while a play is running, and each acts only on code in a play's context. golden imports
nothing in order to patch it: a patch waits for its module, even one that the bot first imports in mid-turn.
"""

import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

from golden.patching.import_hook import on_import

Function: TypeAlias = Callable[..., Any]
Wrap: TypeAlias = Callable[[Any], Any]
W = TypeVar("W", bound=Wrap)
C = TypeVar("C", bound=Callable[[], AbstractContextManager[Any]])

_ABSENT = object()
_lock = threading.RLock()
_patches: defaultdict[str, list[tuple[list[str], Wrap]]] = defaultdict(list)
_changes: list[Callable[[], AbstractContextManager[Any]]] = []
_undo = ExitStack()
_patched: dict[tuple[int, str, Wrap], tuple[Any, Any]] = {}
"""Each patch that is in place, with its owner and what it replaced."""
_guards: set[Wrap] = set()
_reasons_to_guard: list[Callable[[], bool]] = []
_users = 0


def patch(*targets: str) -> Callable[[W], W]:
    """Register a function that is given each `module:Class.attribute` and returns its replacement."""

    def register(wrap: W) -> W:
        for target in targets:
            module, _, path = target.partition(":")
            _patches[module].append((path.split("."), wrap))
        return wrap

    return register


def guard(*targets: str) -> Callable[[W], W]:
    """A patch that keeps a play off the network, and so must last as long as any of its threads."""

    def register(wrap: W) -> W:
        _guards.add(wrap)
        return patch(*targets)(wrap)

    return register


def keep_guard_while(condition: Callable[[], bool]) -> None:
    """Leave the guards in place for as long as a thread that a play started is alive."""
    _reasons_to_guard.append(condition)


def while_installed(change: C) -> C:
    """Register a context manager, for a change that is more than one attribute."""
    _changes.append(change)
    return change


@contextmanager
def installed() -> Iterator[None]:
    """Keep every patch in place. Plays may overlap: the first in installs, and the last out undoes."""
    global _users
    try:
        with _lock:
            _users += 1
            if _users == 1:
                _install()
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()


def _install() -> None:
    for change in _changes:
        _undo.enter_context(change())
    _undo.callback(_restore)
    for name in _patches:
        if module := sys.modules.get(name):
            _apply(name, module)
    _undo.enter_context(on_import(_patches.__contains__, _apply_late))


def _apply(name: str, module: ModuleType) -> None:
    for (*parents, attribute), wrap in _patches[name]:
        owner: Any = module
        for parent in parents:
            owner = getattr(owner, parent, None)
        # A name may be missing on this platform, and two module names may be one module.
        if hasattr(owner, attribute) and (key := (id(owner), attribute, wrap)) not in _patched:
            _patched[key] = owner, vars(owner).get(attribute, _ABSENT)
            setattr(owner, attribute, wrap(getattr(owner, attribute)))


def _restore() -> None:
    _reasons_to_guard[:] = [condition for condition in _reasons_to_guard if condition()]
    for key in reversed(list(_patched)):
        _, attribute, wrap = key
        if _reasons_to_guard and wrap in _guards:
            continue
        owner, original = _patched.pop(key)
        if original is _ABSENT:
            delattr(owner, attribute)
        else:
            setattr(owner, attribute, original)


def _apply_late(name: str, module: ModuleType) -> None:
    with _lock:
        if _users:
            _apply(name, module)
