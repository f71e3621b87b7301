"""`golden record`."""

import os
import shlex
import sys
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path

import click
from msgspec import UNSET

from golden.cli.output import playing, progress, say
from golden.compare.outcome import Outcome
from golden.compare.rules import text_of
from golden.config import config_for, is_conversation
from golden.conversation.json_text import decode
from golden.conversation.layout import render
from golden.conversation.prompts.tidying import tidy
from golden.conversation.reading import find
from golden.conversation.times import seconds
from golden.conversation.transcript import PlayedTurn
from golden.errors import GoldenError
from golden.player.live_model import Live
from golden.reports.summary import describe_tidying, entries, name_of, summarise
from golden.reports.text import describe_error, printable, relative, safe
from golden.values import Object, as_object
from golden.workflows.record_script import lacks_a_script, record_chat, record_file

_CHAT_HELP = """Chat with your bot. Type :wait 31m to let time pass, and :done or Ctrl-D to save.
If the bot takes more than a message, give that first, as in :with {"user_id": "ana"}"""


def run(paths: tuple[Path, ...], *, turn: int | None, stubs: bool, max_calls: int, bot: str | None) -> int:
    live, file = Live(max_calls, keep_stubs=stubs), paths[0]
    if paths[1:] or os.path.lexists(file):
        if bot is not None:
            raise click.UsageError("--bot is for a new file. This one names its own.")
        if not paths[1:] and not file.is_dir():
            return report_recordings([playing(record_file(file, turn, live))], keeps_stubs=stubs)
        if turn is not None:
            raise click.UsageError("--turn is for one file.")
        files = list(dict.fromkeys(each for path in paths for each in find(path)))
        outcomes = playing(_record_each(files, live, always=paths if stubs else ()))
        if not outcomes:
            click.echo("Every turn has the script that it needs, so there was nothing to record.")
        if not outcomes and stubs:
            click.echo("To take stubs for such a file, name the file itself, since that really runs its tools.")
        return report_recordings(outcomes, keeps_stubs=stubs)
    if turn is not None or not is_conversation(file.name):
        raise GoldenError(f"{file}: no such file. For a new one, give a name like hours.json, and no --turn.")
    with suppress(ImportError):
        import_module("readline")
    keys: Object = {} if bot is None else {"bot": bot}
    typed: list[Object] = []
    try:
        outcome = playing(record_chat(file, keys, typed, _Chat().ask, live))
    except BaseException:
        if typed:
            _offer(render(keys | {"turns": typed}))
        raise
    return report_recordings([outcome], keeps_stubs=stubs, is_new=True)


async def _record_each(files: list[Path], live: Live, *, always: tuple[Path, ...]) -> list[Outcome]:
    """Record each file that lacks a script, and each in `always`, which is then played just for its stubs.

    That really runs its tools, so `always` has only files that the user named, and none found in a folder.
    """
    outcomes = []
    with progress(len(files), shown=True) as advance:
        for path in files:
            with Outcome(path).noting_error() as failed:
                if path in always or await lacks_a_script(path):
                    outcomes.append(await record_file(path, None, live))
            if failed.error:
                outcomes.append(failed)
            advance()
    return outcomes


def _offer(text: str) -> None:
    click.echo("\nTo go on from here, save this as the file and record it again:\n", err=True)
    click.echo(safe(text), err=True)


class _Chat:
    """Reads the turns of a new file from the terminal."""

    def __init__(self) -> None:
        self._with: Object = {}  # What goes with each message from now on.

    def ask(self, played: PlayedTurn | None) -> Object | None:
        if played is None:
            click.echo(_CHAT_HELP, err=True)
        elif played.raised:
            click.echo(f"(the bot raised {played.raised[0]})", err=True)
        elif played.reply is not UNSET:
            click.echo(f"bot: {safe(text_of(played.reply))}", err=True)
        while (line := _read_line()) != ":done":
            try:
                if turn := self._turn_of(line):
                    return turn
            except ValueError as error:
                click.echo(safe(f"{error}."), err=True)
        return None

    def _turn_of(self, line: str) -> Object | None:
        if line.startswith(":wait"):
            seconds(wait := line.removeprefix(":wait").strip())
            return {"wait": wait}
        if line.startswith(":with"):
            if not isinstance(given := as_object(line.removeprefix(":with").strip()), dict):
                raise ValueError(':with takes a JSON object, such as {"user_id": "ana"}')
            self._with = given
            return None
        if not line:
            return None
        return {"say": line, "with": self._with} if self._with else {"say": line}


def _read_line() -> str:
    try:
        # Lines can be edited, and be of any length, only if `input` has the terminal for its output too.
        with redirect_stdout(sys.__stdout__ if sys.stdin.isatty() else sys.stderr):
            return input("you: ").strip()
    except EOFError:
        click.echo(err=True)
        return ":done"


def report_recordings(outcomes: list[Outcome], *, keeps_stubs: bool, is_new: bool = False, err: bool = False) -> int:
    """Print what was written and what was not, share the prompts, and return the exit code."""
    found = (
        entry for each in outcomes for entry in entries(each, each.problems or each.changes, written=not each.problems)
    )
    for text in summarise(found):
        say(text, err=err)
        say("", err=err)
    for line in describe_tidying(tidy(each.path for each in outcomes if each.passed)):
        click.echo(line, err=err)
    for path in dict.fromkeys(path for each in outcomes for path in each.stored_servers):
        click.echo(
            f"Wrote {printable(relative(path))}. It stands in for that MCP server in every conversation.", err=err
        )
    for outcome in outcomes:
        click.echo(describe_error(outcome) if outcome.error else _verdict(outcome, keeps_stubs), err=err)
        has_answers = is_new or any(each.scripts for each in outcome.transcript.turns)
        if outcome.problems and outcome.file and not outcome.changes and has_answers:
            _offer(decode(outcome.file.content))  # So neither what was typed nor what was paid for is lost.
    return 2 if any(each.error for each in outcomes) else int(not all(each.passed for each in outcomes))


def _verdict(outcome: Outcome, keeps_stubs: bool) -> str:
    name = name_of(outcome)
    if outcome.problems:
        is_outside = any(
            each.kind in ("host_not_allowed", "plays_differ", "replay_differs") for each in outcome.problems
        )
        remedy = " To keep what tools and servers give, add --stubs." if is_outside and not keeps_stubs else ""
        update = f"golden check --update {shlex.quote(name)}"
        kept = f"The model's answers were written, without the replies. Once the bot is right, record those: {update}"
        return f"{remedy}\n{kept}".strip() if outcome.changes else f"Nothing was written to {name}.{remedy}"
    where = "" if config_for(outcome.path).covers(outcome.path) else f" {shlex.quote(name)}"
    is_new = outcome.changes or outcome.new_stubs
    done = f"{'Recorded' if is_new else 'Nothing is new in'} {name}. It replays offline: golden check{where}"
    if outcome.new_stubs:
        stubbed = safe(", ".join(outcome.new_stubs))
        done = f"These now have a stub, so they do not run in this conversation: {stubbed}.\n{done}"
    elif keeps_stubs:
        done = f"A stub that is there already still answers. To take one again, delete it first.\n{done}"
    if any(each.exchanges for each in outcome.transcript.turns):
        return done
    return f"{done}\nThe bot made no model call in it. If it should have, look at its replies."
