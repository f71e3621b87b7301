"""Writes a list as slices of earlier lists, and the items that are new.

A slice is `{"...": {"back": 2, "drop_first": 1, "drop_last": 3}}`: the list two before this one, less its first item
and its last three. Each number is left out at its default, so the whole of the previous list is `{"...": {}}`. Counting
from this list and from each end keeps a slice as it is when turns are added elsewhere.

No item may itself look like a slice; `providers.messages` sees to that.
"""

from collections import defaultdict, deque
from collections.abc import Callable

from golden.values import Json

KEY = "..."
MAX_ITEMS = 20_000_000  # Slices of slices can double at every step, so what one file may expand to is capped.

_DEFAULTS = {"back": 1, "drop_first": 0, "drop_last": 0}
_PLACES_TRIED = 32


def is_slice(entry: Json) -> bool:
    return isinstance(entry, dict) and len(entry) == 1 and KEY in entry


class Slicer:
    """Remembers lists by their items' fingerprints, and finds them again in later ones."""

    def __init__(self) -> None:
        self._lists: list[list[str]] = []
        self._places: defaultdict[str, deque[tuple[int, int]]] = defaultdict(lambda: deque(maxlen=_PLACES_TRIED))

    def remember(self, keys: list[str]) -> None:
        for start in reversed(range(len(keys))):
            self._places[keys[start]].appendleft((len(self._lists), start))
        self._lists.append(keys)

    def encode(self, items: list[Json], keys: list[str], repeat: Callable[[str], bool]) -> list[Json]:
        """Write items as slices where it can. `repeat` says which are clearer written out than as a slice of one."""
        entries, position = [], 0
        while position < len(items):
            length, source, start = self._longest(keys, position)
            numbers = (len(self._lists) - source, start, len(self._lists[source]) - start - length) if length else ()
            spec = {name: n for (name, default), n in zip(_DEFAULTS.items(), numbers, strict=False) if n != default}
            if not length or (length == 1 and spec and repeat(keys[position])):
                entries.append(items[position])
                position += 1
            else:
                entries.append({KEY: spec})
                position += length
        return entries

    def _longest(self, keys: list[str], position: int) -> tuple[int, int, int]:
        if not position and self._lists and (previous := self._lists[-1]) and keys[: len(previous)] == previous:
            return len(previous), len(self._lists) - 1, 0
        best = (0, 0, 0)
        for source, start in self._places.get(keys[position], ()):
            earlier, length = self._lists[source], 1
            most = min(len(earlier) - start, len(keys) - position)
            if most <= best[0]:
                continue
            while length < most and earlier[start + length] == keys[position + length]:
                length += 1
            if length > best[0]:
                best = (length, source, start)
        return best


class Expander:
    """The reverse of `Slicer`. Raises ValueError on a slice that names nothing."""

    def __init__(self) -> None:
        self._room = MAX_ITEMS

    def expand(self, entries: list[Json], earlier: list[list[Json]]) -> list[Json]:
        items: list[Json] = []
        for entry in entries:
            found = _cut(entry[KEY], earlier) if is_slice(entry) else [entry]
            self._room -= len(found)
            if self._room < 0:
                raise ValueError(f"the file expands to more than {MAX_ITEMS:,} messages and lines")
            items += found
        return items


def _cut(spec: Json, earlier: list[list[Json]]) -> list[Json]:
    if not isinstance(spec, dict) or not all(
        name in _DEFAULTS and type(n) is int and n >= 0 for name, n in spec.items()
    ):
        raise ValueError(f'"..." takes only the counts {", ".join(_DEFAULTS)}')
    back, first, last = (_DEFAULTS | spec).values()
    if not 1 <= back <= len(earlier) or first + last >= len(source := earlier[-back]):
        raise ValueError('"..." stands for something that is not in the file')
    return source[first : len(source) - last]
