"""Prints a command's results, and writes its report files."""

import json
import os
import re
import sys
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

import click

from golden.config import config_for
from golden.errors import GoldenError
from golden.reports.styles import Styled, for_terminal, plain
from golden.reports.tally import Tally
from golden.runner.workers import runner_in
lazy from golden.reports import markdown, page

A_LONG_RUN = 100  # A replay with at least this many plays shows its progress.

_FORMATS: dict[str, tuple[Callable[[Tally], str], bytes]] = {
    "json": (lambda tally: json.dumps(tally.as_json(), indent=2) + "\n", rb'"(pass_rate|plays|drifted)"'),
    "markdown": (lambda tally: markdown.render(tally), b"## golden"),
    "html": (lambda tally: page.render(tally), b"<title>golden"),
}
"""How each report is made, and a pattern near its start by which an earlier one is known."""


def say(text: Styled, *, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    click.echo(for_terminal(text) if stream.isatty() and not os.environ.get("NO_COLOR") else plain(text), stream)


def playing[T](work: Coroutine[Any, Any, T]) -> T:
    """Run a command's plays from blocking code, in this process."""
    with runner_in(printing_aside) as runner:
        return runner.run(work)


def printing_aside() -> AbstractContextManager[Any]:
    """Send what the bot prints to standard error, so that it cannot end up in a report."""
    return redirect_stdout(sys.stderr)


@contextmanager
def progress(total: int, *, shown: bool, stream: TextIO | None = None) -> Iterator[Callable[[], None]]:
    """Show a progress bar, if this is a terminal. It yields the function that advances the bar."""
    stream = stream or sys.stderr
    if not (shown and stream.isatty()):
        yield lambda: None
        return
    with click.progressbar(length=total, file=stream, show_pos=True, update_min_steps=total // 100 or 1) as bar:
        yield lambda: bar.update(1)


class Reports:
    def __init__(self, **targets: str | None) -> None:
        self._targets = {kind: target for kind, target in targets.items() if target is not None}
        for kind, target in self._targets.items():
            if target != "-" and not Path(target).exists() and config_for(Path(target)).covers(Path(target)):
                raise GoldenError(f"{target}: a report here would be taken for a conversation. Name another file.")
            if target != "-" and not _is_free(Path(target), kind):
                raise GoldenError(f"{target}: --{kind} writes its report here, but this is not one. Name another file.")
        self.need_details = bool(self._targets.keys() & {"json", "html"})

    def deliver(self, tally: Tally) -> None:
        self.print_and_write(tally.blocks(), tally.closing(), lambda kind: _FORMATS[kind][0](tally))

    def print_and_write(self, blocks: Iterable[Styled], closing: Iterable[str], make: Callable[[str], str]) -> None:
        """`make` gives the report of each kind that was asked for."""
        err = "-" in self._targets.values()
        for block in blocks:
            say(block, err=err)
            say("", err=err)
        click.echo("\n".join(closing), err=err)
        for kind, target in self._targets.items():
            text = make(kind)
            try:
                with click.open_file(target, "w", encoding="utf-8") as stream:
                    stream.write(text)
            except OSError as error:
                raise GoldenError(f"{target}: cannot be written ({error.strerror}). Choose another place.") from None


def _is_free(target: Path, kind: str) -> bool:
    """Whether a report may be written here. `--json hours.json` is an easy slip, and must not cost that file."""
    if target.is_dir() or config_for(target).covers(target):
        return False
    if not target.is_file():
        return True
    with target.open("rb") as stream:
        start = stream.read(500)
    return not start or bool(re.search(_FORMATS[kind][1], start))
