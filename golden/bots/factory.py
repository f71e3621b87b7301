"""A function or class that needs no message. It is called once for each conversation, and gives the bot."""

from typing import Any

from golden.bots.agent import as_agent
from golden.bots.builder import Bot, Builder, is_async, name_of
from golden.errors import GoldenError


async def build(bot: Any, owner: Any, builder: Builder) -> Bot | None:
    if not callable(bot):
        return None
    on_loop = isinstance(bot, type) and is_async(bot.__call__)
    made = await builder.call(builder.with_options(bot), on_loop=on_loop)
    if not as_agent(made):
        made = await builder.enter(made, on_loop=on_loop)
    if agent := as_agent(made):
        return agent.as_bot(builder, {})
    if not callable(made):
        raise GoldenError(
            f"{name_of(bot)} needs no message, so it was called as a factory, but the {type(made).__name__} that it "
            "gave cannot be called. Name a method, as in 'module:Class.method', or return the function for a turn. "
            "If it is a loop that reads the terminal, name its file, as in 'chat.py'."
        )
    return builder.bot_from(made)
