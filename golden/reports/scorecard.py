"""Quality and SLA, side by side and never mixed."""

from collections.abc import Sequence
from dataclasses import dataclass

from golden.compare.outcome import Outcome
from golden.reports.shortening import first
from golden.reports.summary import name_of

COLUMNS = ("quality", "accuracy", "tool_ok", "SLA", "calls", "tokens", "seconds")
_MOST_ROWS = 15


@dataclass(frozen=True)
class Score:
    path: str
    quality_ok: bool
    accuracy: float | None
    """That of its least accurate turn."""
    tool_ok: bool | None
    sla_ok: bool
    calls: int
    tokens: int
    seconds: float

    @property
    def cells(self) -> list[str]:
        words = {True: "ok", False: "FAIL", None: "-"}
        accuracy = "-" if self.accuracy is None else f"{self.accuracy:.2f}"
        figures = [f"{self.calls:,}", f"{self.tokens:,}", f"{self.seconds:,.1f}"]
        return [words[self.quality_ok], accuracy, words[self.tool_ok], words[self.sla_ok], *figures]


def score(outcome: Outcome) -> Score:
    turns = outcome.turns
    tools = [turn.tool_ok for turn in turns if turn.tool_ok is not None]
    return Score(
        name_of(outcome),
        outcome.quality_ok,
        min((turn.accuracy for turn in turns if turn.accuracy is not None), default=None),
        all(tools) if tools else None,
        outcome.sla_ok,
        sum(turn.calls for turn in turns),
        sum(turn.tokens for turn in turns),
        round(sum(turn.seconds for turn in turns), 6),
    )


def table(scores: list[Score]) -> list[str]:
    """Failures first. The path comes last, since it may be in a script whose width we cannot tell."""
    rows = [_row(each.cells, each.path) for each in sorted(scores, key=lambda each: each.quality_ok and each.sla_ok)]
    return [_row(COLUMNS, ""), *first(_MOST_ROWS, rows, "and {} more, which --json and --html have")]


def _row(cells: Sequence[str], path: str) -> str:
    aligned = (cell.rjust(max(len(name), 4)) for cell, name in zip(cells, COLUMNS, strict=True))
    return "  ".join([*aligned, path]).rstrip()
