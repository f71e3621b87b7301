"""Many files' problems at once, by cause: a change is shown once, however many turns and files it touches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from golden.compare.differences import Difference, Problem
from golden.compare.outcome import Outcome
from golden.reports.shortening import count, first
from golden.reports.styles import Styled, join
from golden.reports.text import describe, describe_new, in_order, printable, relative
from golden.reports.wording import WEAKER_RULES, WITH_REMEDY, is_crash
lazy from golden.conversation.prompts.tidying import Tidied

_PLACES = 3
_MOST_CAUSES = 50


class Entry(NamedTuple):
    """A problem as text, with what is needed to group it."""

    cause: str
    path: str
    turn: int | None
    text: Styled
    is_urgent: bool = False


@dataclass
class Cause:
    example: Entry  # The first problem with this cause, whose text stands for them all.
    places: list[tuple[str, int | None]] = field(default_factory=list)

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(path for path, _ in self.places))

    @property
    def elsewhere(self) -> str:
        if not (others := self.places[1:]):
            return ""
        files = len(self.files)
        if files > len(others):
            where = count(len(others), "more file")
        else:
            where = count(len(others), "more place") + (f", in {files:,} files" if files > 1 else "")
        names = [path if turn is None else f"{path} turn {turn}" for path, turn in others]
        return f"The same in {where}: {', '.join(first(_PLACES, names))}"

    @property
    def text(self) -> Styled:
        return join("\n  ", [self.example.text, self.elsewhere]) if self.places[1:] else self.example.text


def name_of(outcome: Outcome) -> str:
    return printable(relative(outcome.path)).replace("\n", r"\n")


def cause_of(outcome: Outcome, problem: Problem) -> str:
    """Return the key by which a problem is grouped. All the turns of a file that are not recorded yet share one."""
    return f"new {name_of(outcome)}" if isinstance(problem, Difference) and problem.is_new else problem.cause


def entries(outcome: Outcome, problems: list[Problem], *, written: bool = False) -> Iterator[Entry]:
    if not problems:
        return
    path = name_of(outcome)
    if new := [each for each in problems if isinstance(each, Difference) and each.is_new]:
        yield Entry(cause_of(outcome, new[0]), path, new[0].turn, describe_new(outcome, new, path, written=written))
    for problem in in_order([each for each in problems if not (isinstance(each, Difference) and each.is_new)]):
        text = describe(outcome, problem, path, written=written)
        is_urgent = problem.kind in WEAKER_RULES + WITH_REMEDY or is_crash(problem)
        yield Entry(problem.cause, path, problem.turn, text, is_urgent)


def causes(found: Iterable[Entry]) -> list[Cause]:
    """Group by cause. Crashes and weakened rules come first, then the rarest, as the likeliest bugs."""
    by_key: dict[str, Cause] = {}
    for entry in found:
        cause, place = by_key.setdefault(entry.cause, Cause(entry)), (entry.path, entry.turn)
        if entry.is_urgent and not cause.example.is_urgent:
            cause.example, cause.places = entry, [place, *cause.places]
        elif place not in cause.places[-1:]:
            cause.places.append(place)
    return sorted(by_key.values(), key=lambda cause: (not cause.example.is_urgent, len(cause.files)))


def summarise(found: Iterable[Entry]) -> Iterator[Styled]:
    every = causes(found)
    yield from (cause.text for cause in every[:_MOST_CAUSES])
    if left := len(every[_MOST_CAUSES:]):
        yield f"And {count(left, 'more cause')}. Name some files to see theirs, or write them all with --html."


def partial_notice(files: int) -> str:
    return f"{count(files, 'file')} typed by hand had only the keys present compared. An update records the rest."


def describe_tidying(tidied: Tidied) -> Iterator[str]:
    for verb, paths in (("Wrote", tidied.written), ("Removed", tidied.removed)):
        if names := [relative(path) for path in paths]:
            yield printable(f"{verb} {count(len(names), 'shared prompt')}: {', '.join(first(_PLACES, names))}")
    if names := [relative(path) for path in tidied.waiting]:
        yield printable(
            "The updated files each hold a change to their shared prompt. It moves there in an update that also "
            f"records {', '.join(first(_PLACES, names, '{} more'))}."
        )


def updated_notice(files: int) -> str:
    return f"Updated {count(files, 'file')}. Before you commit, read what changed: golden diff"
