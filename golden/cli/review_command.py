"""`golden review`."""

import sys
from itertools import cycle
from pathlib import Path

import click

from golden.cli.output import A_LONG_RUN, Reports, playing, progress, say
from golden.cli.selection import select
from golden.compare.outcome import Outcome
from golden.conversation.prompts.tidying import tidy
from golden.errors import GoldenError
from golden.reports.chat import as_text
from golden.reports.shortening import count
from golden.reports.summary import Cause, causes, describe_tidying, entries, name_of
from golden.reports.tally import Tally
from golden.workflows.review import examine_for_review, write_accepted

_QUESTION = "[a]ccept, [r]eject, [s]kip, [v]iew in its conversation, or [q]uit and save"


def run(paths: tuple[Path, ...], keyword: str | None) -> int:
    tally = Tally()
    changed = playing(_play(select(paths, keyword, tally), tally))
    found = causes(entry for each in changed for entry in entries(each, each.problems))
    if found and not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise GoldenError("golden review needs a terminal to ask in. To accept every change: golden check --update")
    accepted = _ask(found, {name_of(each): each for each in changed})
    playing(_write(changed, accepted, tally))
    if written := [each.path for each in changed if each.changes]:
        tally.notices += describe_tidying(tidy([*tally.passing, *written]))
    tally.changes.clear()  # They have just been read.
    asked = {cause.example.cause for cause in found}
    tally.problems = [entry for entry in tally.problems if entry.cause not in asked]
    Reports().deliver(tally)
    return 2 if tally.errors else int(tally.passed < tally.total)


async def _play(files: list[Path], tally: Tally) -> list[Outcome]:
    """Return the outcomes that an update could mend, and put the rest into the tally."""
    changed = []
    with progress(len(files), shown=len(files) >= A_LONG_RUN) as advance:
        for path in files:
            if (outcome := await examine_for_review(path)).is_mendable:
                changed.append(outcome)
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
        say(cause.text)
        files = cycle(cause.files)
        while (answer := _answer()) == "v":
            click.echo("\n".join(["", *as_text(outcomes[next(files)], requests=False), ""]))
        click.echo()
        if answer == "q":
            break
        if answer == "a":
            accepted.add(cause.example.cause)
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


async def _write(changed: list[Outcome], accepted: set[str], tally: Tally) -> None:
    for outcome in changed:
        if not await write_accepted(outcome, accepted):
            click.echo(f"{name_of(outcome)} is not wholly recorded, so its changes go in all together or not at all.")
        tally.add(outcome)
