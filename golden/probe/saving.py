"""Writes a varied play as an ordinary conversation, with a script of what the model improvised."""

from collections.abc import Iterator

import msgspec

from golden.conversation.step_queue import standing_step
from golden.conversation.times import DEFAULT_START
from golden.conversation.transcript import Exchange, PlayedTurn, Transcript
from golden.conversation.types import Step, Stub, Stubs
from golden.player.improviser import PlannedTurn
from golden.probe.baseline import Plan
from golden.values import Json, Object, same


def as_conversation(plan: Plan, transcript: Transcript, keys: Object) -> Object:
    """`keys` go at the top of the file."""
    base, settings = plan.baseline.conversation, plan.baseline.config.settings
    given: Object = {"bot": base.bot, "options": base.options, "start": base.start != DEFAULT_START and base.start}
    given["stubs"] = msgspec.to_builtins(base.stubs)  # A mended bot may get as far as a tool that this play did not.
    exchanges = [each for played in transcript.turns for each in played.exchanges]
    turns = []
    for number, (planned, played) in enumerate(zip(plan.turns, transcript.turns, strict=False), 1):
        turn, is_last = planned.turn, number == len(transcript.turns)
        of_turn = [each for each in exchanges if each.turn == number]
        script = _script(planned, of_turn, settings.steps, is_open=is_last or played.is_troubled)
        stubs = _stubs(planned, played, settings.stubs)
        before = {"wait": turn.wait, "overlap": turn.overlap}
        said = {} if turn.say is msgspec.UNSET else {"say": turn.say}
        after = {"with": turn.with_, "hang_up": turn.hang_up, "script": script, "stubs": stubs}
        turns.append(_without_empty(before) | said | _without_empty(after))
    return keys | _without_empty(given) | {"turns": turns}


def _without_empty(keys: Object) -> Object:
    return {key: value for key, value in keys.items() if value}


def _script(planned: PlannedTurn, exchanges: list[Exchange], standing: list[Step], is_open: bool) -> list[Json]:
    """A mended bot may make more calls in the turns that matter, so those end on an answer for "always"."""
    steps = list(_own_steps(exchanges, standing))
    last = (
        each.step
        for each in reversed(planned.known)
        if not each.acts and standing_step(standing, each.outline.texts()) is None
    )
    if is_open and (spare := next(last, None)):
        if steps[-1:] == [spare]:
            steps.pop()
        steps.append(spare.replace(times="always"))
    return [step.said if step.said and step == Step(text=step.said) else msgspec.to_builtins(step) for step in steps]


def _own_steps(exchanges: list[Exchange], standing: list[Step]) -> Iterator[Step]:
    repeating: list[Step] = []
    for exchange in exchanges:
        given = standing_step(standing, [exchange.request.prompt, exchange.request.messages])
        for step in (each for each in exchange.given if each not in repeating):
            if step.times == "always":
                repeating.append(step)
            if not given or given.replace(when=None, note=None) != step.replace(when=None, note=None):
                yield step.replace(when=given.when if given else None)


def _stubs(planned: PlannedTurn, played: PlayedTurn, shared: Stubs) -> Object:
    """Keep the values that the turn took. If it was cut short, keep those that it would have taken too."""
    taken: dict[str, list[Stub]] = {}
    for key, stub in played.stubs_taken:
        if key in planned.turn.stubs or key not in shared:
            taken.setdefault(key, []).append(msgspec.structs.replace(stub, when=None))
    values = {key: msgspec.to_builtins(stubs) for key, stubs in taken.items()}
    found = {key: stubs[0] if all(same(stubs[0], each) for each in stubs) else stubs for key, stubs in values.items()}
    return found if played.finished and played.exchanges else msgspec.to_builtins(planned.turn.stubs) | found
