"""Plays against the real model, and records its answers as a script."""

import itertools
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from msgspec import UNSET

from golden.checking import play_file, play_into, write
from golden.compare.outcome import Outcome
from golden.compare.snapshot import compare
from golden.config import config_for
from golden.conversation.reading import File, load
from golden.conversation.transcript import PlayedTurn
from golden.conversation.types import Turn
from golden.conversation.validation import validate
from golden.conversation.writing import draft, upgraded, with_turns
from golden.errors import GoldenError
from golden.masking.masks import Masks
from golden.player.live_model import Live
from golden.values import Object


async def record_file(path: Path, turn: int | None, live: Live) -> Outcome:
    """Ask for the turns that have no script, or for one turn."""
    file = load(path)
    turns = file.conversation.turns
    if file.conversation.script is not None:
        raise GoldenError(f"{path}: it has one script for the whole file. Give each turn its own, to record some.")
    if turn is not None and turn > len(turns):
        raise GoldenError(f"{path}: there is no turn {turn}; the last is {len(turns)}.")
    wanted = {turn} if turn else {number for number, each in enumerate(turns, 1) if each.script is None}
    if not wanted:
        raise GoldenError(f"{path}: every turn has a script, so there is nothing to record. Name one with --turn.")
    return await _record(file, replace(live, record=wanted), [])


async def record_chat(
    path: Path, keys: Object, typed: list[Object], ask: Callable[[PlayedTurn | None], Object | None], live: Live
) -> Outcome:
    """Record a new file from a chat. Each turn that `ask` gives is added to `typed`, so a failure loses none."""
    if (first := ask(None)) is None:
        raise GoldenError("nothing was said, so nothing was recorded.")
    typed.append(first)

    def chat(played: PlayedTurn) -> Turn | None:
        if (turn := ask(played)) is None:
            return None
        typed.append(turn)
        return validate(turn, Turn)

    file = draft(path, keys | {"turns": [first]})
    return await _record(file, replace(live, record=range(1, sys.maxsize), chat=chat), typed)


async def _record(file: File, live: Live, typed: list[Object]) -> Outcome:
    config = config_for(file.path)
    outcome = Outcome(file.path, Masks(config.settings.masks))
    outcome.transcript = real = await play_file(file, config, outcome.masks, live=live)
    edits: list[Object] = []
    for number, played, said in zip(itertools.count(1), real.turns, typed or itertools.repeat({}), strict=False):
        kept = {"script": played.script or UNSET} | ({"stubs": played.stubs} if played.stubs else {})
        edits.append(outcome.masks.hide_secrets(said) | (kept if live.covers(number) else {}))
    outcome.file = file = upgraded(with_turns(file, edits))
    if real.faults:
        outcome.problems = [*real.faults]
        return outcome
    # From here it is an update like any other, offline.
    outcome.problems = [*await play_into(outcome, file)] or await write(file, outcome.transcript)
    if not outcome.problems:
        outcome.changes = [*compare(file, outcome.transcript, whole=True)]
    return outcome
