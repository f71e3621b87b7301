"""The result of checking one file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import UNSET

from golden.compare.differences import Problem
from golden.compare.rules import SLA, in_force, likeness
from golden.conversation.reading import File
from golden.conversation.transcript import Transcript
from golden.errors import GoldenError
from golden.masking.masks import Masks
from golden.problems import Fault
from golden.values import Object


@dataclass(frozen=True)
class TurnResult:
    turn: int
    quality_ok: bool
    sla_ok: bool
    accuracy: float | None
    """None if the turn has no `like` rule."""
    tool_ok: bool | None
    """None if the turn has no `tools` rule."""
    calls: int
    tokens: int
    seconds: float


@dataclass
class Outcome:
    path: Path
    masks: Masks = field(default_factory=lambda: Masks({}))
    file: File | None = None
    transcript: Transcript = field(default_factory=Transcript)
    problems: list[Problem] = field(default_factory=list)
    changes: list[Problem] = field(default_factory=list)
    """What an update wrote."""
    error: GoldenError | None = None
    """Why the file could not be checked."""
    is_live: bool = False

    @contextmanager
    def noting_error(self) -> Iterator["Outcome"]:
        """A bad file or set-up ends the block, and must not stop other files from being checked."""
        try:
            yield self
        except GoldenError as error:
            self.error = error.with_traceback(None)

    @property
    def passed(self) -> bool:
        return not self.problems and self.error is None

    @property
    def quality_ok(self) -> bool:
        return self.error is None and all(map(_is_sla, self.problems))

    @property
    def sla_ok(self) -> bool:
        return self.error is None and not any(map(_is_sla, self.problems))

    @property
    def is_mendable(self) -> bool:
        return bool(self.problems) and not any(isinstance(problem, Fault) for problem in self.problems)

    @property
    def is_partial(self) -> bool:
        """It passed, but was typed by hand, so only the keys in it were compared."""
        is_typed = self.file is not None and self.file.conversation.format is UNSET
        return is_typed and self.passed and not self.changes and not self.is_live

    @property
    def trace(self) -> list[Object]:
        return [step for turn in self.transcript.turns for step in turn.trace]

    @property
    def turns(self) -> list[TurnResult]:
        if self.file is None:
            return []
        by_turn: dict[int | None, list[Problem]] = {}
        for problem in self.problems:
            by_turn.setdefault(problem.turn, []).append(problem)
        conversation, results = self.file.conversation, []
        accuracies = {
            number: round(likeness(each, played), 2)
            for number, _, played, rules in in_force(conversation, self.transcript)
            for each in rules
            if each.like is not None
        }
        for number, (turn, played) in enumerate(zip(conversation.turns, self.transcript.turns, strict=False), 1):
            problems, calls = by_turn.get(number, []), played.steps("model")
            has_tools = any(rules and rules.tools is not None for rules in (turn.expect, conversation.expect))
            tools_held = played.finished and not any(_rule(problem) == "tools" for problem in problems)
            results.append(
                TurnResult(
                    turn=number,
                    quality_ok=all(map(_is_sla, problems)),
                    sla_ok=not any(map(_is_sla, problems)),
                    accuracy=accuracies.get(number),
                    tool_ok=tools_held if has_tools else None,
                    calls=len(calls),
                    tokens=sum(call["tokens"] for call in calls),
                    seconds=played.seconds,
                )
            )
        return results


def _is_sla(problem: Problem) -> bool:
    return _rule(problem) in SLA


def _rule(problem: Problem) -> str | None:
    return problem.facts.get("rule") if isinstance(problem, Fault) else None
