"""The model of a probe's plays. It has no script to run out of.

It knows the calls that each turn made in its plain play. A call that is one of those gets the same answer, unless the
probe has put a fault there. Any other gets a plain answer that fits its request.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from msgspec import UNSET

from golden.config import Settings
from golden.conversation.calls import Outline
from golden.conversation.prompts.identity import MUCH_ALIKE
from golden.conversation.step_queue import QueuedStep, standing_step
from golden.conversation.ties import Ties
from golden.conversation.transcript import Message
from golden.conversation.types import Step, Turn
from golden.player.recorder import Recorder
from golden.player.scripted_model import Attempt, Call, ScriptedModel
from golden.problems import Fault
from golden.providers.examples import example_for
from golden.providers.fit import Demands
from golden.values import strings

MADE_UP = Step(text="OK.")  # For a call of a kind that no conversation has, so the bot may not understand it.


@dataclass(frozen=True, eq=False)
class KnownCall:
    """A call of a plain play, and the step that answered it."""

    outline: Outline
    rounds: int
    step: Step
    acts: bool  # Whether the step calls a tool, as against giving the answer.


@dataclass(frozen=True)
class PlannedTurn:
    turn: Turn
    source: int  # The number of the turn in the conversation that it comes from.
    known: Sequence[KnownCall]
    faults: Mapping[KnownCall, Step] = field(default_factory=dict)  # Each takes the place of that call's step, once.


def rounds_of(messages: list[Message]) -> int:
    """Count the model's answers since the user last spoke. Text that comes with a tool's result is not the user's."""
    rounds = 0
    for position in reversed(range(len(messages))):
        if "user" in messages[position] and not (position and "result" in messages[position - 1] and rounds):
            break
        rounds += "calls" in messages[position]
    return rounds


class Improviser(ScriptedModel):
    def __init__(self, recorder: Recorder, settings: Settings, planned: Sequence[PlannedTurn]) -> None:
        super().__init__(recorder, None, settings, Ties())
        self._planned = planned
        self._given: list[tuple[int, KnownCall]] = []

    def begin_turn(self, turn: Turn) -> None:
        super().begin_turn(turn)
        self._given = []

    def unused(self, turn: int | None) -> list[Fault]:
        return []

    def _is_unscripted(self, call: Call) -> bool:
        return True

    def _next_step(self, call: Call, attempt: Attempt) -> QueuedStep | None:
        if repeated := self._queue.repeated(
            call.outline, attempt.wire.body, lambda step: not self._misfit(step, call, attempt)
        ):
            return repeated
        number = call.exchange.turn
        planned = self._planned[number - 1]
        known = self._recognise(call, number)
        if known and (fault := planned.faults.get(known)) and (number, known) not in self._given:
            steps: Iterator[Step | None] = iter([fault])
        else:
            plain = self._plain_steps(call, planned, attempt.provider.demands(call.unmasked.prompt))
            standing = standing_step(self._queue.standing, attempt.wire.body)
            steps = chain([known.step if known else None, standing], plain)
        self._given += [(number, known)] if known else []
        step = next((each for each in steps if each and not self._misfit(each, call, attempt)), None)
        call.exchange.is_made_up = step is MADE_UP
        return self._queue.note_taken(QueuedStep(None, step, turn=number), call.outline) if step else None

    def _recognise(self, call: Call, number: int) -> KnownCall | None:
        """Find the known call with this prompt that had got as far. Of several, it is the one made least."""
        planned, outline = self._planned[number - 1], call.outline
        scores = {each: _likeness(outline, each.outline) for each in planned.known}
        rounds, best = rounds_of(call.exchange.request.messages), max(scores.values(), default=0)
        found = [each for each, score in scores.items() if MUCH_ALIKE < score >= best - 0.05 and each.rounds == rounds]
        same = [each for each in found if each.outline.question == outline.question]
        if not same and _quotes(outline, planned.turn.say):
            same = [each for each in found if _quotes(each.outline, each.outline.say)]
        return min(same, key=lambda each: self._given.count((number, each)), default=None)

    def _plain_steps(self, call: Call, planned: PlannedTurn, demands: Demands) -> Iterator[Step]:
        """Yield answers that call no tool: what such a call was last told, and then an example of its schema."""
        for each in (planned, *self._planned):
            yield from (
                known.step for known in reversed(each.known) if not known.acts and call.outline.is_like(known.outline)
            )
        value = example_for(call.unmasked.prompt, demands)
        yield MADE_UP if value is UNSET else Step(json=value)


def _likeness(call: Outline, known: Outline) -> float:
    return 1 if call.prompt == known.prompt and call.template is None else call.likeness(known)


def _quotes(call: Outline, say: object) -> bool:
    """Whether the last message has the user's words, and so is not a remark of the bot's own."""
    said = max(strings(say), key=len, default="")
    return bool(said) and said in "\n".join(call.question or ())
