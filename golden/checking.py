"""The whole product: load, play, compare, save."""

import os
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import UNSET

from golden import patching
from golden.compare.causes import with_pruned
from golden.compare.differences import Difference, Problem
from golden.compare.outcome import Outcome
from golden.compare.real_date import new_real_date
from golden.compare.rules import broken_rules, has_rules
from golden.compare.snapshot import compare
from golden.config import Config, config_for
from golden.conversation.pruning import PRUNABLE, without_unused
from golden.conversation.reading import File, find, load
from golden.conversation.ties import has_loose_steps, ties_of
from golden.conversation.transcript import Transcript
from golden.conversation.types import FORMAT
from golden.conversation.writing import rerecord, save, upgraded
from golden.errors import GoldenError
from golden.judge import failed_claims
from golden.masking.masks import Masks
from golden.player.live_model import OFF, Live
from golden.player.play import play
from golden.probe.checks import Played, broken_nevers
from golden.problems import Fault, Stale
from golden.reports.text import describe_error, describe_problems
from golden.runner import unread_reports
from golden.runner.check_result import Report
from golden.state import STARTED, process


def check(
    path: str | os.PathLike[str], update: bool | Literal["never"] = False, *, bot: object = None
) -> Coroutine[Any, Any, Report]:
    """Play a conversation file, or a folder of them, and report each turn that is not as recorded.

    Await it. A failing report that nobody reads fails the test. `update=True` re-records; `update="never"` ignores
    the test runner's update flag. `bot` is a bot, or its name, in place of the configured one.
    """
    return _check(Path(path), update, bot, unread_reports.expect_await())


async def _check(path: Path, update: bool | Literal["never"], bot: object, on_await: Callable[[], None]) -> Report:
    on_await()
    if not isinstance(update, bool) and update != "never":
        raise GoldenError(f"update={update!r} means nothing. Pass True, False or 'never'.")
    updating = update != "never" and (update or process.pytest.update)
    with patching.installed():  # Once for a whole folder.
        outcomes = [await examine(file, update=updating, bot=bot) for file in find(path)]
    unread_reports.announce(outcomes)
    if updating:
        updated = [each.path.absolute() for each in outcomes if each.passed and not _is_protected_in_ci(each.path)]
        unread_reports.end_update(updated, is_folder=path.is_dir())
    if errors := [describe_error(outcome) for outcome in outcomes if outcome.error]:
        raise GoldenError("\n".join([*errors, *(text for each in outcomes for text in describe_problems(each))]))
    return unread_reports.watch(Report(outcomes))


async def play_again(file: File, bot: object, number: int) -> Transcript:
    """Play a file once more in this process. It takes the play's `number` only in order to fit `Repeat`."""
    config = config_for(file.path)
    return await play_file(file, config, Masks(config.settings.masks), bot)


class Repeat(NamedTuple):
    """How many times a file is played in all, and what makes each play after the first, given its number."""

    plays: int = 1
    play_again: Callable[[File, object, int], Awaitable[Transcript]] = play_again


_ONCE = Repeat()


async def examine(
    path: Path,
    *,
    update: bool = False,
    prunes: bool = False,
    bot: object = None,
    repeat: Repeat = _ONCE,
    by_command: bool = False,
) -> Outcome:
    """Check one file. A bad file or set-up is not raised: it becomes the outcome's `error`."""
    with Outcome(path).noting_error() as outcome:
        loaded = load(path)
        file = upgraded(loaded) if update else loaded
        faults = await play_into(outcome, file, bot)
        left_over = [each for each in faults if prunes and not file.prompts_error and each.kind in PRUNABLE]
        faults = [each for each in faults if each not in left_over]
        differences = compare(file, outcome.transcript, whole=update and not faults)
        if faults:
            shown = (each for each in differences if not update or _explains_a_fault(each, outcome.transcript))
            causes = {each.cause for each in faults}
            outcome.problems = [*(each for each in shown if each.cause not in causes), *faults]
            return outcome
        if left_over:
            file, removed = without_unused(file, outcome.transcript)
            differences = with_pruned(differences, removed)
        changes = [*differences] or ([*_outdated(loaded)] if update else [])
        if not update or not changes:
            outcome.problems = await _variation(file, bot, outcome.transcript, repeat) or [*differences]
        elif not by_command and _is_protected_in_ci(path):
            outcome.problems = [*differences, Fault("update_in_ci")]
        elif refusal := await write(file, outcome.transcript, bot, repeat=repeat):
            outcome.problems = refusal
        else:
            outcome.changes = [*changes]
    return outcome


def _explains_a_fault(difference: Difference | Stale, transcript: Transcript) -> bool:
    """Whether a difference may explain a fault, and so is shown when an update is refused.

    The reply of a turn that used none of its script does, since it may quote an error that the bot caught.
    """
    if difference.kind != "reply" or difference.turn is None:
        return difference.kind == "prompts_unreadable"
    played = transcript.turns[difference.turn - 1]
    return bool(played.unused.steps) and not played.exchanges


def _outdated(file: File) -> list[Stale]:
    """Say why an update writes a file in which nothing differs, if it does."""
    if file.conversation.format != FORMAT:
        return [Stale("no_format" if file.conversation.format is UNSET else "old_format")]
    return [Stale("loose_steps")] if has_loose_steps(file) else []


async def examine_live(path: Path, max_calls: int) -> Outcome | None:
    """Check one file's rules against the real model. Return None if it has no rules."""
    with Outcome(path, is_live=True).noting_error() as outcome:
        if not has_rules((file := load(path)).conversation):
            return None
        outcome.problems = [*await play_into(outcome, file, live=Live(max_calls))]
    return outcome


async def play_into(outcome: Outcome, file: File, bot: object = None, live: Live = OFF) -> list[Fault]:
    """Play the file, keep the transcript in the outcome, and return every fault, failed rules included."""
    config, conversation = config_for(file.path), file.conversation
    outcome.file, outcome.masks = file, Masks(config.settings.masks)
    outcome.transcript = transcript = await play_file(file, config, outcome.masks, bot, live)
    claims = [fault async for fault in failed_claims(conversation, transcript, config)]
    found = broken_nevers(Played(conversation, transcript, config.settings.probe))
    return [*transcript.faults, *broken_rules(conversation, transcript), *found, *claims]


async def play_file(file: File, config: Config, masks: Masks, bot: object = None, live: Live = OFF) -> Transcript:
    try:
        bot = config.bot_named(file.conversation.bot) if bot is None else bot
        return await play(file.conversation, config, bot, masks, live, ties_of(file))
    except GoldenError as error:
        raise GoldenError(str(error), file.path) from None


async def write(
    file: File, transcript: Transcript, bot: object = None, *, repeat: Repeat = _ONCE, part: Transcript | None = None
) -> list[Problem]:
    """Record a play that had no fault, or the accepted `part` of one. Return the problems that prevented it, if any."""
    if varied := await _variation(file, bot, transcript, Repeat(2) if repeat.plays < 2 and bot is None else repeat):
        return varied
    new = rerecord(file, part or transcript)
    if lost := compare(new, part or transcript):
        return [Fault("recording_lossy"), *lost]
    if today := new_real_date(file, new):
        return [Fault("real_date", None, {"date": today})]
    save(new)
    return []


async def _variation(file: File, bot: object, first: Transcript, repeat: Repeat) -> list[Problem]:
    """Play the file again, and return how a later play differs from the first."""
    if repeat.plays < 2:
        return []
    recorded = rerecord(file, first)
    for number in range(2, repeat.plays + 1):
        later = await repeat.play_again(recorded, bot, number)
        for played, earlier in zip(later.turns, first.turns, strict=False):
            played.judged = earlier.judged  # The judge is not asked again. A changed reply is reported anyway.
        if problems := [*compare(recorded, later), *later.faults, *broken_rules(recorded.conversation, later)]:
            numbered = (replace(each, play=number) if isinstance(each, Difference) else each for each in problems)
            return [Fault("plays_differ"), *numbered]
    return []


def _is_protected_in_ci(path: Path) -> bool:
    """Whether this is CI, and the file is one of the project's and not one that a test has just made for itself."""
    if os.environ.get("CI", "").lower() in ("", "0", "false"):
        return False
    config = config_for(path)
    is_checked_out = path.resolve().is_relative_to(config.root.resolve()) and path.stat().st_ctime < STARTED
    return is_checked_out or config.covers(path)
