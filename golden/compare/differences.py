"""Differences between a file and a play, as data. Only `reports` makes text of them."""

import enum
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from golden.alignment import edits
from golden.problems import Fault, Stale
from golden.values import Json, digest, fingerprint

type DifferenceKind = (
    Literal["reply", "raised", "called", "changed", "timing", "judged"]
    | Literal["requests", "call_count", "messages", "message_text", "tool_result"]
    | Literal["system_text", "prompt_key", "setting", "setting_properties", "tool", "tool_properties"]
    | Literal["call_added", "call_removed", "call_order", "new_name", "pruned"]
    | Literal["order_of_tools", "new_turn", "removed_turn", "renamed", "rule", "written_key"]
)


class Absent(enum.Enum):
    NOT_RECORDED = "not recorded"
    NOTHING = "nothing"


class Undo(NamedTuple):
    """Where in a played turn a difference lies, and what the file has there. `accepting.py` puts that back."""

    value: Json
    at: str | slice
    """An attribute of the turn; or, if there is a `call`, a key of its prompt or a stretch of its messages."""
    call: int | None = None
    part: str | None = None  # The name of one setting or tool under that key, or "" for the order of the tools.


@dataclass(frozen=True)
class Difference:
    """Something that is not as recorded, and that an update can mend."""

    turn: int | None
    kind: DifferenceKind
    expected: Json
    got: Json
    name: str = ""  # Which tool, setting, rule, key or role it is about, for the kinds that have several.
    call: int | None = None
    prompt: str | None = None  # The name of the prompt that it is in.
    play: int | None = None
    """Which later play it is, if the difference is from the first play rather than from the file."""
    follows: str | None = None  # The cause of another difference, if this one is only a consequence of that.
    undo: Undo | None = field(default=None, compare=False)

    @cached_property
    def change(self) -> str:
        """A fingerprint of what was edited, without the text round it."""
        sides = (self.expected, self.got)
        if any(isinstance(side, Absent) for side in sides):
            return fingerprint([side.name if isinstance(side, Absent) else [side] for side in sides])
        return fingerprint(sorted(set(edits(*sides))))

    @property
    def cause(self) -> str:
        """A key that is equal for differences that are one change, such as the same word edited in two texts."""
        return self.follows or digest(fingerprint([self.kind, self.name]) + self.change)

    @property
    def is_in_request(self) -> bool:
        return self.call is not None or self.prompt is not None

    @property
    def is_new(self) -> bool:
        return self.expected is Absent.NOT_RECORDED


type Problem = Difference | Stale | Fault
