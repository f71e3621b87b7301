"""Notes what a play's own code prints, since a function may answer that way. The text still goes to the real stream."""

import re
import sys
from collections.abc import Iterator
from typing import Any

from golden.frames import callers, deciding_frame
from golden.patching import Proxy, while_installed
from golden.state import active_clock, scope

_LOGGING = ("logging.", "loguru.", "structlog.", "traceback.", "warnings.", "pdb.", "bdb.")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class _WatchedOutput(Proxy):
    def write(self, text: str) -> Any:
        if isinstance(text, str) and text and (play := scope.get().play) and (clock := active_clock()):
            others = (*_LOGGING, *clock.libraries)
            if deciding_frame(callers(sys._getframe(1)), lambda module: f"{module}.".startswith(others)):
                play.recorder.note("printed", _COLOURS.sub("", text))
        return self._real.write(text)

    def writelines(self, lines: Any) -> None:
        for line in lines:
            self.write(line)


@while_installed
def _watch_output() -> Iterator[None]:
    real = sys.stdout
    watched = sys.stdout = real and _WatchedOutput(real)
    try:
        yield
    finally:
        if sys.stdout is watched:
            sys.stdout = real
