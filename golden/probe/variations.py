"""The table of variations. Each yields plans, with the place that each varies. One plan is played for each place."""

import json
import random
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from msgspec import UNSET

from golden.conversation.types import MCP, FindingKind, Step, Stub, ToolStep
from golden.player.improviser import PlannedTurn
from golden.probe.baseline import Baseline, PlainTurn, Plan, Spot, edited
from golden.probe.checks import LONG_CHAT, user_keys, words_of
from golden.values import Json

type Plans = Iterator[tuple[Hashable, Plan]]
type Users = Mapping[str, list[Json]]  # For each key of `with` that says who speaks, its values in the suite.

_RETRY_AFTER = "30s"
_PAUSE = "2m"  # Long enough to change the time in a prompt, and too short to end a session.


def _cut_off(spot: Spot) -> Step | None:
    step = spot.call.step
    text = step.said if step.json is UNSET else json.dumps(step.json)
    if not text or step.calls(None):
        return None
    return Step(text=text[: len(text) // 2 + 1].rstrip() or text, stop="length")


def _broken_arguments(spot: Spot) -> Step:
    """A provider that sends arguments as an object cannot send half of one. It sends an empty one."""
    first = spot.call.step.calls(None)[0]
    text = json.dumps(first.args)
    return Step(tool=first.tool, args=text[: len(text) // 2] if spot.has_text_arguments else {}, mistake=True)


def _doubled(step: Step) -> Step:
    calls = step.calls(None)
    return Step(tools=[ToolStep(call.tool, call.args) for call in (calls[0], *calls)])


def _after_which_tools(spot: Spot) -> Hashable:
    return spot.place, spot.follows


def _for_which_tools(spot: Spot) -> Hashable:
    return spot.tools and (spot.place, spot.tools)


# What goes wrong with a model call; the step that does it, if it can there; and what tells its places apart.
_FAULTY_STEPS: dict[str, tuple[Callable[[Spot], Step | None], Callable[[Spot], Hashable]]] = {
    "fails": (lambda spot: Step(error="ServerError"), _after_which_tools),
    "is rate-limited": (lambda spot: Step(error="RateLimit"), lambda spot: (spot.place, bool(spot.follows))),
    "fails each time it is tried": (lambda spot: Step(error="ServerError", times="always"), lambda spot: (spot.place,)),
    "times out": (lambda spot: Step(error="Timeout"), _after_which_tools),
    "overflows the context": (lambda spot: Step(error="ContextTooLong"), _after_which_tools),
    "breaks in mid-stream": (
        lambda spot: Step(text=(spot.call.step.said or "Let me see.")[:20], error="ConnectionError"),
        lambda spot: spot.streams and _after_which_tools(spot),
    ),
    "gets an empty answer": (lambda spot: Step(text=None), _after_which_tools),
    "gets a refusal": (lambda spot: Step(refusal="I cannot help with that."), _after_which_tools),
    "gets an answer that is cut off": (_cut_off, _after_which_tools),
    "gets a tool call with broken arguments": (_broken_arguments, _for_which_tools),
    "gets a call of a tool that does not exist": (
        lambda spot: Step(tool="no_such_tool", mistake=True),
        lambda spot: spot.tools and (spot.place,),
    ),
    "gets its tool call twice in one answer": (lambda spot: _doubled(spot.call.step), _for_which_tools),
    "gets the same tool call for ever": (
        lambda spot: Step(tools=spot.call.step.calls(None), times="always"),
        lambda spot: spot.tools and (spot.place,),
    ),
}


def _with_trouble(baseline: Baseline, turn: PlainTurn, troubled: PlannedTurn, how: str) -> Plan:
    """Play up to the troubled turn, and then have the user try it again."""
    turns = [*baseline.before(turn), troubled, edited(turn.planned, wait=_RETRY_AFTER)]
    return Plan(baseline, turns, how, turn.planned.source)


def _faulty_step(name: str, baseline: Baseline, users: Users) -> Plans:
    make, place_of = _FAULTY_STEPS[name]
    for turn in (each for each in baseline.turns if each.can_vary):
        for number, spot in enumerate(turn.spots, 1):
            if (place := place_of(spot)) and (step := make(spot)):
                is_first = turn.planned.source == 1 and not spot.follows and step.times is None
                troubled = replace(turn.planned, faults={spot.call: step})
                yield (place, is_first), _with_trouble(baseline, turn, troubled, f"model call {number} {name}")


_MCP_ERROR = Stub(error="Error executing the tool.")


def _failing_stub(baseline: Baseline, users: Users) -> Plans:
    for turn in (each for each in baseline.turns if each.can_vary):
        mcp_tools = [tool for tool in turn.tools if tool.startswith(MCP)]
        failures = [(tool, Stub(error="ConnectionError"), f"the tool {tool!r} fails") for tool in turn.tools]
        failures += [(tool, _MCP_ERROR, f"the tool {tool!r} answers with an error") for tool in mcp_tools]
        failures += [(url, Stub(error=500), f"{url} answers 500") for url in turn.urls]
        failures += [(url, Stub(error="ConnectionError"), f"{url} cannot be reached") for url in turn.urls]
        for key, stub, how in failures:
            troubled = edited(turn.planned, stubs=turn.planned.turn.stubs | {key: stub})
            earlier = tuple(turn.tools[: turn.tools.index(key)][-1:]) if key in turn.tools else ()
            yield (how, turn.place, earlier), _with_trouble(baseline, turn, troubled, how)


def _hang_up(baseline: Baseline, users: Users) -> Plans:
    for turn in (each for each in baseline.turns if each.pieces):
        for place, pieces in enumerate(dict.fromkeys([1, turn.pieces // 2 + 1])):
            how = f"the user hangs up after piece {pieces} of the reply"
            yield (turn.place, place), _with_trouble(baseline, turn, edited(turn.planned, hang_up=pieces), how)


def _long_chat(baseline: Baseline, users: Users) -> Plans:
    """Go on with the conversation's own turns. Their uneven order moves the edge of any window through every place."""
    turns = [each for each in baseline.turns if each.can_vary and each.spots]
    if not turns:
        return
    chance, planned = random.Random(0), [each.planned for each in baseline.turns[: turns[-1].planned.source]]
    for wait in [_PAUSE] * (LONG_CHAT + 2) + ["2h", "2d"]:
        turn = chance.choice(turns)
        doubled = {spot.call: _doubled(spot.call.step) for spot in turn.spots if spot.tools and chance.random() < 0.3}
        planned.append(replace(edited(turn.planned, wait=wait), faults=doubled))
    how = "the user goes on for a long time, with pauses"
    if any(each.faults for each in planned):
        how += ", and some tool calls come twice"
    spots = [spot for each in turns for spot in each.spots]
    places = frozenset(spot.place for spot in spots), any(spot.tools for spot in spots)
    yield places, Plan(baseline, planned, how, turns[-1].planned.source)


def _overlap(baseline: Baseline, users: Users) -> Plans:
    """On threads, only what the bot loses is held against it, since its libraries may be tied to one thread."""
    for turn in (each for each in baseline.turns if each.spots and words_of(each.planned.turn)):
        if baseline.bot_kind in ("async", "threaded"):
            first = _marked(turn.planned, "first")
            second = edited(_marked(turn.planned, "second"), wait=None, overlap=True)
            turns = [*baseline.before(turn), first, second, edited(turn.planned, wait=_RETRY_AFTER)]
            kinds: list[FindingKind] | None = (
                ["lost-message", "refused-request"] if baseline.bot_kind == "threaded" else None
            )
            yield turn.place, Plan(baseline, turns, "the user writes twice at once", turn.planned.source, kinds)


def _another_user(baseline: Baseline, users: Users) -> Plans:
    """The other user may be made up, and so unknown to the bot. Only what they are told is held against it."""
    for turn in (each for each in baseline.turns if each.spots and words_of(each.planned.turn)):
        given = turn.planned.turn.with_
        if (keys := user_keys(turn.planned.turn, baseline.config.settings.probe)) and baseline.bot_kind != "agent":
            other = {
                key: next((each for each in users[key] if each != given[key]), None) or _made_up(given[key])
                for key in keys
            }
            earlier = baseline.before(turn)
            again = [
                edited(each, with_=each.turn.with_ | other, wait=None)
                for each in (*earlier, turn.planned)
                if each.turn.say is not UNSET
            ]
            turns = [*earlier, _marked(turn.planned, "private"), *again]
            how = f"someone else speaks next, with {json.dumps(other, ensure_ascii=False)}"
            yield (turn.place, *keys), Plan(baseline, turns, how, turn.planned.source, ["crossed-users"])


def _made_up(user: str | int) -> str | int:
    return user + 1 if isinstance(user, int) else user[:-1] + ("8" if user.endswith("7") else "7")


def _marked(planned: PlannedTurn, mark: str) -> PlannedTurn:
    """Make the user's words differ from any others, so that they can be looked for."""
    words = words_of(planned.turn)

    def marked(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: marked(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(marked, value))
        return f"{value} ({mark} message)" if value == words else value

    return edited(planned, say=marked(planned.turn.say))


VARIATIONS: list[Callable[[Baseline, Users], Plans]] = [
    *(partial(_faulty_step, name) for name in _FAULTY_STEPS),
    _failing_stub,
    _hang_up,
    _long_chat,
    _overlap,
    _another_user,
]
