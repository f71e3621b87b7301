"""Calls a function with a module as soon as it has been imported, before the code that imports it can use it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any, TypeAlias

Receiver: TypeAlias = Callable[[str, ModuleType], None]


@contextmanager
def on_import(wanted: Callable[[str], bool], receive: Receiver) -> Iterator[None]:
    sys.meta_path.insert(0, finder := _Finder(wanted, receive))
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


class _Finder:
    def __init__(self, wanted: Callable[[str], bool], receive: Receiver) -> None:
        self._wanted, self._receive = wanted, receive
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not self._wanted(name) or name in self._finding or name in sys.modules:
            return None
        self._finding.add(name)
        try:
            spec = find_spec(name)
        finally:
            self._finding.remove(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec, self._receive)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, spec: ModuleSpec, receive: Receiver) -> None:
        self._spec, self._receive = spec, receive
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._receive(self._spec.name, module)
