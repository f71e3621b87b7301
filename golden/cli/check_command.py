"""`golden check`."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import anyio
import click

from golden.checking import Repeat, examine, examine_live
from golden.cli.hash_seeds import OtherSeeds
from golden.cli.output import A_LONG_RUN, Reports, playing, printing_aside, progress
from golden.cli.selection import process_count, select
from golden.compare.outcome import Outcome
from golden.errors import GoldenError
from golden.reports.summary import describe_tidying
from golden.reports.tally import Tally
from golden.reports.text import printable, relative
from golden.runner.workers import Workers
lazy from golden.cli import watching
lazy from golden.conversation.prompts.tidying import tidy


def run(
    paths: tuple[Path, ...],
    *,
    update: bool,
    prune: bool,
    keyword: str | None,
    jobs: int | None,
    watch: bool,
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
    if watch and (live or update):
        raise click.UsageError("--watch only checks, offline. Run --update or --live by itself.")
    if live and jobs:
        raise click.UsageError("-j is for replays. For a live run, use --concurrency.")

    def check_once() -> int:
        reports = Reports(**targets)
        tally = Tally(detailed=reports.need_details)
        files = select(paths, keyword, tally)
        if live:
            playing(_live(files, tally, repeat, concurrency, max_calls))
        else:
            _replay(files, tally, _Replay(update, prune, repeat, tally.detailed), jobs)
        if not tally.total:
            raise GoldenError("nothing to check: a live run checks only rules, and no file has any. Add an `expect`.")
        if update:
            tally.notices += describe_tidying(tidy(tally.passing))
        reports.deliver(tally)
        if tally.errors:
            return 2
        return 0 if tally.passed / tally.total >= (min_pass_rate or 1) else 1

    return watching.run(check_once, written=[each for each in targets.values() if each]) if watch else check_once()


@dataclass
class _Replay:
    """Checks one file, in whichever process, and gives a tally of it alone."""

    update: bool
    prune: bool
    repeat: int
    detailed: bool
    seeds: OtherSeeds = field(default_factory=OtherSeeds)

    async def __call__(self, file: Path) -> Tally:
        tally, again = Tally(detailed=self.detailed), Repeat(self.repeat, self.seeds.play_again)
        tally.add(await examine(file, update=self.update, prunes=self.prune, repeat=again, by_command=True))
        return tally


def _replay(files: list[Path], tally: Tally, job: _Replay, jobs: int | None) -> None:
    count = min(process_count(jobs or (1 if job.repeat > 1 else None), files), len(files) or 1)
    shown = len(files) * job.repeat >= A_LONG_RUN
    with closing(job.seeds), Workers(count, printing_aside) as workers, progress(len(files), shown=shown) as advance:
        for found in workers.map(job, files, _size):
            tally.extend(found)
            advance()


def _size(file: Path) -> int:
    return file.stat().st_size if file.is_file() else 0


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
