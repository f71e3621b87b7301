"""Writes one text as edits to another. Each edit finds its place by the words that are there, and not by position.

`{"after": "You help ", "was": "Ana", "now": "Bob"}` holds wherever "You help Ana" occurs exactly once, so the rest of
the text can change freely. `before` gives the words that follow. A long stretch is named by its first line, in `was`,
and its last, in `through`.

A prompt's text is a list of lines, among which objects open its parts. `as_text` joins them, and turns each object into
a line that starts with a null character. No edit begins or ends inside such a line.
"""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from golden.alignment import hunks
from golden.values import Json, Object

_OBJECT = "\0"
_SENTENCE = re.compile(r"\0[^\n]*\n|(?:[^\n.!?\u3002]|[.!?](?! ))*+(?:[.!?] |\u3002|\n)?")
_WORD = re.compile(r"\0[^\n]*|\w+(?:[-/:.@']\w+)*|.", re.DOTALL)
_MOST_WORDS = 600  # difflib is quadratic, so a longer stretch is replaced whole.
_SHORT = 200
_SHORTEST_ANCHOR = 12  # A shorter one is likely to appear elsewhere one day.


class Change(NamedTuple):
    """A stretch of a text, and what takes its place."""

    start: int
    end: int
    text: str


def as_text(lines: list[Json]) -> str:
    return "".join(f"{each if _is_plain(each) else _OBJECT + json.dumps(each)}\n" for each in lines)


def as_lines(text: str) -> list[Json]:
    return _split(text)[:-1]


@lru_cache(maxsize=512)
def changes(old: str, new: str) -> list[Change]:
    """Find what differs: by line, then by sentence, and then by word where the two sides are much alike."""
    found = [Change(0, len(old), new)]
    for narrow in (_by_line, _by_sentence, _by_word):
        found = [
            Change(outer.start + start, outer.start + end, text)
            for outer in found
            for start, end, text in narrow(old[outer.start : outer.end], outer.text)
        ]
    return found


def changed(text: str, found: list[Change]) -> str:
    pieces, position = [], 0
    for start, end, replacement in sorted(found, key=lambda change: change[:2]):
        if start < position:
            raise ValueError("two edits overlap")
        pieces += [text[position:start], replacement]
        position = end
    return "".join(pieces) + text[position:]


def edits_between(old: str, new: str) -> list[Object]:
    edits = (_anchor(old, start, end) | {"now": text} for start, end, text in changes(old, new))
    order = ("after", "was", "through", "now", "before")
    return [{key: _stored(edit[key]) for key in order if edit.get(key)} for edit in edits]


def edited(text: str, edits: list[Object]) -> str:
    """Apply edits. Raises ValueError if one has no place in the text, or several."""
    found = []
    for edit in edits:
        after, was, through, now, before = (
            _loaded(edit.get(key, "")) for key in ("after", "was", "through", "now", "before")
        )
        anchor = after + was + before
        start = text.find(anchor) + len(after)
        if not _is_unique(anchor, text) or (end := text.find(through, start + len(was))) < 0:
            raise ValueError(f"the text {anchor[:80]!r}, which an edit names, is not there exactly once")
        found.append(Change(start, end + len(through), now))
    return changed(text, found)


def _by_line(old: str, new: str) -> Iterator[Change]:
    return _differing(*(re.findall(r"[^\n]*\n", text) for text in (old, new)))


def _by_sentence(old: str, new: str) -> Iterator[Change]:
    is_long = old and new and max(len(old), len(new)) > _SHORT
    found = list(_differing(_SENTENCE.findall(old), _SENTENCE.findall(new))) if is_long else []
    yield from found or [Change(0, len(old), new)]


def _differing(old: list[str], new: list[str]) -> Iterator[Change]:
    starts = [0, *accumulate(map(len, old))]
    return (Change(starts[gone.start], starts[gone.stop], "".join(new[come])) for gone, come in hunks(old, new))


def _by_word(old: str, new: str) -> list[Change]:
    was, now = _WORD.findall(old), _WORD.findall(new)
    if not (was and now) or max(len(was), len(now)) > _MOST_WORDS:
        return [Change(0, len(old), new)]
    starts, found = [0, *accumulate(map(len, was))], list[Change]()
    for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
        if tag != "equal":
            change = Change(starts[old_from], starts[old_to], "".join(now[new_from:new_to]))
            if found and old[found[-1].end : change.start] == " ":  # As in a name of two words.
                first = found.pop()
                change = Change(first.start, change.end, f"{first.text} {change.text}")
            found.append(change)
    shorter, kept = min(len(old), len(new)), len(old) - sum(end - start for start, end, _ in found)
    return found if shorter <= _SHORT or 2 * kept >= shorter else [Change(0, len(old), new)]


def _anchor(text: str, start: int, end: int) -> dict[str, str]:
    """Choose the fewest words that name this stretch. They come from its own line if they can."""
    was = text[start:end]
    if len(was) > _SHORT and len(lines := re.findall(r"[^\n]+\n*", was)) > 2 and was.startswith(lines[0]):
        first, last = lines[0], lines[-1]
        if _is_unique(first, text) and text.find(last, start + len(first)) + len(last) == end:
            return {"was": first, "through": last}
    line = text.rfind("\n", 0, start) + 1, end if was.endswith("\n") or end == len(text) else text.find("\n", end)
    for lowest, highest in (line, (0, len(text))):
        for width in (0, *(8 << n for n in range((highest - lowest).bit_length()))):
            left = _word_start(text, max(start - width, lowest)) if width else start
            for right in (end, _word_end(text, min(end + width, highest)) if width else end):
                is_long = right - left >= _SHORTEST_ANCHOR or (left, right) == (lowest, highest)
                if is_long and _is_unique(text[left:right], text):
                    return {"after": text[left:start], "was": was, "before": text[end:right]}
    raise AssertionError("the whole text occurs in itself once")


def _word_start(text: str, position: int) -> int:
    line = text.rfind("\n", 0, position) + 1
    return line if text.startswith(_OBJECT, line) else max(line, text.rfind(" ", 0, position) + 1, position - 20)


def _word_end(text: str, position: int) -> int:
    line_start, line_end = text.rfind("\n", 0, position) + 1, text.find("\n", position)
    if position == line_start:
        return position
    space = text.find(" ", position, line_end)
    return line_end if text.startswith(_OBJECT, line_start) else min(line_end if space < 0 else space, position + 20)


def _is_unique(anchor: str, text: str) -> bool:
    return 0 <= text.find(anchor) == text.rfind(anchor)


def _is_plain(line: Json) -> bool:
    return isinstance(line, str) and _OBJECT not in line and "\n" not in line


def _split(text: str) -> list[Json]:
    return [json.loads(line[1:]) if line.startswith(_OBJECT) else line for line in text.split("\n")]


def _stored(text: str) -> Json:
    return _split(text) if "\n" in text or _OBJECT in text else text


def _loaded(value: Json) -> str:
    return value if isinstance(value, str) else as_text(value if isinstance(value, list) else [value])[:-1]
