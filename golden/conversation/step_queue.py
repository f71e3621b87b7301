"""Hands a script's steps out to the calls that a bot makes."""

from dataclasses import dataclass

from golden.conversation.types import Script, Step
from golden.values import Json, strings


@dataclass
class QueuedStep:
    """A step, with its place in the script and how many attempts it has yet to meet."""

    number: int
    step: Step
    left: int


class StepQueue:
    def __init__(self, script: Script | None) -> None:
        steps = [Step(text=step) if isinstance(step, str) else step for step in script or ()]
        queued = [QueuedStep(n, s, s.times if isinstance(s.times, int) else 1) for n, s in enumerate(steps, 1)]
        self.size, self._waiting = len(queued), queued[::-1]
        self._outages: list[tuple[Json, QueuedStep]] = []

    @property
    def unused(self) -> list[QueuedStep]:
        return self._waiting[::-1]

    def end_turn(self) -> None:
        self._outages.clear()

    def take(self, model: Json, request: Json) -> QueuedStep | None:
        """Take the first step that has no `when`, or whose `when` the request contains.

        A failure for "always" meets every later call to its model in this turn, and others that find no step.
        """

        def fits(each: QueuedStep) -> bool:
            return each.step.when is None or any(each.step.when in text for text in strings(request))

        outages = [(down, each) for down, each in self._outages if fits(each)]
        if outage := next((each for down, each in outages if down == model), None):
            return outage
        for position in reversed(range(len(self._waiting))):
            if fits(each := self._waiting[position]):
                each.left -= 1
                if not each.left:
                    del self._waiting[position]
                if each.step.times == "always":
                    self._outages.append((model, each))
                return each
        return outages[-1][1] if outages else None
