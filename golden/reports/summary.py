"""Many files' problems at once: a change that they share is shown once, with their count."""

import os
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import TypeAlias

from golden.compare.differences import Absent, Difference, Problem
from golden.compare.outcome import Outcome
from golden.reports.text import describe, describe_new, in_order, printable, relative

Entry: TypeAlias = tuple[str, str, str]
"""A cause, a file and the text. Plain strings, so that it can travel from an xdist worker."""

_PLACES = 3


def entries(outcome: Outcome, problems: list[Problem], *, written: bool = False) -> Iterator[Entry]:
    path = printable(relative(outcome.path)).replace("\n", r"\n")
    new = [p for p in problems if isinstance(p, Difference) and p.expected is Absent.NOT_RECORDED]
    if len(new) > 1:
        yield path, path, path + describe_new(outcome, new, written=written)
        problems = [p for p in problems if not (isinstance(p, Difference) and p.expected is Absent.NOT_RECORDED)]
    for problem in in_order(problems):
        text = path + describe(outcome, problem, written=written).removeprefix(os.path.basename(path))
        cause = problem.cause if isinstance(problem, Difference) else text.partition("\n")[2]
        yield sha256(ascii(cause).encode()).hexdigest(), path, text


def summarise(found: Iterable[Entry]) -> Iterator[str]:
    """Rare causes first, since the odd one out is the likely bug. Within one file nothing is folded."""
    found = list(found)
    files: dict[str, dict[str, None]] = {}
    for cause, path, _ in found:
        files.setdefault(cause, {})[path] = None
    shown = set()
    for cause, _, text in sorted(found, key=lambda entry: len(files[entry[0]])):
        if len(files[cause]) == 1:
            yield text
        elif cause not in shown:
            shown.add(cause)
            others = list(files[cause])[1:]
            places = ", ".join(others[:_PLACES]) + (", ..." if others[_PLACES:] else "")
            yield f"{text}\n  The same in {count(len(others), 'more file')}: {places}"


def partial_notice(files: int) -> str:
    return f"{count(files, 'file')} typed by hand had only the keys present compared. An update records the rest."


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
