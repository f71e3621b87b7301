"""Finds the changes that can be reviewed, and writes those that were accepted."""

from pathlib import Path

from golden.checking import examine, write
from golden.compare.accepting import accept
from golden.compare.outcome import Outcome
from golden.problems import Fault
from golden.reports.summary import cause_of


async def examine_for_review(path: Path) -> Outcome:
    """Check one file. If it has a fault, its differences are left out, since none of them could be accepted."""
    outcome = await examine(path)
    outcome.problems = [each for each in outcome.problems if isinstance(each, Fault)] or outcome.problems
    return outcome


async def write_accepted(outcome: Outcome, accepted: set[str]) -> bool:
    """Write the changes with these causes. Return False if they cannot be written without the file's other changes."""
    causes = {cause_of(outcome, problem) for problem in outcome.problems}
    if outcome.file is None or not causes & accepted:
        return True
    part = None
    if causes - accepted and (part := accept(outcome.file, outcome.transcript, accepted)) is None:
        return False
    left = [each for each in outcome.problems if part and each.cause not in accepted]
    with outcome.noting_error():
        if refusal := await write(outcome.file, outcome.transcript, part=part):
            outcome.problems = refusal
        else:
            outcome.changes, outcome.problems = [each for each in outcome.problems if each not in left], left
    return True
