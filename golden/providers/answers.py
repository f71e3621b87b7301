"""Decides what a step of the script does, for a play and for `golden show` alike, before any wire format."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from msgspec import UNSET

from golden import errors
from golden.conversation.times import seconds
from golden.conversation.transcript import Message, Request
from golden.conversation.types import Step, StopReason, Usage
from golden.providers import messages
from golden.values import Json, Object, to_bytes

_ERRORS: dict[str, tuple[int, type[errors.ModelError], str]] = {
    "ServerError": (500, errors.ServerError, "The server had an error while processing the request."),
    "RateLimit": (429, errors.RateLimit, "Rate limit reached."),
    "Overloaded": (503, errors.Overloaded, "The model is overloaded."),
    "AuthError": (401, errors.AuthError, "The API key is not valid."),
    "BadRequest": (400, errors.BadRequest, "The request is not valid."),
    "ContextTooLong": (400, errors.ContextTooLong, "The prompt is too long for this model's maximum context length."),
    "Timeout": (0, errors.Timeout, "The request timed out."),
    "ConnectionError": (0, errors.ConnectionError, "The connection failed."),
}
_BY_STATUS = {401: "AuthError", 403: "AuthError", 429: "RateLimit", 503: "Overloaded", 529: "Overloaded"}


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    args: Object | str

    @property
    def arguments(self) -> str:
        """The arguments as JSON text."""
        return self.args if isinstance(self.args, str) else json.dumps(self.args, ensure_ascii=False)


@dataclass(frozen=True)
class Answer:
    """One answer of the scripted model."""

    text: str
    tool_calls: list[ToolCall]
    stop_reason: StopReason
    usage: Usage
    thinking: str | None = None
    number: int = 0  # Which of the play's answers this is, to make ids from.
    chunking: int | list[str] | None = None
    step: Step | None = field(default=None, repr=False)

    @property
    def is_null(self) -> bool:
        """Whether it has no content at all, which some providers tell apart from empty text."""
        return bool(self.step and self.step.said is self.step.refusal is None and self.step.json is UNSET)

    @property
    def has_text(self) -> bool:
        """Whether a response has a part for its text. Empty text gets one, unless the answer is null or makes calls."""
        return bool(self.text) or not (self.tool_calls or self.is_null)

    def pieces(self, text: str) -> list[str]:
        """Split a text of the response for streaming. It may be one of several blocks that a real answer had."""
        return self.chunks if text == self.text else _words(text)

    @property
    def chunks(self) -> list[str]:
        """The text as it streams: a word at a time, unless the step says otherwise."""
        if isinstance(self.chunking, list):
            return self.chunking
        if self.chunking is None:
            return _words(self.text)
        size, count = len(self.text), min(self.chunking, len(self.text))
        return [self.text[size * n // count : size * (n + 1) // count] for n in range(count)]

    def quoted(self) -> Message:
        """Return the message that a request holds if the bot sends this answer back unchanged."""
        calls = [messages.call(call.name, call.args) for call in self.tool_calls]
        return messages.assistant(messages.lines(self.text), calls, self.thinking)


@dataclass(frozen=True)
class Failure:
    name: str
    status: int  # 0 if no response came.
    message: str
    retry_after: float | None = None
    by_name: bool = True  # The script gave a name, so a provider may choose its own status for it.
    code: str | None = None
    param: str | None = None

    def exception(self) -> errors.ModelError:
        return _ERRORS[self.name][1](self.message, status=self.status or None, retry_after=self.retry_after)


class StepResult(NamedTuple):
    """What comes of one attempt at a call. With both an answer and a failure, the answer breaks off in mid-stream."""

    answer: Answer | None
    failure: Failure | None
    delay: float = 0


class StepRunner:
    """Runs the steps of one conversation, and numbers their answers and tool calls."""

    def __init__(self) -> None:
        self._numbers, self.call_ids = count(1), count(1)

    def run(self, step: Step, request: Request, *, timeout: Json, streams: bool, forced_tool: str | None) -> StepResult:
        delay = seconds(step.latency)
        if isinstance(timeout, int | float) and delay > timeout:
            return StepResult(None, failure("Timeout"), timeout)
        error = None if step.error is None else failure(step.error, step.retry_after)
        if error and (step.said is None or not streams):
            return StepResult(None, error, delay)
        return StepResult(answer(step, request, next(self._numbers), self.call_ids, forced_tool), error, delay)


def failure(error: str | int, retry_after: float | str | None = None) -> Failure:
    name = error if isinstance(error, str) else _BY_STATUS.get(error, "ServerError" if error >= 500 else "BadRequest")
    status, _, message = _ERRORS[name]
    delay = None if retry_after is None else seconds(retry_after)
    return Failure(name, status if isinstance(error, str) else error, message, delay, isinstance(error, str))


def answer(step: Step, request: Request, number: int, ids: Iterator[int], forced_tool: str | None) -> Answer:
    text = step.said or step.refusal or ""
    tools = step.calls(forced_tool)
    if step.json is not UNSET and not tools:
        text = json.dumps(step.json, ensure_ascii=False)
    calls = [ToolCall(f"call_{next(ids)}", tool.tool, deepcopy(tool.args)) for tool in tools]
    stop: StopReason = step.stop or ("refusal" if step.refusal is not None else "tool_use" if calls else "end_turn")
    usage = step.usage or Usage(tokens_in(request), count_tokens([text, *(call.args for call in calls)]))
    return Answer(text, calls, stop, usage, step.thinking, number, step.chunks, step)


def fragments(arguments: Json) -> list[str]:
    """Return a call's arguments as they stream: in two pieces, so that a bot must join them as it would live."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def likeliest(piece: str, count: int) -> list[tuple[str, float]]:
    """Make up tokens with their log probabilities. The model is all but sure of the first, which is the piece."""
    return [(f"<other{rank}>", -10.0 * rank) if rank else (piece, -0.0001) for rank in range(count)]


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def tokens_in(request: Request) -> int:
    return count_tokens([request.prompt, request.messages])


def count_tokens(value: Json) -> int:
    """Estimate tokens as one for every four bytes, which is the same on every machine."""
    return max(len(to_bytes(value)) // 4, 1)
