"""The scorecard, which shows each conversation's quality and its limits (SLA) in separate columns."""

from collections.abc import Iterable
from dataclasses import dataclass

from golden.compare.outcome import Outcome
from golden.reports.shortening import first
from golden.reports.summary import name_of

COLUMNS = {
    "quality": "Whether it did what is recorded, and kept every rule that is not a limit.",
    "accuracy": "The share of a “like” rule's words that the reply has, in the worst turn.",
    "tool_ok": "Whether it called the tools that its “tools” rules ask for.",
    "SLA": "Whether each turn kept its limits: max_seconds, max_calls and max_tokens.",
    "calls": "Calls to the model. An SDK's retries do not count.",
    "tokens": "Tokens in and out: as the script or the real model gives them, or else estimated.",
    "seconds": "Time spent answering, without waits. In a replay it is fake time.",
}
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
    has_limits: bool

    @property
    def cells(self) -> list[str]:
        words = {True: "ok", False: "FAIL", None: "-"}
        accuracy = "-" if self.accuracy is None else f"{self.accuracy:.2f}"
        figures = [f"{self.calls:,}", f"{self.tokens:,}", f"{self.seconds:,.1f}"]
        sla = words[self.sla_ok if self.has_limits else None]
        return [words[self.quality_ok], accuracy, words[self.tool_ok], sla, *figures]


def score(outcome: Outcome) -> Score:
    turns = outcome.turns
    tools = [turn.tool_ok for turn in turns if turn.tool_ok is not None]
    accuracy = min((turn.accuracy for turn in turns if turn.accuracy is not None), default=None)
    calls, tokens = sum(turn.calls for turn in turns), sum(turn.tokens for turn in turns)
    tool_ok, seconds = all(tools) if tools else None, round(sum(turn.seconds for turn in turns), 6)
    verdicts = outcome.quality_ok, accuracy, tool_ok, outcome.sla_ok
    return Score(name_of(outcome), *verdicts, calls, tokens, seconds, outcome.has_limits)


def table(scores: list[Score]) -> list[str]:
    """Lay out the scores, failures first. The path comes last, since its width on a terminal is not known."""
    rows = [_row(each.cells, each.path) for each in sorted(scores, key=lambda each: each.quality_ok and each.sla_ok)]
    return [_row(COLUMNS, ""), *first(_MOST_ROWS, rows, "and {} more, which --json and --html have")]


def _row(cells: Iterable[str], path: str) -> str:
    aligned = (cell.rjust(max(len(name), 4)) for cell, name in zip(cells, COLUMNS, strict=True))
    return "  ".join([*aligned, path]).rstrip()
