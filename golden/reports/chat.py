"""A conversation as a chat: what was said, what happened on the way, and what came back.

A `Chat` is plain data, and free of secrets. The page and `golden show` each make its text safe in their own way.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from msgspec import UNSET

from golden.compare.differences import Absent, Difference, Problem
from golden.compare.outcome import Outcome, by_turn
from golden.compare.requests import joined
from golden.conversation.transcript import Exchange, Message, PlayedTurn, Prompt
from golden.conversation.types import Turn
from golden.masking.masks import Masks
from golden.reports import turn_events
from golden.reports.page_text import look_alike
from golden.reports.shortening import count
from golden.reports.styles import Styled, plain
from golden.reports.summary import name_of
from golden.reports.text import describe, describe_error, printable
from golden.reports.turn_events import Event, TurnEvents
from golden.values import Json

type TurnStatus = Literal["not played", "not finished", "not recorded", "newly recorded", "new turn"]
type FileChange = Literal["new", "renamed", "deleted"]
type Row = tuple[str, str]  # A label and its text.

_FILE_CHANGES: dict[str, FileChange] = {
    "file_added": "new",
    "renamed": "renamed",
    "file_removed": "deleted",
    "rules_removed": "deleted",
}
_RECENT = 8  # How many earlier requests are searched for a shared history, since side calls may come in between.


class ChatPrompt(NamedTuple):
    number: int
    rows: list[Row]


class ChatRequest(NamedTuple):
    prompt: ChatPrompt
    is_first_use: bool  # Whether it is the first request with this prompt.
    messages: list[Row]
    answer: list[Row]


class ChatTurn(NamedTuple):
    number: int
    status: TurnStatus | None
    wait: str | None
    say: str | None
    manner: list[str]  # How it was said: with what, over the turn before, and so on.
    events: list[Event]
    before: str | None  # The recorded reply, if it was another or the turn was not played.
    reply: str | None
    problems: list[Styled]  # All but a changed reply that `before` and `reply` show well enough.
    requests: list[ChatRequest]


class Chat(NamedTuple):
    name: str
    turns: list[ChatTurn]
    problems: list[Styled]  # Those that belong to no turn.
    file_change: FileChange | None
    old_path: str | None


def chat_of(outcome: Outcome, *, in_full: bool = False) -> Chat:
    """Make the chat of an outcome. Unless `in_full`, a request leaves out messages that an earlier one had."""
    found = by_turn(outcome.problems + outcome.changes)
    problems = [describe_error(outcome)] if outcome.error else _described(outcome, found[None])
    change = next((_FILE_CHANGES[each.kind] for each in found[None] if each.kind in _FILE_CHANGES), None)
    moves = (each.expected for each in found[None] if isinstance(each, Difference) and each.kind == "renamed")
    name = outcome.masks.hide_secrets(outcome.file.conversation.name) if outcome.file else ""
    return Chat(name, list(_turns(outcome, found, in_full)), [*problems], change, next(moves, None))


def as_text(outcome: Outcome, *, requests: bool) -> Iterator[str]:
    chat = chat_of(outcome, in_full=requests)
    yield printable(f"{name_of(outcome)}: {chat.name}".removesuffix(": "))
    for turn in chat.turns:
        yield f"\nturn {turn.number}" + (f" ({turn.status})" if turn.status else "")
        rows = [("wait", turn.wait), ("user", turn.say)]
        rows += [(f"request {n}", _request_text(each)) for n, each in enumerate(turn.requests, 1) if requests]
        for event in turn.events:
            rows += [(event.kind, f"{event.text} {event.arguments}".rstrip())]
            rows += [("injected", event.injected), ("result", event.result)]
        rows += [("was", turn.before), ("now" if turn.before is not None else "bot", turn.reply)]
        rows += [("problem", plain(problem)) for problem in turn.problems]
        for label, content in rows:
            if content is not None:
                yield f"  {label + ':':<11}" + printable(content).replace("\n", "\n" + " " * 13)


def _turns(outcome: Outcome, found: dict[int | None, list[Problem]], in_full: bool) -> Iterator[ChatTurn]:
    if outcome.file is None:
        return
    conversation, masks = outcome.file.conversation, outcome.masks
    events, requests = TurnEvents(outcome, conversation), _Requests(masks, in_full)
    played_turns = iter(outcome.transcript.turns)
    for number, turn in enumerate(conversation.turns, 1):
        played, problems = next(played_turns, None), found[number]
        status = _status(outcome, turn, played, problems)
        changed = next((each for each in problems if isinstance(each, Difference) and _is_reply(each)), None)
        before = changed.expected if changed else UNSET if played else turn.reply
        played = played or PlayedTurn()
        has_no_reply = not played.reply and bool(played.raised or not played.finished)
        yield ChatTurn(
            number,
            status,
            wait=turn.wait if turn.wait is None or isinstance(turn.wait, str) else f"{turn.wait:g}s",
            say=_bubble(masks, turn.say),
            manner=list(_manner(masks, turn)),
            events=events.read(number, played),
            before=_bubble(masks, before),
            reply=None if has_no_reply else _bubble(masks, played.reply),
            problems=_described(outcome, [each for each in problems if each is not changed or _is_subtle(changed)]),
            requests=[requests.read(each, number, n) for n, each in enumerate(played.exchanges, 1)],
        )


def _status(outcome: Outcome, turn: Turn, played: PlayedTurn | None, problems: list[Problem]) -> TurnStatus | None:
    if played is None:
        return "not played"
    if not played.finished:
        return "not finished"
    if outcome.changes and any(isinstance(each, Difference) and each.is_new for each in problems):
        return "newly recorded"
    if turn.say is not UNSET and turn.reply is UNSET and not outcome.is_live:
        return "not recorded"
    return "new turn" if any(each.kind == "new_turn" for each in problems) else None


def _manner(masks: Masks, turn: Turn) -> Iterator[str]:
    if turn.with_:
        yield f"with {_text(masks, turn.with_)}"
    if turn.overlap:
        yield "said before the last turn was answered"
    if turn.hang_up is not None:
        yield f"hangs up after {count(turn.hang_up, 'piece')}"


def _is_reply(difference: Difference) -> bool:
    """Whether it is between the recorded reply and this play's, and not between two plays."""
    return difference.kind == "reply" and not difference.play


def _is_subtle(reply: Difference) -> bool:
    """Whether two replies, side by side, would not show how they differ."""
    if reply.is_new:
        return False
    return type(reply.expected) is not type(reply.got) or look_alike(_lines(reply.expected), _lines(reply.got))


def _described(outcome: Outcome, problems: list[Problem]) -> list[Styled]:
    return [describe(outcome, each, None, written=bool(outcome.changes)) for each in problems]


class _Requests:
    """Reads a conversation's requests in order, and numbers their prompts."""

    def __init__(self, masks: Masks, in_full: bool) -> None:
        self._masks = masks
        self._prompts: list[tuple[Prompt, ChatPrompt]] = []
        self._recent = deque[tuple[str, list[Message]]](maxlen=0 if in_full else _RECENT)

    def read(self, exchange: Exchange, turn: int, number: int) -> ChatRequest:
        request, answer = exchange.request, [exchange.answer] if exchange.answer else []
        known = next((shown for prompt, shown in reversed(self._prompts) if prompt == request.prompt), None)
        if not known:
            rows = self._hidden(_prompt_rows(request.prompt))
            self._prompts.append((request.prompt, ChatPrompt(len(self._prompts) + 1, rows)))
        overlaps = ((_shared(messages, request.messages), place) for place, messages in self._recent)
        shared, place = max(overlaps, key=lambda each: each[0], default=(0, ""))
        history = [("history", f"{count(shared, 'message')}, as in {place}")] if shared else []
        self._recent.appendleft((f"turn {turn}, request {number}", [*request.messages, *answer]))
        messages = history + self._rows(request.messages[shared:])
        return ChatRequest(known or self._prompts[-1][1], not known, messages, self._rows(answer))

    def _rows(self, messages: list[Message]) -> list[Row]:
        return self._hidden(row for message in messages for row in _message_rows(message))

    def _hidden(self, rows: Iterable[Row]) -> list[Row]:
        """A request was masked as it was recorded. This is for secrets that were not known then."""
        return [(self._masks.hide_secrets(label), self._masks.hide_secrets(text)) for label, text in rows]


def _shared(earlier: list[Message], later: list[Message]) -> int:
    """Count the messages with which both begin."""
    if later[: len(earlier)] == earlier:
        return len(earlier)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(earlier, later, strict=False))))


def _prompt_rows(prompt: Prompt) -> Iterator[Row]:
    for key, value in prompt.items():
        if key == "tools" and isinstance(value, list):
            yield from (("tool", _lines(tool)) for tool in value)
        else:
            yield key, _lines(value)


def _message_rows(message: Json) -> Iterator[Row]:
    if not isinstance(message, dict):
        yield "message", _lines(message)
    elif "result" in message:
        yield f"result of {message.get('tool')}", _lines(message["result"])
        yield from ((key, _lines(value)) for key, value in message.items() if key not in ("tool", "result"))
    else:
        yield from ((key, _lines(value)) for key, value in message.items() if value != "" or len(message) == 1)


def _request_text(request: ChatRequest) -> str:
    rows = [*request.prompt.rows, *request.messages, *((f"-> {label}", text) for label, text in request.answer)]
    return "\n".join(f"{label}: " + text.replace("\n", "\n  ") for label, text in rows)


def _bubble(masks: Masks, value: Json) -> str | None:
    return None if value is UNSET or isinstance(value, Absent) else _text(masks, value)


def _text(masks: Masks, value: Json) -> str:
    return _lines(masks.hide_secrets(value))


def _lines(value: Json) -> str:
    return turn_events.as_text(joined(value) if value else value)
