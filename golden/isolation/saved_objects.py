"""Saves what one object holds, tells whether that has changed, and puts it back in place.

Nothing is copied, so every other holder of the object sees it restored. Contents are compared by identity, and are read
and written through the built-in type, so that a subclass's own methods do not run.
"""

import gc
import io
import pickle
from array import array
from ast import literal_eval
from collections import OrderedDict, defaultdict, deque
from collections.abc import Collection, Sequence, Set
from contextlib import suppress
from itertools import chain, count
from operator import is_, length_hint
from queue import SimpleQueue
from typing import Any

from golden.frames import is_library_class

_LARGEST_PICKLE = 100_000  # In bytes. A native object with more state is taken for a model, and is not read again.


def are_identical(one: list[Any], other: list[Any]) -> bool:
    return len(one) == len(other) and all(map(is_, one, other, strict=True))


class Saved:
    """Saves the items of a list, a deque or a set."""

    def __init__(self, target: Any) -> None:
        self.target = target
        self.contents = self.read()

    def read(self) -> list[Any]:
        return list(self._base().__iter__(self.target))

    def has_changed(self) -> bool:
        return not are_identical(self.read(), self.contents)

    def restore(self) -> None:
        base = self._base()
        base.clear(self.target)
        (set.update if base is set else base.extend)(self.target, self.contents)

    def keep_changes_since(self, earlier: list[Any]) -> None:
        """Make the changes since an earlier reading a part of what is saved. Those from before it are still undone."""
        if are_identical(earlier, self.contents):
            self.contents = self.read()
        else:
            old = set(map(id, earlier))
            self.contents += [item for item in self.read() if id(item) not in old]

    def _base(self) -> Any:
        return next(base for base in (list, deque, set) if issubclass(type(self.target), base))


class SavedDict(Saved):
    """Its contents are all the keys and then all the values."""

    kept: Collection[str] = ()  # The keys that are not put back.

    def items(self) -> dict[Any, Any]:
        return dict(self._base().items(self.target))

    def put(self, items: dict[Any, Any]) -> None:
        """Touch only what differs where the order allows, since another thread may be reading a module's names."""
        base, now = self._base(), self.items()
        for key in now.keys() - items.keys():
            base.__delitem__(self.target, key)
        if not are_identical([key for key in now if key in items], list(items)[: len(now.keys() & items.keys())]):
            base.clear(self.target)
        for key, value in items.items():
            base.__setitem__(self.target, key, value)

    def read(self) -> list[Any]:
        return _flatten(self.target if type(self) is SavedDict and type(self.target) is dict else self.items())

    def restore(self) -> None:
        self.put(_pair(self.contents) | {key: value for key, value in self.items().items() if key in self.kept})

    def has_only_gained(self) -> bool:
        """Whether every key that had a value, other than None, still has that one."""
        now = self.items()
        return all(value is None or now.get(key) is value for key, value in _pair(self.contents).items())

    def keep_changes_since(self, earlier: list[Any]) -> None:
        before, now = _pair(earlier), self.items()
        saved = {key: value for key, value in _pair(self.contents).items() if key in now or key not in before}
        self.contents = _flatten(saved | {k: v for k, v in now.items() if k not in before or before[k] is not v})

    def _base(self) -> Any:
        return OrderedDict if issubclass(type(self.target), OrderedDict) else dict


class SavedClass(SavedDict):
    def items(self) -> dict[Any, Any]:
        return dict(vars(self.target))

    def put(self, items: dict[Any, Any]) -> None:
        now = self.items()
        for name in now.keys() | items.keys():
            if name not in items and not is_machinery(name, now[name]):
                type.__delattr__(self.target, name)
            elif name in items and now.get(name, self) is not items[name] and not is_machinery(name, now.get(name)):
                type.__setattr__(self.target, name, items[name])


def is_machinery(name: str, value: Any) -> bool:
    """Whether an attribute of a class belongs to Python or to a library, which may set it up once, on first use."""
    kind = type(value)
    is_descriptor = hasattr(kind, "__get__") and kind.__module__ not in ("builtins", "functools")
    return name.startswith("__") or (is_descriptor and is_library_class(kind) and not callable(value))


class SavedSlots(SavedDict):
    """Saves the attributes that are not in a dict: slots, a function's defaults, a cell's value, `__dict__` itself."""

    def __init__(self, target: Any, slots: Sequence[Any]) -> None:
        self._slots = slots  # Their descriptors, which serve as the keys.
        super().__init__(target)

    def items(self) -> dict[Any, Any]:
        found = {}
        for slot in self._slots:
            with suppress(AttributeError, ValueError):  # It is not set.
                found[slot] = slot.__get__(self.target)
        return found

    def put(self, items: dict[Any, Any]) -> None:
        now = self.items()
        for slot in now.keys() - items.keys():
            slot.__delete__(self.target)
        for slot, value in items.items():
            if now.get(slot, self) is not value:
                slot.__set__(self.target, value)


class SavedNative(Saved):
    """Saves the state of an object of native code, such as a `Random`, as far as pickling shows it."""

    def __init__(self, target: Any) -> None:
        self._is_readable = True
        super().__init__(target)
        self._is_readable = 0 < len(self.contents[0]) <= _LARGEST_PICKLE
        self.contents = self.read()

    def read(self) -> list[Any]:
        with suppress(Exception):
            return [pickle.dumps(self.target.__reduce_ex__(4)) if self._is_readable else b""]
        return [b""]

    def has_changed(self) -> bool:
        return self.read() != self.contents

    def restore(self) -> None:
        with suppress(Exception):  # It then still differs, which the caller reports.
            self._write(self.contents[0])

    def keep_changes_since(self, earlier: list[Any]) -> None:
        self.contents = self.read() if earlier == self.contents else self.contents

    def _write(self, content: bytes) -> None:
        self.target.__setstate__(pickle.loads(content)[2])


class SavedBuffer(SavedNative):
    """Saves the bytes of a `bytearray`, an `array` or a NumPy array."""

    def read(self) -> list[Any]:
        return [memoryview(self.target).tobytes()]

    def _write(self, content: bytes) -> None:
        if issubclass(type(self.target), bytearray | array):
            del self.target[:]
            (self.target.frombytes if isinstance(self.target, array) else self.target.extend)(content)
        else:
            memoryview(self.target).cast("B")[:] = content


class SavedTable(SavedNative):
    """Saves a pandas `DataFrame` or `Series`, whose columns lie in native objects that do not show them."""

    def __init__(self, target: Any) -> None:
        Saved.__init__(self, target)

    def read(self) -> list[Any]:
        return [self.target.copy()]

    def has_changed(self) -> bool:
        return not self.target.equals(self.contents[0])

    def keep_changes_since(self, earlier: list[Any]) -> None:
        self.contents = self.read() if earlier[0].equals(self.contents[0]) else self.contents

    def _write(self, content: Any) -> None:
        self.target.__init__(content.copy())


class SavedQueue(SavedNative):
    """A `SimpleQueue` does not show its items, so it can be put back only if it was empty."""

    def __init__(self, target: Any) -> None:
        Saved.__init__(self, target)

    def read(self) -> list[Any]:
        return [self.target.qsize()]

    def _write(self, content: Any) -> None:
        while not content:
            self.target.get_nowait()  # It raises at the end.


class SavedIterator(SavedNative):
    """Saves where an iterator or a generator stands. It cannot be sent back, so a change is only noticed."""

    def __init__(self, target: Any) -> None:
        self._held = gc.get_referents(target)  # Kept alive, so that their ids stay theirs.
        Saved.__init__(self, target)

    def read(self) -> list[Any]:
        frame = getattr(self.target, "gi_frame", None)
        position = repr(self.target), length_hint(self.target), frame and frame.f_lasti
        return [position, *map(id, gc.get_referents(self.target))]

    def restore(self) -> None:
        pass


class SavedCounter(SavedIterator):
    """An `itertools.count` is the usual source of ids, so whoever holds one is given a new one in its place."""

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        self.holders: list[Saved | None] = []  # None stands for one that cannot be changed, such as a tuple.

    def restore(self) -> None:
        with suppress(ValueError):  # It counts in fractions or decimals.
            fresh = count(*literal_eval(f"[{self.contents[0][0][len('count(') : -1]}]"))
            if None not in self.holders:
                for holder in filter(None, self.holders):
                    holder.contents = [fresh if item is self.target else item for item in holder.contents]
                    holder.restore()
                self.target = fresh
                self.contents = self.read()


def of_native(thing: Any) -> SavedNative:
    if type(thing) is count:
        return SavedCounter(thing)
    if issubclass(type(thing), SimpleQueue):
        return SavedQueue(thing)
    with suppress(TypeError, ValueError, BufferError), memoryview(thing) as buffer:
        if not buffer.readonly and "O" not in buffer.format:  # That format holds the addresses of objects.
            return SavedBuffer(thing)
    is_iterator = hasattr(type(thing), "__next__") and not isinstance(thing, io.IOBase)
    return SavedIterator(thing) if is_iterator else SavedNative(thing)


class Batch:
    """Checks many saved objects at once, at the speed of C, since a module may hold very many and few ever change."""

    _QUICK = frozenset({dict, list, set, deque, OrderedDict, defaultdict})

    def __init__(self, members: list[Saved]) -> None:
        quick = [each for each in members if type(each.target) in self._QUICK or type(each) is SavedSlots]
        self._quick, self._slow = quick, list(set(members) - set(quick))
        self._targets = [each.target for each in quick]
        self._containers = [target for target in self._targets if type(target) in self._QUICK]
        self._dicts = [target for target in self._containers if isinstance(target, dict)]
        self._summary: tuple[list[int], list[Any]] | None = self._summarise()  # From a time when none had changed.

    def changed(self) -> list[Saved]:
        now, found = self._summarise(), []
        if not (self._summary and now[0] == self._summary[0] and are_identical(now[1], self._summary[1])):
            found = [each for each in self._quick if each.has_changed()]
            self._summary = self._summary if found else now
        return found + [each for each in self._slow if each.has_changed()]

    def note_saved_again(self, saved: Set[Saved]) -> None:
        if not saved.isdisjoint(self._quick):
            self._summary = None

    def _summarise(self) -> tuple[list[int], list[Any]]:
        held = gc.get_referents(*self._targets)  # It leaves out a dict's keys if they are all strings.
        held += chain.from_iterable(self._dicts)
        return list(map(len, self._containers)), held


def _flatten(items: dict[Any, Any]) -> list[Any]:
    return [*items, *items.values()]


def _pair(contents: list[Any]) -> dict[Any, Any]:
    return dict(zip(contents[: len(contents) // 2], contents[len(contents) // 2 :], strict=True))
