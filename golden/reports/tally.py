"""A whole run, gathered a file at a time. It keeps text, not transcripts, so that a long run stays small."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from golden.compare.causes import without_caching
from golden.compare.outcome import Outcome
from golden.compare.rules import has_rules
from golden.conversation.transcript import Transcript
from golden.providers.answers import count_tokens
from golden.reports import text
from golden.reports.chat import Chat, chat_of
from golden.reports.scorecard import Score, score, table
from golden.reports.shortening import count, first
from golden.reports.styles import Styled
from golden.reports.summary import Entry, entries, name_of, partial_notice, summarise, updated_notice
from golden.values import Object


class Details(NamedTuple):
    """What the JSON and the page have of one conversation."""

    data: Object
    score: Score
    chat: Chat
    entries: list[Entry]  # Its own problems and changes. A live run may have the same file several times.


@dataclass
class Tally:
    detailed: bool = False
    is_diff: bool = False  # Whether it compares two revisions of the files, in which case nothing passed or failed.
    has_scorecard: bool = True
    own_headline: str = ""  # For a command whose figures are not passes and failures.
    total: int = 0
    updated: int = 0
    partial: int = 0
    unchecked: list[str] = field(default_factory=list)
    errors: list[Entry] = field(default_factory=list)
    problems: list[Entry] = field(default_factory=list)
    wavering: list[Entry] = field(default_factory=list)
    changes: list[Entry] = field(default_factory=list)
    passing: list[Path] = field(default_factory=list)
    tokens_before: int = 0  # What the conversations that both revisions have would send, in the older one.
    tokens_after: int = 0
    real_tools: list[tuple[str, Path]] = field(default_factory=list)  # Each with the conversation that ran it.
    outdated_servers: list[tuple[str, Path]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    mendable: list[Path] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    details: list[Details] = field(default_factory=list)

    def add(self, outcome: Outcome) -> None:
        self.total += 1
        self.updated += bool(outcome.changes)
        self.partial += outcome.is_partial and not self.is_diff
        problems = list(entries(outcome, outcome.problems))
        changes = list(entries(outcome, outcome.changes, written=True))
        errors = []
        if outcome.error:
            errors.append(Entry(outcome.error.reason, name_of(outcome), None, text.describe_error(outcome)))
        self.problems += problems
        self.changes += changes
        self.real_tools += ((name, outcome.path) for name in outcome.transcript.real_tools)
        self.outdated_servers += ((name, outcome.path) for name in outcome.transcript.outdated_servers)
        if outcome.passed:
            self.passing.append(outcome.path)
        if outcome.is_mendable:
            self.mendable.append(outcome.path)
        if errors:
            self.errors += errors
        elif outcome.file and has_rules(outcome.file.conversation) and not self.is_diff and self.has_scorecard:
            self.scores.append(score(outcome))
        if outcome.earlier:
            self.tokens_before += _tokens_sent(outcome.earlier)
            self.tokens_after += _tokens_sent(outcome.transcript)
        if self.detailed:
            self.details.append(_details(outcome, [*changes, *problems, *errors]))

    def extend(self, other: Tally) -> None:
        """Add the counts and lists of a tally of later files, as another process sends it."""
        for name, value in vars(other).items():
            if type(value) is list:
                getattr(self, name).extend(value)
            elif type(value) is int:
                setattr(self, name, getattr(self, name) + value)

    @property
    def passed(self) -> int:
        return len(self.passing)

    @property
    def figures(self) -> Object:
        # Rounding must never make a run with a failure look perfect.
        rate = min(round(self.passed / (self.total or 1), 2), 1.0 if self.passed == self.total else 0.99)
        return {"total": self.total, "passed": self.passed, "failed": self.total - self.passed, "pass_rate": rate}

    @property
    def sections(self) -> dict[str, list[Entry]]:
        found = {
            "Changes": self.changes,
            "Problems": self.problems,
            "Where the model wavers": self.wavering,
            "Files that cannot be read or set up": self.errors,
        }
        return {title: each for title, each in found.items() if each}

    @property
    def headline(self) -> str:
        if self.own_headline:
            return self.own_headline
        if self.is_diff and not self.total:
            return "No conversation changed."
        if self.is_diff:
            causes = len({entry.cause for each in self.sections.values() for entry in each})
            return f"{count(self.total, 'conversation')} changed, for {count(causes, 'cause')}."
        return " ".join(f"{name}={value}" for name, value in self.figures.items())

    @property
    def token_change(self) -> str:
        before, after = self.tokens_before, self.tokens_after
        if not before or before == after:
            return ""
        change = f"{after - before:+,}, or {after / before - 1:+.1%}"
        return f"The changed conversations send about {after:,} tokens, where they sent {before:,}: {change}."

    def blocks(self) -> Iterator[Styled]:
        for found in self.sections.values():
            yield from summarise(found)

    def closing(self) -> Iterator[str]:
        if self.scores:
            yield from [*table(self.scores), ""]
        if self.unchecked:
            names = ", ".join(first(3, self.unchecked))
            yield f"Not checked, for want of rules: {count(len(self.unchecked), 'file')} ({names})."
        if self.real_tools:
            names = ", ".join(first(5, sorted(dict(self.real_tools))))
            yield text.safe(f"These tools really ran, since they have no stub: {names}.")
            yield f"To run them one last time, and keep what they give: {_record_stubs(self.real_tools)}"
        for name in sorted(dict(self.outdated_servers)):
            yield text.safe(f"{name} is older than its server's code, so the server was started, which is slow.")
        if self.outdated_servers:
            yield f"To store again: {_record_stubs(self.outdated_servers)}"
        if self.partial:
            yield partial_notice(self.partial)
        yield from filter(None, [*self.notices, self.token_change])
        if self.updated and not self.is_diff:
            yield updated_notice(self.updated)
        yield from text.next_step(self.mendable)
        yield self.headline

    def as_json(self) -> Object:
        return self.figures | {"not_checked": self.unchecked, "conversations": [each.data for each in self.details]}


def _record_stubs(found: list[tuple[str, Path]]) -> str:
    """Return the command for the first 20 conversations. The next check names any others that need it."""
    return text.record_stubs_command(list(dict.fromkeys(path for _, path in found))[:20])


def _tokens_sent(transcript: Transcript) -> int:
    return sum(
        count_tokens(without_caching([exchange.request.prompt, exchange.request.messages]))
        for turn in transcript.turns
        for exchange in turn.exchanges
    )


def _details(outcome: Outcome, own_entries: list[Entry]) -> Details:
    found = score(outcome)
    data: Object = asdict(found) | {
        "path": text.relative(outcome.path),
        "passed": outcome.passed,
        "turns": [asdict(turn) for turn in outcome.turns],
        "problems": [text.describe_error(outcome)] if outcome.error else text.describe_problems(outcome),
        "changes": text.describe_changes(outcome),
        "trace": outcome.trace,
    }
    del data["has_limits"]
    return Details(data, found, chat_of(outcome), own_entries)
