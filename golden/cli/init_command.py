"""`golden init`."""

import json
import os
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from golden import config as configs
from golden.cli.output import playing
from golden.config import Config
from golden.conversation.layout import render
from golden.conversation.transcript import Transcript
from golden.conversation.types import Conversation, Turn
from golden.conversation.writing import replace_file
from golden.errors import GoldenError
from golden.masking.masks import Masks
from golden.player.play import play
from golden.reports import wording
from golden.reports.text import printable, relative

_SAY = "Hello"
_ANSWER = "Hello! How can I help?"
_MOST_CALLS = 10
_REFUSALS = ("write_refused", "host_not_allowed")


def run(bot: str) -> int:
    project = Path("pyproject.toml")
    config = configs.nearest(Path.cwd())
    content, addition = project.read_bytes() if project.is_file() else None, b""
    if config is None or config.root != Path.cwd():
        addition, config = _extend(content or b"", bot)
    elif config.settings.bot != bot:
        raise GoldenError(f"{project} has a [tool.golden] already, which init leaves alone. Name the bot there.")
    folder = next((path for path in config.paths if path.suffix != ".json"), config.root / "conversations")
    first = folder / "hello.json"
    transcript = _say_hello(config, bot)
    calls, is_new = len(transcript.turns[0].exchanges), not os.path.lexists(first)
    turn = {"say": _SAY} | ({"script": [_ANSWER] * calls} if calls else {})
    with ExitStack() as undo:
        if is_new:
            for missing in reversed([each for each in first.parents if not os.path.lexists(each)]):
                undo.callback(_remove, missing)
            undo.callback(_remove, first)
            replace_file(first, render({"name": "a first conversation", "turns": [turn]}).encode(), None)
        if addition:
            replace_file(project, (content or b"") + addition, content)
        undo.pop_all()
    if addition:
        click.echo(f"Added [tool.golden] to {project}.")
    click.echo(printable(f"Wrote {relative(first)}." if is_new else f"Left {relative(first)} as it is."))
    for fault in transcript.faults:
        if fault.kind in (*_REFUSALS, "turn_does_not_fit"):
            click.echo(printable(f"Before you record: {wording.sentence(fault)}"))
    if not calls:
        click.echo("The bot made no model call when it was told hello. If it should have, look at its reply.")
    click.echo("Next, record what the bot does: golden check --update")
    return 0


def _extend(content: bytes, bot: str) -> tuple[bytes, Config]:
    """Return what to append to pyproject.toml, and the configuration that would result."""
    gap = "" if not content else "\n" if content.endswith(b"\n") else "\n\n"
    text = f"{gap}[tool.golden]\nbot = {json.dumps(bot, ensure_ascii=False)}\n"
    addition = text.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode(errors="replace")
    config = configs.read(Path.cwd(), content + addition)
    assert config
    return addition, config


def _say_hello(config: Config, bot: str) -> Transcript:
    """Say hello to the bot, which shows both that it can be found and how long a script it needs."""
    conversation = Conversation([Turn(say=_SAY, script=[_ANSWER] * _MOST_CALLS)])
    masks = Masks({})
    try:
        transcript = playing(play(conversation, config, bot, masks))
        if any(fault.facts.get("error") == GoldenError.__name__ for fault in transcript.faults):
            reasons = (wording.sentence(fault) for fault in transcript.faults if fault.kind in _REFUSALS)
            raise GoldenError("\n".join(["the bot cannot be set up.", *reasons]))
    except GoldenError as error:
        raise GoldenError(masks.hide_secrets(f"{error}\nNothing was written.")) from None
    return transcript


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()
