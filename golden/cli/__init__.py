"""The `golden` command. Each subcommand imports its work when it runs, so that `--help` is quick."""

import io
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any
lazy import json

import click
lazy import msgspec

from golden.errors import GoldenError
lazy from golden.conversation.types import Conversation
lazy from golden.reports.text import safe

_PATH = click.Path(path_type=Path, readable=False)
_COUNT = click.IntRange(min=1)
_paths = click.argument("paths", nargs=-1, type=_PATH, metavar="[PATH]...")
_keyword = click.option("-k", "keyword", metavar="TEXT", help="Only conversations whose path or name has this text.")
_max_calls = click.option(
    "--max-calls", type=_COUNT, default=20, metavar="N", help="Model calls that a turn may make.  [default: 20]"
)
_jobs = click.option(
    "-j", "--jobs", type=_COUNT, metavar="N", help="Play on N processes.  [default: the cores, where that pays]"
)
_bot = click.option("--bot", metavar="NAME", help="For a new file: a name from [tool.golden.bots].")


def _report(kind: str, help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(f"--{kind}", metavar="[FILE]", is_flag=False, flag_value="-", help=help)


_json = _report("json", "Write a report as JSON.")
_markdown = _report("markdown", "Write a report for a pull request.")
_html = _report("html", "Write a report as one page.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="golden-conversations")
def main() -> None:
    """Snapshot tests for chatbots and agents.

    Exits with 0 if all pass, 1 on a problem, and 2 on a bad file, set-up or usage, or with nothing to check.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@main.command()
@_paths
@click.option("--update", is_flag=True, help="Re-record what differs, and print what changed.")
@click.option("--prune", is_flag=True, help="With --update: also remove the steps and stubs that go unused.")
@_keyword
@_jobs
@click.option("--watch", is_flag=True, help="Check again each time a file of the project is saved.")
@click.option("--repeat", type=_COUNT, default=1, metavar="N", help="Play each N times, to show what varies.")
@click.option("--live", is_flag=True, help="Play against the real model, and check the rules alone.")
@click.option(
    "--min-pass-rate",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="R",
    help="Live: the share of plays that must pass.  [default: 1]",
)
@click.option("--concurrency", type=_COUNT, default=4, metavar="N", help="Live: plays at a time.  [default: 4]")
@_max_calls
@_json
@_markdown
@_html
def check(**options: Any) -> None:
    """Replay conversations: those given, or those under the configured paths."""
    _run("check", options)


@main.command()
@_paths
@_keyword
def review(**options: Any) -> None:
    """Show each distinct change once, ask, and write only what is accepted."""
    _run("review", options)


@main.command()
@_paths
@_keyword
@_jobs
@click.option("--save", type=_PATH, metavar="DIR", help="Write a short conversation for each bug, as a test.")
@click.option("--allow-real", is_flag=True, help="Also repeat what reaches an allowed host or file, or a command.")
@_json
@_markdown
@_html
def probe(**options: Any) -> None:
    """Vary the conversations as the world will, and report the bugs that this brings out. Calls no real model."""
    _run("probe", options)


@main.command()
@click.argument("rev", default="HEAD")
@_markdown
@_html
def diff(**options: Any) -> None:
    """What changed in the conversation files since a git revision, by cause. Runs no bot."""
    _run("diff", options)


@main.command()
@click.argument("file", type=_PATH)
def show(**options: Any) -> None:
    """Print a conversation, with each request in full. Runs no bot."""
    _run("show", options)


@main.command()
@click.argument("paths", nargs=-1, required=True, type=_PATH, metavar="PATH...")
@click.option("--turn", type=_COUNT, metavar="N", help="Ask for this turn alone, though it has a script.")
@click.option("--stubs", is_flag=True, help="Keep what watched tools, MCP servers and outside HTTP give.")
@_max_calls
@_bot
def record(**options: Any) -> None:
    """Ask the real model for the turns that have no script, in files or folders. With a new file, you chat."""
    _run("record", options)


@main.command()
@_paths
@_keyword
@click.option("--model", metavar="NAME", help="Ask this model in place of the bot's, to try a migration.")
@click.option("--repeat", type=_COUNT, default=1, metavar="N", help="Ask N times, to tell wavering from change.")
@click.option("--record", is_flag=True, help="Record again each conversation that drifted, from that call on.")
@click.option("--concurrency", type=_COUNT, default=8, metavar="N", help="Calls at a time.  [default: 8]")
@_max_calls
@_json
@_markdown
@_html
def drift(**options: Any) -> None:
    """Ask the real model whether it still decides as the scripts say. It costs what those calls cost."""
    _run("drift", options)


@main.command(name="import")
@click.argument("log", type=_PATH)
@click.option("--out", type=_PATH, required=True, metavar="DIR", help="The folder for the new files.")
@_bot
def import_(**options: Any) -> None:
    """Turn chat logs and traces, as JSON or JSON Lines, into conversations. Never overwrites."""
    _run("import", options)


@main.command()
@click.argument("old")
@click.argument("new")
def rename(**options: Any) -> None:
    """Rename a tool, or with TOOL.ARG an argument, in scripts, stubs and rules. Runs no bot."""
    _run("rename", options)


@main.command()
@click.argument("bot")
def init(**options: Any) -> None:
    """Add the configuration and a first conversation. BOT is like shop.bot:Bot.say."""
    _run("init", options)


@main.command()
def schema() -> None:
    """Print the JSON Schema of a conversation file, for an editor."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | msgspec.json.schema(Conversation), indent=2))


def _run(command: str, options: dict[str, Any]) -> None:
    try:
        sys.exit(import_module(f"golden.cli.{command}_command").run(**options))
    except GoldenError as error:
        click.echo(safe(str(error)), err=True)
        sys.exit(2)
    except KeyboardInterrupt:
        click.echo("Interrupted. Each file is either as it was or wholly updated.", err=True)
        sys.exit(130)
