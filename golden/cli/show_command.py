"""`golden show`."""

from pathlib import Path

import click

from golden.compare.from_file import transcript_from_file
from golden.compare.outcome import Outcome
from golden.config import config_for
from golden.conversation.reading import load
from golden.masking.masks import Masks
from golden.reports.chat import as_text


def run(file: Path) -> int:
    loaded = load(file)
    masks = Masks.of_environment(config_for(file))
    outcome = Outcome(file, masks, loaded, transcript_from_file(loaded))
    for text in as_text(outcome, requests=True):
        click.echo(text)
    return 0
