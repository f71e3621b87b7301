"""The kinds of bot, with a file for each. To add one, write its `build` and put it in `KINDS`."""

from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from golden.bots import agent, factory, function, method, prompt_toolkit, terminal  # noqa: F401  (it registers patches)
from golden.bots.builder import Bot, Builder, is_async
from golden.conversation.transcript import BotKind
from golden.errors import GoldenError

KINDS = (terminal.build, agent.build, method.build, function.build, factory.build)
"""They are tried in order. Each returns None for a bot that is not of its kind."""
_THREADED = ("threading", "_thread", "flask", "django", "fastapi", "starlette")


async def build(bot: Any, owner: Any, builder: Builder) -> Bot:
    """Build a fresh bot for one conversation. `owner` is the module or class in which it was found, if it was named."""
    for kind in KINDS:
        if built := await kind(bot, owner, builder):
            return built
    raise GoldenError(f"the bot is of type {type(bot).__name__}. Name a method, a function, a factory or an agent.")


def kind_of(bot: Bot, modules: Iterable[object]) -> BotKind:
    """Say how a bot takes its turns, for the probe.

    `modules` are the project's own. What they import tells whether a blocking bot may run on several threads.
    """
    if bot.function is None:
        return "program"
    if isinstance(bot.function, agent.Agent):
        return "agent"
    if is_async(bot.function):
        return "async"
    values = (value for module in modules for value in list(vars(module).values()))
    homes = (
        value.__name__ if isinstance(value, ModuleType) else value.__module__
        for value in values
        if isinstance(value, ModuleType | type | FunctionType)
    )
    return "threaded" if any(str(home).partition(".")[0] in _THREADED for home in homes) else "blocking"
