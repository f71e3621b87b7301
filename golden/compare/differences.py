"""Differences, as data. Only `reports` makes text of them."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import TypeAlias

from golden.compare.alignment import edits
from golden.conversation.transcript import Fault
from golden.values import Json, fingerprint

REPLY = "reply"
MESSAGES = "messages"
"""The subject of a difference between two lists of messages: those no longer sent, and those newly sent."""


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
    prompt: str | None = None
    """The name of the prompt that it is in."""
    play: int | None = None
    """Which later play it is, if the difference is from the first play rather than from the file."""
    follows: str | None = None
    """Its cause, if that is another change than its own."""
    undo: Callable[[], object] | None = field(default=None, compare=False)
    """Puts what was recorded back into the transcript."""

    @cached_property
    def change(self) -> str:
        sides = (self.expected, self.got)
        if any(isinstance(side, Absent) for side in sides):
            return fingerprint([side.name if isinstance(side, Absent) else [side] for side in sides])
        return fingerprint(sorted(set(edits(*sides))))

    @property
    def cause(self) -> str:
        """Equal for differences that are one change, such as the same word edited in two texts."""
        return self.follows or digest(self.subject + self.change)

    @property
    def is_new(self) -> bool:
        return self.expected is Absent.NOT_RECORDED


@dataclass(frozen=True)
class Stale:
    """A recording that cannot be compared as it stands, which update mends too."""

    turn: int | None
    message: str


Problem: TypeAlias = Difference | Stale | Fault


def digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()
