"""`golden check`."""

from contextlib import closing
from pathlib import Path

import anyio
import click

from golden.checking import Repeat, examine, examine_live
from golden.cli.hash_seeds import OtherSeeds
from golden.cli.output import A_LONG_RUN, Reports, playing, progress
from golden.cli.selection import select
from golden.compare.outcome import Outcome
from golden.errors import GoldenError
from golden.reports.summary import describe_tidying
from golden.reports.tally import Tally
from golden.reports.text import printable, relative
lazy from golden.conversation.prompts.tidying import tidy


def run(
    paths: tuple[Path, ...],
    *,
    update: bool,
    prune: bool,
    keyword: str | None,
    repeat: int,
    live: bool,
    min_pass_rate: float | None,
    concurrency: int,
    max_calls: int,
    **targets: str | None,
) -> int:
    if live and update:
        raise click.UsageError("--live writes nothing, so it cannot --update. To record the real model: golden record")
    if prune and not update:
        raise click.UsageError("--prune is part of an update: golden check --update --prune")
    if min_pass_rate is not None and not live:
        raise click.UsageError("--min-pass-rate is for --live. In a replay, every conversation must pass.")
    reports = Reports(**targets)
    tally = Tally(detailed=reports.need_details)
    files = select(paths, keyword, tally)
    playing(
        _live(files, tally, repeat, concurrency, max_calls) if live else _replay(files, tally, update, prune, repeat)
    )
    if not tally.total:
        raise GoldenError("nothing to check: a live run checks only rules, and no file has any. Add an `expect`.")
    if update:
        tally.notices += describe_tidying(tidy(tally.passing))
    reports.deliver(tally)
    return 2 if tally.errors else 0 if tally.passed / tally.total >= (min_pass_rate or 1) else 1


async def _replay(files: list[Path], tally: Tally, update: bool, prune: bool, repeat: int) -> None:
    with progress(len(files), shown=len(files) * repeat >= A_LONG_RUN) as advance, closing(OtherSeeds()) as seeds:
        for file in files:
            again = Repeat(repeat, seeds.play_again)
            tally.add(await examine(file, update=update, prunes=prune, repeat=again, by_command=True))
            advance()


async def _live(files: list[Path], tally: Tally, repeat: int, concurrency: int, max_calls: int) -> None:
    """Play each file `repeat` times, several at once. The pass rate counts plays, not files."""
    plays = [file for file in files for _ in range(repeat)]
    waiting = iter(enumerate(plays))
    outcomes: dict[int, Outcome | None] = {}

    async def work() -> None:
        for number, file in waiting:
            outcomes[number] = await examine_live(file, max_calls)
            advance()

    with progress(len(plays), shown=True) as advance:
        async with anyio.create_task_group() as group:
            for _ in range(concurrency):
                group.start_soon(work)
    for number, file in enumerate(plays):
        if outcome := outcomes[number]:
            tally.add(outcome)
        elif number % repeat == 0:
            tally.unchecked.append(printable(relative(file)))
