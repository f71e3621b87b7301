"""Works out from a file's `sent` which call each step answered. A step is then tied to that call."""

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import UNSET

from golden.conversation import sent
from golden.conversation.calls import Outline
from golden.conversation.reading import File
from golden.conversation.types import FORMAT, Conversation, Script, Step
from golden.values import strings


class Tie(NamedTuple):
    call: Outline
    turn: int
    position: int  # That of the call among its turn's.


@dataclass
class Ties:
    steps: dict[int | None, dict[int, Tie]] = field(default_factory=dict)
    """For each script, the tie of each step. The file's own script is under None. One that was edited has no entry."""
    own_words: list[str] = field(default_factory=list)
    lacks_prompts: bool = False  # If the prompts cannot be read, all that is known of the calls is their order.

    def calls(self, turn: int | None = None) -> list[Outline]:
        """Return the calls that took steps, in one turn or in the whole file."""
        scripts = self.steps.values() if turn is None else [self.steps.get(turn, self.steps.get(None, {}))]
        return list(dict.fromkeys(tie.call for each in scripts for tie in each.values() if turn in (None, tie.turn)))

    def count(self, tie: Tie) -> int:
        """Return how many steps a call took."""
        return sum(each is tie for each in self.steps.get(tie.turn, self.steps.get(None, {})).values())

    def label(self, call: Outline, turn: int) -> str:
        """Name a call by text that no other has. A like call in another turn may be this one, with other details."""
        here = (each for each in self.calls(turn) if not call.is_same_kind(each))
        return call.label([*here, *(each for each in self.calls() if not each.is_like(call))], self.own_words)


def ties_of(file: File) -> Ties:
    """A script has ties only if its turn's requests account for each of its steps, and for no others."""
    conversation, ties = file.conversation, Ties({}, own_words(file.conversation), bool(file.prompts_error))
    is_one_script, whole = conversation.script is not None, dict[int, Tie]()
    for number, turn in enumerate(conversation.turns, 1):
        is_recorded = turn.sent is not UNSET or (conversation.format is not UNSET and turn.reply is not UNSET)
        heads = list(map(sent.head, turn.sent or ()))
        has_prompts = ties.lacks_prompts or all(each.prompt in file.prompts for each in heads)
        is_readable = has_prompts and all(map(sent.is_well_formed, turn.sent or ()))
        if not (is_recorded and is_readable) or number in file.rescripted or _overlaps(conversation, number):
            continue
        found = whole if is_one_script else {}
        before = latest = max(found, default=0)
        for position, head in enumerate(heads):
            tie = Tie(Outline(file.prompts.get(head.prompt, {}), head.last_message, turn.say), number, position)
            for step in [latest + 1] if head.steps is None else [before + each for each in head.steps]:
                found.setdefault(step, tie)
                latest = max(latest, step)
        if not is_one_script and _accounts_for(found, turn.script, conversation):
            ties.steps[number] = found
    if is_one_script and _accounts_for(whole, conversation.script, conversation):
        ties.steps[None] = whole
    return ties


def has_loose_steps(file: File) -> bool:
    """Whether some steps were added or removed by hand since the file was recorded."""
    conversation, tied = file.conversation, ties_of(file).steps
    scripts = {None: conversation.script} | {number: turn.script for number, turn in enumerate(conversation.turns, 1)}
    return any(script and key not in tied and not _overlaps(conversation, key) for key, script in scripts.items())


def own_words(conversation: Conversation) -> list[str]:
    """Return the texts that a conversation gives its bot, which another conversation would not."""
    return list(strings([conversation.options, [[turn.say, turn.with_] for turn in conversation.turns]]))


def _overlaps(conversation: Conversation, turn: int | None) -> bool:
    """Whether this turn, or with None any, overlaps another. Their requests are recorded together, and tie no steps."""
    return any(each.overlap for each in (conversation.turns[turn - 1 : turn + 1] if turn else conversation.turns))


def _accounts_for(ties: dict[int, Tie], script: Script | None, conversation: Conversation) -> bool:
    """Whether the ties name just the script's steps. Format 1 did not record the calls of a step with `times`."""
    has_times = any(isinstance(step, Step) and step.times is not None for step in script or ())
    return ties.keys() == set(range(1, len(script or ()) + 1)) and (conversation.format == FORMAT or not has_times)
