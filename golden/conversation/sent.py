"""Each turn's `sent`: every model request, as its difference from earlier ones.

A request is a list: `{"prompt": name}` unless that is `main`, then messages and slices. What a slice cuts from is an
earlier request's messages followed by the model's answer to them. `"..."` is short for all of the previous one.

Answers are not stored, for the script has them. Decoding is handed the answers of the play that it is compared with.
"""

from collections.abc import Iterator
from typing import NamedTuple

from golden.conversation import prompts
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


def encode(
    turns: list[list[Exchange]], old_sent: list[Sent], old_prompts: dict[str, Prompt]
) -> tuple[list[Sent], dict[str, Prompt]]:
    """Return each turn's `sent`, and the prompts by name. The old recording is used only to keep the prompts' names."""
    old = {(turn, call): _split(request)[0] for turn, sent in enumerate(old_sent) for call, request in enumerate(sent)}
    places = [
        (each.request.prompt, old.get((turn, call)))
        for turn, calls in enumerate(turns)
        for call, each in enumerate(calls)
    ]
    names = iter(prompts.choose_names(places, old_prompts))
    used: dict[str, Prompt] = {}
    slicer, answers = Slicer(), set()
    sent: list[Sent] = [[] for _ in turns]
    for turn, requests in zip(turns, sent, strict=True):
        for exchange in turn:
            used.setdefault(name := next(names), exchange.request.prompt)
            messages = exchange.request.messages
            known = [fingerprint(message) for message in messages]
            entries = slicer.encode(messages, known, repeat=lambda key: len(key) < _SHORT and key not in answers)
            head = [] if name == prompts.MAIN else [{"prompt": name}]
            requests.append(head + [KEY if entry == _WHOLE else entry for entry in entries])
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
        name, entries = _split(request)
        entries = [_WHOLE if entry == KEY else entry for entry in entries]
        return Recorded(name, self._expander.expand(entries, self._earlier))

    def remember(self, messages: list[Message], answer: Message | None) -> None:
        self._earlier.append(messages if answer is None else [*messages, answer])


def decode(sent: list[Sent | None], played: list[list[Exchange]]) -> Iterator[list[Recorded] | None]:
    """Yield the recorded requests of each turn, or None for a turn that records none."""
    decoder = Decoder()
    for requests, exchanges in zip(sent, played, strict=False):
        if requests is None:
            for exchange in exchanges:
                decoder.remember(exchange.request.messages, exchange.answer)
            yield None
            continue
        turn = []
        for call, request in enumerate(requests):
            turn.append(decoder.read(request))
            decoder.remember(turn[-1].messages, exchanges[call].answer if call < len(exchanges) else UNKNOWN_ANSWER)
        yield turn


def _split(request: list[Json]) -> tuple[str, list[Json]]:
    match request[:1]:
        case [{"prompt": str(name), **rest}] if not rest:
            return name, request[1:]
    return prompts.MAIN, request
