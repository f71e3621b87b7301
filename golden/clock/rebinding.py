"""Replaces a built-in function wherever it is held: `from time import sleep`, a default argument, an attribute.

The garbage collector knows who holds what. Asking it takes tens of milliseconds, so it is asked again only when a
function's count of references has changed.
"""

import gc
import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MemberDescriptorType
from typing import Any

from golden.patching import Function, while_installed
from golden.state import active_clock, process

Site = tuple[Callable[[], Any], Callable[[Any], Any]]


class Rebound:
    """Stands in for a built-in function. Like one, it does not bind when a class holds it."""

    __slots__ = ("name", "on_clock", "real")

    def __init__(self, name: str, on_clock: Function) -> None:
        self.name = name
        self.real: Function = pkgutil.resolve_name(name)
        self.on_clock = on_clock

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        clock = active_clock()
        if clock is None:
            return self.real(*args, **kwargs)
        return self.on_clock(clock, sys._getframe(1), self.real, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self.name,)


def rebind(name: str, function: Function) -> Rebound:
    """On a clock, send calls of `module:name` to `function(clock, caller's frame, the real one, *args)`."""
    rebound = Rebound(name, function)
    process.rebinding.functions[id(rebound.real)] = rebound
    return rebound


@while_installed
def _rebind_everywhere() -> Iterator[None]:
    found = process.rebinding
    if _count_references() != found.reference_counts:
        found.holders = gc.get_referrers(*[rebound.real for rebound in found.functions.values()])
        found.sites = list(_find_sites())
        # Swapping there and back makes new tuples of defaults, so the count is taken after that.
        _swap(_to_rebound)
        _swap(_to_real)
        found.reference_counts = _count_references()
    _swap(_to_rebound)
    try:
        yield
    finally:
        _swap(_to_real)


def _to_rebound(value: Any) -> Any:
    return process.rebinding.functions.get(id(value), value)


def _to_real(value: Any) -> Any:
    return value.real if type(value) is Rebound else value


def _count_references() -> list[int]:
    return [sys.getrefcount(rebound.real) for rebound in process.rebinding.functions.values()]


def _swap(replace: Callable[[Any], Any]) -> None:
    for read, write in process.rebinding.sites:
        with suppress(AttributeError, KeyError, TypeError):  # It has been deleted since, or is read-only.
            value = read()
            write(tuple(map(replace, value)) if type(value) is tuple else replace(value))


def _find_sites() -> Iterator[Site]:
    indirect = []
    for holder in process.rebinding.holders:
        if type(holder) is tuple or (type(holder) is dict and "__module__" in holder and "__doc__" in holder):
            indirect.append(holder)  # Perhaps a function's defaults, or a class's namespace.
        elif type(holder) is dict:
            if not str(holder.get("__name__")).startswith("golden."):
                yield from ((partial(holder.__getitem__, k), partial(holder.__setitem__, k)) for k in _keys(holder))
        elif type(holder) is CellType:
            yield _attribute(holder, "cell_contents")
        elif type(holder) is not Rebound:
            yield from (_attribute(holder, name) for name in _keys(_attributes(holder)))
    for owner in gc.get_referrers(*indirect):
        if type(owner) is FunctionType and any(_to_rebound(value) is not value for value in owner.__defaults__ or ()):
            yield _attribute(owner, "__defaults__")
        elif issubclass(type(owner), type):
            yield from ((partial(getattr, owner, k), partial(setattr, owner, k)) for k in _keys(vars(owner)))


def _keys(namespace: Any) -> list[Any]:
    return [key for key, value in list(namespace.items()) if id(value) in process.rebinding.functions]


def _attribute(holder: object, name: str) -> Site:
    return partial(object.__getattribute__, holder, name), partial(object.__setattr__, holder, name)


def _attributes(holder: object) -> dict[str, Any]:
    """Return an object's own attributes, without running any of its code."""
    found = {}
    with suppress(AttributeError):
        found.update(object.__getattribute__(holder, "__dict__"))
    for kind in type(holder).__mro__:
        for name, slot in vars(kind).items():
            if type(slot) is MemberDescriptorType:
                with suppress(AttributeError):
                    found[name] = slot.__get__(holder)
    return found
