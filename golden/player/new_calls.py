"""Tells a call whose prompt was rewritten from a call that is new.

A call that is not the one which its step answered takes that step on trust, since only the rest of the turn can show
which it is. If the turn then goes as it was recorded, the prompt was rewritten. If not, the call is new, and all that
the bot did with that answer is thrown away, so that none of it is reported or recorded.
"""

import textwrap
from dataclasses import dataclass

from msgspec import UNSET
lazy import tomlkit

from golden.compare.causes import call_cause
from golden.compare.rules import text_of
from golden.conversation.calls import Outline
from golden.conversation.step_queue import QueuedStep
from golden.conversation.ties import Ties
from golden.conversation.transcript import PlayedTurn
from golden.conversation.types import Turn
from golden.player.recorder import Recorder
from golden.problems import Fault
from golden.providers.examples import example_for
from golden.providers.fit import Demands
from golden.values import Json, same, strings


@dataclass
class _Doubt:
    """A call that took a step which was recorded for another call, and so may be a new call."""

    turn: int
    call: Outline
    demands: Demands
    queued: QueuedStep
    meant_for: Outline
    earlier_faults: int  # How many the transcript had by then.
    is_disproved: bool

    def holds(self, turn: Turn, played: PlayedTurn, has_steps_left: bool) -> bool:
        """Whether the call was right to take the step. One much like the recorded call was, unless that came too."""
        if self.is_disproved or self.call.is_like(self.meant_for):
            return not self.is_disproved
        if has_steps_left or not played.finished:
            return False
        if UNSET in (turn.reply, played.reply) or same(turn.reply, played.reply):
            return True
        said = ("\n".join(strings(each.answer["assistant"])) for each in played.exchanges if each.answer)
        return any(text and text in text_of(played.reply) for text in said)


class NewCalls:
    def __init__(self, recorder: Recorder, ties: Ties) -> None:
        self._recorder, self._ties = recorder, ties
        self._doubts: list[_Doubt] = []  # Of the present turn.
        self._new: _Doubt | None = None  # The first that turned out to be a new call.

    @property
    def has_doubts(self) -> bool:
        return bool(self._doubts)

    def note(self, call: Outline, queued: QueuedStep | None, demands: Demands) -> None:
        """Note which step a call took, if any."""
        number, tie = self._recorder.number, queued.tie if queued else None
        if tie and tie.turn == number and call.is_same_kind(tie.call):
            return
        for each in self._doubts:
            each.is_disproved |= call.is_same_kind(each.meant_for)
        is_doubted_already = any(each.queued is queued for each in self._doubts)
        if queued and tie and not is_doubted_already and not call.is_same_kind(tie.call):
            is_elsewhere = "tools" not in call.prompt and "tools" in tie.call.prompt and bool(queued.step.calls(None))
            is_reworded = call.prompt.get("system") != tie.call.prompt.get("system")
            faults = len(self._recorder.transcript.faults)
            self._doubts.append(_Doubt(number, call, demands, queued, tie.call, faults, is_elsewhere and is_reworded))

    def vouch_for(self, call: Outline) -> None:
        """Stop doubting a call, since something else explains why it differs from the recorded one."""
        self._doubts = [each for each in self._doubts if each.call is not call]

    def end_turn(self, turn: Turn, *, has_steps_left: bool) -> None:
        wrong = (each for each in self._doubts if not each.holds(turn, self._recorder.turn, has_steps_left))
        self._new, self._doubts = self._new or next(wrong, None), []

    def report(self) -> None:
        """When the play is over, cut its transcript off at a call that turned out to be new."""
        if new := self._new:
            transcript = self._recorder.transcript
            del transcript.turns[new.turn :], transcript.faults[new.earlier_faults :]
            transcript.turns[-1] = PlayedTurn(trace=transcript.turns[-1].trace)
            self._recorder.add_fault(self.fault(new.turn, new.call, new.demands))

    def fault(self, turn: int, call: Outline, demands: Demands) -> Fault:
        """Make the fault, with a standing step that would fit the call."""
        label, value = self._ties.label(call, turn), example_for(call.prompt, demands)
        answer = {"text": "ok"} if value is UNSET else {"json": _as_toml(value)}
        step = "[[tool.golden.steps]]\n" + tomlkit.dumps({"when": label} | answer).strip()
        facts = {"label": label, "step": textwrap.indent(step, "    ")}
        return Fault("new_call", turn, facts, key=call_cause("added", label))


def _as_toml(value: Json) -> Json:
    """Keep a value on one line. TOML has no null."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _as_toml(item) for key, item in value.items() if item is not None})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_as_toml, value))
        return array
    return "" if value is None else value
