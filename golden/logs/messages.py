"""The shapes into which every format of log is read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Protocol

from golden.values import Json, at

_STOP_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "reason")
_STOPS = frozendict(
    length=("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"),
    filtered=("content_filter", "content_filtered", "guardrail_intervened", "safety", "prohibited_content"),
)


class Text(NamedTuple):
    text: str
    kind: Literal["said", "thinking", "refusal"] = "said"


class Call(NamedTuple):
    id: Json
    name: str
    args: Json


class Result(NamedTuple):
    id: Json
    name: str | None
    value: Json
    outcome: Literal["returned", "failed", "not run"] = "returned"


class Uncarried(NamedTuple):
    """A part that no turn or step can hold, such as an image."""

    kind: str


type Part = Text | Call | Result | Uncarried
type Role = Literal["system", "user", "assistant", "tool"]


@dataclass
class Message:
    role: Role
    parts: list[Part]
    time: float | None = None
    is_piece: bool = False  # Whether the format gives one answer as several of these.
    error: str | None = None  # For an answer that never came.
    stop: str | None = None  # As a step has it, for an answer that was cut off or filtered.
    is_aside: bool = False  # Whether it answers a side call, such as a guardrail's.
    request: Json = None  # What is known of the request that it answers: texts, and `tools`.

    def text(self, kind: str = "said", between: str = "") -> str:
        return between.join(part.text for part in self.parts if isinstance(part, Text) and part.kind == kind)


@dataclass
class Span:
    """A row of a trace. One that is no model call has no `input`, and may still name its trace's session."""

    session: Json = None
    trace: Json = None
    id: Json = None
    parent: Json = None
    time: float | None = None
    input: list[Message] | None = None
    output: list[Message] = field(default_factory=list)
    tools: Json = None
    error: str | None = None
    user: Json = None


class Reader(Protocol):
    """Reads what is nested in a row, which may be in any format. Each raises ValueError on what it does not know."""

    def parts(self, content: Json) -> list[Part]: ...

    def messages(self, value: Json, role: Role | None = None) -> list[Message]: ...

    def result(self, content: Json) -> Json: ...


class Format(NamedTuple):
    """Each function returns None for what is not of its format."""

    part: Callable[[Json, Reader], list[Part] | None] = lambda value, reader: None
    message: Callable[[Json, Reader], list[Message] | None] = lambda value, reader: None
    span: Callable[[Json, Reader], Span | None] = lambda value, reader: None
    rows: Callable[[Json], list[Json] | None] = lambda value: None  # Unpacks an export that holds several rows.


def with_stop(messages: list[Message], holder: Json) -> list[Message]:
    """Mark the closing answer, if the object that holds it says that it stopped early."""
    for place in (holder, *(at(holder, key) for key in ("incomplete_details", "generation_info"))):
        for reason in (str(at(place, key)).lower() for key in _STOP_KEYS):
            stop = next((stop for stop, reasons in _STOPS.items() if reason in reasons), None)
            if stop and messages and messages[-1].role == "assistant":
                messages[-1].stop = stop
    return messages


def seconds_of(moment: Json) -> float | None:
    """Read an ISO time, which is in UTC unless it says otherwise, or a count since 1970 in any usual unit."""
    if moment in (None, ""):
        return None
    try:
        if isinstance(moment, str) and not moment.replace(".", "", 1).isdecimal():
            found = datetime.fromisoformat(moment.strip().removesuffix(" UTC"))
            return (found if found.tzinfo else found.replace(tzinfo=UTC)).timestamp()
        return next(value for unit in (1, 1e3, 1e6, 1e9) if 0 <= (value := float(moment) / unit) < 5e9)
    except ValueError, TypeError, OverflowError, StopIteration:
        raise ValueError(f"{moment!r} is not a time. Write it like 2025-01-06T09:00:00Z.") from None
