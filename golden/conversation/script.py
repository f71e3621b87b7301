"""Hands a script's steps out to the calls that a bot makes."""

from collections.abc import Callable
from dataclasses import dataclass

from golden.conversation.types import Script, Step
from golden.values import Json


@dataclass
class Cue:
    """A step, with its place in the script and how many attempts it has yet to meet."""

    number: int
    step: Step
    left: int


class Prompter:
    def __init__(self, script: Script | None) -> None:
        steps = [Step(text=step) if isinstance(step, str) else step for step in script or ()]
        cues = [Cue(n, step, step.times if isinstance(step.times, int) else 1) for n, step in enumerate(steps, 1)]
        self.size = len(cues)
        self._waiting = cues[::-1]
        self._outages: list[tuple[Json, Cue]] = []

    @property
    def unused(self) -> list[Cue]:
        return self._waiting[::-1]

    def end_turn(self) -> None:
        self._outages.clear()

    def take(self, model: Json, contains: Callable[[str], bool]) -> Cue | None:
        """The first step whose `when` the request contains, or that has none.

        A failure for "always" meets every later call to its model in this turn; a fallback model takes the next step.
        """

        def fits(cue: Cue) -> bool:
            return cue.step.when is None or contains(cue.step.when)

        outages = [(down, cue) for down, cue in self._outages if fits(cue)]
        if outage := next((cue for down, cue in outages if down == model), None):
            return outage
        for position in reversed(range(len(self._waiting))):
            if fits(cue := self._waiting[position]):
                cue.left -= 1
                if not cue.left:
                    del self._waiting[position]
                if cue.step.times == "always":
                    self._outages.append((model, cue))
                return cue
        return outages[-1][1] if outages else None
