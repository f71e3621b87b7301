"""Differences, as data. Only `reports` makes text of them."""

import enum
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import compress, count
from operator import ne
from typing import TypeAlias

from golden.conversation.transcript import Fault
from golden.values import Json, fingerprint


class Absent(enum.Enum):
    NOT_RECORDED = "not recorded"
    NOTHING = "nothing"


@dataclass(frozen=True)
class Difference:
    """Something that is not as recorded, and that update can mend."""

    turn: int | None
    subject: str
    expected: Json
    got: Json
    call: int | None = None
    play: int | None = None
    """Which later play it is, if the difference is from the first play rather than from the file."""

    @property
    def cause(self) -> Hashable:
        """Equal for differences that are one change, such as the same word edited in two texts."""
        if isinstance(self.expected, str) and isinstance(self.got, str):
            start, end = common_ends(self.expected, self.got)
            texts = (self.expected, self.got)
            return self.subject, *(_whole_words(text, start, len(text) - end) for text in texts)
        sides = (self.expected, self.got)
        return self.subject, *(side if isinstance(side, Absent) else fingerprint(side) for side in sides)


@dataclass(frozen=True)
class Stale:
    """A recording that cannot be compared as it stands, which update mends too."""

    turn: int | None
    message: str


Problem: TypeAlias = Difference | Stale | Fault

REPLY = "reply"
MESSAGES = "messages"
"""The subject of a difference between two lists of messages: those no longer sent, and those newly sent."""


def common_ends(one: Json, other: Json) -> tuple[int, int]:
    """How much two strings, or two lists of strings, share at the start and at the end."""
    start = _common_start(one, other)
    return start, _common_start(one[start:][::-1], other[start:][::-1])


def _common_start(one: Json, other: Json) -> int:
    return next(compress(count(), map(ne, one, other)), min(len(one), len(other)))


def _whole_words(text: str, start: int, end: int) -> str:
    while start and text[start - 1].isalnum():
        start -= 1
    while end < len(text) and text[end].isalnum():
        end += 1
    return text[start:end]
