"""Says what changed between two readings of some state, as rows, keys and items that were added, changed or removed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from golden.alignment import hunks
from golden.values import Json, Object, fingerprint, same


@dataclass
class Rows:
    """A table. Its rows have no order, and it is the same as no table if it has none."""

    primary_key: list[str] = field(default_factory=list)
    rows: list[Object] = field(default_factory=list)

    def by_identity(self) -> dict[tuple[str, int], Object]:
        """With no primary key, a row is known by its values, and by how many like it came before."""
        found, seen = {}, Counter[str]()
        for row in self.rows:
            seen[identity := fingerprint([row[column] for column in self.primary_key] or row)] += 1
            found[identity, seen[identity]] = row
        return found


def changes(before: Object, after: Object) -> Iterator[Object]:
    """Compare two readings, each of which maps the name of a table, a file or a function to its content."""
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        if isinstance(old, Rows) or isinstance(new, Rows):
            yield from _row_changes(name, *(each if isinstance(each, Rows) else Rows() for each in (old, new)))
        elif name not in before or name not in after:
            yield {"in": name, "added": new} if name in after else {"in": name, "removed": old}
        else:
            yield from _changes(name, old, new)


def _row_changes(table: str, before: Rows, after: Rows) -> Iterator[Object]:
    old, new = before.by_identity(), after.by_identity()
    yield from ({"in": table, "removed": row} for key, row in old.items() if key not in new)
    for key, row in new.items():
        if key not in old:
            yield {"in": table, "added": row}
        elif columns := [name for name in row | old[key] if not same(old[key].get(name), row.get(name))]:
            was, now = ({name: each.get(name) for name in columns} for each in (old[key], row))
            yield {"in": table, "row": {name: row[name] for name in after.primary_key}, "was": was, "now": now}


def _changes(place: str, old: Json, new: Json) -> Iterator[Object]:
    """Yield the changes within a value. Each value keeps its key, by which masks may know it for a secret."""
    if same(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            if key not in old:
                yield {"in": place, "added": {key: new[key]}}
            elif key not in new:
                yield {"in": place, "removed": {key: old[key]}}
            elif type(old[key]) is type(new[key]) and isinstance(new[key], dict | list):
                yield from _changes(f"{place}.{key}", old[key], new[key])
            elif not same(old[key], new[key]):
                yield {"in": place, "was": {key: old[key]}, "now": {key: new[key]}}
    elif isinstance(old, list) and isinstance(new, list):
        for gone, come in hunks(list(map(fingerprint, old)), list(map(fingerprint, new))):
            if gone.stop - gone.start == come.stop - come.start:
                for position, (was, now) in enumerate(zip(old[gone], new[come], strict=True), come.start):
                    yield from _changes(f"{place}[{position}]", was, now)
                continue
            yield from ({"in": f"{place}[{n}]", "removed": item} for n, item in enumerate(old[gone], gone.start))
            yield from ({"in": f"{place}[{n}]", "added": item} for n, item in enumerate(new[come], come.start))
    else:
        yield {"in": place, "was": old, "now": new}
