"""`golden init`."""

import json
from pathlib import Path

import click

from golden import config as configs
from golden.cli.output import playing
from golden.config import Config
from golden.conversation.layout import render
from golden.conversation.types import Conversation, Turn
from golden.errors import GoldenError
from golden.masking.masks import Masks
from golden.player.play import play
from golden.reports.text import printable, relative

_SAY = "Hello"
_ANSWER = "Hello! How can I help?"
_MOST_CALLS = 10


def run(bot: str) -> int:
    project = Path("pyproject.toml")
    addition = b""
    if (config := configs.nearest(Path.cwd())) is None or config.root != Path.cwd():
        addition, config = _extend(project, bot)
    elif config.settings.bot != bot:
        raise GoldenError(f"{project} has a [tool.golden] already, which init leaves alone. Name the bot there.")
    folder = next((path for path in config.paths if path.suffix != ".json"), config.root / "conversations")
    first = folder / "hello.json"
    turn = {"say": _SAY} | ({"script": [_ANSWER] * calls} if (calls := _count_calls(config, bot)) else {})
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if addition:
            with project.open("ab") as stream:
                stream.write(addition)
            click.echo(f"Added [tool.golden] to {project}.")
        with first.open("xb") as stream:
            stream.write(render({"name": "a first conversation", "turns": [turn]}).encode())
        click.echo(printable(f"Wrote {relative(first)}."))
    except OSError as error:
        if not first.exists():
            raise GoldenError(f"{error.filename}: cannot be written ({error.strerror}).") from None
        click.echo(printable(f"Left {relative(first)} as it is."))
    if not calls:
        click.echo("The bot made no model call when it was told hello. If it should have, look at its reply.")
    click.echo("Next, record what the bot does: golden check --update")
    return 0


def _extend(project: Path, bot: str) -> tuple[bytes, Config]:
    """Return what to append to pyproject.toml, and the configuration that would result."""
    content = project.read_bytes() if project.exists() else b""
    gap = "" if not content else "\n" if content.endswith(b"\n") else "\n\n"
    text = f"{gap}[tool.golden]\nbot = {json.dumps(bot, ensure_ascii=False)}\n"
    addition = text.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode(errors="replace")
    config = configs.read(Path.cwd(), content + addition)
    assert config
    return addition, config


def _count_calls(config: Config, bot: str) -> int:
    """Say hello to the bot, which shows both that it can be found and how long a script it needs."""
    conversation = Conversation([Turn(say=_SAY, script=[_ANSWER] * _MOST_CALLS)])
    masks = Masks({})
    try:
        return len(playing(play(conversation, config, bot, masks)).turns[0].exchanges)
    except GoldenError as error:
        raise GoldenError(masks.hide_secrets(f"{error}\nNothing was written.")) from None
