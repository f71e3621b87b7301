"""Works out from a turn's events what the file says of their order and their times.

Both are written only where they are not the usual ones, so an ordinary turn says nothing of either.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from golden.conversation.times import as_duration, seconds
from golden.state import Position
from golden.values import Object

type EventKind = Literal["start", "request", "called", "message", "printed", "reply"]

_ACTIONS = ("tool", "http", "command")
_HOUR = 3600


class Event(NamedTuple):
    when: tuple[float, Position]  # Events side by side arrive in any order, and this sorts them.
    bot_time: float
    model_calls: int  # How many had been made in the turn. A call waits for all other work, so no race decides this.
    kind: EventKind
    value: Any


def with_order(events: list[Event], watched: dict[str, str]) -> Iterator[Object]:
    """Yield each entry of `called`. An action says how many model calls came before it, unless that is as expected.

    A tool is expected just after the answer that asks for it, and anything else straight after the action before it.
    The first is expected after one model call.
    """
    requests = [event for event in events if event.kind == "request"]
    asked: dict[str | None, list[int]] = defaultdict(list)
    for request in requests:
        for call in (request.value.answer or {}).get("calls", ()):
            asked[watched.get(call["tool"], "")].append(request.model_calls)
    expected = min(1, len(requests))
    for event in events:
        if event.kind == "called" and event.value.keys().isdisjoint(_ACTIONS):
            yield event.value
        elif event.kind == "called":
            expected = numbers.pop(0) if (numbers := asked[event.value.get("tool")]) else expected
            yield event.value | ({} if event.model_calls == expected else {"after_model_calls": event.model_calls})
            expected = event.model_calls


def timing(events: list[Event], recorded: Object) -> Object:
    """Name each event that came a second or more after the last one named, or after the start, with that time.

    A time that is near enough to the `recorded` one is given as that, so rounding is never a difference.
    """
    found: Object = {}
    counts, last = Counter[str](), 0.0
    for event in events:
        gap = round(event.bot_time - last, 3)
        counts[event.kind] += event.kind != "printed" or gap >= 1
        if event.kind == "start":
            last = event.bot_time
        elif gap >= 1:
            name, last = "reply" if event.kind == "reply" else f"{event.kind} {counts[event.kind]}", event.bot_time
            step = 60 if gap >= _HOUR else 1
            found[name] = as_duration(round(gap / step) * step)
            with suppress(KeyError, TypeError, ValueError):
                found[name] = recorded[name] if abs(seconds(recorded[name]) - gap) < step else found[name]
    return found
