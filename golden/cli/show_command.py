"""`golden show`."""

from pathlib import Path

import click

from golden.compare.from_file import retell
from golden.compare.outcome import Outcome
from golden.conversation.reading import load
from golden.masking.masks import Masks
from golden.reports.chat import as_text


def run(file: Path) -> int:
    conversation = load(file).conversation
    outcome = Outcome(file, Masks.of_environment(), conversation, retell(conversation))
    for text in as_text(outcome, requests=True):
        click.echo(text)
    return 0
