"""The table of checks. Each reads one play, needs no knowledge of the bot, and yields what it sees."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from golden.alignment import common_ends
from golden.compare.rules import text_of, told
from golden.config import ProbeSettings
from golden.conversation.prompts.renames import named_tools
from golden.conversation.transcript import Exchange, Line, PlayedTurn, Transcript
from golden.conversation.types import Conversation, FindingKind, Turn, nevers
from golden.probe.repeats import repeated_actions
from golden.problems import Fault
from golden.providers.answers import tokens_in
from golden.values import Json, Object, fingerprint, strings

LONG_CHAT = 50  # Turns over which a history must grow, to be called unbounded.

_USER_KEY = re.compile(r"(?i)user|chat|session|sender|thread|conversation|customer")
_SMALLEST_CACHED = 1024  # Tokens. OpenAI caches no shorter request.


class Played(NamedTuple):
    conversation: Conversation
    transcript: Transcript
    settings: ProbeSettings

    @property
    def turns(self) -> list[tuple[int, Turn, PlayedTurn]]:
        pairs = zip(self.conversation.turns, self.transcript.turns, strict=False)
        return [(number, *pair) for number, pair in enumerate(pairs, 1)]

    def faults(self, *kinds: str) -> list[Fault]:
        return [fault for fault in self.transcript.faults if fault.kind in kinds]


@dataclass(frozen=True)
class Sighting:
    """What a check saw in one play. `reports/findings.py` has the sentence for its facts."""

    turn: int
    facts: Object
    subject: str = ""  # Tells one fault in the bot from another of the same kind.
    line: Line | None = None


class Check(NamedTuple):
    look: Callable[[Played], Iterator[Sighting]]
    is_bug: bool = True


def _crash(play: Played) -> Iterator[Sighting]:
    """Only the first exception of a turn counts, since a test's adapter may then trip over the 500 that it caused."""
    for number, _, played in play.turns:
        for escape in played.escapes[:1]:
            frames, message = escape.traceback[-1]
            is_our_doing = escape.is_parsing and any(each.is_made_up for each in played.exchanges)
            if escape.is_bug and not is_our_doing:
                line = Line(*frames[-1][:3])
                yield Sighting(
                    number, {"error": message.strip().split("\n")[0]}, f"{line.function}:{line.number}", line
                )


def _refused_request(play: Played) -> Iterator[Sighting]:
    for fault in play.faults("request_refused"):
        yield Sighting(fault.turn or 1, fault.facts, fault.facts["name"], _last_line(play))


def _endless_loop(play: Played) -> Iterator[Sighting]:
    for fault in play.faults("endless_calls", "endless_failures"):
        yield Sighting(fault.turn or 1, {}, "", _last_line(play))


def _no_recovery(play: Played) -> Iterator[Sighting]:
    *earlier, (number, _, last) = play.turns
    was_troubled = any(played.is_troubled for _, _, played in earlier)
    if (was_troubled or last.is_troubled) and (stalls := play.faults("deadlock")):
        frames = stalls[0].traceback[-1][0] if stalls[0].traceback else []
        yield Sighting(number, {"failure": "hangs"}, line=Line(*frames[-1][:3]) if frames else None)
    elif was_troubled and not last.is_troubled and (failure := how_it_ends_badly(play)):
        lines = (exchange.line for _, _, played in reversed(earlier) for exchange in played.exchanges)
        yield Sighting(number, {"failure": failure}, line=next(lines, None))


def how_it_ends_badly(play: Played) -> str | None:
    """Say what is wrong with the last turn. What another check reports, or the bot chose, is not."""
    *earlier, (_, turn, last) = play.turns
    if play.faults("program_ended"):
        errors = [name for _, _, played in earlier for name in played.raised[:1] if name != "SystemExit"]
        return f"cannot be said, since {errors[-1]} ended the program" if errors else None
    if last.escapes and not last.escapes[0].is_bug:
        return f"fails with {last.escapes[0].name}"
    if last.finished and turn.script and not last.exchanges:
        return f"does not reach the model. Its reply is {text_of(last.reply)[:80]!r}"
    return None


def _repeated_action(play: Played) -> Iterator[Sighting]:
    for number, _, played in play.turns:
        if played.is_troubled and (names := repeated_actions(played, play.transcript.watched, play.settings.read_only)):
            yield Sighting(number, {"names": names}, line=played.exchanges[-1].line if played.exchanges else None)


def _secret_shown(play: Played) -> Iterator[Sighting]:
    for number, _, played in play.turns:
        yield from (Sighting(number, {"name": name}, name) for name in played.secrets_shown)


def user_keys(turn: Turn, settings: ProbeSettings) -> list[str]:
    """Return the keys of a turn's `with` that say who speaks."""
    keys = (key for key, value in turn.with_.items() if type(value) in (str, int))
    return [key for key in keys if (key == settings.user if settings.user else _USER_KEY.search(key))]


def _crossed_users(play: Played) -> Iterator[Sighting]:
    """Two people who share one of the keys, such as a chat, may share a history."""

    def are_strangers(one: Turn, other: Turn) -> bool:
        keys = set(user_keys(one, play.settings)) & set(user_keys(other, play.settings))
        return bool(keys) and all(one.with_[key] != other.with_[key] for key in keys)

    turns = play.turns if play.transcript.bot_kind != "agent" else []  # It is golden that carries an agent's history.
    for number, turn, played in turns:
        others = [words_of(each) for _, each, _ in turns[: number - 1] if are_strangers(each, turn)]
        if not others:
            continue
        own = [
            [each.say, [x.answer for x in done.exchanges]]
            for _, each, done in turns[:number]
            if not are_strangers(each, turn)
        ]
        first_prompt = next((x.request.prompt for _, _, done in turns for x in done.exchanges), {})
        anyway = "\n".join(strings([own, first_prompt]))
        for words in (each for each in others if each not in anyway):
            if exchange := next((each for each in played.exchanges if _is_told(words, each)), None):
                yield Sighting(number, {"words": words}, line=exchange.line)


def _lost_message(play: Played) -> Iterator[Sighting]:
    """A message that the bot turned away, and so never sent to the model, is not lost."""
    for (_, first, _), (number, second, together) in pairwise(play.turns):
        later = next(
            ((n, played) for n, turn, played in play.turns[number:] if played.exchanges and not turn.overlap), None
        )
        if not (second.overlap and later) or together.is_troubled:
            continue
        both = [words_of(first), words_of(second)]
        kept = [words for words in both if any(_is_told(words, each) for each in later[1].exchanges)]
        for words in (each for each in both if kept and each not in kept):
            sent = (each for _, _, played in play.turns[number - 2 : later[0] - 1] for each in played.exchanges)
            if exchange := next((each for each in sent if _is_told(words, each)), None):
                yield Sighting(later[0], {"words": words}, line=exchange.line)


def keeps_every_message(play: Played) -> bool:
    """Whether the last turn's requests have the two messages before it."""
    *earlier, (_, _, last) = play.turns
    return all(any(_is_told(words_of(turn), each) for each in last.exchanges) for _, turn, _ in earlier[-2:])


def _cut_off_unnoticed(play: Played) -> Iterator[Sighting]:
    for number, _, played in play.turns:
        for exchange in played.exchanges[-1:]:
            step = exchange.given[-1] if exchange.given else None
            cut_off = step.said if step and step.stop == "length" else None
            if cut_off and text_of(played.unmasked_reply).strip() == cut_off.strip():
                yield Sighting(number, {}, line=exchange.line)


def _unbounded_history(play: Played) -> Iterator[Sighting]:
    largest = [(n, max(played.exchanges, key=_size)) for n, _, played in play.turns if played.exchanges]
    growing = 0
    for (_, before), (number, now) in pairwise(largest if play.transcript.bot_kind != "agent" else []):
        growing = growing + 1 if _size(now) > _size(before) else 0
        settings = now.request.prompt.get("settings", {})
        if growing == LONG_CHAT and settings.get("truncation") != "auto" and "context_management" not in settings:
            yield Sighting(number, {"turns": LONG_CHAT, "messages": len(now.request.messages)}, line=now.line)


def _cache_missed(play: Played) -> Iterator[Sighting]:
    """Look for a system text that changes only in its numbers, ahead of a cache marker or of most of its own length."""
    latest: dict[str, str] = {}
    for number, _, played in play.turns:
        for exchange in played.exchanges:
            system = exchange.request.prompt.get("system", [])
            text = "\n".join(map(str, system))
            shape = re.sub(r"\d+", "0", text)
            before, latest[shape] = latest.get(shape, text), text
            if before == text:
                continue
            start = common_ends(before, text)[0]
            line = text.count("\n", 0, start)
            opening = next((n for n in reversed(range(line)) if isinstance(system[n], dict)), 0)
            is_ahead = any(isinstance(each, dict) and "cache_control" in each for each in system[opening:])
            is_long = (
                "cache_control" not in text
                and 2 * start < len(text)
                and tokens_in(exchange.request) >= _SMALLEST_CACHED
            )
            if is_ahead or is_long:
                yield Sighting(number, {"text": str(system[line])[:80]}, line=exchange.line)
                return


def tools_of(transcript: Transcript) -> tuple[set[str], set[str]]:
    """Return the tools that a play offered to the model, and those that the model called."""
    exchanges = [each for turn in transcript.turns for each in turn.exchanges]
    called = {call["tool"] for each in exchanges for call in (each.answer or {}).get("calls", ())}
    return {name for each in exchanges for name in named_tools(each.request.prompt)}, called


def _tool_never_called(play: Played) -> Iterator[Sighting]:
    offered, called = tools_of(play.transcript)
    if names := sorted(offered - called):
        yield Sighting(1, {"names": names})


CHECKS: dict[FindingKind, Check] = {
    "crash": Check(_crash),
    "refused-request": Check(_refused_request),
    "endless-loop": Check(_endless_loop),
    "no-recovery": Check(_no_recovery),
    "repeated-action": Check(_repeated_action),
    "secret-shown": Check(_secret_shown),
    "crossed-users": Check(_crossed_users),
    "lost-message": Check(_lost_message),
    "cut-off-unnoticed": Check(_cut_off_unnoticed, is_bug=False),
    "unbounded-history": Check(_unbounded_history, is_bug=False),
    "cache-missed": Check(_cache_missed, is_bug=False),
    "tool-never-called": Check(_tool_never_called, is_bug=False),
}


def broken_nevers(play: Played) -> Iterator[Fault]:
    """Check the rule `never`, which is about the whole conversation wherever it stands."""
    for kind in nevers(play.conversation):
        if seen := next(CHECKS[kind].look(play), None):
            yield Fault(
                "found", seen.turn, {"rule": "never", "kind": kind, "seen": seen.facts}, key=f"{kind} {seen.subject}"
            )


def words_of(turn: Turn) -> str:
    """Return what the user said. In a message that is an object, that is taken to be its longest text."""
    return max(strings(turn.say), key=len, default="")


def _is_told(words: str, exchange: Exchange) -> bool:
    pattern = rf"(?<![A-Za-z0-9]){re.escape(words)}(?![A-Za-z0-9])"
    return bool(words and re.search(pattern, told(exchange.unmasked or exchange.request)))


def _size(exchange: Exchange) -> int:
    measured: Json = [exchange.request.prompt.get("system"), exchange.request.messages]
    return len(fingerprint(measured))


def _last_line(play: Played) -> Line | None:
    return next((each.line for each in reversed(play.transcript.turns[-1].exchanges)), None)
