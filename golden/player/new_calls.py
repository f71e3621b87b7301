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
from golden.conversation.prompts.renames import named_tools, schema_of
from golden.conversation.transcript import PlayedTurn, Transcript
from golden.conversation.types import Turn
from golden.problems import Fault
from golden.providers.examples import example
from golden.providers.fit import Demands
from golden.values import Json, same, strings


@dataclass
class TakenOnTrust:
    turn: int
    call: Outline
    demands: Demands
    meant_for: Outline
    earlier_faults: int  # How many the transcript had by then.
    is_disproved: bool = False

    def holds(self, turn: Turn, played: PlayedTurn, *, has_steps_left: bool) -> bool:
        """A call that is much like the recorded one holds unless that one came too."""
        if self.is_disproved or self.call.is_like(self.meant_for):
            return not self.is_disproved
        if has_steps_left or not played.finished:
            return False
        if UNSET in (turn.reply, played.reply) or same(turn.reply, played.reply):
            return True
        said = ("\n".join(strings(each.answer["assistant"])) for each in played.exchanges if each.answer)
        return any(text and text in text_of(played.reply) for text in said)

    def discard_what_followed(self, transcript: Transcript) -> None:
        del transcript.turns[self.turn :], transcript.faults[self.earlier_faults :]
        transcript.turns[-1] = PlayedTurn(trace=transcript.turns[-1].trace)


def new_call(turn: int, label: str, call: Outline, demands: Demands) -> Fault:
    """Make the fault, with a standing step that would fit the call."""
    schema = schema_of(named_tools(call.prompt).get(demands.output_tool or "", {})) or demands.schema
    answer = {"json": _as_toml(example(schema or {"type": "object"}))} if schema or demands.forced else {"text": "ok"}
    step = "[[tool.golden.steps]]\n" + tomlkit.dumps({"when": label} | answer).strip()
    return Fault(
        "new_call", turn, {"label": label, "step": textwrap.indent(step, "    ")}, key=call_cause("added", label)
    )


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
