"""Stops work that a play leaves for later, when the environment would be the real one and no guard would be on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from golden import patching
from golden.frames import is_library
from golden.patching import Function, patch, patched_caller
from golden.state import current_play, scope, scoped


@dataclass(eq=False)
class _GuardedHandler:
    """A library's exit handler, which runs as a part of the play that registered it."""

    function: Callable[..., Any]
    play: object

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with patching.installed(), scoped(play=self.play):
            return self.function(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return bool(self.function == other)  # So that `atexit.unregister` finds it.


@patch("atexit:register")
def _at_exit(register: Function, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Drop the bot's own exit handlers. A library's may have to clean up, so it runs, under the guards."""
    if scope.get().play is None:
        return register(function, *args, **kwargs)
    if is_library(patched_caller().f_code.co_filename):
        register(_GuardedHandler(function, scope.get().play), *args, **kwargs)
    return function


@patch("opentelemetry.sdk.trace.export:BatchSpanProcessor.on_end", optional=True)
def _queue_span(queue: Function, processor: Any, span: Any) -> None:
    """Drop a replay's spans. Langfuse, Logfire and others would upload them later, from a thread outside the play."""
    if not (scope.get().play and (play := current_play()) and play.is_replay):
        queue(processor, span)
