"""What a conversation's plain play did, from which the plans for its varied plays are made."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from msgspec import UNSET, structs

from golden.config import Config
from golden.conversation.calls import Outline
from golden.conversation.transcript import BotKind, Exchange, PlayedTurn, Transcript
from golden.conversation.types import FORMAT, Conversation, FindingKind, Turn
from golden.player.improviser import KnownCall, PlannedTurn, rounds_of


class Spot(NamedTuple):
    """A model call that can be varied. Spots with the same `place` are alike, so only one of them needs to be."""

    call: KnownCall
    place: Hashable  # Equal for calls that the same code makes with the same kind of prompt.
    follows: tuple[str, ...]  # The tools that were called just before it.
    tools: tuple[str, ...]  # Those that its answer calls.
    streams: bool
    has_text_arguments: bool


@dataclass(frozen=True)
class PlainTurn:
    planned: PlannedTurn
    spots: list[Spot]
    tools: list[str]  # The watched tools that ran.
    urls: list[str]  # The keys of the URL stubs that were used.
    pieces: int

    @property
    def can_vary(self) -> bool:
        return self.planned.turn.say is not UNSET

    @property
    def place(self) -> Hashable:
        return tuple(dict.fromkeys(spot.place for spot in self.spots)), any(spot.tools for spot in self.spots)


@dataclass(frozen=True)
class Baseline:
    path: Path
    config: Config
    conversation: Conversation  # With no script, rule or recording.
    turns: list[PlainTurn]
    bot_kind: BotKind

    def before(self, turn: PlainTurn) -> list[PlannedTurn]:
        return [each.planned for each in self.turns[: turn.planned.source - 1]]


@dataclass(frozen=True)
class Plan:
    """One varied play."""

    baseline: Baseline
    turns: Sequence[PlannedTurn]
    how: str  # What was varied, as a clause.
    source: int  # The turn of the conversation that was varied.
    kinds: Collection[FindingKind] | None = None  # The only checks that are fair to it, if not all are.

    @property
    def conversation(self) -> Conversation:
        return structs.replace(self.baseline.conversation, turns=[each.turn for each in self.turns])


class Places:
    """Numbers the kinds of prompt in a suite, so that a user's name or the date does not make another place."""

    def __init__(self) -> None:
        self._kinds: list[Outline] = []

    def assign(self, baseline: Baseline) -> Baseline:
        """Add to the place of each spot, which is at first only its lines of code, the number of its kind of prompt."""
        for turn in baseline.turns:
            turn.spots[:] = [each._replace(place=(each.place, self._kind(each.call.outline))) for each in turn.spots]
        return baseline

    def _kind(self, outline: Outline) -> int:
        outline = replace(outline)  # So that what it works out for the comparison is not kept.
        kind = next((number for number, each in enumerate(self._kinds) if outline.is_like(each)), len(self._kinds))
        if kind == len(self._kinds):
            self._kinds.append(outline)
        return kind


def baseline_of(path: Path, config: Config, conversation: Conversation, transcript: Transcript) -> Baseline:
    """Keep what a plain play did, so that it can be varied.

    A stub of any turn answers in every turn, so that no variation reaches the real thing that it stands for.
    """
    exchanges = [each for played in transcript.turns for each in played.exchanges]
    for earlier, later in pairwise(exchanges):  # Equal prompts become one object, since a whole suite's are kept.
        if later.request.prompt == earlier.request.prompt:
            later.request = replace(later.request, prompt=earlier.request.prompt)
    turns = [
        _plain_turn(number, turn, played, [each for each in exchanges if each.turn == number], transcript)
        for number, (turn, played) in enumerate(zip(conversation.turns, transcript.turns, strict=True), 1)
    ]
    stubs = {key: stub for turn in conversation.turns for key, stub in turn.stubs.items()}
    stubs = conversation.stubs | {
        key: stub for key, stub in stubs.items() if key not in conversation.stubs | config.settings.stubs
    }
    bare = Conversation(
        [Turn()],
        format=FORMAT,
        bot=conversation.bot,
        options=conversation.options,
        start=conversation.start,
        stubs=stubs,
    )
    return Baseline(path, config, bare, turns, transcript.bot_kind)


def edited(planned: PlannedTurn, **changes: object) -> PlannedTurn:
    return replace(planned, turn=structs.replace(planned.turn, **changes))


def _plain_turn(
    number: int, turn: Turn, played: PlayedTurn, exchanges: list[Exchange], transcript: Transcript
) -> PlainTurn:
    """What the script got wrong on purpose is left out, so that a variation's own fault is the only one."""
    spots = []
    for exchange in exchanges:
        if exchange.answer is None or (step := exchange.given[-1]).is_fault:
            continue
        messages, outline = exchange.request.messages, Outline.of(exchange.request, turn.say)
        names = [call["tool"] for call in exchange.answer.get("calls", ())]
        acts = bool(step.calls(None)) and not transcript.output_tools.issuperset(names)
        call = KnownCall(outline, rounds_of(messages), step.replace(when=None, note=None), acts)
        earlier_calls = (each.get("calls", ()) for each in reversed(messages) if "assistant" in each)
        before = next(earlier_calls, ()) if call.rounds else ()
        follows, tools = tuple(sorted({each["tool"] for each in before})), tuple(sorted(set(names))) if acts else ()
        spots.append(Spot(call, exchange.lines, follows, tools, exchange.streams, exchange.has_text_arguments))
    known = [spot.call for spot in spots]
    bare = Turn(turn.say, turn.with_, turn.wait, [each.step for each in known], turn.stubs)
    tools_run = [each["tool"] for each in played.called if "tool" in each]
    tools_run += [key for key, _ in played.stubs_taken if " " not in key]
    urls = [key for key, _ in played.stubs_taken if " " in key]
    return PlainTurn(
        PlannedTurn(bare, number, known),
        spots,
        list(dict.fromkeys(tools_run)),
        list(dict.fromkeys(urls)),
        played.pieces,
    )
