"""Plays against the real model, and records its answers as a script."""

import itertools
import sys
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from pathlib import Path

from msgspec import UNSET, structs

from golden.checking import play_file, play_into, write
from golden.compare.causes import with_pruned
from golden.compare.live_run import from_live_run
from golden.compare.outcome import Outcome
from golden.compare.snapshot import compare
from golden.config import Config, config_for
from golden.conversation import mcp_servers
from golden.conversation.pruning import without_unused
from golden.conversation.reading import File, load
from golden.conversation.transcript import PlayedTurn, Transcript
from golden.conversation.types import Turn
from golden.conversation.validation import validate
from golden.conversation.writing import draft, in_style_of, replace_file, save, upgraded, with_turns, without_recording
from golden.errors import GoldenError
from golden.isolation.environment import DUMMY_KEYS
from golden.masking.masks import Masks
from golden.player.live_model import Live
from golden.problems import Fault, Stale
from golden.values import Object


async def record_file(path: Path, turn: int | None, live: Live) -> Outcome:
    """Ask for the turns that have no script, or for one turn. If there is none, only stubs can be recorded."""
    turns = (file := load(path)).conversation.turns
    if turn is not None and turn > len(turns):
        raise GoldenError(f"{path}: there is no turn {turn}; the last is {len(turns)}.")
    wanted = {turn} if turn else {number for number, each in enumerate(turns, 1) if each.script is None}
    if not wanted and live.keep_stubs:
        return await _record(file, replace(live, record=()), [])
    if not wanted and file.conversation.script is None:
        raise GoldenError(f"{path}: every turn has a script, so there is nothing to record. Name one with --turn.")
    _check_can_record(file, wanted)
    return await _record(file, replace(live, record=wanted), [])


async def record_from(path: Path, turn: int, call: int, live: Live) -> Outcome:
    """Ask again for everything from this call on."""
    file = load(path)
    _check_can_record(file, wanted := range(turn, len(file.conversation.turns) + 1))
    return await _record(file, replace(live, record=wanted, from_call=(turn, call)), [])


async def lacks_a_script(path: Path) -> bool:
    """Whether a turn has no script and may need one. A recorded turn in which the bot calls no model does not."""
    conversation = (file := load(path)).conversation
    bare = [turn for turn in conversation.turns if turn.script is None and conversation.script is None]
    if not bare or any(turn.say is not UNSET and turn.reply is UNSET for turn in bare):
        return bool(bare)
    faults = (await play_file(file, config_for(path), Masks({}))).faults
    return any(
        each.kind in ("no_script", "new_call") and conversation.turns[(each.turn or 1) - 1].script is None
        for each in faults
    )


def _check_can_record(file: File, wanted: Collection[int]) -> None:
    if file.conversation.script is not None:
        raise GoldenError("it has one script for the whole file. Give each turn its own, to record some.", file.path)
    if any(each.overlap for number in wanted for each in file.conversation.turns[number - 1 : number + 1]):
        raise GoldenError(
            "overlapping turns cannot be recorded. Record them without `overlap`, then add it.", file.path
        )


async def record_chat(
    path: Path, keys: Object, typed: list[Object], ask: Callable[[PlayedTurn | None], Object | None], live: Live
) -> Outcome:
    """Record a new file from a chat. Each turn that `ask` gives is added to `typed`, so a failure loses none."""
    config, file = config_for(path), draft(path, keys | {"turns": [{}]})
    masks = Masks(config.settings.masks)
    started = await play_file(file, config, masks, live=Live(0, record=()))  # So that nobody types for a broken bot.
    if crashes := [each for each in started.faults if each.kind == "raised"]:
        return Outcome(path, masks, problems=[*crashes])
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
    masks = Masks(config.settings.masks)
    real = await play_file(upgraded(file), config if live.record else _with_dummy_keys(config), masks, live=live)
    ways = _ways_to_write(real, live, file.conversation.turns, masks.hide_secrets(typed))
    if real.faults:
        finished = [
            edit | ({} if played.finished or "script" not in edit else {"script": UNSET})
            for edit, played in zip(ways[0], real.turns, strict=True)
        ]
        return Outcome(file.path, masks, with_turns(file, finished), real, [*real.faults])

    stored = _store_servers(config, real)

    async def replay(edits: list[Object]) -> tuple[Outcome, bool]:
        """Play the file with these edits, offline, and say whether that is the conversation that was had."""
        outcome = Outcome(file.path)
        faults = await play_into(outcome, upgraded(with_turns(file, edits)))
        if live.from_call and faults and all(each.kind in ("stub_unused", "stub_partly_used") for each in faults):
            assert outcome.file
            (outcome.file, pruned), faults, outcome.transcript.faults = (
                without_unused(outcome.file, outcome.transcript),
                [],
                [],
            )
            outcome.changes = [*with_pruned([], pruned)]
        differences = list(from_live_run(real, outcome.transcript, with_calls=not live.keep_stubs))
        outcome.problems = [Fault("replay_differs"), *differences, *faults] if differences else [*faults]
        return outcome, not (differences or outcome.transcript.faults)

    outcome = await _shortest(ways, replay)
    assert outcome.file
    outcome.problems = outcome.problems or await write(outcome.file, outcome.transcript)
    outcome.changes = [] if outcome.problems else outcome.changes
    if not outcome.problems:
        outcome.changes += [*compare(outcome.file, outcome.transcript, whole=True)]
        outcome.new_stubs = _new_stubs(file, outcome.file)
    elif any(played.scripts for played in real.turns):  # These answers were paid for.
        save(
            without_recording(outcome.file, [number for number in range(1, len(real.turns) + 1) if live.covers(number)])
        )
        outcome.changes = [Stale("script_only")]
    outcome.stored_servers = stored
    return outcome


def _new_stubs(old: File, new: File) -> list[str]:
    pairs = itertools.zip_longest(old.conversation.turns, new.conversation.turns, fillvalue=Turn())
    return sorted({key for was, now in pairs for key in now.stubs if key not in was.stubs})


def _with_dummy_keys(config: Config) -> Config:
    """Where no model is asked, its client still wants a key. A real one is not replaced, nor is a cloud's login."""
    keys = {name: dummy for name, dummy in DUMMY_KEYS.items() if name.endswith("_API_KEY")}
    return replace(config, settings=structs.replace(config.settings, env=keys | config.settings.env))


def _store_servers(config: Config, real: Transcript) -> list[Path]:
    """Write what each MCP server answered, and return the files that changed."""
    changes = []
    for (server, source), answers in real.mcp_answers.items():
        if config.mcp_folder:
            path, text, before = mcp_servers.with_answers(config.mcp_folder, server, source, answers)
            if (content := in_style_of(before, text)) != before:
                replace_file(path, content, before)
                changes.append(path)
    return changes


async def _shortest(
    ways: list[list[Object]], replay: Callable[[list[Object]], Awaitable[tuple[Outcome, bool]]]
) -> Outcome:
    """Find the first way that gives the bot all that it reads, and then shorten each turn that does not need it."""
    first, is_same = await replay(chosen := ways[0])
    outcome = first
    for way in ways[1:]:
        if not is_same:
            outcome, is_same = await replay(chosen := way)
    if not is_same:
        return first
    longer = [number for number, edit in enumerate(chosen) if edit != ways[0][number]]
    for number in longer if len(longer) > 1 else ():
        tried, is_same = await replay(shorter := [*chosen[:number], ways[0][number], *chosen[number + 1 :]])
        if is_same:
            outcome, chosen = tried, shorter
    return outcome


def _ways_to_write(real: Transcript, live: Live, turns: list[Turn], typed: list[Object]) -> list[list[Object]]:
    """List each different way to write what was real, the shortest first, as the keys to set in each turn."""
    ways: list[list[Object]] = []
    scripts = max(1, *(len(played.scripts) for played in real.turns))
    stubs = max(1, *(len(played.stubs) for played in real.turns))
    for script, stub in itertools.product(range(scripts), range(stubs)):
        edits: list[Object] = []
        for number, played, said in zip(itertools.count(1), real.turns, typed or itertools.repeat({}), strict=False):
            steps = played.scripts[min(script, len(played.scripts) - 1)] if played.scripts else UNSET
            kept: Object = {"script": steps} if live.covers(number) else {}
            kept |= {"stubs": played.stubs[stub]} if played.stubs else {}
            if played.spare_notes:
                notes = [each for each in (turns[number - 1].note, *played.spare_notes) if each is not None]
                kept["note"] = notes if notes[1:] else notes[0]
            edits.append(said | kept)
        ways += [] if edits in ways else [edits]
    return ways
