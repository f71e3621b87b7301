"""`golden rename`."""

import click

from golden.cli.selection import project
from golden.reports.shortening import count, first
from golden.reports.text import relative, safe
from golden.workflows.rename import rename


def run(old: str, new: str) -> int:
    names = [relative(path) for path in rename(project(), old, new)]
    click.echo(safe(f"Renamed {old} to {new} in {count(len(names), 'file')}: {', '.join(first(3, names))}"))
    if "pyproject.toml" in "".join(names[-1:]) and len(names) > 3:
        click.echo("One of them is pyproject.toml.")
    click.echo("Next, record what the bot does: golden check --update")
    return 0
