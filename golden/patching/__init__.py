"""The one way in which golden changes other people's code.

Patches are in place while plays are running. Each reads the caller's scope, and passes on a call from outside a play,
unless that is a model call. A patch waits for its module, so golden imports no library in order to patch it.

A target that is missing is an error, unless the patch is optional. Going on could mean a real call or a hang.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, reduce
from types import FrameType, ModuleType
from typing import Any, NamedTuple
lazy from importlib import metadata

from golden.errors import GoldenError
from golden.patching.code_swap import Hook, watched
from golden.patching.import_hook import on_import
from golden.state import process

type Function = Callable[..., Any]

_ABSENT = object()


class Patch(NamedTuple):
    target: str
    make: Function  # Is given the original, and returns what to put in its place.
    optional: bool
    guard: bool


class Replacement:
    """Sets an attribute, and knows how to take that back."""

    def __init__(self, owner: Any, name: str, value: Any, *, is_guard: bool = False) -> None:
        self.is_guard = is_guard
        self._owner, self._name, self._value = owner, name, value
        self._original, self._left = self._current(), value
        setattr(owner, name, value)

    def is_in_place(self) -> bool:
        """Whether the attribute is still this value, or the patch that someone was seen to make on top of it."""
        return self._current() is self._value or self._current() is self._left

    def undo(self) -> bool:
        """Return whether the original is back. If someone has patched on top, their patch stays, and so does this."""
        if self._current() is self._value and self._original is _ABSENT:
            delattr(self._owner, self._name)
        elif self._current() is self._value:
            setattr(self._owner, self._name, self._original)
        self._left = self._current()
        return self._left is self._original

    def _current(self) -> Any:
        return vars(self._owner).get(self._name, _ABSENT)


class Proxy:
    """Stands in for an object, and passes on to it every attribute that a subclass does not define."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def patch[F: Function](*targets: str, optional: bool = False, guard: bool = False) -> Callable[[F], F]:
    """Have a function called in place of each `module:Class.method`, with the original as its first argument.

    A `guard` keeps a play off the network, so it stays in place for as long as any thread that a play started.
    """

    def register(wrapper: F) -> F:
        for target in targets:
            substitute(target, partial(_bind, wrapper), optional=optional, guard=guard)
        return wrapper

    return register


def substitute(target: str, make: Function, *, optional: bool = False, guard: bool = False) -> None:
    """Have `module:attribute`, which need not be a function, replaced by what `make` returns for the original."""
    process.patches.registered.setdefault(target.partition(":")[0], []).append(Patch(target, make, optional, guard))


def intercept(target: str, hook: Hook, *, optional: bool = False) -> None:
    """Send the calls of `module:function` to a hook, even from code that imported it by name before the play."""

    def watch(function: Any) -> Any:
        process.patches.undo.enter_context(watched(function, hook))
        return function

    substitute(target, watch, optional=optional)


def patched_caller() -> FrameType:
    """From inside a patch, return the frame that called the patched function."""
    return sys._getframe(3)


def while_installed(change: Callable[[], Iterator[None]]) -> None:
    """Register a generator that makes a change of more than one attribute, yields, and undoes it."""
    process.patches.changes.append(contextmanager(change))


def require(library: str, holder: object, *names: str) -> None:
    """Check that a library still has these private names. If not, every running play ends with this error."""
    for name in names:
        if _look_up(holder, name.split(".")) is _ABSENT:
            process.patches.error = _explain_missing(library, name, _version(library) or "(of unknown version)")
            raise GoldenError(process.patches.error)


@contextmanager
def installed() -> Iterator[None]:
    """Keep every patch in place. Plays may overlap: the first to enter installs, and the last to leave undoes."""
    patches = process.patches
    try:
        with process.lock:
            patches.users += 1
            if patches.users == 1:
                patches.error = None
                for change in patches.changes:
                    patches.undo.enter_context(change())
                patches.undo.callback(_undo)
                for name in filter(sys.modules.get, patches.registered):
                    _apply(name, sys.modules[name])
                patches.undo.enter_context(on_import(patches.registered.__contains__, _apply_on_import))
        yield
    finally:
        with process.lock:
            patches.users -= 1
            if not patches.users:
                patches.undo.close()


def verify() -> None:
    """Raise GoldenError if a required name has been found missing, even if the bot caught that error at the time."""
    if process.patches.error:
        raise GoldenError(process.patches.error)


def _apply_on_import(name: str, module: ModuleType) -> None:
    with process.lock:
        if process.patches.users and not _apply(name, module) and process.plays:
            verify()  # The import fails, so the bot cannot use a library that is not patched.


def _apply(name: str, module: ModuleType) -> bool:
    """Return whether every required target was found."""
    applied, is_complete = process.patches.applied, True
    for each in process.patches.registered[name]:
        *parents, attribute = path = each.target.partition(":")[2].split(".")
        owner, found = _look_up(module, parents), _look_up(module, path)
        # A base class may have the name only to raise NotImplementedError, as httpx's `BaseTransport` has.
        is_placeholder = inspect.isfunction(found) and "NotImplementedError" in found.__code__.co_names
        if found is _ABSENT or (is_placeholder and attribute not in vars(owner)):
            if not each.optional and (version := _version(name)):  # With no version it is a mock, or the user's own.
                process.patches.error, is_complete = _explain_missing(name, ".".join(path), version), False
        elif (key := (id(owner), attribute, each.make)) not in applied or not applied[key].is_in_place():
            applied[key] = Replacement(owner, attribute, each.make(found), is_guard=each.guard)
    return is_complete


def _bind(wrapper: Function, original: Function) -> Function:
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await wrapper(original, *args, **kwargs)

    is_async = inspect.iscoroutinefunction(wrapper)
    return call_async if is_async else lambda *args, **kwargs: wrapper(original, *args, **kwargs)


def _undo() -> None:
    applied = process.patches.applied
    keep_guards = any(thread.is_alive() for thread in process.play_threads)
    for key, replacement in reversed(list(applied.items())):
        if not (keep_guards and replacement.is_guard) and replacement.undo():
            del applied[key]


def _look_up(holder: object, path: list[str]) -> Any:
    return reduce(lambda found, name: found if found is _ABSENT else getattr(found, name, _ABSENT), path, holder)


def _version(module: str) -> str | None:
    if (package := module.partition(".")[0]) in sys.stdlib_module_names:
        return f"of Python {sys.version.split()[0]}"
    with suppress(metadata.PackageNotFoundError, KeyError):
        attributes = vars(sys.modules[package])
        return (attributes.get("__version__") or metadata.version(package)) if attributes.get("__file__") else None
    return None


def _explain_missing(module: str, name: str, version: str) -> str:
    library = module.partition(".")[0]
    remedy = f"Upgrade golden, or use another version of {'Python' if library in sys.stdlib_module_names else library}."
    return f"{library} {version} has no {name}, which golden needs to play a conversation safely. {remedy}"
