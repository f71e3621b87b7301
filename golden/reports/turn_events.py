"""What happened between a user's message and the reply, in order: errors, tool calls with their results, and the rest.

A transcript keeps these apart. The model's calls are in its answers, their results are in later requests, and what the
bot did is in `called`. This puts them together from what a file also has, so a play and a recording read alike.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from golden.compare.outcome import Outcome
from golden.compare.requests import joined
from golden.conversation.transcript import Exchange, Message, PlayedTurn
from golden.conversation.types import MCP, Conversation, Script, Step, Stub, Stubs, is_url_stub
from golden.values import Json, Object, fingerprint, same, strings

type EventKind = Literal["injected", "error", "model", "tool", "http", "command", "printed", "state", "timing"]

_NOT_SENT = "No result was sent to the model."
_NOT_KEPT = "Its result is not recorded."


@dataclass
class Event:
    """Something that happened in a turn. Its texts are free of secrets."""

    kind: EventKind
    text: str
    arguments: str = ""
    injected: str | None = None  # The error that a stub gave to this call.
    result: str | None = None
    why_no_result: str | None = None


@dataclass(eq=False)
class _Asked:
    """A tool call that the model made."""

    call: Object
    event: Event
    turn: int
    after_model_calls: int


class TurnEvents:
    """Reads a conversation's turns, in order. An event may get its result as a later turn is read."""

    def __init__(self, outcome: Outcome, conversation: Conversation) -> None:
        self._outcome, self._conversation = outcome, conversation
        self._unanswered: list[_Asked] = []
        self._file_stubs = _copied(conversation.stubs)
        self._script: Script = []
        self._stubs: Stubs = {}

    def read(self, number: int, played: PlayedTurn) -> list[Event]:
        turn = self._conversation.turns[number - 1]
        # Turns that overlap are recorded in the last of them, with their steps numbered on.
        self._script = self._conversation.script or [*(self._script if turn.overlap else ()), *(turn.script or ())]
        self._stubs = (self._stubs if turn.overlap else {}) | _copied(turn.stubs)
        exchanges = [each for each in played.events if isinstance(each, Exchange)] or played.exchanges
        placed: list[tuple[int, Event]] = []  # Each with the number of model calls that had been made.
        asked: list[_Asked] = []
        for exchange, traced in zip(exchanges, played.steps("model"), strict=False):
            self._note_results(exchange.request.messages)
            calls = [self._asked(call, traced) for call in (exchange.answer or {}).get("calls", ())]
            found = [*self._errors(exchange, traced), *self._aside(exchange, played), *(each.event for each in calls)]
            placed += [(traced["call"], event) for event in found]
            asked += calls
            self._unanswered += calls
        placed += self._actions(played, asked)
        return [event for _, event in sorted(placed, key=lambda each: each[0])] + list(self._ending(played))

    def _text(self, value: Json) -> str:
        return as_text(self._outcome.masks.hide_secrets(value))

    def _asked(self, call: Object, traced: Object) -> _Asked:
        why = None if call["tool"] in self._outcome.transcript.output_tools else _NOT_SENT
        event = Event("tool", self._text(call["tool"]), self._text(call.get("args")), why_no_result=why)
        return _Asked(call, event, traced["turn"], traced["call"])

    def _note_results(self, messages: list[Message]) -> None:
        """Give the model's calls the results with which this request ends."""
        if not self._unanswered:
            return
        results: list[Message] = []
        for message in (each for each in reversed(messages) if isinstance(each, dict)):
            if "assistant" in message:
                calls = message.get("calls")
                for position, result in enumerate(reversed(results), 1):
                    self._note_result(result, calls if isinstance(calls, list) else [], position)
                return
            if "result" in message and "back" not in message:
                results.append(message)

    def _note_result(self, result: Message, calls: list[Json], position: int) -> None:
        number = result.get("call", position)
        call = next((each for n, each in enumerate(calls, 1) if n == number and isinstance(each, dict)), {})
        waiting = [each for each in self._unanswered if each.call["tool"] == result.get("tool")]
        exact = [each for each in waiting if same(each.call.get("args"), call.get("args"))]
        if found := max(exact or waiting, key=lambda each: (each.turn, each.after_model_calls), default=None):
            self._unanswered.remove(found)
            found.event.result = self._text(joined(result["result"]))

    def _errors(self, exchange: Exchange, traced: Object) -> Iterator[Event]:
        steps = (self._script[number - 1] for number in exchange.steps if number <= len(self._script))
        errors = [step.error for step in steps if isinstance(step, Step) and step.error is not None]
        injected = ", then ".join(f"HTTP {error}" if isinstance(error, int) else error for error in errors)
        call, attempts = f"model call {traced['call']}", traced.get("attempts", 0)  # A file does not count them.
        if traced.get("error") == "BadRequest" and not injected and not self._outcome.is_live:
            yield Event("error", f"{call} was refused")
        elif "error" in traced:
            tries = f", after {attempts} attempts" if attempts > 1 else ""
            yield Event("injected" if injected else "error", f"{call} failed: {injected or traced['error']}{tries}")
        elif injected:
            retry = f"attempt {attempts}" if attempts else "a retry"
            yield Event("injected", f"{call} failed: {injected}, and {retry} got through")
        elif attempts > 1:
            yield Event("error", f"{call} got through at attempt {attempts}")

    def _aside(self, exchange: Exchange, played: PlayedTurn) -> Iterator[Event]:
        """Yield what the model said, unless the reply has it."""
        said = joined((exchange.answer or {}).get("assistant"))
        if said and isinstance(said, str) and not any(said.strip() in text for text in strings(played.reply)):
            yield Event("model", self._text(said))

    def _actions(self, played: PlayedTurn, asked: list[_Asked]) -> Iterator[tuple[int, Event]]:
        """Yield an event for each entry of `called`, with the number of model calls that came before it.

        An entry that ran for one of the model's calls only adds its stub to that call's event. The numbers follow the
        rule by which `player/events.py` writes `after_model_calls`.
        """
        position = min(1, len(played.exchanges))
        for entry in (each for each in played.called if isinstance(each, dict)):
            if (match := self._asked_for(entry, asked)) is not None:
                asked.remove(match)
                position, event = match.after_model_calls, match.event
            elif (action := self._action(entry)) is not None:
                event = action
            else:
                continue
            position = given if isinstance(given := entry.get("after_model_calls"), int) else position
            self._add_stub(event, entry)
            if match is None:
                yield len(played.exchanges) if event.kind == "printed" else position, event

    def _asked_for(self, entry: Object, asked: list[_Asked]) -> _Asked | None:
        """Find the model's call that a watched tool ran for. The model may know the tool by another name."""
        watched = self._outcome.transcript.watched
        name = str(entry.get("tool"))
        named = [
            each
            for each in asked
            if name in (watched.get(each.call["tool"]), each.call["tool"], MCP + each.call["tool"])
        ]
        alike = [each for each in named or asked if entry.get("args") and same(each.call.get("args"), entry["args"])]
        return next(iter(alike or named), None) if named or not watched else None

    def _action(self, entry: Object) -> Event | None:
        kinds: tuple[EventKind, ...] = ("tool", "http", "command", "printed")
        if not (kind := next((each for each in kinds if each in entry), None)):
            return None
        rest = {key: value for key, value in entry.items() if key not in (kind, "after_model_calls")}
        arguments = entry.get("args") if kind == "tool" else rest
        subject = entry[kind] if isinstance(entry[kind], str) else {kind: entry[kind]}
        why = None if kind == "printed" else _NOT_KEPT
        return Event(kind, self._text(subject), self._text(arguments) if arguments else "", why_no_result=why)

    def _add_stub(self, event: Event, entry: Object) -> None:
        """Give a call its stub's error, or its stub's result if no request has given it one."""
        stub = _take(self._stubs, entry) or _take(self._file_stubs, entry)
        if stub and stub.error is not None:
            event.injected = f"HTTP {stub.error}" if isinstance(stub.error, int) else self._text(stub.error)
            event.why_no_result = None
        elif stub and event.result is None:
            event.result = (f"HTTP {stub.status}: " if stub.status else "") + self._text(stub.returns)

    def _ending(self, played: PlayedTurn) -> Iterator[Event]:
        yield from (Event("state", self._text(change)) for change in played.changed)
        yield from (Event("timing", self._text(f"{name} after {time}")) for name, time in played.timing.items())
        if played.raised:
            yield Event("error", self._text(f"the bot raised {played.raised[0]}"))


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _copied(stubs: Stubs) -> Stubs:
    return {key: [*value] if isinstance(value, list) else value for key, value in stubs.items()}


def _take(stubs: Stubs, entry: Object) -> Stub | None:
    """Find the stub that answered an entry of `called`. One of a list is taken out of it."""
    found = next((value for key, value in stubs.items() if _is_for(key, entry)), None)
    if not isinstance(found, list):
        return found
    text = "\n".join([*strings(entry), fingerprint(entry)])
    return next((found.pop(n) for n, stub in enumerate(found) if stub.when is None or stub.when in text), None)


def _is_for(key: str, entry: Object) -> bool:
    if not is_url_stub(key):
        return key == entry.get("tool")
    pattern = ".*".join(map(re.escape, " ".join(key.rstrip("/").split(None, 1)).split("*")))
    return bool(re.fullmatch(pattern + r"/?(\?.*)?", str(entry.get("http")), re.IGNORECASE))
