"""Runs code around a module's import, and so before the code that imports it can use it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

type Around = Callable[[str, ModuleType], AbstractContextManager[Any]]


@contextmanager
def around_import(wanted: Callable[[ModuleSpec], bool], around: Around) -> Iterator[None]:
    sys.meta_path.insert(0, finder := _Finder(wanted, around))
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def on_import(
    wanted: Callable[[str], bool], receive: Callable[[str, ModuleType], None]
) -> AbstractContextManager[None]:
    """Call a function with each wanted module as soon as it has been imported."""

    def afterwards(name: str, module: ModuleType) -> Iterator[None]:
        yield
        receive(name, module)

    return around_import(lambda spec: wanted(spec.name), contextmanager(afterwards))


class _Finder:
    def __init__(self, wanted: Callable[[ModuleSpec], bool], around: Around) -> None:
        self._wanted, self._around = wanted, around

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        finders: list[Any] = list(sys.meta_path)
        if self not in finders:
            return None
        later = [each for each in finders[finders.index(self) + 1 :] if hasattr(each, "find_spec")]
        spec: ModuleSpec | None = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and hasattr(spec.loader, "exec_module") and name not in sys.modules and self._wanted(spec):
            spec.loader = _Loader(spec, self._around)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, spec: ModuleSpec, around: Around) -> None:
        self._spec, self._around = spec, around
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        with self._around(self._spec.name, module):
            self._loader.exec_module(module)
