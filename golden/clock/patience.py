"""Decides how long in real time the clock waits for what may be real work, and notes when that was not enough."""

import math
from typing import TYPE_CHECKING

from golden.clock.bot_time import RealWork
from golden.clock.workers import UnknownWait, Workers, real_monotonic
from golden.state import Position, is_within

if TYPE_CHECKING:
    from golden.clock.timeline import Timer

MOST_GRACES = 10  # Before a timeout fires, real work gets at most this many times `grace`.


class Patience:
    def __init__(self, workers: Workers, grace: float) -> None:
        self.turn_began: Position = ()
        self.has_connected = False  # Whether the play has a real connection, which any library's future may be for.
        self.cut_short = False  # Whether a timeout fired in this turn while real work may have been going on.
        self.false_timeout = False  # Whether one fired early on work that is known to be real.
        self.needed_grace = 0.0  # Set if a call went ahead of slow work, so that a race decided their order.
        self._workers, self._grace = workers, grace
        self._overtaken: set[UnknownWait] = set()
        self._overtook_work, self._began = False, 0.0

    def holds(self, timer: Timer, position: Position, polled: list[RealWork]) -> bool:
        """Whether an unknown wait began so recently that it should still hold this timer back.

        A false timeout is the worst outcome, so before one, real work gets that time on the real clock.
        """
        if not (waits := self._workers.unknown_waits() + [wait for work in polled for wait in work.waits()]):
            return False
        length = math.inf if polled else timer.timeout
        patience = min(max(length, self._grace), MOST_GRACES * self._grace)
        awaited = [wait for wait in waits if length and self._is_awaited(wait, position)]
        slow = awaited if timer.blocks_thread or polled else [wait for wait in waits if wait.io]
        if any(real_monotonic() - wait.since < (patience if wait in slow else self._grace) for wait in waits):
            return True
        self.cut_short |= timer.timeout > 0
        if any(real_monotonic() - wait.since < length for wait in awaited):
            self.false_timeout = True
        return False

    def holds_call(self, position: Position, since: float) -> bool:
        """Whether a call must still wait for its turn. Work that was started later may itself be waiting for it."""
        waits, now = self._workers.unknown_waits(), real_monotonic()
        if self._workers.any_busy(before=None if now - since < self._grace else position):
            return True
        if any(now - min(wait.since, since) < self._grace for wait in waits):
            return True
        self._overtook_work |= self._workers.any_busy()
        self._overtaken.update(wait for wait in waits if self._is_awaited(wait, self.turn_began))
        return False

    def end_turn(self, *, finished: bool) -> None:
        """Note whether a call went ahead of work that was only slow. A listener would still be waiting."""
        with self._workers.lock:
            waits = self._workers.unknown_waits() if self._overtaken and finished else []
        if self._overtook_work or not self._overtaken.issubset(waits):
            self.needed_grace = max(self.needed_grace, MOST_GRACES * self._grace, 3 * (real_monotonic() - self._began))

    def begin_turn(self, position: Position) -> None:
        self.turn_began, self.cut_short, self.false_timeout = position, False, False
        self._overtaken, self._overtook_work, self._began = set(), False, real_monotonic()

    def _is_awaited(self, wait: UnknownWait, timer: Position) -> bool:
        """Whether it is real work that the timer's own task or thread began, and not an older listener."""
        if not (wait.is_work or (wait.io and self.has_connected and wait.position)):
            return False
        if wait.position is None:
            return True
        return is_within(wait.position, timer[:-1]) and (wait.position > self.turn_began or timer < self.turn_began)
