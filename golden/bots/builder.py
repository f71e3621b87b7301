"""What every kind of bot needs in order to be built and called, whether it is async or blocking."""

import inspect
from annotationlib import Format
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Hashable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import anyio.to_thread

from golden.bots.replies import join_pieces
from golden.clock.timeline import Driver
from golden.errors import GoldenError
from golden.problems import FaultKind
from golden.values import Json, Object


class CannotSay(Exception):
    """The turn asks for something that the bot cannot be given."""

    def __init__(self, kind: FaultKind, **facts: str) -> None:
        self.kind, self.facts = kind, facts


@dataclass
class Delivery:
    """How one turn reaches the bot, and how its reply is listened to."""

    hang_up: int | None = None  # After how many pieces the user stops listening.
    overlaps: bool = False  # If so, a blocking bot is called on a thread.
    pieces: int = 0  # How many were heard.


@dataclass(frozen=True)
class Bot:
    say: Callable[[Json, Object, Delivery], Awaitable[Any]]  # Plays one turn, given its `say` and its `with`.
    printed: Callable[[], str] = lambda: ""  # Gives what a program has printed of its own accord.
    function: object = None  # What takes each turn.


@dataclass(frozen=True)
class Builder:
    driver: Driver
    exits: AsyncExitStack
    options: Object  # The file's `options`.

    async def call(
        self, function: Callable[..., Any], *args: Any, on_loop: bool = False, on_thread: bool = False
    ) -> Any:
        """Call a function of either kind. A blocking one is free to run an event loop of its own."""
        call = partial(function, *args)
        if on_loop or is_async(function):
            result = call()
        elif on_thread:
            result = await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
        else:
            result = await self.driver.call_blocking(call)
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

    def with_options(self, function: Callable[..., Any], *say: str) -> Callable[..., Any]:
        """Bind the file's `options` to a function. Pass `say` if it will get a message and more keywords later."""
        signature = signature_of(function)
        try:
            (signature.bind_partial if say else signature.bind)(*say, **self.options)
        except TypeError as error:
            message = f"`options` do not fit {name_of(function)}: {error}. Correct them, or name a factory."
            raise GoldenError(message) from None
        return partial(function, **self.options)

    def bot_from(self, function: Callable[..., Any]) -> Bot:
        """Make a bot of the function that takes each turn. What it yields is joined into one reply."""

        async def say(said: Json, extra: Object, delivery: Delivery) -> Any:
            try:
                result = await self.call(partial(function, **extra), said, on_thread=delivery.overlaps)
            except TypeError:
                _check_turn(function, extra)
                raise
            if isinstance(result, AsyncIterator):
                pieces = await _listen_async(result, delivery.hang_up)
            elif isinstance(result, Iterator):
                pieces = await self.call(_listen, result, delivery.hang_up, on_thread=delivery.overlaps)
            elif delivery.hang_up is None:
                return result
            else:
                raise CannotSay("nothing_to_hang_up_on")
            delivery.pieces = len(pieces)
            return join_pieces(pieces)

        return Bot(say, function=function)


def _listen(stream: Iterator[Any], most: int | None) -> list[Any]:
    """A user who hangs up closes the stream, as a web server does when its client has gone."""
    pieces = list(islice(stream, most))
    if isinstance(stream, Generator):
        stream.close()
    return pieces


async def _listen_async(stream: AsyncIterator[Any], most: int | None) -> list[Any]:
    pieces: list[Any] = []
    with suppress(StopAsyncIteration):
        while len(pieces) != most:
            pieces.append(await anext(stream))
    if isinstance(stream, AsyncGenerator):
        await stream.aclose()
    return pieces


_signature = partial(inspect.signature, annotation_format=Format.FORWARDREF)  # An annotation may be for mypy alone.
_cached_signature = lru_cache(maxsize=32)(_signature)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return _cached_signature(function) if isinstance(function, Hashable) else _signature(function)
    except ValueError:  # Some built-in functions have none.
        return inspect.signature(lambda say, **options: None)


def _check_turn(function: Callable[..., Any], extra: Object) -> None:
    try:
        _signature(function).bind("say", **extra)
    except TypeError as error:
        raise CannotSay("turn_does_not_fit", reason=str(error)) from None


def is_async(function: Any) -> bool:
    while isinstance(function, partial):
        function = function.func
    candidates = (function, type(function).__call__)
    return any(inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each) for each in candidates)


def name_of(function: Any) -> str:
    return getattr(function, "__qualname__", type(function).__qualname__)
