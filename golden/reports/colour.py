"""Marks the words that differ in a problem's text, for a terminal or a page."""

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from golden.compare.alignment import tokens, word_hunks

Span: TypeAlias = tuple[Literal["plain", "place", "gone", "come"], str]

_OLD = re.compile(r"  (?:expected|was|play 1): +")
_NEW = re.compile(r"  (?:got|now|play \d+): +")
_MARKED = re.compile(r"(\[-.*?-\])|(\{\+.*?\+\})")
_WORD_DIFF = re.compile(r"  ([^:]*, )?(line \d+|changed): ")
_ANSI = {"place": "\x1b[1m", "gone": "\x1b[31m", "come": "\x1b[32m"}


def for_terminal(text: str) -> str:
    return "".join(part if kind == "plain" or not part else f"{_ANSI[kind]}{part}\x1b[0m" for kind, part in spans(text))


def spans(text: str) -> Iterator[Span]:
    first, *lines = text.split("\n")
    yield "place" if lines else "plain", first
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        yield "plain", "\n"
        if (old := _OLD.match(line)) and (new := _NEW.match(after)):
            yield from _beside(old[0], line[old.end() :], after[new.end() :], side=0)
        elif (new := _NEW.match(line)) and (old := _OLD.match(before)):
            yield from _beside(new[0], before[old.end() :], line[new.end() :], side=1)
        elif re.match(r"  (no longer sent|[^:]* removed): ", line):
            yield "gone", line
        elif re.match(r"  (newly sent|[^:]* added): ", line):
            yield "come", line
        elif _WORD_DIFF.match(line):  # The brackets stay, since they may be the user's own.
            for position, part in enumerate(_MARKED.split(line)):
                yield ("plain", "gone", "come")[position % 3], part or ""
        else:
            yield "plain", line


def word_spans(old: str, new: str, side: int) -> Iterator[Span]:
    """One of two texts, with its own words marked."""
    both = tokens(old), tokens(new)
    words, position = both[side], 0
    for hunk in word_hunks(*both):
        yield "plain", "".join(words[position : hunk[side].start])
        yield ("gone", "come")[side], "".join(words[hunk[side]])
        position = hunk[side].stop
    yield "plain", "".join(words[position:])


def _beside(label: str, old: str, new: str, side: int) -> Iterator[Span]:
    yield "plain", label
    yield from word_spans(old, new, side)
