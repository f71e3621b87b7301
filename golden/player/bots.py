"""The kinds of bot, and how each is built for a conversation and called for a turn."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from golden.clock.timeline import Driver
from golden.errors import GoldenError
from golden.player.agents import as_agent
from golden.player.replies import join_pieces
from golden.player.terminal import CannotSay, Program
from golden.values import Json, Object


@dataclass(frozen=True)
class Bot:
    say: Callable[[Json, Object], Awaitable[Any]]
    """Plays one turn, given its `say` and its `with`."""
    printed: Callable[[], str] = str
    """What it has printed of its own accord."""


@dataclass(frozen=True)
class Workshop:
    """What building a bot needs."""

    driver: Driver
    exits: AsyncExitStack
    options: Object

    async def call(self, function: Callable[..., Any], *args: Any, on_loop: bool = False) -> Any:
        """Call a function of either kind. A blocking one is free to run an event loop of its own."""
        call = partial(function, *args)
        result = call() if on_loop or _is_async(function) else await self.driver.call_blocking(call)
        return await result if inspect.isawaitable(result) else result

    async def enter(self, thing: Any, *, on_loop: bool = False) -> Any:
        """Enter it if it is a context manager, and leave it when the conversation ends."""
        if isinstance(thing, AbstractAsyncContextManager):
            return await self.exits.enter_async_context(thing)
        if not isinstance(thing, AbstractContextManager):
            return thing
        entered = await self.call(thing.__enter__, on_loop=on_loop)
        self.exits.push_async_callback(self.call, thing.__exit__, None, None, None, on_loop=on_loop)
        return entered

    def turns(self, function: Callable[..., Any]) -> Bot:
        async def say(said: Json, extra: Object) -> Any:
            try:
                result = await self.call(partial(function, **extra), said)
            except TypeError:
                _check_turn(function, extra)
                raise
            if isinstance(result, AsyncIterator):
                return join_pieces([piece async for piece in result])
            return join_pieces(await self.call(list, result)) if isinstance(result, Iterator) else result

        return Bot(say)


async def build(found: list[Any], shop: Workshop) -> Bot:
    """`found` is the bot, after whatever it is an attribute of."""
    *owners, bot = found
    if isinstance(bot, Program):
        return await _program(bot, shop)
    if agent := as_agent(bot):
        return shop.turns(agent.afresh(shop.options))
    if not callable(bot):
        raise GoldenError(f"the bot is of type {type(bot).__name__}. Name a method, a function, a factory or an agent.")
    if method := _as_method(owners[-1] if owners else None, bot):
        return await _method(*method, shop)
    if not isinstance(bot, type) and any(name not in shop.options for name in _required(bot)):
        _check_options(bot, shop.options, "say")
        return shop.turns(partial(bot, **shop.options))
    return await _factory(bot, shop)


async def _program(program: Program, shop: Workshop) -> Bot:
    async def say(said: Json, extra: Object) -> Any:
        if extra:
            raise CannotSay("program_given_keywords")
        return await shop.call(program.say, said)

    if shop.options:
        raise GoldenError("a program takes no `options`. Put its arguments after its name in [tool.golden].")
    await shop.enter(program.running())
    return Bot(say, program.printed)


async def _method(kind: type, name: str, shop: Workshop) -> Bot:
    _check_options(kind, shop.options)
    on_loop = _is_async(inspect.unwrap(getattr(kind, name)))  # Its constructor may then start tasks.
    instance = await shop.call(partial(kind, **shop.options), on_loop=on_loop)
    await shop.enter(instance, on_loop=on_loop)
    return shop.turns(getattr(instance, name))


async def _factory(factory: Callable[..., Any], shop: Workshop) -> Bot:
    _check_options(factory, shop.options)
    on_loop = isinstance(factory, type) and _is_async(factory.__call__)
    made = await shop.call(partial(factory, **shop.options), on_loop=on_loop)
    if not as_agent(made):
        made = await shop.enter(made, on_loop=on_loop)
    if agent := as_agent(made):
        return shop.turns(agent.afresh({}))
    if not callable(made):
        raise GoldenError(
            f"{_name(factory)} needs no message, so it was called as a factory, but the {type(made).__name__} that it "
            "gave cannot be called. Name a method, as in 'module:Class.method', or return the function for a turn. "
            "If it is a loop that reads the terminal, name its file, as in 'chat.py'."
        )
    return shop.turns(made)


def _as_method(owner: Any, bot: Any) -> tuple[type, str] | None:
    """The class and the method's name, if the bot is a method that needs an instance."""
    if owner is None and inspect.isfunction(bot):
        owner = _class_of(bot)
    if not isinstance(owner, type) or isinstance(bot, type) or inspect.ismethod(bot):
        return None
    for base in owner.__mro__:
        for name, value in vars(base).items():
            if value is bot:  # A static method is held in a wrapper, so it is not found.
                return owner, name
    return None


@lru_cache(maxsize=32)
def _class_of(function: Any) -> type | None:
    """A function does not know its class, and one defined in a test cannot be looked up by name."""
    path = function.__qualname__.rpartition(".")[0]
    if not path or path.endswith("<locals>"):
        return None
    for kind in _subclasses(object):
        if kind.__qualname__ == path and any(value is function for value in vars(kind).values()):
            if any(getattr(heir, function.__name__, None) is function for heir in _subclasses(kind)):
                raise GoldenError(
                    f"{_name(function)} is inherited by other classes, so which to build is not clear. "
                    "Name it as 'module:Class.method', or pass a factory."
                )
            return kind
    return None


def _subclasses(kind: type) -> list[type]:
    found: list[type] = type.__subclasses__(kind)
    for each in found:
        found += type.__subclasses__(each)
    return found


@lru_cache(maxsize=32)
def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function)


def _signature_of(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return _signature(function) if isinstance(function, Hashable) else inspect.signature(function)
    except ValueError:  # Some built-in functions have none.
        return inspect.signature(lambda say, **options: None)


def _required(function: Callable[..., Any]) -> list[str]:
    parameters = _signature_of(function).parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _check_options(function: Callable[..., Any], options: Object, *say: str) -> None:
    signature = _signature_of(function)
    try:
        (signature.bind_partial if say else signature.bind)(*say, **options)  # A turn's `with` may give the rest.
    except TypeError as error:
        raise GoldenError(
            f"`options` do not fit {_name(function)}: {error}. Correct them, or name a factory."
        ) from None


def _check_turn(function: Callable[..., Any], extra: Object) -> None:
    try:
        inspect.signature(function).bind("say", **extra)
    except TypeError as error:
        raise CannotSay("turn_does_not_fit", reason=str(error)) from None


def _is_async(function: Any) -> bool:
    while isinstance(function, partial):
        function = function.func
    candidates = (function, type(function).__call__)
    return any(inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each) for each in candidates)


def _name(function: Any) -> str:
    return getattr(function, "__qualname__", type(function).__qualname__)
