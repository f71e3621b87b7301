"""Decides from an object's type how its state is saved, or that it is left alone."""

import io
import itertools
import re
import sqlite3
import sys
import threading
import types
import weakref
from typing import Any, Literal, NamedTuple

from golden.frames import is_library, is_library_class
from golden.state import process

type Owner = Literal["project", "test", "library"]

PLAIN = frozenset({str, int, float, bool, bytes, complex, type(None), range})
_UNCHANGING = (*PLAIN, types.BuiltinFunctionType, types.CodeType, types.FrameType, types.TracebackType)
_UNCHANGING += (*weakref.ProxyTypes, types.MemberDescriptorType, types.GetSetDescriptorType, types.GenericAlias)
_UNCHANGING += (types.LazyImportType, sentinel)
_HANDLE_NAMES = re.compile(r"(Client|Pool|Executor|Connection|[Ll]ock|Condition|Thread|Loop|Future|Logger)$|[Ss]ocket")
_HANDLE_PACKAGES = {
    *("logging", "loguru", "structlog", "rich", "opentelemetry", "langfuse", "langsmith", "logfire", "sentry_sdk"),
    *("ssl", "subprocess", "multiprocessing", "mmap", "requests", "urllib3", "aiohttp", "grpc", "boto3", "redis"),
    *("sqlalchemy", "django", "pydantic", "pydantic_core", "typing", "typing_extensions", "tiktoken", "torch"),
    *("datetime", "decimal", "pathlib", "re", "zoneinfo", "unittest", "mock", "_pytest", "golden"),
}
"""The objects of these packages are left alone.

The four rows are for logs and traces, for connections, for what sets itself up once, and for constants and test tools.
"""
_HOLDING_SQLITE = ("sqlalchemy", "aiosqlite")


class Layout(NamedTuple):
    """Where the instances of a type have their state."""

    owner: Owner
    is_resource: bool  # A file, or what may lead to SQLite. Those are saved in ways of their own.
    native: Any = object  # The type below it that is written in C, if that has state which can change.
    slots: tuple[Any, ...] = ()
    is_table: bool = False


def layout_of(kind: type, owner: Owner) -> Layout | None:
    """Return None for a type whose instances are left alone."""
    package = str(kind.__module__).partition(".")[0]
    is_file = package == "_io" and not issubclass(kind, io.StringIO | io.BytesIO)
    if is_file or package in _HOLDING_SQLITE or issubclass(kind, sqlite3.Connection | sqlite3.Cursor):
        return Layout(owner, is_resource=True)
    if package == "pandas" and kind.__name__ in ("DataFrame", "Series"):
        return Layout(owner, is_resource=False, is_table=True)
    names = (each.__name__ for each in kind.__mro__ if is_library_class(each))
    is_handle = owner == "library" and (package in _HANDLE_PACKAGES or any(map(_HANDLE_NAMES.search, names)))
    if is_handle or owner == "test" or kind in _UNCHANGING or issubclass(kind, threading.Thread | weakref.ref):
        return None
    native = next(filter(_is_native, kind.__mro__), object)
    return Layout(owner, False, object if native in (*_UNCHANGING, types.CellType) else native, tuple(_slots_of(kind)))


def _is_native(kind: type) -> bool:
    """Whether a type is written in C or the like, and has state of its own."""
    heap_type, immutable_type = 1 << 9, 1 << 8
    is_compiled = not kind.__flags__ & heap_type or bool(kind.__flags__ & immutable_type)
    has_own_new = isinstance(vars(kind).get("__new__"), types.BuiltinFunctionType)
    return (is_compiled or has_own_new) and kind.__basicsize__ > object.__basicsize__


def _slots_of(kind: type) -> list[Any]:
    """List the descriptors of the `__slots__` of a type, and of its `__dict__`."""
    if kind is types.CellType:
        return [vars(kind)["cell_contents"]]
    members = [value for base in kind.__mro__ if "__slots__" in vars(base) for value in vars(base).values()]
    dicts = (vars(base).get("__dict__") for base in kind.__mro__)
    built_in = (types.GetSetDescriptorType, types.MemberDescriptorType)
    own_dict = [each for each in dicts if type(each) in built_in][:1]
    return [each for each in members if type(each) is types.MemberDescriptorType] + own_dict


def library_values() -> set[int]:
    """Return the ids of the namespaces of libraries, and of all that is in them."""
    known = process.libraries
    if known.modules != len(sys.modules):
        modules = [vars(module) for module in list(sys.modules.values()) if type(module) is types.ModuleType]
        namespaces = [each for each in modules if is_library(str(each.get("__file__") or "<built in>"))]
        known.values = [*namespaces, *itertools.chain.from_iterable(map(dict.values, namespaces))]
        known.modules, known.ids = len(sys.modules), set(map(id, known.values))
    return known.ids
