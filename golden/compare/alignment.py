"""Lines two lists up, in bounded time."""

from difflib import SequenceMatcher

from golden.compare.differences import common_ends

_MOST_ALIGNED = 500
"""difflib is quadratic or worse. A longer stretch of changes is one hunk."""


def hunks(old: list[str], new: list[str]) -> list[tuple[slice, slice]]:
    """The stretches that differ. There is at least one unless the lists are equal."""
    start, end = common_ends(old, new)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > _MOST_ALIGNED:
        return [(slice(start, start + len(old)), slice(start, start + len(new)))]
    return [
        (slice(start + old_from, start + old_to), slice(start + new_from, start + new_to))
        for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if tag != "equal"
    ]
