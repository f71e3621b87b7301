"""Checks `expect`: what a turn must do, whatever is recorded."""

import json
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import chain

from msgspec import UNSET

from golden.conversation.transcript import Fault, PlayedTurn, Transcript
from golden.conversation.types import Conversation, Rules, ToolRule, Turn, listed
from golden.conversation.words import accuracy, missing, words
from golden.values import Json

SLA = ("max_seconds", "max_calls", "max_tokens")
_NONE = Rules()


def has_rules(conversation: Conversation) -> bool:
    return any(
        rules and rules != _NONE for rules in (conversation.expect, *(turn.expect for turn in conversation.turns))
    )


def in_force(conversation: Conversation, transcript: Transcript) -> Iterator[tuple[int, Turn, PlayedTurn, list[Rules]]]:
    """Each turn that was played to its end, with its number and its rules. A file's pass over a silent wait."""
    for number, (turn, played) in enumerate(zip(conversation.turns, transcript.turns, strict=False), 1):
        was_silent = played.reply is UNSET and not played.trace[turn.wait is not None :]
        rules = [each for each in (None if was_silent else conversation.expect, turn.expect) if each and each != _NONE]
        if rules and played.finished:
            yield number, turn, played, rules


def broken_rules(conversation: Conversation, transcript: Transcript) -> Iterator[Fault]:
    """All but `means`, which needs a judge. Also puts each turn's accuracy into the transcript."""
    for number, _, played, rules in in_force(conversation, transcript):
        required = [tool for each in rules for tool in _required(each)]
        for each in rules:
            tools = _tools(each, required, played, transcript)
            broken = _wording(each, played), tools, _ending(each, played), _sla(each, played)
            for rule, message in chain(*broken):
                yield Fault(number, f"the rule {rule!r} fails: {message}.", rule=rule)


def _wording(rules: Rules, played: PlayedTurn) -> Iterator[tuple[str, str]]:
    text, shown = text_of(played.unmasked_reply), repr(text_of(played.reply)[:300])
    yield from (("contains", f"{part!r} is not in {shown}") for part in listed(rules.contains) if part not in text)
    yield from (("excludes", f"{part!r} is in {shown}") for part in listed(rules.excludes) if part in text)
    for pattern in listed(rules.matches):
        if not re.search(pattern, text):
            yield "matches", f"{pattern!r} does not match {shown}"
    if rules.keywords and (absent := missing(words(" ".join(listed(rules.keywords))), text)):
        yield "keywords", f"{shown} lacks {', '.join(map(repr, absent))}"
    if rules.like is not None:
        share, least = accuracy(rules.like, text), rules.min_accuracy or 0.5
        played.accuracy = round(share, 2)
        if share < least:
            yield "like", f"{shown} has {share:.0%} of the words of {rules.like!r}, and needs {least:.0%}"


def _required(rules: Rules) -> list[str]:
    return rules.tools.includes if isinstance(rules.tools, ToolRule) else rules.tools or []


def _tools(rules: Rules, required: list[str], played: PlayedTurn, transcript: Transcript) -> Iterator[tuple[str, str]]:
    """A watched tool goes by its name in the configuration and by its function's.

    `required` is of all the turn's rules. Such a tool is not what a name in `excludes` was meant to be.
    """

    def named(tools: Iterable[str]) -> list[str]:
        return [transcript.watched.get(tool, tool) for tool in tools]

    if rules.tools is None:
        return
    used = named(step["tool"] for step in played.steps("tool"))
    if isinstance(rules.tools, ToolRule):
        wanted, forbidden = named(rules.tools.includes), named(rules.tools.excludes)
        yield from (("tools", f"{tool!r} is not among {used}") for tool in wanted if tool not in used)
        yield from (("tools", f"{tool!r} is among {used}") for tool in forbidden if tool in used)
        others = [tool for tool in used + played.unaccounted if tool not in named(required) + forbidden]
        others += [name for name, key in transcript.watched.items() if key in others]
        for tool in forbidden:
            if (meant := _resembling(tool, others)) and not _is_known(tool, transcript):
                remedy = f"Correct the name, or put {meant!r} in `includes`"
                yield "tools", f"no tool is called {tool!r}, and {meant!r} was called. {remedy}"
    else:
        wanted, forbidden = named(rules.tools), played.unaccounted
        if wanted != used:
            yield "tools", f"expected {wanted}, got {used}"
    for tool in played.unaccounted:
        if tool in forbidden:
            yield "tools", f"the model called {tool!r}, and whether it ran is not known. Name it in [tool.golden.tools]"
    for tool in dict.fromkeys(played.skipped):
        if wanted.count(tool) > used.count(tool) - played.skipped.count(tool):
            yield "tools", f"the bot sent back a result for {tool!r}, but the watched function did not run"


def _resembling(name: str, tools: list[str]) -> str | None:
    name = name.casefold()
    alike = (tool for tool in tools if name in tool.casefold() or get_close_matches(name, [tool.casefold()], 1, 0.8))
    return next(alike, None)


def _is_known(name: str, transcript: Transcript) -> bool:
    """It is watched, or was offered to the model."""
    prompts = (exchange.request.prompt for turn in transcript.turns for exchange in turn.exchanges)
    return name in transcript.watched or any(t.get("name") == name for each in prompts for t in each.get("tools", ()))


def _ending(rules: Rules, played: PlayedTurn) -> Iterator[tuple[str, str]]:
    stop = next((step["stop_reason"] for step in reversed(played.steps("model"))), "no model call")
    if rules.stop is not None and rules.stop != stop:
        yield "stop", f"expected {rules.stop}, got {stop}"
    if rules.raises is not None and rules.raises not in played.raised:
        yield "raises", f"expected {rules.raises}, got {next(iter(played.raised), 'no exception')}"


def _sla(rules: Rules, played: PlayedTurn) -> Iterator[tuple[str, str]]:
    calls = played.steps("model")
    for rule, spent in zip(SLA, (played.seconds, len(calls), sum(call["tokens"] for call in calls)), strict=True):
        if (limit := getattr(rules, rule)) is not None and spent > limit:
            yield rule, f"the turn took {spent:g} {rule.removeprefix('max_')}, and the limit is {limit:g}"


def text_of(reply: Json) -> str:
    if reply is UNSET:
        return ""
    if isinstance(reply, list):
        return "\n".join(map(text_of, reply))
    if isinstance(reply, dict):
        return "\n".join(f"{key}: {text_of(value)}" for key, value in reply.items())
    return reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
