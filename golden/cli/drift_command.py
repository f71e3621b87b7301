"""`golden drift`."""

import json
from dataclasses import replace
from pathlib import Path

import click

from golden.cli.output import A_LONG_RUN, Reports, playing, progress
from golden.cli.record_command import report_recordings
from golden.cli.selection import select
from golden.compare.outcome import Outcome
from golden.player.live_model import Live
from golden.reports import markdown, page
from golden.reports.shortening import count
from golden.reports.summary import entries
from golden.reports.tally import Tally
from golden.reports.text import describe_error, describe_problems, relative
from golden.values import Object
from golden.workflows.drift import Drift, DriftRun
from golden.workflows.record_script import record_from


def run(
    paths: tuple[Path, ...],
    *,
    keyword: str | None,
    model: str | None,
    repeat: int,
    record: bool,
    concurrency: int,
    max_calls: int,
    **targets: str | None,
) -> int:
    if record and model:
        raise click.UsageError("--record asks the bot's own model, so it cannot take --model. Change the bot first.")
    reports, drift = Reports(**targets), DriftRun(model, repeat)
    tally = Tally(detailed=targets["html"] is not None, has_scorecard=False)
    playing(_replay(drift, select(paths, keyword, tally)))
    has_bad_path, calls = bool(tally.errors), len(drift.questions) * repeat
    tokens = sum(each.tokens for each in drift.questions.values()) * repeat
    click.echo(f"Asking the real model: {count(calls, 'call')}, of about {tokens:,} tokens in all.", err=True)
    with progress(calls, shown=True) as advance:
        drift.ask(concurrency, advance)
    playing(drift.compare())
    figures = _fill(tally, drift)
    makers = {"markdown": lambda: markdown.render(tally), "html": lambda: page.render(tally)}
    makers["json"] = lambda: json.dumps(figures | _details(drift), indent=2) + "\n"
    reports.print_and_write(tally.blocks(), [*tally.notices, tally.headline], lambda kind: makers[kind]())
    drifted = [each for each in drift.conversations if each.drifted and not each.has_failed]
    code = 1 if drifted else 0
    if record and drifted:
        recordings = playing(_record(drifted, Live(max_calls)))
        code = report_recordings(recordings, keeps_stubs=True, err="-" in targets.values())
    return 2 if has_bad_path or not calls or any(each.has_failed for each in drift.conversations) else code


async def _replay(drift: DriftRun, files: list[Path]) -> None:
    with progress(len(files), shown=len(files) >= A_LONG_RUN) as advance:
        for path in files:
            await drift.replay(path)
            advance()


async def _record(drifted: list[Drift], live: Live) -> list[Outcome]:
    outcomes = []
    for each in drifted:
        path, first = each.outcome.path, each.drifted[0]
        with Outcome(path).noting_error() as outcome:
            outcome = await record_from(path, first.turn or 1, first.facts["call"], live)
        outcomes.append(outcome)
    return outcomes


def _fill(tally: Tally, drift: DriftRun) -> Object:
    """Put the run into the tally, and return its figures."""
    everything = drift.conversations
    for each in everything:
        tally.add(each.outcome)
        tally.wavering += entries(each.outcome, [*each.wavering])
    figures = {
        "calls": sum(len(each.calls) for each in everything),
        "drifted": sum(len(each.drifted) for each in everything),
        "wavering": sum(len(each.wavering) for each in everything),
        "not_compared": drift.not_compared.total(),
        "failed": sum(len(each.outcome.problems) - len(each.drifted) + bool(each.outcome.error) for each in everything),
        "tokens": drift.tokens,
    }
    tally.notices += [
        f"Not compared: {count(number, 'call')}, since {why}." for why, number in drift.not_compared.items()
    ]
    if not drift.questions:
        tally.notices.append("No call could be sent to the real model, so nothing was checked.")
    elif figures["drifted"]:
        tally.notices.append("If the model is right, record those conversations again: golden drift --record")
    tally.own_headline = " ".join(f"{name}={value}" for name, value in figures.items())
    return figures


def _details(drift: DriftRun) -> Object:
    def of(each: Drift) -> Object:
        outcome = each.outcome
        return {
            "path": relative(outcome.path),
            "calls": len(each.calls),
            "drifted": len(each.drifted),
            "failed": each.has_failed,
            "not_compared": sum(bool(call.not_compared) for call in each.calls),
            "problems": [describe_error(outcome)] if outcome.error else describe_problems(outcome),
            "wavering": describe_problems(replace(outcome, problems=[*each.wavering])),
        }

    return {"conversations": list(map(of, drift.conversations))}
