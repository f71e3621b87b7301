"""Checks `expect`: what a turn must do, whatever is recorded."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import chain

from msgspec import UNSET

from golden.conversation.transcript import PlayedTurn, Transcript
from golden.conversation.types import Conversation, Rules, ToolRule, Turn, listed
from golden.conversation.words import accuracy, missing, words
from golden.problems import Fault, FaultKind
from golden.values import Json, Object

SLA = ("max_seconds", "max_calls", "max_tokens")
_NONE = Rules()
_Broken = Iterator[tuple[str, FaultKind, Object]]
"""For each rule that fails: its key in `expect`, the kind of fault, and the facts."""


def has_rules(conversation: Conversation) -> bool:
    return any(rules not in (None, _NONE) for rules in (conversation.expect, *(t.expect for t in conversation.turns)))


def in_force(conversation: Conversation, transcript: Transcript) -> Iterator[tuple[int, Turn, PlayedTurn, list[Rules]]]:
    """Yield each finished turn that has rules. The file's rules do not apply to a wait in which nothing happened."""
    for number, (turn, played) in enumerate(zip(conversation.turns, transcript.turns, strict=False), 1):
        was_silent = played.reply is UNSET and not played.trace[turn.wait is not None :]
        rules = [each for each in (None if was_silent else conversation.expect, turn.expect) if each and each != _NONE]
        if rules and played.finished:
            yield number, turn, played, rules


def broken_rules(conversation: Conversation, transcript: Transcript) -> Iterator[Fault]:
    """Check every rule except `means`, which needs a judge."""
    for number, _, played, rules in in_force(conversation, transcript):
        required = [tool for each in rules for tool in _required(each)]
        for each in rules:
            tools = _tools(each, required, played, transcript)
            broken = _wording(each, played), tools, _ending(each, played), _sla(each, played)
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


def _required(rules: Rules) -> list[str]:
    return rules.tools.includes if isinstance(rules.tools, ToolRule) else rules.tools or []


def _tools(rules: Rules, required: list[str], played: PlayedTurn, transcript: Transcript) -> _Broken:
    """Check the `tools` rule. A watched tool may be named as in the configuration, or by its function.

    `required` has the tools that any of the turn's rules ask for. A name in `excludes` is no misspelling of those.
    """

    def named(tools: Iterable[str]) -> list[str]:
        return [transcript.watched.get(tool, tool) for tool in tools]

    if rules.tools is None:
        return
    used = named(step["tool"] for step in played.steps("tool"))
    if isinstance(rules.tools, ToolRule):
        wanted, forbidden = named(rules.tools.includes), named(rules.tools.excludes)
        yield from (("tools", "tool_missing", {"tool": x, "used": used}) for x in wanted if x not in used)
        yield from (("tools", "tool_forbidden", {"tool": x, "used": used}) for x in forbidden if x in used)
        others = [tool for tool in used + played.unaccounted if tool not in named(required) + forbidden]
        others += [name for name, key in transcript.watched.items() if key in others]
        for tool in forbidden:
            if (meant := _resembling(tool, others)) and not _is_known(tool, transcript):
                yield "tools", "tool_misspelled", {"tool": tool, "meant": meant}
    else:
        wanted, forbidden = named(rules.tools), played.unaccounted
        if wanted != used:
            yield "tools", "unexpected", {"expected": wanted, "got": used}
    yield from (("tools", "tool_not_watched", {"tool": tool}) for tool in played.unaccounted if tool in forbidden)
    for tool in dict.fromkeys(played.skipped):
        if wanted.count(tool) > used.count(tool) - played.skipped.count(tool):
            yield "tools", "tool_not_run", {"tool": tool}


def _resembling(name: str, tools: list[str]) -> str | None:
    name = name.casefold()
    alike = (tool for tool in tools if name in tool.casefold() or get_close_matches(name, [tool.casefold()], 1, 0.8))
    return next(alike, None)


def _is_known(name: str, transcript: Transcript) -> bool:
    """Whether the tool is watched, or was offered to the model."""
    prompts = (exchange.request.prompt for turn in transcript.turns for exchange in turn.exchanges)
    return name in transcript.watched or any(t.get("name") == name for each in prompts for t in each.get("tools", ()))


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
            yield rule, "over_limit", {"spent": spent, "unit": rule.removeprefix("max_"), "limit": limit}


def text_of(reply: Json) -> str:
    if reply is UNSET:
        return ""
    if isinstance(reply, list):
        return "\n".join(map(text_of, reply))
    if isinstance(reply, dict):
        return "\n".join(f"{key}: {text_of(value)}" for key, value in reply.items())
    return reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
