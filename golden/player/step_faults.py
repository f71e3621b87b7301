"""Explains why a step and a call do not go together, by the change to the bot that brought it about."""

from collections.abc import Iterator

from golden.compare.causes import call_cause, rename_cause
from golden.conversation.calls import Outline
from golden.conversation.prompts.renames import arguments_of, named_tools, renames
from golden.conversation.step_queue import QueuedStep
from golden.conversation.ties import Ties
from golden.conversation.transcript import Prompt
from golden.conversation.types import Step
from golden.problems import Fault
from golden.providers.fit import Misfit
from golden.values import Object, fingerprint, suggestion


def uses_old_name(turn: int, queued: QueuedStep, prompt: Prompt) -> Fault | None:
    """Find a tool or an argument that a step names, and that was renamed since the step was recorded."""
    if not queued.tie or not (calls := queued.step.calls(None)) or queued.tie.call.prompt == prompt:
        return None
    for rename in renames(queued.tie.call.prompt, prompt):
        for call in (each for each in calls if each.tool == rename.tool):
            if rename.argument is None or (isinstance(call.args, dict) and rename.argument in call.args):
                facts = {"old": rename.place, "new": rename.new, "command": rename.command}
                return Fault("name_changed", turn, facts, key=rename_cause(rename))
    return None


def does_not_fit(turn: int, queued: QueuedStep, misfit: Misfit, prompt: Prompt) -> Fault:
    step = f"step {queued.number}" if queued.number else f"the standing step for {queued.step.when!r}"
    facts: Object = misfit.facts | {"step": step}
    if misfit.kind == "tool_not_offered":
        facts["remedy"] = suggestion(facts["tool"], facts["tools"]) if facts["tools"] else "It offers no tools."
    elif misfit.kind == "args_against_schema":
        facts["arguments"] = ", ".join(arguments_of(named_tools(prompt).get(facts["tool"], {})))
    return Fault(misfit.kind, turn, facts, key=fingerprint([misfit.kind, facts.get("tool"), misfit.rule]))


def left_over(
    turn: int | None, unused: list[QueuedStep], standing: list[tuple[int, Outline, Step]], ties: Ties
) -> Iterator[Fault]:
    """Yield a fault for each call that is gone, and one for the other steps. `standing` lists standing answers."""
    for number, call, step in standing if unused else ():
        if any(
            (each.tie.turn == number and call.is_like(each.tie.call)) if each.tie else turn in (None, number)
            for each in unused
        ):
            yield Fault("standing_step_too_wide", number, {"when": step.when})
            return
    gone = {each: each.tie for each in unused if each.tie}
    for each, tie in list(gone.items()):
        left = [other.tie.call for other in unused if other.tie and other.tie.turn == tie.turn]
        made = (call for call in ties.calls(tie.turn) if call not in left)
        if each.attempts_met or ties.count(tie) > left.count(tie.call) or any(map(tie.call.is_same_kind, made)):
            del gone[each]
    for number, label in dict.fromkeys((tie.turn, ties.label(tie.call, tie.turn)) for tie in gone.values()):
        yield Fault("call_gone", number, {"label": label}, key=call_cause("removed", label))
    if others := [each for each in unused if each not in gone]:
        first = others[0]
        facts = {"step": first.number, "later": len(others) - 1}
        if first.attempts_met:
            yield Fault("step_partly_used", turn, facts | {"left": first.left})
        else:
            yield Fault("step_unused", turn, facts, key="step_unused")
