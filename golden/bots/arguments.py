"""Describes a tool's argument as JSON. Unlike a reply, it may be any object at all."""

import argparse
import dataclasses
import email.message
import io
import math
import re
import sys
from annotationlib import Format, get_annotations
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, MappingView, Sequence, Set
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from string.templatelib import Template
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any
from uuid import UUID

from golden.bots.frameworks import LIBRARY_MODULES
from golden.bots.replies import MAX_NESTING, NotJson, key_text, simplify
from golden.frames import is_library_class
from golden.masking import secrets
from golden.values import Json, Object, fingerprint

_HANDLE_NAMES = re.compile(r"(Client|Session|Connection|Cursor|Engine|Pool|Executor|Collection|Bot|Logger)$|[Ss]ocket")
_HANDLE_PACKAGES = (
    *("asyncio.", "anyio.", "trio.", "concurrent.", "threading.", "_thread.", "queue.", "_queue."),
    *("logging.", "loguru.", "structlog.", "unittest.", "mock.", "golden."),
)
_EXPORTS = ("tolist", "to_dict", "getvalue", "tobytes")  # As arrays, tables, buffers and images give their content.
_SHOWN_AS_TEXT = ("fractions", "ipaddress", "zoneinfo", "datetime", "dateutil.relativedelta", "bson.objectid")
_PLAIN = str | int | float | Enum | Decimal | date | UUID | PurePath | None
_BUILT_IN = (dict, list, tuple, set, str, int, float)
_LONGEST_ATTRIBUTE = 100
_MOST_OBJECTS = 100_000


class Describer:
    """Turns values into JSON, leaving out the `omitted` places and noting those that cannot be recorded.

    A place is a path of names, such as `refund.order.items`. Positions in a list are not part of it.
    """

    def __init__(self, omitted: Collection[str] = (), *, in_full: bool = True) -> None:
        self.unknown: dict[str, str] = {}  # What was found at each place that cannot be recorded.
        self._omitted = omitted
        self._in_full = in_full  # Format 1 had less of an object.
        self._holders: list[int] = []
        self._objects = 0

    def describe(self, value: Any, place: str = "") -> Json:
        if type(value) in (str, int, bool) or value is None:
            return value
        if id(value) not in self._holders:  # A reference back to its holder adds nothing.
            self._holders.append(id(value))
            try:
                return self._with_extras(self._convert(value, place), value, place)
            except NotJson as error:
                self.unknown.setdefault(place, str(error))
            finally:
                self._holders.pop()
        return f"<{type(value).__name__}>"

    def short_attributes(self, thing: Any, place: str) -> Object:
        """Describe those of an object's public attributes that are short and plain, and that no library declares."""
        if isinstance(thing, type) or _is_handle(thing):
            return {}
        bases = filter(is_library_class, type(thing).__mro__[1:])
        declared = {name for base in bases for name in get_annotations(base, format=Format.FORWARDREF)}
        public = ((name, value) for name, value in self._own_attributes(thing).items() if not name.startswith("_"))
        found = {name: value for name, value in public if name not in declared and _is_short_and_plain(name, value)}
        return dict(self.describe(found, place))

    def _with_extras(self, converted: Json, value: Any, place: str) -> Json:
        """Add the public attributes that the project's own subclass of a list, dict or number may have."""
        if self._in_full and isinstance(value, _BUILT_IN) and not is_library_class(type(value)):
            extras = {} if isinstance(value, Enum) else self._own_attributes(value)
            if extras := {name: each for name, each in extras.items() if not name.startswith("_")}:
                return {f"<{type(value).__name__}>": converted} | self.describe(extras, place)
        return converted

    def _convert(self, value: Any, place: str) -> Json:
        if len(self._holders) > MAX_NESTING or self._objects > _MOST_OBJECTS:
            raise NotJson("a value that is too large, or nested too deep")
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else f"<{value}>"
        if isinstance(value, Mapping):
            with_repeats = getattr(type(value), "lists", None)  # As a form's or a query's has, in Flask and Django.
            items = {key_text(key): item for key, item in (with_repeats(value) if with_repeats else value.items())}
            if len(items) < len(value):
                raise NotJson("a dict with keys that are the same as text")
            places = ((key, f"{place}.{key}") for key in items)
            return {key: self.describe(items[key], at) for key, at in places if at not in self._omitted}
        if isinstance(value, Sequence | Set | MappingView) and not isinstance(value, str | bytes | bytearray | range):
            parts = [self.describe(item, place) for item in value]  # type: ignore[union-attr]
            return sorted(parts, key=fingerprint) if isinstance(value, Set) else parts
        if self._in_full and _is_own_record(value):
            return self.describe(self._own_attributes(value), place)
        try:
            return self.describe(simplify(value), place)
        except NotJson:
            self._objects += 1
            name = type(value).__name__
            return f"<{name}>" if _is_handle(value) else {f"<{name}>": self.describe(self._content(value), place)}

    def _content(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, type | FunctionType | MethodType | BuiltinFunctionType):
            return value.__qualname__
        if isinstance(value, email.message.Message):
            return _email(value)
        if isinstance(value, BaseException):
            return {"message": str(value)} | (self._own_attributes(value) if not is_library_class(kind) else {})
        if (
            isinstance(value, range | complex | re.Pattern | sentinel | Template)
            or kind.__module__ in _SHOWN_AS_TEXT
            or kind.__name__ == "URL"
        ):
            return str(value)
        if not is_library_class(kind) or isinstance(value, SimpleNamespace | argparse.Namespace):
            return self._own_attributes(value)
        if export := _export(value):
            return export()
        if isinstance(value, io.IOBase) and isinstance(name := getattr(value, "name", None), str):
            return name
        if (found := _attributes(value)) and not any(name.startswith("_") for name in found) and not _is_native(kind):
            return found
        raise NotJson(f"a value of type {kind.__qualname__}")

    def _own_attributes(self, value: Any) -> Object:
        """Private attributes count if they are all that it has, or if a property gives them out."""
        found = _attributes(value)
        shown = {name: field for name, field in found.items() if not name.startswith("_")}
        for name, field in found.items() if self._in_full else ():
            if isinstance(getattr(type(value), public := name.lstrip("_"), None), property):
                shown.setdefault(public, field)
        return shown or found


def _is_handle(value: Any) -> bool:
    """Whether it is a library's way to something outside, such as a client, or else holds no data."""
    kind = type(value)
    if isinstance(value, type | FunctionType | MethodType | io.IOBase):
        return False
    if kind is object or any(f"{base.__module__}.".startswith(("unittest.mock.", "mock.")) for base in kind.__mro__):
        return True
    if not is_library_class(kind):
        return False
    if f"{kind.__module__}.".startswith((*_HANDLE_PACKAGES, *LIBRARY_MODULES)):
        return True
    can_close = any(hasattr(kind, name) for name in ("close", "aclose", "__enter__", "__aenter__"))
    is_named_so = any(_HANDLE_NAMES.search(base.__name__) for base in kind.__mro__)
    return is_named_so or (can_close and not _has_content(value))


def _has_content(value: Any) -> bool:
    return bool(_export(value)) or isinstance(value, Iterator | AsyncIterator) or hasattr(value, "read")


def _is_own_record(value: Any) -> bool:
    """Whether it is the project's own dataclass or pydantic model, whose usual export may leave out some fields."""
    is_record = dataclasses.is_dataclass(value) or hasattr(type(value), "__pydantic_fields_set__")
    return is_record and not isinstance(value, type) and not is_library_class(type(value))


def _is_short_and_plain(name: str, value: Any) -> bool:
    parts = value if isinstance(value, list | tuple) and value else [value]
    if not all(isinstance(part, _PLAIN) for part in parts):
        return False
    if len(text := " ".join(map(str, parts))) > _LONGEST_ATTRIBUTE:
        return False
    return not secrets.names_field(name) and (secrets.of_variable(name) is secrets.NONE or len(text) < 16)


def _export(value: Any) -> Callable[[], Any] | None:
    return next((getattr(value, name) for name in _EXPORTS if callable(getattr(type(value), name, None))), None)


def _is_native(kind: type) -> bool:
    return not str(getattr(sys.modules.get(kind.__module__), "__file__", "")).endswith(".py")


def _attributes(thing: Any) -> Object:
    slots = (each for base in type(thing).__mro__ if "__slots__" in vars(base) for each in vars(base).values())
    names = [each.__name__ for each in slots if isinstance(each, MemberDescriptorType)]
    found = {name: getattr(thing, name) for name in names if hasattr(thing, name)}
    found.update(getattr(thing, "__dict__", {}))
    for name in [name for name in found if name.startswith("__pydantic")]:
        more = found.pop(name)
        found |= more if isinstance(more, dict) else {}
    if (row := found.pop("_sa_instance_state", None)) and row.identity:  # After a commit, SQLAlchemy keeps just this.
        keys = (row.mapper.get_property_by_column(column).key for column in row.mapper.primary_key)
        found = dict(zip(keys, row.identity, strict=True)) | found
    return found


def _email(message: email.message.Message) -> Object:
    """Leave out the boundary and the id, which are random."""
    boundary = message.get_boundary() or "\0"
    headers = [
        f"{name}: {value}".replace(boundary, "") for name, value in message.items() if name.lower() != "message-id"
    ]
    if message.is_multipart():
        return {"headers": headers, "parts": message.get_payload()}
    body: Any = message.get_payload(decode=True) or b""
    is_text = message.get_content_maintype() == "text"
    return {
        "headers": headers,
        "body": body.decode(message.get_content_charset("utf-8"), "replace") if is_text else body,
    }
