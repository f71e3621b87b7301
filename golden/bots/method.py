"""A method that needs an instance. The class is built anew for each conversation."""

import inspect
from functools import lru_cache
from typing import Any

from golden.bots.builder import Bot, Builder, is_async, name_of
from golden.errors import GoldenError


async def build(bot: Any, owner: Any, builder: Builder) -> Bot | None:
    if not callable(bot) or isinstance(bot, type) or inspect.ismethod(bot):
        return None
    kind: Any = _class_of(bot) if owner is None and inspect.isfunction(bot) else owner
    bases = kind.__mro__ if isinstance(kind, type) else ()
    # A static method is held in a wrapper, so it is not found.
    if not (name := next((name for base in bases for name, value in vars(base).items() if value is bot), None)):
        return None
    on_loop = is_async(inspect.unwrap(getattr(kind, name)))  # Its constructor may then start tasks.
    instance = await builder.call(builder.with_options(kind), on_loop=on_loop)
    await builder.enter(instance, on_loop=on_loop)
    return builder.bot_from(getattr(instance, name))


@lru_cache(maxsize=32)
def _class_of(function: Any) -> type | None:
    """Find a method's class by searching all classes, since one defined in a test has no importable name."""
    path = function.__qualname__.rpartition(".")[0]
    if not path or path.endswith("<locals>"):
        return None
    for kind in _subclasses(object):
        if kind.__qualname__ == path and any(value is function for value in vars(kind).values()):
            if any(getattr(heir, function.__name__, None) is function for heir in _subclasses(kind)):
                raise GoldenError(
                    f"{name_of(function)} is inherited by other classes, so which to build is not clear. "
                    "Name it as 'module:Class.method', or pass a factory."
                )
            return kind
    return None


def _subclasses(kind: type) -> list[type]:
    found: list[type] = type.__subclasses__(kind)
    for each in found:
        found += type.__subclasses__(each)
    return found
