"""Checks `expect`: what a turn must do, whatever is recorded."""

import json
import re
from collections.abc import Iterator

from msgspec import UNSET

from golden.conversation.transcript import Fault, PlayedTurn, Transcript
from golden.conversation.types import Conversation, Rules, ToolRule, listed
from golden.values import Json

SLA = ("max_seconds", "max_calls", "max_tokens")


def broken_rules(conversation: Conversation, transcript: Transcript) -> Iterator[Fault]:
    for number, (turn, played) in enumerate(zip(conversation.turns, transcript.turns, strict=False), 1):
        was_silent = played.reply is UNSET and not played.trace[turn.wait is not None :]
        for rules in (None if was_silent else conversation.expect, turn.expect):
            if rules and played.finished:
                for rule, message in (*_quality(rules, played), *_sla(rules, played)):
                    yield Fault(number, f"the rule {rule!r} fails: {message}.", rule=rule)


def _quality(rules: Rules, played: PlayedTurn) -> Iterator[tuple[str, str]]:
    text = _text(played.unmasked_reply)
    shown = repr(_text("" if played.reply is UNSET else played.reply)[:300])
    yield from (("contains", f"{part!r} is not in {shown}") for part in listed(rules.contains) if part not in text)
    yield from (("excludes", f"{part!r} is in {shown}") for part in listed(rules.excludes) if part in text)
    for pattern in listed(rules.matches):
        if not re.search(pattern, text):
            yield "matches", f"{pattern!r} does not match {shown}"

    tools = [step["tool"] for step in played.steps("tool")]
    if isinstance(rules.tools, ToolRule):
        yield from (("tools", f"{tool!r} is not among {tools}") for tool in rules.tools.includes if tool not in tools)
        yield from (("tools", f"{tool!r} is among {tools}") for tool in rules.tools.excludes if tool in tools)
    elif rules.tools is not None and rules.tools != tools:
        yield "tools", f"expected {rules.tools}, got {tools}"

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


def _text(reply: Json) -> str:
    if isinstance(reply, list):
        return "\n".join(map(_text, reply))
    return reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
