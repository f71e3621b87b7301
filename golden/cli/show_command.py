"""`golden show`."""

import os
from pathlib import Path

import click

from golden.compare.outcome import Outcome
from golden.compare.retelling import retell
from golden.conversation.reading import load
from golden.reports.chat import as_text


def run(file: Path) -> int:
    conversation = load(file).conversation
    outcome = Outcome(file, conversation=conversation, transcript=retell(conversation))
    outcome.masks.learn(os.environ)
    for text in as_text(outcome, requests=True):
        click.echo(text)
    return 0
