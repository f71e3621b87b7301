"""`golden probe`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import click

from golden.cli.output import Reports, progress
from golden.cli.selection import process_count, select
from golden.reports import findings
from golden.reports.tally import Tally
from golden.runner.workers import Workers
from golden.workflows.probing import Probe

_PLAYS_FOR_EACH = 5  # Roughly how many plays a probe makes of each file, in a small suite.


def run(
    paths: tuple[Path, ...],
    *,
    keyword: str | None,
    jobs: int | None,
    save: Path | None,
    allow_real: bool,
    **targets: str | None,
) -> int:
    reports, bar = Reports(**targets), partial(progress, shown=True, stream=sys.stderr)
    if save and save.exists() and not save.is_dir():
        raise click.UsageError("--save takes a folder.")
    files = select(paths, keyword, bad_paths := Tally())
    count = (jobs or 1) if allow_real else process_count(jobs, files, _PLAYS_FOR_EACH)
    with Workers(count, _silenced) as workers:
        (probe := Probe(workers, bar, allows_real=allow_real)).run(files)
        if save:
            probe.save(save)
    result = probe.result
    blocks = [*bad_paths.blocks(), *map(findings.describe, result.findings)]
    closing = [*findings.left_out(result), *_next_step(probe, save), findings.headline(result)]
    makers = {"json": findings.as_json, "markdown": findings.as_markdown, "html": findings.as_page}
    reports.print_and_write(blocks, closing, lambda kind: makers[kind](result))
    has_nothing = not result.conversations and not result.bugs
    return 2 if bad_paths.errors or result.errors or has_nothing else int(bool(result.bugs))


@contextmanager
def _silenced() -> Iterator[None]:
    """A bot prints and logs much about the faults that it is given, and all of that is dropped."""
    nowhere = open(os.devnull, "w")  # noqa: SIM115  (a logger that the bot makes meanwhile keeps it)
    with redirect_stdout(nowhere), redirect_stderr(nowhere):
        yield


def _next_step(probe: Probe, save: Path | None) -> list[str]:
    if any(each.saved for each in probe.result.bugs):
        return ["Each saved file fails until the bot is mended. Then record it: golden check --update --prune"]
    if any(each.plan for each in probe.result.bugs):
        return [
            "To keep each bug as a test: golden probe --save conversations/found",
            "To accept a finding, add its name to `ignore` in [tool.golden.probe].",
        ]
    return [] if probe.result.conversations or probe.result.bugs else ["Nothing was probed."]
