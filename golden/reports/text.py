"""Each problem as text: its place, then what is wrong. Secrets are hidden, and nothing in it can steer a terminal."""

import math
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from msgspec import UNSET

from golden import tracebacks
from golden.compare.differences import Absent, Difference, Problem
from golden.compare.outcome import Outcome
from golden.compare.requests import joined
from golden.conversation.prompts import MAIN
from golden.masking.masks import Masks
from golden.problems import Stale
from golden.reports import wording
from golden.reports.explain import explain, list_some, show
from golden.reports.shortening import first, shorten
from golden.reports.styles import Styled, join, plain, spans, styled
from golden.values import Json, fingerprint

_MOST_NEW = 20
_MOST_DETAIL = 60


def describe_problems(outcome: Outcome) -> list[str]:
    return [plain(describe(outcome, problem, outcome.path.name)) for problem in in_order(outcome.problems)]


def describe_changes(outcome: Outcome) -> list[str]:
    return [plain(describe(outcome, change, outcome.path.name, written=True)) for change in outcome.changes]


def describe_error(outcome: Outcome) -> str:
    outcome.masks.learn(os.environ)
    return printable(outcome.masks.hide_secrets(str(outcome.error)))


def in_order(problems: list[Problem]) -> list[Problem]:
    """Sort by turn, with a crash first and the whole file's problems last. When plays differ, nothing moves."""
    if any(isinstance(problem, Difference) and problem.play for problem in problems):
        return problems
    return sorted(problems, key=lambda problem: (not wording.is_crash(problem), problem.turn or math.inf))


def describe(outcome: Outcome, problem: Problem, name: str | None, *, written: bool = False) -> Styled:
    """Describe a problem under a heading that gives its place.

    `name` is what to call the file, or None to leave out the file and the turn. `written` says that an update has
    already recorded the change.
    """
    hide = outcome.masks.hide_secrets  # Always before shortening, or half of a secret would show.
    heading = [] if name is None else [name.replace("\n", r"\n") + _turn(outcome, problem.turn)]
    if isinstance(problem, Difference):
        heading += _subject(problem)
        lines = _difference(replace(problem, expected=hide(problem.expected)), written)
    else:
        message = wording.sentence(problem).replace(wording.RECORD_STUBS, record_stubs_command([outcome.path]))
        message = shorten(hide(message), 2000 if problem.kind == "new_call" else 1000)
        message = f"mended: {message}" if written and isinstance(problem, Stale) else message
        lines = [styled("quoted" if "rule" in problem.facts else "plain", message)]
        if detail := hide(tracebacks.as_text(problem.traceback)):
            lines += map(shorten, detail.split("\n")[:_MOST_DETAIL])
    turns = outcome.transcript.turns[problem.turn - 1 : problem.turn] if problem.turn else []
    if any(turn.cut_short for turn in turns) and problem.kind != "false_timeout":
        lines.append(wording.CUT_SHORT)
    text = join("\n  ", [styled("heading", ", ".join(heading) + ":"), *lines] if heading else lines)
    if (hidden := hide(whole := plain(text))) != whole:  # A secret may lie across two spans, so the colours go.
        return printable(hidden)
    return tuple((style, printable(part)) for style, part in spans(text))


def describe_new(outcome: Outcome, new: list[Difference], name: str, *, written: bool) -> Styled:
    """Describe the turns that have no recording, a line each."""
    if len(new) == 1:
        return describe(outcome, new[0], name, written=written)
    lines = [f"{_turn(outcome, each.turn)} {each.kind}: {shorten(show(each.got), 100)}" for each in new]
    shown = first(_MOST_NEW, lines, " and {} more")
    heading = styled("heading", f"{name}, {'recorded' if written else 'not recorded yet'}:")
    return join("\n ", [heading, *(styled("quoted", printable(line)) for line in shown)])


def _turn(outcome: Outcome, number: int | None) -> str:
    if number is None or outcome.file is None:
        return ""
    turn = outcome.file.conversation.turns[number - 1]
    if turn.say is UNSET:
        return f" turn {number} ({'start' if turn.wait is None else f'wait {turn.wait}'})"
    return f" turn {number} ({_clip(outcome.masks.hide_secrets(turn.say))})"


def next_step(mendable: list[Path]) -> list[str]:
    """Return the command that records these files again, which is all that they need."""
    if not mendable:
        return []
    if len(mendable) > 3:
        return ["To accept the changes one cause at a time: golden review"]
    paths = shlex.join(map(relative, mendable))
    return [printable(f"If the bot is right, re-record: golden check --update {paths}")]


def record_stubs_command(paths: list[Path]) -> str:
    return printable(wording.RECORD_STUBS.replace("FILE", shlex.join(map(relative, paths))))


def relative(path: str | os.PathLike[str]) -> str:
    text = os.path.abspath(path).removeprefix(os.getcwd() + os.sep)
    return os.path.join(os.curdir, text) if text.startswith("-") else text


def safe(text: str) -> str:
    """Make text that comes from no play fit to print, by hiding the secrets of the environment."""
    return printable(Masks.of_environment().hide_secrets(text))


def printable(text: str) -> str:
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _subject(difference: Difference) -> Iterator[str]:
    if difference.call:
        yield f"request {difference.call}"
    if subject := wording.subject(difference):
        yield subject if difference.prompt in (None, MAIN) else f"{subject} of {difference.prompt!r}"


def _difference(difference: Difference, written: bool) -> list[Styled]:
    expected, got = difference.expected, difference.got
    if difference.kind == "messages":
        return list_some("removed", "no longer sent", expected) + list_some("added", "newly sent", got)
    if difference.kind == "pruned":
        return list_some("removed", "removed", expected)
    if difference.kind == "call_removed":
        return [styled("removed", "no longer made")]
    if difference.kind == "call_added":
        return [styled("added", f"{key}: {show(joined(value))}") for key, value in got.items()]
    if expected is Absent.NOT_RECORDED:
        return [styled("quoted", f"recorded: {show(got)}" if written else f"not recorded yet; got: {show(got)}")]
    labels = ("was", "now") if written else ("expected", "got")
    if difference.play:
        labels = ("play 1", f"play {difference.play}")
    lines = explain(expected, got, labels, by_line=difference.kind != "reply")
    return [*lines, wording.ONLY_ORDER] if _is_reordered(expected, got) else lines


def _is_reordered(expected: Json, got: Json) -> bool:
    if isinstance(expected, Absent) or isinstance(got, Absent):
        return False
    old, new = (re.findall(r"\w+", fingerprint(side).replace(r"\n", " ")) for side in (expected, got))
    return old != new and Counter(old) == Counter(new)


def _clip(say: Json) -> str:
    if isinstance(say, str):
        return repr(say if len(say) <= 60 else say[:57] + "...")
    return text if len(text := show(say)) <= 60 else text[:57] + "..."
