"""`golden review`."""

import sys
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import click

from golden.checking import Subject
from golden.cli.output import A_LONG_RUN, Reports, playing, progress, say
from golden.cli.selection import select
from golden.compare.differences import Difference
from golden.compare.outcome import Outcome
from golden.compare.snapshot import accept, compare
from golden.errors import GoldenError
from golden.reports.chat import as_text
from golden.reports.shortening import count
from golden.reports.summary import Cause, Entry, causes, entries, name_of
from golden.reports.tally import Tally

_QUESTION = "[a]ccept, [r]eject, [s]kip, [v]iew in its conversation, or [q]uit and save"


@dataclass
class _Changed:
    subject: Subject
    outcome: Outcome
    entries: list[Entry]


def run(paths: tuple[Path, ...], keyword: str | None) -> int:
    tally = Tally()
    changed = playing(_play(select(paths, keyword, tally), tally))
    found = causes(entry for each in changed for entry in each.entries)
    if found and not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise GoldenError("golden review needs a terminal to ask in. To accept every change: golden check --update")
    accepted = _ask(found, {name_of(each.outcome): each.outcome for each in changed})
    playing(_write(changed, accepted, tally))
    tally.changes.clear()  # They have just been read.
    asked = {cause.key for cause in found}
    tally.problems = [entry for entry in tally.problems if entry.cause not in asked]
    Reports().deliver(tally)
    return 2 if tally.errors else int(tally.passed < tally.total)


async def _play(files: list[Path], tally: Tally) -> list[_Changed]:
    """The files that an update could mend. The rest go into the tally."""
    changed = []
    with progress(len(files), shown=len(files) >= A_LONG_RUN) as advance:
        for path in files:
            with Outcome(path).noting_error() as outcome:
                subject = Subject.at(path)
                faults = await subject.play_into(outcome)
                outcome.problems = [*faults] or [*compare(subject.file.conversation, outcome.transcript)]
            if outcome.is_mendable:
                changed.append(_Changed(subject, outcome, list(entries(outcome, outcome.problems))))
            else:
                tally.add(outcome)
            advance()
    return changed


def _ask(found: list[Cause], outcomes: dict[str, Outcome]) -> set[str]:
    """A skipped cause is asked about once more, at the end."""
    accepted = set()
    queue = [(number, cause, False) for number, cause in enumerate(found, 1)]
    for number, cause, was_skipped in queue:
        click.echo(f"Cause {number} of {len(found)}, in {count(len(cause.files), 'file')}")
        say(str(cause))
        files = cycle(cause.files)
        while (answer := _answer()) == "v":
            click.echo("\n".join(["", *as_text(outcomes[next(files)], requests=False), ""]))
        click.echo()
        if answer == "q":
            break
        if answer == "a":
            accepted.add(cause.key)
        elif answer == "s" and not was_skipped and number < len(found):
            queue.append((number, cause, True))
    return accepted


def _answer() -> str:
    while True:
        try:
            answer = input(f"{_QUESTION}: ").strip().lower()
        except EOFError:
            return "q"
        if answer and any(word.startswith(answer) for word in ("accept", "reject", "skip", "view", "quit")):
            return answer[0]


async def _write(changed: list[_Changed], accepted: set[str], tally: Tally) -> None:
    for each in changed:
        if any(entry.cause in accepted for entry in each.entries):
            with each.outcome.noting_error():
                await _write_accepted(each, accepted)
        tally.add(each.outcome)


async def _write_accepted(changed: _Changed, accepted: set[str]) -> None:
    subject, outcome = changed.subject, changed.outcome
    part, left = None, []
    if any(entry.cause not in accepted for entry in changed.entries):
        if (part := accept(subject.file.conversation, outcome.transcript, accepted)) is None:
            click.echo(f"{name_of(outcome)} is not wholly recorded, so its changes go in all together or not at all.")
            return
        left = [each for each in outcome.problems if not (isinstance(each, Difference) and each.cause in accepted)]
    if refusal := await subject.write(outcome.transcript, part=part):
        outcome.problems = refusal
    else:
        outcome.changes, outcome.problems = [each for each in outcome.problems if each not in left], list(left)
