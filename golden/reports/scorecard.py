"""The scorecard, which shows each conversation's quality and its limits (SLA) in separate columns."""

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
    accuracy: float | None  # That of its least accurate turn.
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
    accuracy = min((turn.accuracy for turn in turns if turn.accuracy is not None), default=None)
    calls, tokens = sum(turn.calls for turn in turns), sum(turn.tokens for turn in turns)
    tool_ok, seconds = all(tools) if tools else None, round(sum(turn.seconds for turn in turns), 6)
    return Score(name_of(outcome), outcome.quality_ok, accuracy, tool_ok, outcome.sla_ok, calls, tokens, seconds)


def table(scores: list[Score]) -> list[str]:
    """Lay out the scores, failures first. The path comes last, since its width on a terminal is not known."""
    rows = [_row(each.cells, each.path) for each in sorted(scores, key=lambda each: each.quality_ok and each.sla_ok)]
    return [_row(COLUMNS, ""), *first(_MOST_ROWS, rows, "and {} more, which --json and --html have")]


def _row(cells: Sequence[str], path: str) -> str:
    aligned = (cell.rjust(max(len(name), 4)) for cell, name in zip(cells, COLUMNS, strict=True))
    return "  ".join([*aligned, path]).rstrip()
