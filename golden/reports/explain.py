"""Shows how two values differ: short ones whole, long ones as a diff, and never more than a screen."""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, zip_longest
from typing import Literal

lazy from deepdiff import DeepDiff

from golden.alignment import common_ends, hunks, tokens, word_hunks
from golden.compare.differences import Absent
from golden.reports.shortening import WHOLE, first, shorten
from golden.reports.styles import Span, Style, Styled, spans, styled
from golden.values import Json, digest, fingerprint, same

_HARD_TO_SCAN = 80
_CONTEXT = 30
_MOST_LINES = 20
_MOST_ITEMS = 6


def explain(expected: Json, got: Json, labels: tuple[str, str], *, by_line: bool = False) -> list[Styled]:
    """Return lines that show the difference. With `by_line`, even a short text of several lines is a diff."""
    width = max(map(len, labels)) + 2
    old, new = _literal(expected), _literal(got)
    was, now = (f"{label}:".ljust(width) for label in labels)
    whole: list[Styled] = [(("plain", was), ("old", shorten(old))), (("plain", now), ("new", shorten(new)))]
    is_long = max(len(old), len(new)) > WHOLE
    if isinstance(expected, str) and isinstance(got, str):
        is_long |= by_line and "\n" in expected + got
        alike = sum(common_ends(expected, got)) > 0 and min(len(old), len(new)) > _HARD_TO_SCAN
        diff = _limit(_text_diff(expected, got)) if alike or is_long else []
        return ([] if is_long else whole) + diff + _look_alikes(expected, got)
    if type(expected) is type(got) and isinstance(got, dict | list):
        diff = _limit(_structure_diff(expected, got))
        return diff if diff and max(len(old), len(new)) > _HARD_TO_SCAN / 2 else whole + _look_alikes(old, new)
    return whole


def show(value: Json) -> str:
    return shorten(_literal(value))


def list_some(style: Style, label: str, values: list[Json]) -> list[Styled]:
    lines = first(_MOST_ITEMS, [shorten(_literal(value), 200) for value in values], "{} more")
    return [styled(style, f"{label}: {line}") for line in lines]


def _literal(value: Json) -> str:
    if isinstance(value, Absent):
        return f"({value.value})"
    return repr(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _limit(lines: Iterator[Styled]) -> list[Styled]:
    return first(_MOST_LINES, list(islice(lines, _MOST_LINES + 1)), "... and more")


def _text_diff(expected: str, got: str) -> Iterator[Styled]:
    old, new = expected.split("\n"), got.split("\n")
    for before, after in hunks(old, new):
        for offset, (was, now) in enumerate(zip_longest(old[before], new[after])):
            if was is None:
                yield styled("added", f"line {after.start + offset + 1} added: {shorten(repr(now), 160)}")
            elif now is None:
                yield styled("removed", f"line {before.start + offset + 1} removed: {shorten(repr(was), 160)}")
            elif was != now:
                place = f"line {after.start + offset + 1}" if len(new) > 1 else "changed"
                yield spans(f"{place}: ") + _word_diff(was, now)


@lru_cache(maxsize=64)
def _word_diff(expected: str, got: str) -> tuple[Span, ...]:
    old, new = tokens(expected), tokens(got)
    changes = word_hunks(old, new)
    if len(changes) > 4:  # So many small changes read better as one.
        changes = [(slice(changes[0][0].start, changes[-1][0].stop), slice(changes[0][1].start, changes[-1][1].stop))]
    parts, position = list[Span](), 0
    for before, after in changes:
        kept, gone, come = "".join(old[position : before.start]), "".join(old[before]), "".join(new[after])
        if len(kept) > 2 * _CONTEXT:
            kept = (kept[:_CONTEXT] if position else "") + "..." + kept[-_CONTEXT:]
        parts += [("quoted", kept), ("removed_words", shorten(gone, 120)), ("added_words", shorten(come, 120))]
        position = before.stop
    rest = "".join(old[position:])
    parts.append(("quoted", rest if len(rest) <= 2 * _CONTEXT else rest[:_CONTEXT] + "..."))
    # Each part is escaped as it would be in a `repr` of the whole. A closing " makes `repr` use single quotes.
    quote = repr("".join(part for _, part in parts))[0]
    escaped = [(style, repr(part)[1:-1] if quote == '"' else repr(f'{part}"')[1:-2]) for style, part in parts]
    return ("plain", quote), *escaped, ("plain", quote)


def _look_alikes(expected: str, got: str) -> list[Styled]:
    """Name the characters that differ, if the eye might not tell them apart."""
    start, end = common_ends(expected, got)
    old, new = expected[start : len(expected) - end], got[start : len(got) - end]
    if (old + new).isascii():
        return []
    if len(old) == len(new):  # Perhaps letters of another script, or other quotation marks, here and there.
        swapped = [(was, now) for was, now in zip(old, new, strict=True) if was != now]
        if len(set(swapped)) <= 3 and all(was.isascii() != now.isascii() for was, now in swapped):
            old, new = swapped[0]
            return [f"at character {start + 1}: {_names(old)} became {_names(new)}"]
    if _appearance(old) != _appearance(new) and _appearance(expected) != _appearance(got):
        return []
    return [f"at character {start + 1}: {_names(old[:3])} became {_names(new[:3])}"]


def _appearance(text: str) -> str:
    visible = (c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")
    return re.sub("[\ufe00-\ufe0f]", "", re.sub("[\u2010-\u2015\u2212]", "-", "".join(visible)))


def _names(text: str) -> str:
    return " + ".join(f"U+{ord(c):04X} {unicodedata.name(c, '')}".rstrip() for c in text) or "nothing"


def _structure_diff(expected: Json, got: Json) -> Iterator[Styled]:
    if isinstance(got, list):  # deepdiff does not line up lists of objects, so one insertion would change all the rest.
        for before, after in hunks([fingerprint(item) for item in expected], [fingerprint(item) for item in got]):
            old, new = expected[before], got[after]
            if len(old) != len(new):
                yield from _list_items("removed", before.start, old)
                yield from _list_items("added", after.start, new)
                continue
            for offset, (was, now) in enumerate(zip(old, new, strict=True)):
                yield from _leaves(was, now, f"[{after.start + offset}]")
    else:
        yield from _leaves(expected, got, "")


def _list_items(change: Literal["removed", "added"], start: int, items: list[Json]) -> Iterator[Styled]:
    """Yield a line for each item under its own index, and one line for the rest if there are many."""
    shown = len(items) if len(items) <= _MOST_ITEMS + 1 else _MOST_ITEMS
    for index, item in enumerate(items[:shown], start):
        yield styled(change, f"[{index}] {change}: {shorten(_literal(item), 200)}")
    if left := len(items) - shown:
        yield styled(change, f"[{start + shown}] to [{start + len(items) - 1}] {change}: {left:,} more")


def _leaves(expected: Json, got: Json, prefix: str) -> Iterator[Styled]:
    if same(expected, got):
        return
    exact: Json = {"ignore_private_variables": False, "threshold_to_diff_deeper": 0, "zip_ordered_iterables": True}
    found = DeepDiff(_outline(expected), _outline(got), view="tree", max_diffs=1000, **exact)
    paths = [level.path(output_format="list") for levels in found.values() for level in levels]
    for path in paths or [[]]:
        old, new = _at(expected, path), _at(got, path)
        place = prefix + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
        place = place.removeprefix(".") or "value"
        if isinstance(old, str) and isinstance(new, str) and max(len(old), len(new)) > _CONTEXT:
            yield from (spans(f"{place}, ") + spans(line) for line in (*_text_diff(old, new), *_look_alikes(old, new)))
        else:
            yield styled("quoted", f"{place}: {shorten(_literal(old), 200)} became {shorten(_literal(new), 200)}")
            if isinstance(old, str) and isinstance(new, str):
                yield from _look_alikes(old, new)


def _outline(value: Json) -> Json:
    """Replace each string by its digest, since deepdiff would run difflib on it without bound."""
    if isinstance(value, dict):
        return {key: _outline(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_outline(item) for item in value]
    return digest(value) if isinstance(value, str) else value


def _at(value: Json, path: list[Json]) -> Json:
    try:
        for key in path:
            value = value[key]
    except LookupError:
        return Absent.NOTHING
    return value
