"""The `golden` command. Each subcommand imports its work when it runs, so that `--help` is quick."""

import io
import sys
from collections.abc import Callable
from pathlib import Path

import click

from golden.errors import GoldenError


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
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="[PATH]...")
@click.option("--update", is_flag=True, help="Re-record what differs, and print what changed.")
@click.option("-k", "keyword", metavar="TEXT", help="Only conversations whose path or name has this text.")
@click.option(
    "--repeat", type=click.IntRange(min=1), default=1, metavar="N", help="Play each N times, and show what varies."
)
@click.option("--json", "json_file", metavar="[FILE]", is_flag=False, flag_value="-", help="Write a JSON report.")
def check(paths: tuple[Path, ...], update: bool, keyword: str | None, repeat: int, json_file: str | None) -> None:
    """Replay conversations: the files and folders given, or those under the configured paths."""
    from golden.cli.check_command import run

    _finish(lambda: run(list(paths), update=update, keyword=keyword, repeat=repeat, json_file=json_file))


@main.command()
@click.argument("bot")
def init(bot: str) -> None:
    """Add the configuration and a first conversation. BOT is like shop.bot:Bot.say."""
    from golden.cli.init_command import run

    _finish(lambda: run(bot))


@main.command()
def schema() -> None:
    """Print the JSON Schema of a conversation file, for an editor."""
    import json

    import msgspec

    from golden.conversation.types import Conversation

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | msgspec.json.schema(Conversation), indent=2))


def _finish(command: Callable[[], int]) -> None:
    try:
        sys.exit(command())
    except GoldenError as error:
        from golden.reports.text import printable

        click.echo(printable(str(error)), err=True)
        sys.exit(2)
    except KeyboardInterrupt:
        click.echo("Interrupted. Each file is either as it was or wholly updated.", err=True)
        sys.exit(130)
