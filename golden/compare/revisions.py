"""What changed between two versions of a conversation file."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest

import msgspec
from msgspec import UNSET

from golden.alignment import hunks
from golden.compare.causes import follows_from, with_causes
from golden.compare.differences import Absent, Difference, DifferenceKind, Problem
from golden.compare.requests import Requests
from golden.compare.snapshot import outcome_differences, without_repeats
from golden.conversation import prompts, sent
from golden.conversation.prompts.identity import is_same
from golden.conversation.prompts.renames import Rename
from golden.conversation.reading import File
from golden.conversation.transcript import PlayedTurn, Prompt, Transcript
from golden.conversation.types import Rules, Turn, listed
from golden.problems import Fault, Stale
from golden.values import Json, fingerprint, same

_FILE_KEYS = ("name", "note", "bot", "options", "start", "script", "stubs")
_TURN_KEYS = ("say", "with_", "wait", "overlap", "hang_up", "note", "script", "stubs")

type _Pair = tuple[Turn | None, int | None]


def revisions(old_file: File, new_file: File, earlier: Transcript, transcript: Transcript) -> list[Problem]:
    """List what changed between two versions of a file. The two transcripts are made from them."""
    old, new = old_file.conversation, new_file.conversation
    found: list[Problem] = [*_written(None, old, new, _FILE_KEYS), *_rule_changes(None, old.expect, new.expect)]
    if old.format is not UNSET and new.format is UNSET:
        found.append(Fault("format_removed"))
    pairs = list(_pairs(old.turns, new.turns))
    requests, recorded = Requests(old_file), list[Difference]()
    known = [exchange.request.prompt for turn in earlier.turns for exchange in turn.exchanges]
    for turn, number in pairs:
        if number is None:
            assert turn
            found += [Difference(None, "removed_turn", _plain(turn.say), Absent.NOTHING)]
            found += _rule_changes(None, turn.expect, None)
            continue
        now, played = new.turns[number - 1], transcript.turns[number - 1]
        found += _rule_changes(number, turn.expect if turn else None, now.expect)
        if turn is None:
            recorded += _new_turn(number, known, played, requests)
            continue
        found += _written(number, turn, now, _TURN_KEYS)
        if same(_plain(turn.reply), _plain(now.reply)):  # Otherwise new verdicts go without saying.
            found += _written(number, turn, now, ("judged",))
        unjudged = msgspec.structs.replace(turn, judged=UNSET)
        recorded += outcome_differences(number, unjudged, played, requests, whole=True)
    recorded += _without_history_changes(_requests(old_file, pairs, transcript, requests), pairs)
    found = _linked([*found, *recorded], requests.renames)
    recordings = (
        [[turn.sent or [] for turn in each.conversation.turns], each.prompts] for each in (old_file, new_file)
    )
    if not found and not same(*recordings):
        found.append(Stale("requests_rewritten"))
    return found


def _linked(found: list[Problem], renames: list[Rename]) -> list[Problem]:
    """Give each change its cause. A rule in which a tool or an argument was only renamed is no weaker for that."""
    differences = with_causes([each for each in found if isinstance(each, Difference)], renames)
    faults = (each for each in found if not isinstance(each, Difference))
    kept = (
        each
        for each in faults
        if each.kind != "rule_weakened"
        or not any(follows_from(renames, one, each.facts["was"], each.facts["now"]) for one in renames)
    )
    return [*kept, *without_repeats(differences)]


def _without_history_changes(found: Iterator[Difference], pairs: list[_Pair]) -> Iterator[Difference]:
    """Leave out the longer history that follows an added turn, and the shorter one after a removed turn."""
    first_added = first_removed = math.inf
    for position, (turn, number) in enumerate(pairs):
        if turn is None and number:
            first_added = min(first_added, number)
        elif number is None and first_removed == math.inf:
            first_removed = position + 1  # Every pair before it has a number.
    for each in found:
        since = first_added if not each.expected else first_removed if not each.got else math.inf
        if each.kind != "messages" or (each.turn or 0) < since:
            yield each


def _new_turn(number: int, known: list[Prompt], played: PlayedTurn, requests: Requests) -> Iterator[Difference]:
    """Report what an added turn did, and any prompt that the file did not have."""
    yield Difference(number, "new_turn", Absent.NOTHING, _plain(played.reply))
    if played.raised:
        yield Difference(number, "raised", Absent.NOTHING, played.raised[0])
    done: dict[DifferenceKind, Json] = {"called": played.called, "changed": played.changed, "timing": played.timing}
    yield from (Difference(number, key, Absent.NOTHING, value, "the state") for key, value in done.items() if value)
    for prompt in (exchange.request.prompt for exchange in played.exchanges):
        if not any(is_same(prompt, each) for each in known):
            yield from requests.prompts(number, 1, prompts.MAIN, known[-1] if known else {}, prompt)
            known.append(prompt)


def _rule_changes(turn: int | None, old: Rules | None, new: Rules | None) -> Iterator[Problem]:
    for rule in Rules.__struct_fields__:
        was, now = (_plain(getattr(rules, rule, None)) for rules in (old, new))
        if same(was, now):
            continue
        if _is_stricter(rule, was, now):
            yield Difference(turn, "rule", Absent.NOTHING if was is None else was, now, rule)
        else:
            facts = {"rule": rule, "was": was, "now": now}
            yield Fault("rule_deleted" if now is None else "rule_weakened", turn, facts)


def _is_stricter(rule: str, was: Json, now: Json) -> bool:
    """Whether a changed rule is certain to be at least as strict. Any other change may let something through."""
    if rule == "min_accuracy":
        return bool((now or 0.5) >= (was or 0.5))
    if was is None or now is None:
        return was is None and rule != "raises"
    if rule.startswith("max_"):
        return bool(now <= was)
    if rule in ("tools", "requests"):
        are_objects = isinstance(was, dict) and isinstance(now, dict)
        return are_objects and all(
            {*map(fingerprint, listed(was[key]))} <= {*map(fingerprint, listed(now[key]))} for key in was
        )
    return set(listed(was)) <= set(listed(now))


def _pairs(old: list[Turn], new: list[Turn]) -> Iterator[_Pair]:
    """Pair each old turn with the number of the new turn that it became. Either may be None."""
    old_keys, new_keys = ([fingerprint(_plain(turn.say)) for turn in turns] for turns in (old, new))
    at_old = at_new = 0
    for before, after in [*hunks(old_keys, new_keys), (slice(len(old), len(old)), slice(len(new), len(new)))]:
        yield from zip_longest(old[at_old : before.stop], range(at_new + 1, after.stop + 1))
        at_old, at_new = before.stop, after.stop


def _requests(old: File, pairs: list[_Pair], transcript: Transcript, requests: Requests) -> Iterator[Difference]:
    """The old requests are read with the new script's answers, so that an edited answer is reported once."""
    if old.prompts_error:
        return
    decoder = sent.Decoder()
    with suppress(ValueError):
        for turn, number in ((turn, number) for turn, number in pairs if turn):
            now = transcript.turns[number - 1] if number else PlayedTurn()
            pairing = requests.pair(turn.sent or [], now, turn.say)
            expected = decoder.read_turn(turn.sent or [], pairing.answers)
            if number and (turn.reply is not UNSET or turn.say is UNSET):
                yield from requests.of_turn(number, expected, now, pairing)


def _written(turn: int | None, old: object, new: object, keys: tuple[str, ...]) -> Iterator[Difference]:
    """Yield a difference for each of these keys whose value changed."""
    for key in keys:
        was, now = _plain(getattr(old, key)), _plain(getattr(new, key))
        if not same(was, now):
            yield Difference(turn, "written_key", was, now, key.rstrip("_"))


def _plain(value: Json) -> Json:
    return None if value is UNSET else msgspec.to_builtins(value)
