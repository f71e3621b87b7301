"""Lines two lists or texts up, in bounded time."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import chain, compress, count, repeat
from operator import ne

from golden.values import Json, fingerprint, same

_MOST_ALIGNED = 500  # difflib is quadratic or worse. A longer stretch of changes is one hunk.
_TOKEN = re.compile(r"[A-Za-z0-9\xc0-\u024f\u0370-\u052f]+|\\[nrt]|.", re.DOTALL)


def common_ends(one: Sequence[str], other: Sequence[str]) -> tuple[int, int]:
    """Return how many items two strings, or two lists of strings, share at the start and at the end."""
    start = _common_start(one, other)
    return start, _common_start(one[start:][::-1], other[start:][::-1])


def hunks(old: list[str], new: list[str]) -> list[tuple[slice, slice]]:
    """Return the stretches in which two lists differ. There is at least one unless they are equal."""
    start, end = common_ends(old, new)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > _MOST_ALIGNED:
        return [(slice(start, start + len(old)), slice(start, start + len(new)))]
    return [
        (slice(start + old_from, start + old_to), slice(start + new_from, start + new_to))
        for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if tag != "equal"
    ]


def tokens(text: str) -> list[str]:
    """Split text into words, with every other character as a token of its own."""
    return _TOKEN.findall(text)


def word_hunks(old: list[str], new: list[str]) -> list[tuple[slice, slice]]:
    """Return the hunks as a reader would see them, joining those that have only a space between them."""
    joined: list[tuple[slice, slice]] = []
    for before, after in hunks(old, new):
        if joined and old[joined[-1][0].stop : before.start] == [" "]:
            first, second = joined.pop()
            before, after = slice(first.start, before.stop), slice(second.start, after.stop)
        joined.append((before, after))
    return joined


def edits(old: Json, new: Json, path: str = "") -> Iterator[tuple[str, str, str]]:
    """Yield what was taken out and put in, with no context, so that one change gives the same edits anywhere."""
    if isinstance(old, str) and isinstance(new, str):
        yield from ((path, *edit) for edit in _text_edits(old, new))
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            if key in old and key in new:
                yield from edits(old[key], new[key], f"{path}.{key}")
            else:
                yield f"{path}.{key}", "removed" if key in old else "added", fingerprint((old | new)[key])
    elif isinstance(old, list) and isinstance(new, list):
        for before, after in hunks([fingerprint(item) for item in old], [fingerprint(item) for item in new]):
            if len(old[before]) == len(new[after]):
                yield from chain.from_iterable(map(edits, old[before], new[after], repeat(f"{path}[]")))
            else:
                yield f"{path}[]", fingerprint(old[before]), fingerprint(new[after])
    elif not same(old, new):
        yield f"{path}=", fingerprint(old), fingerprint(new)


@lru_cache(maxsize=64)  # A changed prompt is met again in every request of every file.
def _text_edits(old: str, new: str) -> list[tuple[str, str]]:
    old_lines, new_lines = old.splitlines(keepends=True), new.splitlines(keepends=True)
    found = []
    for before, after in hunks(old_lines, new_lines):
        gone, come = old_lines[before], new_lines[after]
        is_line_by_line = len(gone) == len(come) <= _MOST_ALIGNED
        for pair in zip(gone, come, strict=True) if is_line_by_line else [("".join(gone), "".join(come))]:
            was, now = map(tokens, pair)
            for left, right in hunks(was, now):
                # A number alone says too little: "5 days" and "5 tablets" are not one change.
                unit = "".join(was[left.stop : left.stop + 2]) if "".join(was[left]).isdecimal() else ""
                found.append(("".join(was[left]) + unit, "".join(now[right]) + unit))
    return found


def _common_start(one: Sequence[str], other: Sequence[str]) -> int:
    return next(compress(count(), map(ne, one, other, strict=False)), min(len(one), len(other)))
