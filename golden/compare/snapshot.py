"""Compares a play with the recorded keys of its file."""

from collections.abc import Collection, Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial

from msgspec import UNSET

from golden.compare.differences import REPLY, Absent, Difference, Stale
from golden.compare.requests import Requests
from golden.conversation import prompts, sent
from golden.conversation.slices import Expander
from golden.conversation.transcript import Exchange, PlayedTurn, Prompt, Request, Transcript
from golden.conversation.types import Conversation, Turn
from golden.values import Json, same


def compare(conversation: Conversation, transcript: Transcript, *, whole: bool = False) -> list[Difference | Stale]:
    """A file with a `format` is whole: a key that it lacks says that nothing happened. `whole` treats any file so."""
    return without_followers(every_difference(conversation, transcript, whole=whole))


def without_followers(found: Iterable[Difference | Stale]) -> list[Difference | Stale]:
    """A change to a request is reported where it starts, and not each time that it is carried on."""
    kept, causes = [], set()
    for each in found:
        if isinstance(each, Difference):
            is_in_request = each.call is not None or each.prompt is not None
            if is_in_request and each.cause in causes:
                continue
            causes.add(each.cause)
        kept.append(each)
    return kept


def accept(conversation: Conversation, transcript: Transcript, causes: Collection[str]) -> Transcript | None:
    """The transcript with only these changes in it, and the rest as recorded. None if they cannot be parted."""
    merged = deepcopy(transcript)
    found = every_difference(conversation, merged)
    for each in reversed(found):  # From the last, so that positions in lists still hold.
        if isinstance(each, Stale) or each.is_new or conversation.format is UNSET:
            return None
        if each.cause not in causes:
            if each.undo is None:
                return None
            each.undo()
    return merged


def every_difference(
    conversation: Conversation, transcript: Transcript, *, whole: bool = False
) -> list[Difference | Stale]:
    whole = whole or conversation.format is not UNSET
    found: list[Difference | Stale] = []
    requests = Requests()
    for number, (turn, played) in enumerate(zip(conversation.turns, transcript.turns, strict=False), 1):
        if played.finished:
            found += outcome_differences(number, turn, played, requests, whole=whole)
    found += _requests(conversation, transcript, requests, whole)
    if not whole and all(turn.say is turn.reply is turn.sent is turn.called is UNSET for turn in conversation.turns):
        found.append(Stale(None, "nothing is recorded, so nothing was compared."))
    return sorted(found, key=lambda problem: problem.turn or len(conversation.turns) + 1)


def outcome_differences(
    number: int, turn: Turn, played: PlayedTurn, requests: Requests, *, whole: bool
) -> Iterator[Difference]:
    """All of a turn but its requests."""
    raised = next(iter(played.raised), UNSET)
    if _is_new(turn):
        found = ((REPLY, played.reply), ("raised", raised))
        yield from (Difference(number, key, Absent.NOT_RECORDED, got) for key, got in found if got is not UNSET)
        return
    verdicts = UNSET if any(each["holds"] is not True for each in played.judged) else played.judged
    reply: Difference | None = None
    for key, got in (("called", played.called), (REPLY, played.reply), ("raised", raised), ("judged", verdicts)):
        recorded = getattr(turn, key)
        expected = [] if recorded is UNSET and key in ("called", "judged") else recorded
        if (recorded is UNSET and not whole) or (key == "judged" and got is UNSET) or _agree(expected, got):
            continue
        restored = ([] if expected is UNSET else [expected]) if key == "raised" else expected
        old, new = (Absent.NOTHING if side is UNSET else side for side in (expected, got))
        difference = Difference(number, key, old, new, undo=partial(setattr, played, key, restored))
        if key == REPLY:
            requests.leads(reply := difference)
        yield replace(difference, follows=reply.cause, call=0) if key == "judged" and reply else difference


def _is_new(turn: Turn) -> bool:
    return turn.say is not UNSET and turn.reply is UNSET


def _agree(expected: Json, got: Json) -> bool:
    return expected is got if expected is UNSET or got is UNSET else same(expected, got)


def _requests(
    conversation: Conversation, transcript: Transcript, requests: Requests, whole: bool
) -> Iterator[Difference | Stale]:
    expander = Expander()
    try:
        recorded_prompts = prompts.decode(conversation.prompts or {}, expander)
    except ValueError as error:
        yield Stale(None, f"the recorded `prompts` cannot be read: {error}.")
        return
    # A file typed by hand may record some turns' requests and not others; a slice then cuts from what was played.
    recorded = [
        (turn.sent or []) if turn.sent is not UNSET or (whole and not _is_new(turn)) else None
        for turn in conversation.turns
    ]
    decoded = sent.decode(recorded, [played.exchanges for played in transcript.turns], expander)
    named: set[str] = set()
    for number, played in enumerate(transcript.turns, 1):
        try:
            expected = next(decoded)
        except ValueError as error:
            yield Stale(number, f"the recorded `sent` cannot be read: {error}.")
            return
        for name in dict.fromkeys(old.prompt for old in expected or ()):
            if name not in recorded_prompts and name not in named and (whole or conversation.prompts is not UNSET):
                yield Stale(number, f"the prompt {name!r} is not recorded.")
            named.add(name)
        if expected is not None:
            yield from request_differences(number, expected, recorded_prompts, played, requests)
    if not transcript.faults:
        yield from _unnamed({k: v for k, v in recorded_prompts.items() if k not in named}, transcript, requests)


def request_differences(
    number: int, expected: list[sent.Recorded], known: dict[str, Prompt], played: PlayedTurn, requests: Requests
) -> Iterator[Difference]:
    exchanges = played.exchanges
    if played.finished and len(expected) != len(exchanges):
        missing = [Exchange(Request(known.get(old.prompt, {}), old.messages), sent.UNKNOWN_ANSWER) for old in expected]
        undo = partial(setattr, played, "exchanges", exchanges[: len(expected)] + missing[len(exchanges) :])
        yield Difference(number, "number of model calls", len(expected), len(exchanges), undo=undo)
    for call, (old, new) in enumerate(zip(expected, exchanges, strict=False), 1):
        if old.prompt in known:
            yield from requests.prompts(number, old.prompt, known[old.prompt], new.request.prompt)
        yield from requests.messages(number, call, old.messages, new.request, new.answer)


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
