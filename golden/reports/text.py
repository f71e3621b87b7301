"""Each problem as text: its place, then what is wrong. Secrets are hidden, and nothing in it can steer a terminal."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import UNSET

from golden.compare.differences import MESSAGES, REPLY, Absent, Difference, Problem, Stale
from golden.compare.outcome import Outcome
from golden.conversation.prompts import MAIN
from golden.conversation.transcript import Fault
from golden.masking.masks import Masks
from golden.reports.explain import explain, list_some, show
from golden.reports.shortening import first, shorten
from golden.values import Json

_MOST_NEW = 20
_MOST_DETAIL = 60
_CUT_SHORT = (
    "In this turn a timeout fired while the bot was waiting on something real. If that needs longer, raise `grace`."
)


def describe_problems(outcome: Outcome) -> list[str]:
    return [describe(outcome, problem) for problem in in_order(outcome.problems)]


def describe_changes(outcome: Outcome) -> list[str]:
    return [describe(outcome, change, written=True) for change in outcome.changes]


def describe_error(outcome: Outcome) -> str:
    outcome.masks.learn(os.environ)
    return printable(outcome.masks.hide_secrets(outcome.error))


def in_order(problems: list[Problem]) -> list[Problem]:
    """By turn, with the file's own last, unless one of those explains the rest."""
    if any(isinstance(problem, Difference) and problem.play for problem in problems):
        return problems
    return sorted(problems, key=lambda problem: problem.turn or float("inf"))


def describe(outcome: Outcome, problem: Problem, *, written: bool = False) -> str:
    if isinstance(problem, Difference):
        problem = replace(problem, expected=outcome.masks.hide_secrets(problem.expected))
        subject, lines = _subject(problem), list(_difference(problem, written))
    else:
        message = shorten(outcome.masks.hide_secrets(problem.message), 1000)  # In that order, or half a secret shows.
        subject, lines = "", [f"mended: {message}" if written and isinstance(problem, Stale) else message]
        if isinstance(problem, Fault) and problem.detail:
            lines += map(shorten, problem.detail.split("\n")[:_MOST_DETAIL])
    if problem.turn and any(turn.cut_short for turn in outcome.transcript.turns[problem.turn - 1 : problem.turn]):
        lines.append(_CUT_SHORT)
    text = "\n  ".join([f"{place(outcome, problem.turn)}{subject}:", *lines])
    return printable(outcome.masks.hide_secrets(text))


def describe_new(outcome: Outcome, new: list[Difference], *, written: bool) -> str:
    """Turns with no recording, a line each, to follow their file's name."""
    if len(new) == 1:
        return describe(outcome, new[0], written=written).removeprefix(outcome.path.name)
    lines = [
        f"{place(outcome, each.turn).removeprefix(outcome.path.name)} {each.subject}: {shorten(show(each.got), 100)}"
        for each in new
    ]
    heading = ", recorded:" if written else ", not recorded yet:"
    return printable("\n ".join([heading, *first(_MOST_NEW, lines, " and {} more")]))


def place(outcome: Outcome, number: int | None) -> str:
    name = outcome.path.name.replace("\n", r"\n")
    if number is None or outcome.conversation is None:
        return name
    turn = outcome.conversation.turns[number - 1]
    if turn.say is UNSET:
        return f"{name} turn {number} ({'start' if turn.wait is None else f'wait {turn.wait}'})"
    return f"{name} turn {number} ({_clip(outcome.masks.hide_secrets(turn.say))})"


def next_step(mendable: list[Path]) -> list[str]:
    """The command that re-records, if that is all that some files need."""
    if not mendable:
        return []
    if len(mendable) > 3:
        return ["To accept the changes one cause at a time: golden review"]
    paths = shlex.join(map(relative, mendable))
    return [printable(f"If the bot is right, re-record: golden check --update {paths}")]


def relative(path: os.PathLike[str]) -> str:
    text = os.path.abspath(path).removeprefix(os.getcwd() + os.sep)
    return os.path.join(os.curdir, text) if text.startswith("-") else text


def safe(text: str) -> str:
    """For text that comes from no play."""
    return printable(Masks.of_environment().hide_secrets(text))


def printable(text: str) -> str:
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _subject(difference: Difference) -> str:
    """What in the turn differs. A reply needs no naming, nor do a request's messages."""
    text = f", request {difference.call}" if difference.call else ""
    if difference.subject != (MESSAGES if difference.call else REPLY):
        text += f", {difference.subject}"
    return text if difference.prompt in (None, MAIN) else f"{text} of {difference.prompt!r}"


def _difference(difference: Difference, written: bool) -> Iterator[str]:
    expected, got = difference.expected, difference.got
    if difference.subject == MESSAGES:
        yield from list_some("no longer sent", expected) + list_some("newly sent", got)
    elif expected is Absent.NOT_RECORDED:
        yield f"recorded: {show(got)}" if written else f"not recorded yet; got: {show(got)}"
    else:
        labels = ("was", "now") if written else ("expected", "got")
        if difference.play:
            labels = ("play 1", f"play {difference.play}")
        yield from explain(expected, got, labels, by_line=difference.subject != REPLY)


def _clip(say: Json) -> str:
    if isinstance(say, str):
        return repr(say if len(say) <= 60 else say[:57] + "...")
    return text if len(text := show(say)) <= 60 else text[:57] + "..."
