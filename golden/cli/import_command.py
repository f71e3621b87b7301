"""`golden import`."""

import os
import re
import shlex
from pathlib import Path

import click

from golden.config import config_for
from golden.conversation.writing import draft, save
from golden.errors import GoldenError
from golden.masking.masks import Masks
from golden.reports.shortening import count, first
from golden.reports.text import relative, safe
from golden.workflows import import_logs

_MOST_SHOWN = 20


def run(log: Path, *, out: Path, bot: str | None) -> int:
    config = config_for(out / "new.json")
    tools = config.settings.tools
    # A model may know a tool by its function's name rather than by the configuration's.
    watched = {re.split(r"[:.]", code)[-1]: name for name, code in tools.items()} | {name: name for name in tools}
    stem = re.sub(r"\W+", "-", log.stem).strip("-_") or "chat"  # Nothing inside the log has a say in a path.
    written, refused = 0, []
    masks = Masks.of_environment(config.settings.masks)
    masks.learn(config.dotenv())
    masks.learn(config.streamlit_secrets(), whatever_their_names=True)
    for number, (place, row) in enumerate(import_logs.rows(log), 1):
        path = out / f"{stem}-{number:03}.json"
        try:
            if isinstance(row, ValueError):
                raise row
            if os.path.lexists(path):
                raise ValueError(f"{path} is there already, and was left as it is.")
            keys = {"name": f"{log.name}, {place}"} | ({} if bot is None else {"bot": bot})
            save(draft(path, keys | import_logs.conversation(masks.hide_secrets(row), watched, config.settings.steps)))
            written += 1
        except (ValueError, GoldenError) as error:
            refused.append(f"{log}, {place}: {error}")
    for message in first(_MOST_SHOWN, refused, "And {} more."):
        click.echo(safe(message), err=True)
    if not written and not refused:
        raise GoldenError(f"{log}: there is no chat in it.")
    left_out = f", and left out {len(refused):,}" if refused else ""
    click.echo(safe(f"Imported {count(written, 'conversation')} into {out}{left_out}."))
    if written:
        where = "" if config.covers(out / "new.json") else f" {shlex.quote(relative(out))}"
        click.echo(safe(f"Next, record what the bot does with them: golden check --update{where}"))
    return 2 if refused else 0
