"""Compares a replay with the live run that its script was recorded from."""

from collections.abc import Iterator

from msgspec import UNSET

from golden.compare.differences import Absent, Difference, DifferenceKind
from golden.conversation.transcript import Message, PlayedTurn, Transcript
from golden.values import Json, fingerprint, same


def from_live_run(live: Transcript, replay: Transcript, *, with_calls: bool) -> Iterator[Difference]:
    """Yield the first difference in each turn. Calls are left out if some that were real have become stubs."""
    for number, turns in enumerate(zip(live.turns, replay.turns, strict=False), 1):
        was, now = (_outline(turn, with_calls) for turn in turns)
        if turns[1].finished and (kind := next((kind for kind in was if not same(was[kind], now[kind])), None)):
            before, after = (Absent.NOTHING if side[kind] is None else side[kind] for side in (was, now))
            yield Difference(number, kind, before, after, play=2)


def _outline(turn: PlayedTurn, with_calls: bool) -> dict[DifferenceKind, Json]:
    """Return what a replay must share with the live run.

    Failed calls are left out, and so are the model's answers in the history, whose real ids a replay lacks.
    """
    answered = (each.request for each in turn.exchanges if each.answer is not None)
    requests = [
        [each.prompt, [_words(message) for message in each.messages if _is_the_bots(message)]] for each in answered
    ]
    calls = (entry for entry in turn.called if with_calls and "attempts" not in entry)
    return {
        "reply": None if turn.reply is UNSET else turn.reply,
        "raised": turn.raised[:1],
        "called": [{key: value for key, value in entry.items() if key != "after_model_calls"} for entry in calls],
        "changed": turn.changed if with_calls else [],
        "requests": sorted(requests, key=fingerprint),
    }


def _is_the_bots(message: Message) -> bool:
    return not message.keys() & {"assistant", "raw"}


def _words(message: Message) -> Json:
    return message.get("result", message)
