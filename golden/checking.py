"""The whole product: load, play, compare, save."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Literal

from msgspec import UNSET

from golden import runners
from golden.compare.differences import Difference, Problem, Stale
from golden.compare.masks import Masks
from golden.compare.outcome import Outcome
from golden.compare.rules import broken_rules
from golden.compare.snapshot import compare
from golden.config import Config, config_for
from golden.conversation.reading import File, find, load
from golden.conversation.transcript import Fault, Transcript
from golden.conversation.types import Conversation
from golden.conversation.writing import rerecord, save
from golden.errors import GoldenError
from golden.player.play import play
from golden.report import Report
from golden.reports.text import describe_error, describe_problems
from golden.session import session
from golden.values import suggestion

_NOT_IN_CI = "CI is set, so a test may not rewrite this file. Remove the update, or run `golden check --update`."
_VARIES = (
    "two plays differ, so it cannot be recorded. Keep the bot's state out of its module, put its storage under {tmp} "
    "in [tool.golden.env], or mask what varies in [tool.golden.masks]."
)


async def check(path: str | os.PathLike[str], update: bool | Literal["never"] = False, *, bot: object = None) -> Report:
    """Play a conversation file, or a folder of them, and report each turn that is not as recorded.

    A failing report that nobody reads fails the test. `update=True` re-records; `update="never"` ignores the test
    runner's update flag. `bot` is a bot, or its name, in place of the configured one.
    """
    if not isinstance(update, bool) and update != "never":
        raise GoldenError(f"update={update!r} means nothing. Pass True, False or 'never'.")
    updating = update != "never" and (update or session.update)
    outcomes = [await examine(file, update=updating, bot=bot) for file in find(Path(path))]
    runners.announce(outcomes)
    if errors := [describe_error(outcome) for outcome in outcomes if outcome.error]:
        raise GoldenError("\n".join([*errors, *(text for each in outcomes for text in describe_problems(each))]))
    return runners.watch(Report(outcomes))


check.__qualname__ = "golden.check"  # So that the pytest plugin knows Python's warning that it was never awaited.


async def examine(
    path: Path, *, update: bool, bot: object = None, repeat: int = 1, by_command: bool = False
) -> Outcome:
    """Check one file. A bad file or set-up is the outcome's `error`."""
    outcome = Outcome(path, Masks({}))
    try:
        file, config = load(path), config_for(path)
        outcome.conversation = conversation = file.conversation
        outcome.masks = Masks(config.settings.masks)
        outcome.transcript = transcript = await perform(file, config, bot, outcome.masks)
        faults = [*transcript.faults, *broken_rules(conversation, transcript)]
        differences = compare(conversation, transcript, whole=update and not faults)
        outcome.problems = [*differences, *faults]
        if faults:
            outcome.problems = [*faults] if update else outcome.problems
        elif update and (differences or conversation.format is UNSET):
            if _in_ci() and not by_command and config.covers(path):
                outcome.problems.append(Fault(None, _NOT_IN_CI))
            else:
                plays = max(repeat, 2 if bot is None else 1)
                outcome.problems = await write_if_steady(
                    file, rerecord(file, transcript), transcript, config, bot, plays
                )
                outcome.changes = [] if outcome.problems else [*differences] or [Stale(None, "it had no `format`.")]
        elif repeat > 1:
            outcome.problems = await _variation(rerecord(file, transcript), config, bot, repeat) or outcome.problems
    except GoldenError as error:
        outcome.error = str(error)
    return outcome


async def perform(file: File, config: Config, bot: object, masks: Masks) -> Transcript:
    try:
        return await play(
            file.conversation, config, _configured(file.conversation, config) if bot is None else bot, masks
        )
    except GoldenError as error:
        raise GoldenError(f"{file.path}: {error}") from None


async def write_if_steady(
    old: File, new: File, transcript: Transcript, config: Config, bot: object, plays: int
) -> list[Problem]:
    """The one place that writes a recording. Returns why it did not."""
    if lost := compare(new.conversation, transcript):
        return [Fault(None, "the recording would not read back as it was played, so nothing was written."), *lost]
    if varied := await _variation(new, config, bot, plays):
        return varied
    save(old, new)
    return []


async def _variation(recorded: File, config: Config, bot: object, plays: int) -> list[Problem]:
    """How the first of the later plays differs from the recording of play 1, if any does."""
    for number in range(2, plays + 1):
        later = await perform(recorded, config, bot, Masks(config.settings.masks))
        differences = compare(recorded.conversation, later)
        if problems := [*differences, *later.faults, *broken_rules(recorded.conversation, later)]:
            numbered = (replace(each, play=number) if isinstance(each, Difference) else each for each in problems)
            return [Fault(None, _VARIES), *numbered]
    return []


def _configured(conversation: Conversation, config: Config) -> str:
    settings = config.settings
    if conversation.bot is None:
        if settings.bot is None:
            raise GoldenError("no bot is configured. Run `golden init module:Class.method`, or pass `bot=` to check.")
        return settings.bot
    if conversation.bot not in settings.bots:
        remedy = suggestion(conversation.bot, list(settings.bots))
        raise GoldenError(f"the bot {conversation.bot!r} is not a name in [tool.golden.bots]. {remedy}")
    return settings.bots[conversation.bot]


def _in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")
