"""Counts the time that the bot itself chose to wait, which is the only time that a file records.

The clock also moves for an SDK's back-off, a scripted latency, and a sleep that polls real work. Those vary with a
version, an edit or the machine. So each timer notes the bot's time when it is set, adds its length only if it is the
bot's own, and makes that the bot's time when it fires. The clock jumps only when all work is waiting, so whatever runs
next follows from that timer.
"""

import ast
import linecache
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType, FrameType

from golden.clock.workers import UnknownWait
from golden.frames import deciding_frame
from golden.state import Position, is_within, next_position

_SCRIPTED = ("golden.network.", "golden.player.bot_api.", "golden.player.tools.")  # These sleep for a `latency`.
_ASKING = {"done", "poll", "is_alive", "returncode", "running", "ready"}
_ONLY_WAITING = re.compile(
    "sleep|wait|join|print|write|flush|send|info|debug|time|monotonic|len|get|empty|is_set|exists"
)


@dataclass
class RealWork:
    """A thread, pool job or process that the bot's own code started."""

    position: Position = field(default_factory=next_position)
    is_awaited: Callable[[], bool] = lambda: False  # Whether the bot has seen it end.
    waits: Callable[[], list[UnknownWait]] = list  # For a process, which has no worker to say that it is running.


@dataclass(slots=True)
class Sleep:
    began: float  # The bot's time.
    seconds: float  # 0 if the wait is not the bot's own.
    position: Position
    line: tuple[CodeType, int] | None  # Where the bot's code waits.
    ended_work: set[int]  # The ids of the real work that the bot had seen end by then.


class BotTime:
    def __init__(self, libraries: tuple[str, ...]) -> None:
        self.now = 0.0
        self.real_work: list[RealWork] = []  # That of this turn.
        self._others = (*libraries, *_SCRIPTED)

    def is_own(self, frames: Iterable[FrameType]) -> bool:
        """Whether these frames, innermost first, do something for the bot's code and not for an SDK's."""
        return bool(deciding_frame(frames, self._is_other))

    def begin(self, seconds: float, frames: Iterable[FrameType]) -> Sleep:
        frame = deciding_frame(frames, self._is_other)
        line = (frame.f_code, frame.f_lineno) if isinstance(frame, FrameType) else None
        ended = {id(work) for work in self.real_work if work.is_awaited()} if line else set()
        return Sleep(self.now, max(seconds, 0) if frame else 0, next_position(), line, ended)

    def end(self, sleep: Sleep) -> None:
        self.now = sleep.began + (0 if self.polled_by(sleep) else sleep.seconds)

    def polled_by(self, sleep: Sleep) -> list[RealWork]:
        """A polling loop waits for the work that its task or thread has started and has not seen end."""
        if not (self.real_work and sleep.line and _is_in_polling_loop(*sleep.line)):
            return []
        own = (work for work in self.real_work if is_within(work.position, sleep.position[:-1]))
        return [work for work in own if id(work) not in sleep.ended_work]

    def _is_other(self, module: str) -> bool:
        return f"{module}.".startswith(self._others)


@lru_cache(maxsize=256)
def _is_in_polling_loop(code: CodeType, line: int) -> bool:
    """Whether the line's innermost loop asks if work is done, or can end early and does nothing but wait."""
    with suppress(SyntaxError, ValueError):  # The source cannot be read, or there is no loop.
        nodes = ast.walk(ast.parse("".join(linecache.getlines(code.co_filename))))
        loops = (node for node in nodes if isinstance(node, ast.While | ast.For))
        *_, loop = (each for each in loops if code.co_firstlineno <= each.lineno <= line <= (each.end_lineno or 0))
        if any(isinstance(node, ast.Attribute) and node.attr in _ASKING for node in ast.walk(loop)):
            return True
        body = [node for statement in loop.body for node in ast.walk(statement)]
        called = (ast.unparse(node.func).rpartition(".")[2] for node in body if isinstance(node, ast.Call))
        can_end = isinstance(loop, ast.While) or any(isinstance(node, ast.Break | ast.Return) for node in body)
        is_retry = any(isinstance(node, ast.Try) for node in body)
        return can_end and not is_retry and all(map(_ONLY_WAITING.fullmatch, called))
    return False
