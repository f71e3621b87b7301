"""Hands a script's steps out to the calls that a bot makes.

A step that is not tied to a call goes to the first call that comes. A tied step goes to the call that is most like the
one which it answered. A call that is like none of the file's may be one whose prompt was rewritten, so it takes the
turn's next step; `player/new_calls.py` judges afterwards whether that was right.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from golden.conversation.calls import Outline, closest
from golden.conversation.prompts.identity import MUCH_ALIKE
from golden.conversation.ties import Tie, Ties
from golden.conversation.types import Script, Step
from golden.values import Json, strings


@dataclass(eq=False)
class QueuedStep:
    """A step, with its place in the script and how many attempts it has yet to meet."""

    number: int | None  # None for a standing step.
    step: Step
    left: int = 1
    tie: Tie | None = None
    turn: int = 0  # Whose script it is in. That is 0 for the whole file's.

    @property
    def attempts_met(self) -> int:
        return self.step.times - self.left if isinstance(self.step.times, int) else 0


class StepQueue:
    def __init__(self, script: Script | None, standing: Sequence[Step] = (), ties: Ties | None = None) -> None:
        """`script` is the whole file's, or None if each turn has its own."""
        self.is_for_whole_file, self.standing, self._ties = script is not None, standing, ties or Ties()
        self._turn = 0
        self._repeating: list[tuple[Outline, QueuedStep]] = []  # Each step for "always", with the call that took it.
        self._load(script, None)

    @property
    def unused(self) -> list[QueuedStep]:
        return self._waiting[::-1]

    def begin_turn(self, script: Script | None) -> None:
        self._turn += 1
        self._repeating.clear()
        if not self.is_for_whole_file:
            self._load(script, self._turn)

    def join_turn(self, script: Script | None) -> None:
        """Add the script of a turn that overlaps the present one. Its steps are numbered on from those."""
        self._turn += 1
        if not self.is_for_whole_file:
            self._waiting[:0] = self._queued(script, {}, first=self.size + 1)
            self.size += len(script or ())

    def take(
        self, call: Outline, request: Json, fits: Callable[[Step], bool] = bool, turn: int = 0
    ) -> QueuedStep | None:
        """Take the step for a call, among those that have no `when` or whose `when` the request contains.

        `turn` is the one that makes the call, if several overlap. A step for "always" also meets calls that find none.
        """
        if repeated := self.repeated(call, request, fits):
            return repeated
        standing = standing_step(self.standing, request)
        if not (queued := self._choose(call, lambda step: _has_when(request, step), standing, turn)):
            repeating = (each for _, each in reversed(self._repeating) if _has_when(request, each.step))
            return QueuedStep(None, standing, turn=self._turn) if standing else next(repeating, None)
        queued.left -= 1
        if not queued.left:
            if self._waiting[-1] is queued:  # This is the usual case, and needs no search.
                self._waiting.pop()
            else:
                self._waiting.remove(queued)
        return self.note_taken(queued, call)

    def repeated(self, call: Outline, request: Json, fits: Callable[[Step], bool]) -> QueuedStep | None:
        """Find a step with `"times": "always"` that was taken earlier in the turn, and that this call gets too.

        A failure goes to every later call to the same model. An answer goes to each like call that it fits.
        """
        for first, each in self._repeating:
            if not _has_when(request, each.step):
                continue
            if each.step.error:
                if first.prompt.get("model") == call.prompt.get("model"):
                    return each
            elif call.is_like(first) and fits(each.step):
                return each
        return None

    def note_taken(self, queued: QueuedStep, call: Outline) -> QueuedStep:
        if queued.step.times == "always":
            self._repeating.append((call, queued))
        return queued

    def _load(self, script: Script | None, turn: int | None) -> None:
        self.size, self.is_tied = len(script or ()), turn in self._ties.steps and not self._ties.lacks_prompts
        ties = self._ties.steps.get(turn, {})
        self._waiting = self._queued(script, ties if self.is_tied else {}, first=1)
        if ties and not self.is_tied:
            self._waiting.sort(key=lambda each: ties[each.number or 0][1:], reverse=True)

    def _queued(self, script: Script | None, ties: dict[int, Tie], first: int) -> list[QueuedStep]:
        """Return the steps with the last first, since they are taken from the end."""
        steps = enumerate((Step(text=step) if isinstance(step, str) else step for step in script or ()), first)
        return [
            QueuedStep(n, s, s.times if isinstance(s.times, int) else 1, ties.get(n), self._turn) for n, s in steps
        ][::-1]

    def _choose(
        self, call: Outline, may_answer: Callable[[Step], bool], standing: Step | None, turn: int
    ) -> QueuedStep | None:
        """Choose the waiting step for a call, or None if it should get the standing step or no step.

        If a standing step matches, a waiting one is chosen only if it has a `when`, or answered this very call.
        """
        waiting = (each for each in reversed(self._waiting) if may_answer(each.step))
        if not self.is_tied:
            free = (each for each in waiting if not standing or each.step.when)
            return min(free, key=lambda each: each.turn != turn, default=None) if turn else next(free, None)
        first = next(waiting, None)
        if not first or (first.tie and first.tie.turn == self._turn and call.asks_the_same(first.tie.call)):
            return first
        tied = {each: each.tie for each in (first, *waiting) if each.tie}
        if standing:
            tied = {
                each: tie
                for each, tie in tied.items()
                if _has_when(tie.call.texts(), standing) or call.is_same_kind(tie.call)
            }
        here = sorted((each for each in tied if tied[each].turn == self._turn), key=lambda each: tied[each].position)
        best = max(map(call.likeness, self._ties.calls(self._turn)), default=0)
        # First come the steps of the call in this turn that is most like this one.
        if own := [each for each in here if MUCH_ALIKE < best == call.likeness(tied[each].call)]:
            chosen = closest(call, [tied[each].call for each in own])
            return next(each for each in own if tied[each].call is chosen)
        # A call that is known may only take a like call's step. An unknown one takes the turn's next.
        if best > MUCH_ALIKE or standing or any(map(call.is_same_kind, self._ties.calls())):
            return next((each for each in (*here, *tied) if call.is_like(tied[each].call)), None)
        return next(iter(here), None)


def standing_step(standing: Sequence[Step], request: Json) -> Step | None:
    return next((step for step in standing if _has_when(request, step)), None)


def _has_when(request: Json, step: Step) -> bool:
    return step.when is None or any(step.when in text for text in strings(request))
