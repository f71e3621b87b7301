"""Compares a play with the recorded keys of its file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from msgspec import UNSET

from golden.compare.causes import with_causes
from golden.compare.differences import Absent, Difference, DifferenceKind, Undo
from golden.compare.requests import Requests
from golden.conversation import prompts, sent
from golden.conversation.prompts.identity import identity
from golden.conversation.reading import File
from golden.conversation.transcript import PlayedTurn, Prompt, Transcript
from golden.conversation.types import Turn
from golden.problems import Stale
from golden.values import Json, fingerprint, same


def compare(file: File, transcript: Transcript, *, whole: bool = False) -> list[Difference | Stale]:
    """List how a play differs from its file. With `whole` or a `format`, a missing key means nothing happened."""
    return without_repeats(every_difference(file, transcript, whole=whole))


def without_repeats(found: Iterable[Difference | Stale]) -> list[Difference | Stale]:
    """Keep only the first report of a change to a request, which later requests would repeat."""
    kept, causes = [], set()
    for each in found:
        if isinstance(each, Difference):
            if each.is_in_request and each.cause in causes:
                continue
            causes.add(each.cause)
        kept.append(each)
    return kept


def every_difference(file: File, transcript: Transcript, *, whole: bool = False) -> list[Difference | Stale]:
    conversation = file.conversation
    whole = whole or conversation.format is not UNSET
    found: list[Difference | Stale] = []
    requests = Requests(file)
    for number, (turn, played) in enumerate(zip(conversation.turns, transcript.turns, strict=False), 1):
        if played.finished:
            found += outcome_differences(number, turn, played, requests, whole=whole)
    found += _requests(file, transcript, requests, whole)
    if not whole and all(turn.say is turn.reply is turn.sent is turn.called is UNSET for turn in conversation.turns):
        found.append(Stale("nothing_recorded"))
    stale = [each for each in found if isinstance(each, Stale)]
    linked = with_causes([each for each in found if isinstance(each, Difference)], requests.renames)
    return sorted([*linked, *stale], key=lambda problem: problem.turn or len(conversation.turns) + 1)


def outcome_differences(
    number: int, turn: Turn, played: PlayedTurn, requests: Requests, *, whole: bool
) -> Iterator[Difference]:
    """Compare everything in a turn except its requests."""
    verdicts = UNSET if any(each["holds"] is not True for each in played.judged) else played.judged
    raised = next(iter(played.raised), UNSET)
    answer: dict[DifferenceKind, Json] = {"reply": played.reply, "raised": raised}
    if _is_new(turn):
        yield from (
            Difference(number, key, Absent.NOT_RECORDED, got) for key, got in answer.items() if got is not UNSET
        )
        return
    found: dict[DifferenceKind, Json] = {"called": played.called, "changed": played.changed, "timing": played.timing}
    found |= answer | {"judged": verdicts}
    reply: Difference | None = None
    for key, got in found.items():
        recorded = getattr(turn, key)
        expected = type(got)() if recorded is UNSET and key not in answer and got is not UNSET else recorded
        if (recorded is UNSET and not whole) or (key == "judged" and got is UNSET) or _agree(expected, got):
            continue
        restored = ([] if expected is UNSET else [expected]) if key == "raised" else expected
        before, after = (Absent.NOTHING if side is UNSET else side for side in (expected, got))
        name = _places(expected, got) if key == "changed" else ""
        difference = Difference(number, key, before, after, name, undo=Undo(restored, key))
        if key == "reply":
            requests.note_cause(reply := difference)
        yield replace(difference, follows=reply.cause, call=0) if key == "judged" and reply else difference


def _places(expected: list[Json], got: list[Json]) -> str:
    """Name the first few tables, files or keys in which a turn's changes are not as recorded."""
    odd = set(map(fingerprint, expected)) ^ set(map(fingerprint, got))
    places = (str(each.get("in")) for each in (*expected, *got) if isinstance(each, dict) and fingerprint(each) in odd)
    return ", ".join(list(dict.fromkeys(places))[:3]) or "the state"


def _is_new(turn: Turn) -> bool:
    return turn.say is not UNSET and turn.reply is UNSET


def _agree(expected: Json, got: Json) -> bool:
    return expected is got if expected is UNSET or got is UNSET else same(expected, got)


def _requests(file: File, transcript: Transcript, requests: Requests, whole: bool) -> Iterator[Difference | Stale]:
    if file.prompts_error:
        yield Stale("prompts_unreadable", None, {"reason": file.prompts_error})
        return
    decoder, named = sent.Decoder(), set[str]()
    for number, (turn, played) in enumerate(zip(file.conversation.turns, transcript.turns, strict=False), 1):
        if turn.sent is UNSET and (not whole or _is_new(turn)):
            # A file typed by hand may leave out some turns' requests. A slice then cuts from what was played.
            for exchange in played.exchanges:
                decoder.remember(exchange.request.messages, exchange.answer)
            continue
        pairing = requests.pair(turn.sent or [], played, turn.say)
        try:
            expected = decoder.read_turn(turn.sent or [], pairing.answers)
        except ValueError as error:
            if played.finished:  # Otherwise a slice may only lack an answer that was never given.
                yield Stale("sent_unreadable", number, {"reason": str(error)})
            return
        for name in dict.fromkeys(old.prompt for old in expected):
            if name not in file.prompts and name not in named and (whole or file.conversation.prompts is not UNSET):
                yield Stale("prompt_not_recorded", number, {"prompt": name})
            named.add(name)
        yield from requests.of_turn(number, expected, played, pairing)
    if not transcript.faults:
        unnamed = {name: prompt for name, prompt in file.prompts.items() if name not in named}
        yield from _check_unnamed_prompts(unnamed, transcript, requests)


def _check_unnamed_prompts(
    recorded: dict[str, Prompt], transcript: Transcript, requests: Requests
) -> Iterator[Difference | Stale]:
    """Check that the bot still uses each recorded prompt that no recorded request names."""
    if not recorded:
        return
    used = [exchange.request.prompt for turn in transcript.turns for exchange in turn.exchanges]
    identities = {identity(prompt) for prompt in used}
    for name, prompt in recorded.items():
        if identity(prompt) in identities:
            continue
        if name == prompts.MAIN and used:
            yield from requests.prompts(None, 1, name, prompt, used[0])
        else:
            yield Stale("prompt_unused", None, {"prompt": name})
