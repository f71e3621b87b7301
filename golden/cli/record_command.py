"""`golden record`."""

import os
import shlex
import sys
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path

import click
from msgspec import UNSET

from golden.cli.output import playing, say
from golden.compare.outcome import Outcome
from golden.compare.rules import text_of
from golden.config import config_for, is_conversation
from golden.conversation.json_text import decode
from golden.conversation.layout import render
from golden.conversation.prompts.tidying import tidy
from golden.conversation.times import seconds
from golden.conversation.transcript import PlayedTurn
from golden.errors import GoldenError
from golden.player.live_model import Live
from golden.reports.summary import describe_tidying, entries, name_of, summarise
from golden.reports.text import safe
from golden.values import Object
from golden.workflows.record_script import record_chat, record_file


def run(file: Path, *, turn: int | None, stubs: bool, max_calls: int, bot: str | None) -> int:
    live = Live(max_calls, keep_stubs=stubs)
    if os.path.lexists(file):
        if bot is not None:
            raise click.UsageError("--bot is for a new file. This one names its own.")
        return _finish(playing(record_file(file, turn, live)), live)
    if turn is not None or not is_conversation(file.name):
        raise GoldenError(f"{file}: no such file. For a new one, give a name like hours.json, and no --turn.")
    click.echo("Chat with your bot. Type :wait 31m to let time pass, and :done or Ctrl-D to save.", err=True)
    with suppress(ImportError):
        import_module("readline")
    keys: Object = {} if bot is None else {"bot": bot}
    typed: list[Object] = []
    try:
        outcome = playing(record_chat(file, keys, typed, _ask, live))
    except BaseException:
        if typed:
            _offer(render(keys | {"turns": typed}))
        raise
    return _finish(outcome, live, is_new=True)


def _offer(text: str) -> None:
    click.echo("\nTo go on from here, save this as the file and record it again:\n", err=True)
    click.echo(safe(text), err=True)


def _ask(played: PlayedTurn | None) -> Object | None:
    if played and played.raised:
        click.echo(f"(the bot raised {played.raised[0]})", err=True)
    elif played and played.reply is not UNSET:
        click.echo(f"bot: {safe(text_of(played.reply))}", err=True)
    while True:
        try:
            # Lines can be edited, and be of any length, only if `input` has the terminal for its output too.
            with redirect_stdout(sys.__stdout__ if sys.stdin.isatty() else sys.stderr):
                line = input("you: ").strip()
        except EOFError:
            click.echo(err=True)
            return None
        if line == ":done":
            return None
        if not line.startswith(":wait"):
            if line:
                return {"say": line}
            continue
        try:
            seconds(wait := line.removeprefix(":wait").strip())
            return {"wait": wait}
        except ValueError as error:
            click.echo(safe(f"{error}."), err=True)


def _finish(outcome: Outcome, live: Live, *, is_new: bool = False) -> int:
    changes = [] if outcome.problems else outcome.changes
    for text in summarise([*entries(outcome, changes, written=True), *entries(outcome, outcome.problems)]):
        say(text)
        say("")
    if outcome.problems:
        is_outside = any(
            problem.kind in ("host_not_allowed", "plays_differ", "replay_differs") for problem in outcome.problems
        )
        remedy = " To keep what tools and servers give, add --stubs." if is_outside and not live.keep_stubs else ""
        update = f"golden check --update {shlex.quote(name_of(outcome))}"
        kept = f"The model's answers were written, without the replies. Once the bot is right, record those: {update}"
        click.echo(f"{remedy}\n{kept}".strip() if outcome.changes else f"Nothing was written.{remedy}")
        if outcome.file and not outcome.changes and (is_new or any(each.scripts for each in outcome.transcript.turns)):
            _offer(decode(outcome.file.content))  # So neither what was typed nor what was paid for is lost.
        return 1
    for line in describe_tidying(tidy([outcome.path])):
        click.echo(line)
    where = "" if config_for(outcome.path).covers(outcome.path) else f" {shlex.quote(name_of(outcome))}"
    done = "Recorded" if outcome.changes else "Nothing is new in"
    click.echo(f"{done} {name_of(outcome)}. It replays offline: golden check{where}")
    return 0
