"""`golden record`."""

import os
from pathlib import Path

import click
from msgspec import UNSET

from golden.cli.output import playing, say
from golden.compare.outcome import Outcome
from golden.compare.rules import text_of
from golden.conversation.layout import render
from golden.conversation.reading import is_conversation
from golden.conversation.times import seconds
from golden.conversation.transcript import PlayedTurn
from golden.errors import GoldenError
from golden.player.live import Live
from golden.recording import record_chat, record_file
from golden.reports.summary import entries, name_of, summarise
from golden.reports.text import safe
from golden.values import Object


def run(file: Path, *, turn: int | None, stubs: bool, max_calls: int, bot: str | None) -> int:
    live = Live(max_calls, keep_stubs=stubs)
    if os.path.lexists(file):
        if bot is not None:
            raise click.UsageError("--bot is for a new file. This one names its own.")
        return _finish(playing(record_file(file, turn, live)))
    if turn is not None or not is_conversation(file.name):
        raise GoldenError(f"{file}: no such file. For a new one, give a name like hours.json, and no --turn.")
    click.echo("Chat with your bot. Type :wait 31m to let time pass, and :done or Ctrl-D to save.", err=True)
    keys: Object = {} if bot is None else {"bot": bot}
    typed: list[Object] = []
    code = 1
    try:
        code = _finish(playing(record_chat(file, keys, typed, _ask, live)))
    finally:
        if code and typed:
            click.echo("\nTo go on from what you typed, save this as the file and record it again:\n", err=True)
            click.echo(safe(render(keys | {"turns": typed})), err=True)
    return code


def _ask(played: PlayedTurn | None) -> Object | None:
    if played and played.raised:
        click.echo(f"(the bot raised {played.raised[0]})", err=True)
    elif played and played.reply is not UNSET:
        click.echo(f"bot: {safe(text_of(played.reply))}", err=True)
    while True:
        click.echo("you: ", nl=False, err=True)
        try:
            line = input().strip()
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


def _finish(outcome: Outcome) -> int:
    for text in summarise([*entries(outcome, outcome.changes, written=True), *entries(outcome, outcome.problems)]):
        say(f"{text}\n")
    if outcome.problems:
        click.echo("Nothing was written. If a tool or an outside server is the cause, --stubs keeps what it gives.")
        return 1
    click.echo(f"Recorded {name_of(outcome)}. It replays offline: golden check")
    return 0
