"""Stops work that a play leaves for later, when the environment would be the real one and no guard would be on."""

import sys
import threading
import time
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from golden import patching
from golden.clock.threads import ThreadWait
from golden.clock.timeline import POLL
from golden.clock.workers import real_monotonic
from golden.frames import callers, is_library, is_project_code, module_of
from golden.patching import Function, patch, patched_caller
from golden.state import current_play, scope, scoped

_SECONDS_AT_REST = 0.02


class OlderThreads:
    """Waits for the work that a play hands to a thread that was running before it, such as a scheduler's.

    Such a thread is guarded only while the play lasts.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._before: set[object] | None = None

    def note_woken(self) -> None:
        if self._before is None:
            self._before = self._places()

    def wait(self, limit: float) -> bool:
        """Return whether they came to rest within this many real seconds."""
        began = last_seen = real_monotonic()
        while self._before is not None and real_monotonic() - last_seen < _SECONDS_AT_REST:
            if real_monotonic() - began > limit:
                return False
            Context().run(time.sleep, POLL)
            if self._places() - self._before:
                last_seen = real_monotonic()
        return True

    def _places(self) -> set[object]:
        """Return where each other thread stands, if it is in the project's code and is not waiting for more work."""
        return {
            (thread, top.f_code)
            for thread, top in sys._current_frames().items()
            if thread != threading.get_ident() and module_of(top) not in ("threading", ThreadWait.__module__)
            if any(is_project_code(frame.f_code.co_filename, self._root) for frame in callers(top))
        }


@patch("threading:Condition.notify")
def _notify(notify: Function, condition: Any, n: int = 1) -> None:
    """A play's own threads wait in a `ThreadWait`, so anything else in the private `_waiters` is another's."""
    if (play := scope.get().play) and not all(isinstance(each, ThreadWait) for each in list(condition._waiters)):
        play.older_threads.note_woken()
    notify(condition, n)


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
