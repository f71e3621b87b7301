"""What a probe found, and what it could not look at."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from golden.conversation.types import FindingKind
from golden.errors import GoldenError
from golden.masking.masks import Masks
from golden.probe.baseline import Plan
from golden.probe.checks import CHECKS, Sighting
from golden.problems import Fault

type Gap = Literal[
    "overlap_in_program",
    "overlap_in_agent",
    "overlap_when_blocking",
    "no_user",
    "users_in_agent",
    "no_pieces",
    "not_watched",
]


@dataclass
class Finding:
    """One fault in the bot, with the shortest play that shows it."""

    kind: FindingKind
    seen: Sighting
    path: Path
    masks: Masks
    plan: Plan | None  # None if the conversation shows it as it is.
    count: int = 1
    saved: Path | None = None
    story: list[tuple[str, str]] = field(default_factory=list)  # How that play ended: who spoke, and what they said.

    @property
    def is_bug(self) -> bool:
        return CHECKS[self.kind].is_bug

    @property
    def turn(self) -> int:
        return self.plan.source if self.plan else self.seen.turn

    @property
    def id(self) -> str:
        """What `ignore` takes. It has no line number, so that it outlasts an edit."""
        subject = self.seen.line.function if self.kind == "crash" and self.seen.line else self.seen.subject
        return f"{self.kind}:{subject}".removesuffix(":")


@dataclass
class ProbeResult:
    conversations: int = 0  # Those that were varied.
    plays: int = 0
    findings: list[Finding] = field(default_factory=list)
    ignored: int = 0
    errors: list[tuple[Path, GoldenError]] = field(default_factory=list)
    skipped: list[tuple[Path, Fault]] = field(default_factory=list)
    stopped: list[tuple[Plan, Fault]] = field(default_factory=list)  # Variations that could not be played to the end.
    gaps: dict[Gap, list[str]] = field(default_factory=dict)  # The checks that could not be made, and for what.

    @property
    def bugs(self) -> list[Finding]:
        return [each for each in self.findings if each.is_bug]
