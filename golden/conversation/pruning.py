"""Removes the steps and stubs that a play did not use."""

from collections.abc import Iterator
from typing import NamedTuple

from golden.conversation.layout import render
from golden.conversation.reading import File
from golden.conversation.transcript import Transcript, Unused
from golden.conversation.types import FORMAT
from golden.conversation.writing import upgraded, with_edit
from golden.values import Json, Object, parse

PRUNABLE = ("call_gone", "step_unused", "step_partly_used", "stub_unused", "stub_partly_used")


class Pruned(NamedTuple):
    turn: int | None
    key: str  # "script" or "stubs".
    values: list[Json]


def without_unused(file: File, transcript: Transcript) -> tuple[File, list[Pruned]]:
    """Return the file without its unused steps and stubs, and those. The transcript's steps are renumbered too."""
    new, pruned = with_edit(file, lambda data: _prune(data, transcript))
    return upgraded(new) if file.conversation.played_format == FORMAT else new, pruned


def _prune(data: Object, transcript: Transcript) -> list[Pruned]:
    pruned, together = list(_remove([data], None, transcript.unused)), list[Object]()
    for number, (turn, played) in enumerate(zip(data["turns"], transcript.turns, strict=True), 1):
        together = [*together, turn] if turn.get("overlap") else [turn]
        pruned += _remove(together, number, played.unused)
        gone = [step for step, used in (transcript.unused.steps | played.unused.steps).items() if not used]
        for exchange in played.exchanges:
            exchange.steps = [step - sum(each < step for each in gone) for step in exchange.steps]
    return pruned


def _remove(holders: list[Object], turn: int | None, unused: Unused) -> Iterator[Pruned]:
    """Remove what is unused from the file's own data, or from that of a turn, and yield it.

    Turns that overlap are given together in `holders`. Their steps are numbered as one script, and a later turn's stub
    takes the place of an earlier one's.
    """
    first = 1
    for holder in holders:
        steps = dict(enumerate(holder.get("script") or (), first))
        first += len(steps)
        if own := {number: used for number, used in unused.steps.items() if number in steps}:
            yield Pruned(turn, "script", [_plain(steps[number]) for number in own])
            steps |= {number: steps[number] | {"times": used} for number, used in own.items() if used}
            _set_or_remove(holder, "script", [step for number, step in steps.items() if own.get(number) != 0])
    for key, positions in unused.stubs.items():
        holder = next(each for each in reversed(holders) if key in each.get("stubs", ()))
        values = value if isinstance(value := holder["stubs"][key], list) else [value]
        yield Pruned(turn, "stubs", [{key: _plain(values[position])} for position in positions])
        _set_or_remove(
            holder["stubs"], key, [each for position, each in enumerate(values) if position not in positions]
        )
        _set_or_remove(holder, "stubs", holder["stubs"])


def _set_or_remove(holder: Object, key: str, value: Json) -> None:
    holder[key] = value
    if not value:
        del holder[key]


def _plain(value: Json) -> Json:
    """Turn the numbers, which are kept as they were spelled, back into numbers."""
    return parse(render({"value": value}))["value"]
