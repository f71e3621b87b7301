"""Compares a play with the recorded keys of its file."""

from collections.abc import Iterator

from msgspec import UNSET

from golden.compare.differences import REPLY, Absent, Difference, Stale
from golden.compare.requests import Requests
from golden.conversation import prompts, sent
from golden.conversation.slices import Expander
from golden.conversation.transcript import PlayedTurn, Prompt, Transcript
from golden.conversation.types import Conversation, Turn
from golden.values import Json, same


def compare(conversation: Conversation, transcript: Transcript, *, whole: bool = False) -> list[Difference | Stale]:
    """A file with a `format` is whole: a key that it lacks says that nothing happened. `whole` treats any file so."""
    whole = whole or conversation.format is not UNSET
    found: list[Difference | Stale] = []
    for number, (turn, played) in enumerate(zip(conversation.turns, transcript.turns, strict=False), 1):
        if played.finished:
            found += _outcome(number, turn, played, whole)
    found += _requests(conversation, transcript, whole)
    if not whole and all(turn.say is turn.reply is turn.sent is turn.called is UNSET for turn in conversation.turns):
        found.append(Stale(None, "nothing is recorded, so nothing was compared."))
    return sorted(found, key=lambda problem: problem.turn or len(conversation.turns) + 1)


def _is_new(turn: Turn) -> bool:
    return turn.say is not UNSET and turn.reply is UNSET


def _outcome(number: int, turn: Turn, played: PlayedTurn, whole: bool) -> Iterator[Difference]:
    if _is_new(turn):
        yield Difference(number, REPLY, Absent.NOT_RECORDED, played.reply)
        if played.raised:
            yield Difference(number, "raised", Absent.NOT_RECORDED, played.raised[0])
        return
    raised = next(iter(played.raised), UNSET)
    if (whole or turn.called is not UNSET) and not same(turn.called or [], played.called):
        yield Difference(number, "called", turn.called or [], played.called)
    for subject, expected, got in ((REPLY, turn.reply, played.reply), ("raised", turn.raised, raised)):
        if (whole or expected is not UNSET) and not _agree(expected, got):
            old, new = (Absent.NOTHING if side is UNSET else side for side in (expected, got))
            yield Difference(number, subject, old, new)


def _agree(expected: Json, got: Json) -> bool:
    return expected is got if expected is UNSET or got is UNSET else same(expected, got)


def _requests(conversation: Conversation, transcript: Transcript, whole: bool) -> Iterator[Difference | Stale]:
    expander, requests = Expander(), Requests()
    try:
        recorded_prompts = prompts.decode(conversation.prompts or {}, expander)
    except ValueError as error:
        yield Stale(None, f"the recorded `prompts` cannot be read: {error}.")
        return
    # A file typed by hand may record some turns' requests and not others; a slice then cuts from what was played.
    compared = [turn.sent is not UNSET or (whole and not _is_new(turn)) for turn in conversation.turns]
    recorded = [
        (turn.sent or []) if wanted else None for turn, wanted in zip(conversation.turns, compared, strict=True)
    ]
    decoded = sent.decode(recorded, [played.exchanges for played in transcript.turns], expander)
    named: set[str] = set()
    for number, played in enumerate(transcript.turns, 1):
        try:
            expected = next(decoded)
        except ValueError as error:
            yield Stale(number, f"the recorded `sent` cannot be read: {error}.")
            return
        if expected is None:
            continue
        if played.finished and len(expected) != len(played.exchanges):
            yield Difference(number, "number of model calls", len(expected), len(played.exchanges))
        for call, (old, new) in enumerate(zip(expected, played.exchanges, strict=False), 1):
            if old.prompt in recorded_prompts:
                yield from requests.prompts(number, old.prompt, recorded_prompts[old.prompt], new.request.prompt)
            elif old.prompt not in named and (whole or conversation.prompts is not UNSET):
                yield Stale(number, f"the prompt {old.prompt!r} is not recorded.")
            named.add(old.prompt)
            yield from requests.messages(number, call, old.messages, new.request.messages)
        named.update(old.prompt for old in expected)
    if not transcript.faults:
        yield from _unnamed({k: v for k, v in recorded_prompts.items() if k not in named}, transcript, requests)


def _unnamed(recorded: dict[str, Prompt], transcript: Transcript, requests: Requests) -> Iterator[Difference | Stale]:
    """A prompt that no recorded request names must still be one that the bot used."""
    if not recorded:
        return
    used = [exchange.request.prompt for turn in transcript.turns for exchange in turn.exchanges]
    identities = {prompts.identity(prompt) for prompt in used}
    for name, prompt in recorded.items():
        if prompts.identity(prompt) in identities:
            continue
        if name == prompts.MAIN and used:
            yield from requests.prompts(None, name, prompt, used[0])
        else:
            yield Stale(None, f"the prompt {name!r} is recorded, but the bot did not use it.")
