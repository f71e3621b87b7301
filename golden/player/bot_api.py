"""`golden.current()` and `golden.span()`: what a bot may ask of the play that it is in.

Nothing here holds a play, so a bot may keep `current().model` from one conversation to the next.
"""

import time
from collections.abc import AsyncIterator, Coroutine, Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import anyio

from golden.bots.arguments import Describer
from golden.bots.replies import NotJson, to_json
from golden.clock import call_order
from golden.errors import GoldenError
from golden.player.scripted_model import Attempt
from golden.providers import openai_chat
from golden.providers.answers import Answer, StepResult
from golden.providers.wire import WireRequest
from golden.state import current_play, scope

if TYPE_CHECKING:
    from golden.player.play import Play

_OWN_STEPS = ("model", "tool", "wait", "reply")


class Model:
    """The scripted model. Messages and settings are recorded as Chat Completions has them, or else as they are."""

    async def complete(self, messages: Iterable[Any], **settings: Any) -> Answer:
        """Take the next step: return its answer, or raise its error."""
        await call_order.wait_async()
        result = _attempt(messages, settings, stream=False)
        await anyio.sleep(result.delay)
        return _answer(result)

    def complete_sync(self, messages: Iterable[Any], **settings: Any) -> Answer:
        call_order.wait()
        result = _attempt(messages, settings, stream=False)
        if result.delay:
            time.sleep(result.delay)
        return _answer(result)

    async def stream(self, messages: Iterable[Any], **settings: Any) -> AsyncIterator[str]:
        """Take the next step, and yield its text in pieces."""
        await call_order.wait_async()
        result = _attempt(messages, settings, stream=True)
        await anyio.sleep(result.delay)
        for piece in result.answer.chunks if result.answer else ():
            yield piece
        _answer(result)


class PlayClock:
    """The play's clock, for a bot that is handed one. `time` and `datetime` read the same."""

    def now(self) -> datetime:
        return datetime.now(UTC)

    def time(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> Coroutine[Any, Any, None]:
        return anyio.sleep(seconds)  # If it were awaited in this module, it would count as a scripted latency.


class PlayInterface:
    model = Model()
    clock = PlayClock()

    def send(self, value: Any) -> None:
        """Answer through a channel. The turn's reply is the list of all that was sent and returned."""
        recorder = _play().recorder
        recorder.sent.append(recorder.convert_reply(value))
        recorder.note("message")


def current() -> PlayInterface:
    """Return the model, clock and channel of the conversation that is being played."""
    _play()
    return PlayInterface()


def span(name: str, /, **data: Any) -> None:
    """Add a step to the trace. Outside a play it does nothing."""
    if scope.get().play and (play := current_play()):
        if name in _OWN_STEPS:
            play.recorder.report("reserved_span", name=name)
        else:
            data = Describer().describe(data)
            play.recorder.trace(play.recorder.hide(name), **play.recorder.hide(data))


def _play() -> Play:
    if play := current_play():
        return play
    raise GoldenError("golden.current() works only inside a play. Call it from a bot that `check` is playing.")


def _attempt(messages: Iterable[Any], settings: dict[str, Any], *, stream: bool) -> StepResult:
    play = _play()
    listed = [{"role": "user", "content": messages}] if isinstance(messages, str) else list(messages)
    if isinstance(settings.get("system"), str):
        listed.insert(0, {"role": "system", "content": settings.pop("system")})
    try:
        body = to_json(settings | {"messages": listed, "stream": stream})
    except NotJson as error:
        play.recorder.report("request_not_json", found=str(error))
        raise GoldenError("this model call cannot be stored as JSON.") from None
    result = play.model.attempt(Attempt(openai_chat, WireRequest("", body), settings.get("timeout")))
    assert isinstance(result, StepResult)  # Only a call over HTTP can be forwarded.
    return result


def _answer(result: StepResult) -> Answer:
    if result.failure:
        raise result.failure.exception()
    assert result.answer
    return result.answer
