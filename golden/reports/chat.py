"""A conversation as a chat: what was said, what happened on the way, and what came back."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import UNSET

from golden.compare.differences import Absent, Difference
from golden.compare.outcome import Outcome, by_turn
from golden.compare.requests import joined
from golden.conversation.transcript import PlayedTurn, Request
from golden.reports.styles import Styled, plain
from golden.reports.summary import name_of
from golden.reports.text import describe, printable
from golden.values import Json


class ChatTurn(NamedTuple):
    """One turn as a report shows it. All its text is free of secrets and safe to print."""

    number: int
    wait: str | None
    say: str | None
    events: list[tuple[str, str]]  # Each a "tool", "state", "timing" or "error", and its text.
    before: str | None  # The recorded reply, if it was another.
    reply: str | None
    problems: list[Styled]
    requests: list[str]


def chat_turns(outcome: Outcome, *, in_full: bool) -> Iterator[ChatTurn]:
    """Yield each turn. Unless `in_full`, a request leaves out what it shares with the one before."""

    def text(value: Json) -> str:
        return printable(_as_text(outcome.masks.hide_secrets(value)))

    found = by_turn(outcome.problems + outcome.changes)
    previous, played_turns = None, iter(outcome.transcript.turns)
    for number, turn in enumerate(outcome.file.conversation.turns if outcome.file else (), 1):
        played = next(played_turns, PlayedTurn())
        problems = found[number]
        replies = [each for each in problems if isinstance(each, Difference) and each.kind == "reply"]
        requests = []
        for exchange in played.exchanges:
            requests.append(text("\n".join(_request(exchange.request, exchange.answer, previous))))
            previous = None if in_full else exchange.request
        yield ChatTurn(
            number,
            None if turn.wait is None else text(turn.wait if isinstance(turn.wait, str) else f"{turn.wait:g}s"),
            None if turn.say is UNSET else text(turn.say),
            [(kind, text(event)) for kind, event in _events(played)],
            next((text(each.expected) for each in replies if not isinstance(each.expected, Absent)), None),
            None if played.reply is UNSET or (played.raised and not played.reply) else text(played.reply),
            [describe(outcome, each, None, written=bool(outcome.changes)) for each in problems if each not in replies],
            requests,
        )


def as_text(outcome: Outcome, *, requests: bool) -> Iterator[str]:
    name = outcome.masks.hide_secrets(outcome.file.conversation.name if outcome.file else "")
    yield printable(f"{name_of(outcome)}: {name}".removesuffix(": "))
    for turn in chat_turns(outcome, in_full=True):
        yield f"\nturn {turn.number}"
        rows = [("wait", turn.wait), ("user", turn.say)]
        rows += [(f"request {n}", request) for n, request in enumerate(turn.requests, 1) if requests]
        rows += [*turn.events, ("was", turn.before), ("now" if turn.before is not None else "bot", turn.reply)]
        rows += [("problem", plain(problem)) for problem in turn.problems]
        for label, content in rows:
            if content is not None:
                yield f"  {label + ':':<11}" + content.replace("\n", "\n" + " " * 13)


def _events(played: PlayedTurn) -> Iterator[tuple[str, str]]:
    asked = [call for exchange in played.exchanges for call in (exchange.answer or {}).get("calls", ())]
    names = [call["tool"] for call in asked]
    for call in asked + [each for each in played.called if isinstance(each, dict) and each.get("tool") not in names]:
        if "tool" in call:
            yield "tool", f"{call['tool']} {_as_text(call.get('args'))}"
        elif "http" in call:
            yield "tool", _as_text(call["http"])
        elif "command" in call or "printed" in call:
            yield "tool", _as_text(call)
    yield from (("state", _as_text(change)) for change in played.changed)
    yield from (("timing", f"{name} after {time}") for name, time in played.timing.items())
    for step in played.steps("model"):
        if "error" in step:
            yield "error", f"model call {step['call']} failed: {step['error']}"
        elif step.get("attempts", 1) > 1:
            yield "error", f"model call {step['call']} got through at attempt {step['attempts']}"
    if played.raised:
        yield "error", f"the bot raised {played.raised[0]}"


def _request(request: Request, answer: Json, previous: Request | None) -> Iterator[str]:
    if previous and previous.prompt == request.prompt:
        yield "(the same prompt)"
    else:
        for key, value in request.prompt.items():
            if key == "tools" and isinstance(value, list):
                yield from (_row("tool", tool) for tool in value)
            else:
                yield _row(key, value)
    messages = request.messages
    if previous and (shared := len(previous.messages)) and messages[:shared] == previous.messages:
        yield f"(the {shared} messages of the request before)"
        messages = messages[shared:]
    for message in messages:
        yield from _message(message)
    if answer:
        yield from (f"-> {row}" for row in _message(answer))


def _message(message: Json) -> Iterator[str]:
    if not isinstance(message, dict):
        yield _as_text(message)
    elif "result" in message:
        yield _row(f"result of {message.get('tool')}", message["result"])
        yield from (_row(key, value) for key, value in message.items() if key not in ("tool", "result"))
    else:
        yield from (_row(key, value) for key, value in message.items() if value != "" or len(message) == 1)


def _row(label: str, value: Json) -> str:
    return f"{label}: " + _as_text(joined(value)).replace("\n", "\n  ")


def _as_text(value: Json) -> str:
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
