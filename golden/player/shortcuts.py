"""Spares a replay the work that an SDK does for a real network."""

from typing import Any

from golden.clock.timeline import active
from golden.patching import Function, patch


# Private. If it moves, a replay is only a little slower.
@patch("openai._base_client:asyncify", "anthropic._base_client:asyncify")
def _asyncify(asyncify: Function) -> Function:
    """Each new async client goes to a thread just to read the platform's name, which is cached, for a header."""

    def asyncify_unless_trivial(function: Function) -> Any:
        async def call() -> Any:
            return function()

        return call if active() and function.__name__ == "get_platform" else asyncify(function)

    return asyncify_unless_trivial
