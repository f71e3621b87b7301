"""Stops the clock, and the time limit with it, while a person is at pdb's prompt."""

from contextlib import nullcontext
from typing import Any

from golden.patching import Function, patch
from golden.state import active_clock


@patch("pdb:Pdb.interaction", optional=True)  # `breakpoint()`, pytest's debugger and ipdb all wait here.
def _interaction(interaction: Function, *args: Any, **kwargs: Any) -> Any:
    with clock.paused() if (clock := active_clock()) else nullcontext():
        return interaction(*args, **kwargs)
