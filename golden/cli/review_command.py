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
from golden.workflows.remedies import apply_remedies, has_remedy
from golden.workflows.review import examine_for_review, write_accepted

_QUESTION = "[a]ccept, [r]eject, [s]kip, [v]iew in its conversation, or [q]uit and save"
_REMEDY_QUESTION = _QUESTION.replace("[a]ccept", "[a]ccept and apply this remedy")


def run(paths: tuple[Path, ...], keyword: str | None) -> int:
    asked: set[str] = set()
    accepted: set[str] = set()
    while True:
        tally = Tally()
        changed, remediable = playing(_play(select(paths, keyword, tally), tally))
        if not (_is_a_terminal() and _offer_remedies(remediable, asked, accepted)):
            break
    found = causes(entry for each in changed for entry in entries(each, each.problems))
    if found and not _is_a_terminal():
        raise GoldenError("golden review needs a terminal to ask in. To accept every change: golden check --update")
    accepted |= _ask([each for each in found if each.example.cause not in accepted], changed, _QUESTION)
    playing(_write(changed, accepted, tally))
    if written := [each.path for each in changed if each.changes]:
        tally.notices += describe_tidying(tidy([*tally.passing, *written]))
    tally.changes.clear()  # They have just been read.
    seen = {cause.example.cause for cause in found}
    tally.problems = [entry for entry in tally.problems if entry.cause not in seen]
    Reports().deliver(tally)
    return 2 if tally.errors else int(tally.passed < tally.total)


def _is_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _offer_remedies(outcomes: list[Outcome], asked: set[str], accepted: set[str]) -> bool:
    """Ask about each remedy that is new, and apply those that are accepted. Return whether there were any."""
    new = (
        (each, [fault for fault in each.problems if has_remedy(fault) and fault.cause not in asked])
        for each in outcomes
    )
    found = causes(entry for each, faults in new for entry in entries(each, faults))
    asked |= {cause.example.cause for cause in found}
    if chosen := _ask(found, outcomes, _REMEDY_QUESTION):
        accepted |= chosen
        apply_remedies(outcomes, accepted)
    return bool(chosen)


async def _play(files: list[Path], tally: Tally) -> tuple[list[Outcome], list[Outcome]]:
    """Return the outcomes that an update could mend, and those with a remedy. All but the first go into the tally."""
    changed, remediable = [], []
    with progress(len(files), shown=len(files) >= A_LONG_RUN) as advance:
        for path in files:
            if (outcome := await examine_for_review(path)).is_mendable:
                changed.append(outcome)
            else:
                tally.add(outcome)
                if any(map(has_remedy, outcome.problems)):
                    remediable.append(outcome)
            advance()
    return changed, remediable


def _ask(found: list[Cause], outcomes: list[Outcome], question: str) -> set[str]:
    """A skipped cause is asked about once more, at the end."""
    accepted, by_name = set(), {name_of(each): each for each in outcomes}
    queue = [(number, cause, False) for number, cause in enumerate(found, 1)]
    for number, cause, was_skipped in queue:
        click.echo(f"Cause {number} of {len(found)}, in {count(len(cause.files), 'file')}")
        say(cause.text)
        files = cycle(cause.files)
        while (answer := _answer(question)) == "v":
            click.echo("\n".join(["", *as_text(by_name[next(files)], requests=False), ""]))
        click.echo()
        if answer == "q":
            break
        if answer == "a":
            accepted.add(cause.example.cause)
        elif answer == "s" and not was_skipped and number < len(found):
            queue.append((number, cause, True))
    return accepted


def _answer(question: str) -> str:
    while True:
        try:
            answer = input(f"{question}: ").strip().lower()
        except EOFError:
            return "q"
        if answer and any(word.startswith(answer) for word in ("accept", "reject", "skip", "view", "quit")):
            return answer[0]


async def _write(changed: list[Outcome], accepted: set[str], tally: Tally) -> None:
    for outcome in changed:
        if not await write_accepted(outcome, accepted):
            click.echo(f"{name_of(outcome)} is not wholly recorded, so its changes go in all together or not at all.")
        tally.add(outcome)
