"""The whole product: load, play, compare, save."""

import os
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from msgspec import UNSET

from golden import patching
from golden.compare.differences import Difference, Problem, Stale
from golden.compare.outcome import Outcome
from golden.compare.rules import broken_rules
from golden.compare.snapshot import compare
from golden.config import Config, config_for
from golden.conversation.reading import File, find, load
from golden.conversation.transcript import Fault, Transcript
from golden.conversation.writing import rerecord, save
from golden.errors import GoldenError
from golden.judge.claims import failed_claims
from golden.masking.masks import Masks
from golden.player.live_model import OFF, Live
from golden.player.play import play
from golden.reports.text import describe_error, describe_problems
from golden.runner import unread_reports
from golden.runner.check_result import Report
from golden.session import STARTED, session
from golden.values import suggestion

_NOT_IN_CI = "CI is set, so a test may not rewrite this file. Remove the update, or run `golden check --update`."
_VARIES = (
    "two plays differ, so it cannot be recorded. Keep the bot's state out of its module, put its storage under {tmp} "
    "in [tool.golden.env], or mask what varies in [tool.golden.masks]."
)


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
    updating = update != "never" and (update or session.update)
    with patching.installed():  # Once for a whole folder.
        outcomes = [await examine(file, update=updating, bot=bot) for file in find(path)]
    unread_reports.announce(outcomes)
    if errors := [describe_error(outcome) for outcome in outcomes if outcome.error]:
        raise GoldenError("\n".join([*errors, *(text for each in outcomes for text in describe_problems(each))]))
    return unread_reports.watch(Report(outcomes))


async def examine(
    path: Path, *, update: bool, bot: object = None, repeat: int = 1, by_command: bool = False
) -> Outcome:
    """Check one file. A bad file or set-up is the outcome's `error`."""
    with Outcome(path).noting_error() as outcome:
        subject = Subject.at(path, bot)
        conversation = subject.file.conversation
        faults = await subject.play_into(outcome)
        differences = compare(conversation, outcome.transcript, whole=update and not faults)
        if faults:
            outcome.problems = [*faults] if update else [*differences, *faults]
        elif not update or not (differences or conversation.format is UNSET):
            outcome.problems = await subject.variation(outcome.transcript, repeat) or [*differences]
        elif _in_ci() and not by_command and _is_the_projects(path, subject.config):
            outcome.problems = [*differences, Fault(None, _NOT_IN_CI)]
        elif refusal := await subject.write(outcome.transcript, plays=repeat):
            outcome.problems = refusal
        else:
            outcome.changes = [*differences] or [Stale(None, "it had no `format`.")]
    return outcome


@dataclass(frozen=True)
class Subject:
    """A file, and what it is played with."""

    file: File
    config: Config
    bot: object = None

    @classmethod
    def at(cls, path: Path, bot: object = None) -> "Subject":
        return cls(load(path), config_for(path), bot)

    async def play_into(self, outcome: Outcome, live: Live = OFF) -> list[Fault]:
        """Play it, and apply its rules. Returns what re-recording could not mend."""
        outcome.conversation = conversation = self.file.conversation
        outcome.masks = Masks(self.config.settings.masks)
        outcome.transcript = transcript = await self.play(outcome.masks, live)
        claims = [fault async for fault in failed_claims(conversation, transcript, self.config)]
        return [*transcript.faults, *broken_rules(conversation, transcript), *claims]

    async def play(self, masks: Masks, live: Live = OFF) -> Transcript:
        try:
            bot = self._configured_bot() if self.bot is None else self.bot
            return await play(self.file.conversation, self.config, bot, masks, live)
        except GoldenError as error:
            raise GoldenError(f"{self.file.path}: {error}") from None

    async def write(self, transcript: Transcript, *, plays: int = 1, part: Transcript | None = None) -> list[Problem]:
        """The one place that writes a recording: of a play with no fault, or `part` of one. Returns why it did not."""
        if varied := await self.variation(transcript, max(plays, 2 if self.bot is None else 1)):
            return varied
        new = rerecord(self.file, part or transcript)
        if lost := compare(new.conversation, part or transcript):
            return [Fault(None, "the recording would not read back as it was played, so nothing was written."), *lost]
        save(new)
        return []

    async def variation(self, first: Transcript, plays: int) -> list[Problem]:
        """How a later play differs from the first, if any does."""
        if plays < 2:
            return []
        recorded = rerecord(self.file, first).conversation
        for number in range(2, plays + 1):
            later = await self.play(Masks(self.config.settings.masks))
            for played, earlier in zip(later.turns, first.turns, strict=False):
                played.judged = earlier.judged  # If the reply is another, that is reported.
            if problems := [*compare(recorded, later), *later.faults, *broken_rules(recorded, later)]:
                numbered = (replace(each, play=number) if isinstance(each, Difference) else each for each in problems)
                return [Fault(None, _VARIES), *numbered]
        return []

    def _configured_bot(self) -> str:
        name, settings = self.file.conversation.bot, self.config.settings
        if name is None:
            if settings.bot is None:
                raise GoldenError(
                    "no bot is configured. Run `golden init module:Class.method`, or pass `bot=` to check."
                )
            return settings.bot
        if name not in settings.bots:
            remedy = suggestion(name, list(settings.bots))
            raise GoldenError(f"the bot {name!r} is not a name in [tool.golden.bots]. {remedy}")
        return settings.bots[name]


def _in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


def _is_the_projects(path: Path, config: Config) -> bool:
    """As opposed to a file that a test has made for itself."""
    is_checked_out = path.resolve().is_relative_to(config.root.resolve()) and path.stat().st_ctime < STARTED
    return is_checked_out or config.covers(path)
