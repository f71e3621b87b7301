"""The whole product: load, play, compare, save."""

import os
from collections.abc import Awaitable, Callable, Sequence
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


async def examine(path: Path, *, update: bool, bot: object = None, by_command: bool = False) -> Outcome:
    """Check one file. A bad file or set-up is the outcome's `error`."""
    outcome = Outcome(path, Masks({}))
    try:
        file, config = load(path), config_for(path)
        outcome.conversation = conversation = file.conversation
        outcome.masks = Masks(config.settings.masks)

        async def perform(masks: Masks) -> Transcript:
            try:
                return await play(
                    conversation, config, _configured(conversation, config) if bot is None else bot, masks
                )
            except GoldenError as error:
                raise GoldenError(f"{path}: {error}") from None

        outcome.transcript = transcript = await perform(outcome.masks)
        faults: list[Problem] = [*transcript.faults, *broken_rules(conversation, transcript)]
        differences = compare(conversation, transcript, whole=update and not faults)
        if not update or faults:
            outcome.problems = faults if update else [*differences, *faults]
        elif differences or conversation.format is UNSET:
            again = None if bot is not None else lambda: perform(Masks(config.settings.masks))
            protected = _in_ci() and not by_command and config.covers(path)
            outcome.problems = await _update(file, transcript, differences, again, protected)
            outcome.changes = (
                [] if outcome.problems else [*differences] or [Stale(None, "its format was not recorded.")]
            )
    except GoldenError as error:
        outcome.error = str(error)
    return outcome


async def _update(
    file: File,
    transcript: Transcript,
    differences: Sequence[Problem],
    play_again: Callable[[], Awaitable[Transcript]] | None,
    protected: bool,
) -> list[Problem]:
    """The one place that decides to write. Returns why it did not."""
    if protected:
        message = "CI is set, so a test may not rewrite this file. Remove the update, or run `golden check --update`."
        return [*differences, Fault(None, message)]
    new = rerecord(file, transcript)
    if lost := compare(new.conversation, transcript):
        return [Fault(None, "the recording would not read back as it was played, so nothing was written."), *lost]
    if play_again:
        second = await play_again()
        if varied := [*compare(new.conversation, second), *second.faults, *broken_rules(new.conversation, second)]:
            message = (
                "two plays differ, so nothing was written. Keep the bot's state out of its module, put its storage "
                "under {tmp} in [tool.golden.env], or mask what varies in [tool.golden.masks]."
            )
            return [
                Fault(None, message),
                *(replace(p, replayed=True) if isinstance(p, Difference) else p for p in varied),
            ]
    save(file, new)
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
