"""The kinds of bot, with a file for each. To add one, write its `build` and put it in `KINDS`."""

from typing import Any

from golden.bots import agent, factory, function, method, terminal
from golden.bots.builder import Bot, Builder
from golden.errors import GoldenError

KINDS = (terminal.build, agent.build, method.build, function.build, factory.build)
"""They are tried in order. Each returns None for a bot that is not of its kind."""


async def build(bot: Any, owner: Any, builder: Builder) -> Bot:
    """Build a fresh bot for one conversation. `owner` is the module or class in which it was found, if it was named."""
    for kind in KINDS:
        if built := await kind(bot, owner, builder):
            return built
    raise GoldenError(f"the bot is of type {type(bot).__name__}. Name a method, a function, a factory or an agent.")
