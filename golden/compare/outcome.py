"""The result of checking one file."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import UNSET

from golden.compare.differences import Problem
from golden.compare.rules import SLA, in_force, likeness
from golden.conversation.reading import File
from golden.conversation.transcript import Transcript
from golden.conversation.types import Conversation
from golden.errors import GoldenError
from golden.masking.masks import Masks
from golden.problems import Fault
from golden.values import Object


@dataclass(frozen=True)
class TurnResult:
    turn: int
    quality_ok: bool
    sla_ok: bool
    accuracy: float | None  # None if the turn has no `like` rule.
    tool_ok: bool | None  # None if the turn has no `tools` rule.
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
    changes: list[Problem] = field(default_factory=list)  # What an update wrote.
    error: GoldenError | None = None  # Why the file could not be checked.
    stored_servers: list[Path] = field(default_factory=list)  # The files of MCP servers that a recording wrote.
    new_stubs: list[str] = field(default_factory=list)  # The keys of the stubs that a recording added.
    is_live: bool = False
    earlier: Transcript | None = None  # When two revisions are compared, what the older one recorded.

    @contextmanager
    def noting_error(self) -> Iterator[Outcome]:
        """Keep a GoldenError as this outcome's `error`, so that it does not stop other files from being checked."""
        try:
            yield self
        except GoldenError as error:
            self.error = error.with_traceback(None)

    @property
    def passed(self) -> bool:
        return not self.problems and self.error is None

    @property
    def quality_ok(self) -> bool:
        return self.error is None and all(_rule(problem) in SLA for problem in self.problems)

    @property
    def sla_ok(self) -> bool:
        return self.error is None and not any(_rule(problem) in SLA for problem in self.problems)

    @property
    def has_limits(self) -> bool:
        """Whether any turn was held to an SLA rule. If none was, `sla_ok` says nothing."""
        applied = in_force(self.file.conversation, self.transcript) if self.file else ()
        return any(getattr(each, rule) is not None for *_, rules in applied for each in rules for rule in SLA)

    @property
    def is_mendable(self) -> bool:
        return bool(self.problems) and not any(isinstance(problem, Fault) for problem in self.problems)

    @property
    def is_partial(self) -> bool:
        """Whether it passed, but was typed by hand, so that only the keys in it were compared."""
        is_typed = self.file is not None and self.file.conversation.format is UNSET
        return is_typed and self.passed and not self.changes and not self.is_live

    @property
    def trace(self) -> list[Object]:
        return [step for turn in self.transcript.turns for step in turn.trace]

    @property
    def turns(self) -> list[TurnResult]:
        return list(self._turn_results(self.file.conversation)) if self.file else []

    def _turn_results(self, conversation: Conversation) -> Iterator[TurnResult]:
        applied = {number: rules for number, _, _, rules in in_force(conversation, self.transcript)}
        problems = by_turn(self.problems)
        for number, (turn, played) in enumerate(zip(conversation.turns, self.transcript.turns, strict=False), 1):
            failed, calls = [_rule(problem) for problem in problems[number]], played.steps("model")
            shares = [round(likeness(each, played), 2) for each in applied.get(number, ()) if each.like is not None]
            has_tools = any(rules and rules.tools is not None for rules in (turn.expect, conversation.expect))
            tool_ok = (played.finished and "tools" not in failed) if has_tools else None
            quality_ok, sla_ok = all(rule in SLA for rule in failed), not any(rule in SLA for rule in failed)
            spent = len(calls), sum(call["tokens"] for call in calls), played.seconds
            yield TurnResult(number, quality_ok, sla_ok, shares[-1] if shares else None, tool_ok, *spent)


def by_turn(problems: list[Problem]) -> dict[int | None, list[Problem]]:
    found = defaultdict(list)
    for problem in problems:
        found[problem.turn].append(problem)
    return found


def _rule(problem: Problem) -> str | None:
    return problem.facts.get("rule") if isinstance(problem, Fault) else None
