"""Applies the remedies that `golden review` offers for a call that is new or gone, and for a renamed tool."""

import textwrap

from golden import config as configs
from golden.compare.outcome import Outcome
from golden.conversation.pruning import PRUNABLE, without_unused
from golden.conversation.writing import in_style_of, replace_file, save
from golden.problems import Fault
from golden.workflows.rename import rename


def has_remedy(problem: object) -> bool:
    return isinstance(problem, Fault) and problem.kind in ("new_call", "name_changed", *PRUNABLE)


def apply_remedies(outcomes: list[Outcome], accepted: set[str]) -> None:
    """A file is pruned only if all that is left over in it was accepted. Nothing is recorded."""
    once: dict[tuple[str, object], tuple[Fault, configs.Config]] = {}
    for outcome in outcomes:
        faults = [each for each in outcome.problems if isinstance(each, Fault)]
        is_all_accepted = faults and all(each.kind in PRUNABLE and each.cause in accepted for each in faults)
        if is_all_accepted and outcome.file and not outcome.file.prompts_error:
            save(without_unused(outcome.file, outcome.transcript)[0])
        config = configs.config_for(outcome.path)
        once |= {(each.cause, config.root): (each, config) for each in faults if each.cause in accepted}
    for fault, config in once.values():
        if fault.kind == "name_changed":
            rename(config, fault.facts["old"], fault.facts["new"])
        elif fault.kind == "new_call":
            _add_standing_step(config, fault.facts["step"])


def _add_standing_step(config: configs.Config, step: str) -> None:
    old = (path := config.root / "pyproject.toml").read_bytes()
    text = old.decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
    new = in_style_of(old, f"{text}\n\n{textwrap.dedent(step)}\n")
    configs.read(config.root, new)  # It raises if the table is written in a way that cannot be added to.
    replace_file(path, new, old)
