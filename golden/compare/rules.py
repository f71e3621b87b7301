"""Checks `expect`: what a turn must do, whatever is recorded."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from msgspec import UNSET

from golden.compare.tool_rules import broken_tool_rule
from golden.conversation.json_results import as_json
from golden.conversation.transcript import PlayedTurn, Request, Transcript
from golden.conversation.types import Conversation, Rules, Turn, listed
from golden.conversation.words import accuracy, missing, words
from golden.problems import Fault, FaultKind
from golden.values import Json, Object, at, strings

SLA = ("max_seconds", "max_calls", "max_tokens")
_NO_RULES = Rules()
_Broken = Iterator[tuple[str, FaultKind, Object]]
"""For each rule that fails: its key in `expect`, the kind of fault, and the facts."""


def has_rules(conversation: Conversation) -> bool:
    return any(
        rules not in (None, _NO_RULES) for rules in (conversation.expect, *(t.expect for t in conversation.turns))
    )


def in_force(conversation: Conversation, transcript: Transcript) -> Iterator[tuple[int, Turn, PlayedTurn, list[Rules]]]:
    """Yield each finished turn that has rules. The file's rules do not apply to a wait in which nothing happened."""
    for number, (turn, played) in enumerate(zip(conversation.turns, transcript.turns, strict=False), 1):
        last = number
        while last < len(transcript.turns) and conversation.turns[last].overlap:
            last += 1
        if last > number:  # Overlapping turns are recorded as one, so its rules see what they all did.
            played = replace(
                transcript.turns[last - 1],
                reply=played.reply,
                unmasked_reply=played.unmasked_reply,
                raised=played.raised,
                judged=played.judged,
            )
        after_the_wait = played.trace if turn.wait is None else played.trace[1:]
        was_silent = played.reply is UNSET and not after_the_wait
        rules = [
            each for each in (None if was_silent else conversation.expect, turn.expect) if each and each != _NO_RULES
        ]
        if rules and played.finished:
            yield number, turn, played, rules


def broken_rules(conversation: Conversation, transcript: Transcript) -> Iterator[Fault]:
    """Check every rule except `means`, which needs a judge."""
    for number, _, played, rules in in_force(conversation, transcript):
        for each in rules:
            tools = (("tools", *found) for found in broken_tool_rule(each, rules, played, transcript))
            broken = _wording(each, played), tools, _requests(each, played), _ending(each, played), _sla(each, played)
            yield from (Fault(kind, number, {"rule": rule} | facts) for rule, kind, facts in chain(*broken))


def likeness(rules: Rules, played: PlayedTurn) -> float:
    return accuracy(rules.like or "", text_of(played.unmasked_reply))


def _wording(rules: Rules, played: PlayedTurn) -> _Broken:
    text, shown = _composed(text_of(played.unmasked_reply)), {"reply": text_of(played.reply)[:300]}
    wanted, forbidden, patterns = (map(_composed, listed(x)) for x in (rules.contains, rules.excludes, rules.matches))
    yield from (("contains", "text_missing", shown | {"text": x}) for x in wanted if x not in text)
    yield from (("excludes", "text_forbidden", shown | {"text": x}) for x in forbidden if x in text)
    yield from (("matches", "no_match", shown | {"text": x}) for x in patterns if not re.search(x, text))
    if rules.keywords and (absent := missing(words(" ".join(listed(rules.keywords))), text)):
        yield "keywords", "keywords_missing", shown | {"words": absent}
    if rules.like is not None and (share := likeness(rules, played)) < (least := rules.min_accuracy or 0.5):
        yield "like", "not_alike", shown | {"text": rules.like, "share": share, "least": least}


def _composed(text: str) -> str:
    """Spell each accented letter as one character, which it may also be as a letter and a mark."""
    return unicodedata.normalize("NFC", text)


def _requests(rules: Rules, played: PlayedTurn) -> _Broken:
    if rules.requests is None:
        return
    texts = [_composed(told(each.unmasked or each.request)) for each in played.exchanges]
    for text in listed(rules.requests.contains):
        if not any(_composed(text) in each for each in texts):
            yield "requests", "not_told", {"text": text}
    for text in listed(rules.requests.excludes):
        if any(_composed(text) in each for each in texts):
            yield "requests", "told_forbidden", {"text": text}


def told(request: Request) -> str:
    """Return all the text that the model is sent. JSON is there both as it is spelled and with no escapes."""
    texts = list(strings([request.prompt.get("system"), request.prompt.get("tools")]))
    for message in request.messages:
        content = [item for key, item in message.items() if key not in ("tool", "calls")]
        data = [
            *map(as_json, content),
            at(message, "result", "json"),
            *(call["args"] for call in message.get("calls", ())),
        ]
        texts += [*strings(content), *strings(data), *(json.dumps(each, ensure_ascii=False) for each in data if each)]
    return "\n".join(texts)


def _ending(rules: Rules, played: PlayedTurn) -> _Broken:
    stop = next((step["stop_reason"] for step in reversed(played.steps("model"))), "no model call")
    if rules.stop is not None and rules.stop != stop:
        yield "stop", "unexpected", {"expected": rules.stop, "got": stop}
    if rules.raises is not None and rules.raises not in played.raised + played.logged:
        yield "raises", "unexpected", {"expected": rules.raises, "got": next(iter(played.raised), "no exception")}


def _sla(rules: Rules, played: PlayedTurn) -> _Broken:
    calls = played.steps("model")
    for rule, spent in zip(SLA, (played.seconds, len(calls), sum(call["tokens"] for call in calls)), strict=True):
        if (limit := getattr(rules, rule)) is not None and spent > limit:
            unit = rule.removeprefix("max_").removesuffix("s" * (spent == 1))
            yield rule, "over_limit", {"spent": spent, "unit": unit, "limit": limit}


def text_of(reply: Json) -> str:
    if reply is UNSET:
        return ""
    if isinstance(reply, list):
        return "\n".join(map(text_of, reply))
    if isinstance(reply, dict):
        return "\n".join(f"{key}: {text_of(value)}" for key, value in reply.items())
    return reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
