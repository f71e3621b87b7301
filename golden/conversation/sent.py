"""Each turn's `sent`: every model request, as its difference from earlier ones.

A request is a list: a head, then messages and slices. What a slice cuts from is an earlier request's messages followed
by the model's answer to them. `"..."` is short for all of the previous one.

The head has `prompt`, unless that is `main`, and `steps`, unless the call took simply the next step. Those are counted
from the turn's first. A head with neither is left out.

Answers are not stored, for the script has them. Decoding is handed the answers of the play that it is compared with.
"""

from typing import NamedTuple

from golden.conversation import json_results, prompts
from golden.conversation.slices import KEY, Expander, Slicer
from golden.conversation.transcript import Exchange, Message, Prompt
from golden.values import Json, Object, fingerprint

Sent = list[list[Json]]

_WHOLE: Object = {KEY: {}}
_SHORT = 200
UNKNOWN_ANSWER = {"assistant": "(the model's answer)"}


class Recorded(NamedTuple):
    """A request as the file has it."""

    prompt: str
    messages: list[Message]


class Head(NamedTuple):
    """What can be told of a request without decoding it."""

    prompt: str
    steps: list[int] | None
    last_message: Message | None  # None if it is in a slice.


def encode(
    turns: list[list[Exchange]], old_sent: list[Sent], old_prompts: dict[str, Prompt], *, has_one_script: bool
) -> tuple[list[Sent], dict[str, Prompt]]:
    """Return each turn's `sent`, and the prompts by name. The old recording is used only to keep the prompts' names."""
    old = {
        (turn, call): head(request).prompt for turn, sent in enumerate(old_sent) for call, request in enumerate(sent)
    }
    places = [
        (each.request.prompt, old.get((turn, call)))
        for turn, calls in enumerate(turns)
        for call, each in enumerate(calls)
    ]
    names = iter(prompts.choose_names(places, old_prompts))
    used: dict[str, Prompt] = {}
    slicer, answers, latest = Slicer(), set(), 0
    sent: list[Sent] = [[] for _ in turns]
    for turn, requests in zip(turns, sent, strict=True):
        before = latest = latest if has_one_script else 0
        for exchange in turn:
            used.setdefault(name := next(names), exchange.request.prompt)
            messages, steps = exchange.request.messages, list(dict.fromkeys(exchange.steps))
            known = [fingerprint(message) for message in messages]
            entries = slicer.encode(messages, known, repeat=lambda key: len(key) < _SHORT and key not in answers)
            first: Object = {} if name == prompts.MAIN else {"prompt": name}
            first |= {} if steps == [latest + 1] else {"steps": [step - before for step in steps]}
            stored = [KEY if entry == _WHOLE else json_results.stored(entry) for entry in entries]
            requests.append([first, *stored] if first else stored)
            latest = max([latest, *steps])
            if exchange.answer is not None:
                known.append(fingerprint(exchange.answer))
                answers.add(known[-1])
            slicer.remember(known)
    return sent, used


class Decoder:
    """Reads requests in order. Raises ValueError on one that cannot be read."""

    def __init__(self) -> None:
        self._expander = Expander()
        self._earlier: list[list[Message]] = []

    def read(self, request: list[Json]) -> Recorded:
        entries = request[1:] if request and is_head(request[0]) else request
        entries = [_WHOLE if entry == KEY else json_results.restored(entry) for entry in entries]
        return Recorded(head(request).prompt, self._expander.expand(entries, self._earlier))

    def remember(self, messages: list[Message], answer: Message | None) -> None:
        self._earlier.append(messages if answer is None else [*messages, answer])

    def read_turn(self, requests: Sent, answers: list[Message | None]) -> list[Recorded]:
        turn = []
        for request, answer in zip(requests, answers, strict=True):
            turn.append(self.read(request))
            self.remember(turn[-1].messages, answer)
        return turn


def head(request: list[Json]) -> Head:
    first = request[0] if request and is_head(request[0]) else {}
    last = request[-1] if request and isinstance(request[-1], dict) and "user" in request[-1] else None
    return Head(first.get("prompt", prompts.MAIN), first.get("steps"), last)


def is_well_formed(request: list[Json]) -> bool:
    return all(isinstance(entry, dict) or entry == KEY for entry in request)


def is_head(entry: Json) -> bool:
    if not isinstance(entry, dict) or not entry or not entry.keys() <= {"prompt", "steps"}:
        return False
    steps = entry.get("steps", [])
    return isinstance(entry.get("prompt", ""), str) and type(steps) is list and all(type(each) is int for each in steps)
