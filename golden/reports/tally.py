"""A whole run: its closing lines for a terminal, and its JSON."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from golden.compare.outcome import Outcome
from golden.reports.summary import Entry, count, entries, partial_notice, summarise
from golden.reports.text import describe_changes, describe_error, describe_problems, next_step, printable, relative
from golden.values import Object


@dataclass
class Tally:
    """Keeps text, not transcripts, so that a long run stays small."""

    detailed: bool = False
    total: int = 0
    passed: int = 0
    updated: int = 0
    partial: int = 0
    errors: list[Entry] = field(default_factory=list)
    problems: list[Entry] = field(default_factory=list)
    changes: list[Entry] = field(default_factory=list)
    mendable: list[Path] = field(default_factory=list)
    conversations: list[Object] = field(default_factory=list)

    def add(self, outcome: Outcome) -> None:
        self.total += 1
        self.passed += outcome.passed
        self.updated += bool(outcome.changes)
        self.partial += outcome.is_partial
        self.problems += entries(outcome, outcome.problems)
        self.changes += entries(outcome, outcome.changes, written=True)
        self.mendable += [outcome.path] * outcome.is_mendable
        if outcome.error:
            error = describe_error(outcome)
            self.errors.append((error.removeprefix(str(outcome.path)), printable(relative(outcome.path)), error))
        if self.detailed:
            self.conversations.append(_details(outcome))

    @property
    def figures(self) -> Object:
        # Rounding must never make a run with a failure look perfect.
        rate = (
            min(round(self.passed / self.total, 2), 1.0 if self.passed == self.total else 0.99) if self.total else 0.0
        )
        return {"total": self.total, "passed": self.passed, "failed": self.total - self.passed, "pass_rate": rate}

    def lines(self) -> Iterator[str]:
        for found in (self.changes, self.problems, self.errors):
            yield from (f"{text}\n" for text in summarise(found))
        if self.updated:
            yield f"Updated {count(self.updated, 'file')}. Read the diff before you commit."
        if self.partial:
            yield partial_notice(self.partial)
        yield from next_step(self.mendable)
        yield " ".join(f"{name}={value}" for name, value in self.figures.items())

    def as_json(self) -> Object:
        return self.figures | {"conversations": self.conversations}


def _details(outcome: Outcome) -> Object:
    return {
        "path": relative(outcome.path),
        "passed": outcome.passed,
        "quality_ok": outcome.quality_ok,
        "sla_ok": outcome.sla_ok,
        "turns": [asdict(turn) for turn in outcome.turns],
        "problems": [describe_error(outcome)] if outcome.error else describe_problems(outcome),
        "changes": describe_changes(outcome),
        "trace": outcome.trace,
    }
