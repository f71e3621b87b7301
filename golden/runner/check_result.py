"""What `check` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

from golden.compare.outcome import Outcome, TurnResult
from golden.reports.text import describe_changes, describe_problems, next_step


@dataclass
class Notice:
    """A failing report's text, which outlives the report so that a test runner can tell whether anyone read it."""

    text: str
    read: bool = False

    def withdraw(self) -> None:
        self.text, self.read = "", True


class Report(Sequence[str]):
    """The problems that a check found. It is empty, false and equal to `[]` on a pass."""

    def __init__(self, outcomes: list[Outcome]) -> None:
        self._outcomes = outcomes
        self._problems = [text for outcome in outcomes for text in describe_problems(outcome)]
        mendable = [outcome.path for outcome in outcomes if outcome.is_mendable]
        self._notice = Notice("\n".join([*self._problems, *next_step(mendable)]))

    @property
    def changes(self) -> list[str]:
        """What an update wrote."""
        return [text for outcome in self._outcomes for text in describe_changes(outcome)]

    @property
    def trace(self) -> list[dict[str, Any]]:
        return [step for outcome in self._outcomes for step in outcome.trace]

    @property
    def turns(self) -> list[TurnResult]:
        return [turn for outcome in self._outcomes for turn in outcome.turns]

    @property
    def quality_ok(self) -> bool:
        self._read()
        return all(outcome.quality_ok for outcome in self._outcomes)

    @property
    def sla_ok(self) -> bool:
        self._read()
        return all(outcome.sla_ok for outcome in self._outcomes)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        return self._read()[index]

    def __len__(self) -> int:
        return len(self._read())

    def __eq__(self, other: object) -> bool:
        return self._read() == (list(other) if isinstance(other, Report | tuple) else other)

    def __str__(self) -> str:
        return "\n".join(self._problems)

    def __repr__(self) -> str:
        return repr(self._problems)

    def _read(self) -> list[str]:
        self._notice.read = True
        return self._problems
