"""Checks the rule `tools`: which tools a turn uses, and with what arguments."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from golden.conversation.prompts.renames import arguments_of, named_tools
from golden.conversation.transcript import PlayedTurn, Transcript
from golden.conversation.types import ExpectedCall, ExpectedCalls, Rules, ToolRule
from golden.problems import FaultKind
from golden.values import Json, Object, same, suggestion

type _Broken = Iterator[tuple[FaultKind, Object]]


class _Use(NamedTuple):
    tool: str
    args: Json
    masked_args: Json

    def fulfils(self, expected: ExpectedCall) -> bool:
        return self.tool == expected.tool and (not expected.args or _has(self.args, expected.args))


def broken_tool_rule(rules: Rules, in_force: list[Rules], played: PlayedTurn, transcript: Transcript) -> _Broken:
    """Yield each way in which a turn breaks `tools`. A watched tool goes by its configured or its function's name."""

    def name(tool: str) -> str:
        return transcript.watched.get(tool, tool)

    def calls(listed: ExpectedCalls) -> list[ExpectedCall]:
        found = (ExpectedCall(each) if isinstance(each, str) else each for each in listed)
        return [ExpectedCall(name(each.tool), each.args) for each in found if each.tool not in transcript.output_tools]

    if rules.tools is None:
        return
    steps = ((position, step) for position, step in enumerate(played.trace) if step["name"] == "tool")
    used = [_Use(name(step["tool"]), played.unmasked_args.get(n), step.get("args")) for n, step in steps]
    unaccounted = [_Use(call["tool"], call["args"], None) for call in played.unaccounted]
    wanted = calls(_required(rules))
    if isinstance(rules.tools, ToolRule):
        forbidden = calls(rules.tools.excludes)
        for each in wanted:
            if not any(use.fulfils(each) for use in used):
                yield "tool_missing", {"tool": _shown(each.tool, each.args), "used": _shown_uses(used, [each])}
        for each in forbidden:
            if any(use.fulfils(each) for use in used):
                yield "tool_forbidden", {"tool": _shown(each.tool, each.args), "used": _shown_uses(used, [each])}
        required = [call.tool for each in in_force for call in calls(_required(each))]
        yield from _misspelled(forbidden, required, used + unaccounted, transcript)
        unaccounted = [use for use in unaccounted if any(map(use.fulfils, forbidden))]
    elif len(wanted) != len(used) or not all(map(_Use.fulfils, used, wanted, strict=True)):
        yield "unexpected", {"expected": [_shown(x.tool, x.args) for x in wanted], "got": _shown_uses(used, wanted)}
    yield from (("tool_not_watched", {"tool": tool}) for tool in sorted({use.tool for use in unaccounted}))
    for tool in dict.fromkeys(played.skipped):
        runs = sum(use.tool == tool for use in used) - played.skipped.count(tool)
        if sum(each.tool == tool for each in wanted) > runs:
            yield "tool_not_run", {"tool": tool}


def _required(rules: Rules) -> ExpectedCalls:
    return rules.tools.includes if isinstance(rules.tools, ToolRule) else rules.tools or []


def _has(value: Json, wanted: Json) -> bool:
    """Whether a value is the wanted one. An object may have more keys, and 100 is 100.0, as a tool may take it."""
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(key in value and _has(value[key], item) for key, item in wanted.items())
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_has, value, wanted, strict=True))
    return bool(value == wanted) if {type(value), type(wanted)} == {int, float} else same(value, wanted)


def _shown(tool: str, args: Json) -> Json:
    return {"tool": tool, "args": args} if args else tool


def _shown_uses(used: list[_Use], expected: list[ExpectedCall]) -> list[Json]:
    with_args = {each.tool for each in expected if each.args}
    return [_shown(use.tool, use.masked_args if use.tool in with_args else None) for use in used]


def _misspelled(
    forbidden: list[ExpectedCall], required: list[str], uses: list[_Use], transcript: Transcript
) -> _Broken:
    """Find the tools and arguments in `excludes` that can forbid nothing, as when they are misspelled.

    A name is never taken for a misspelling of a tool that the turn requires.
    """
    prompts = (exchange.request.prompt for turn in transcript.turns for exchange in turn.exchanges)
    offered = {name: tool for prompt in prompts for name, tool in named_tools(prompt).items()} if forbidden else {}
    others = [use.tool for use in uses if use.tool not in required + [each.tool for each in forbidden]]
    others += [name for name, key in transcript.watched.items() if key in others]
    for each in forbidden:
        if each.tool not in transcript.watched | offered and (meant := _resembling(each.tool, others)):
            yield "tool_misspelled", {"tool": each.tool, "meant": meant}
        given = [name for use in uses if use.tool == each.tool and isinstance(use.args, dict) for name in use.args]
        listed = [] if each.tool in transcript.watched and given else arguments_of(offered.get(each.tool, {}))
        known = list(dict.fromkeys([*listed, *given]))  # A watched tool has its function's arguments.
        omitted = [path for path in _paths(each.args) if f"{each.tool}.{path}" in transcript.omitted_args]
        for name in omitted or [name for name in each.args if known and name not in known]:
            remedy = "It is in `omit_args`." if omitted else suggestion(name, known)
            yield "argument_unknown", {"tool": each.tool, "name": name, "remedy": remedy}


def _paths(args: Object) -> Iterator[str]:
    for name, value in args.items():
        yield name
        yield from (f"{name}.{path}" for path in (_paths(value) if isinstance(value, dict) else ()))


def _resembling(name: str, tools: Iterable[str]) -> str | None:
    name = name.casefold()
    alike = (tool for tool in tools if name in tool.casefold() or get_close_matches(name, [tool.casefold()], 1, 0.8))
    return next(alike, None)
