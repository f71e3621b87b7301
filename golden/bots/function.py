"""A function that takes the message. It is called once for each turn."""

from typing import Any

from golden.bots.builder import Bot, Builder, signature_of


async def build(bot: Any, owner: Any, builder: Builder) -> Bot | None:
    if not callable(bot) or isinstance(bot, type):
        return None
    needed = (p for p in signature_of(bot).parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    if all(p.default is not p.empty or p.name in builder.options for p in needed):
        return None  # It needs no message, so it is a factory.
    return builder.bot_from(builder.with_options(bot, "say"))
