"""Reports the exceptions that nobody caught in a play's background tasks, threads and pool jobs."""

from collections.abc import Callable

from golden import tracebacks
from golden.clock.watchdog import Halted
from golden.problems import Fault


class Crashes:
    def __init__(self) -> None:
        self.turn = 0
        self.on_fault: Callable[[Fault], object] = lambda fault: None
        self.on_error: Callable[[BaseException, int], object] = lambda error, turn: None
        self._stored: list[tuple[Callable[[], BaseException | None], int]] = []

    def report(self, error: BaseException, turn: int | None = None) -> None:
        self.on_error(error, turn or self.turn)
        facts = {"error": type(error).__name__}
        self.on_fault(Fault("raised_in_background", turn or self.turn, facts, tracebacks.of_error(error)))

    def report_unless_read(self, unread_error: Callable[[], BaseException | None]) -> None:
        """A future holds an exception. That is a crash only if nobody has read it when the play ends."""
        self._stored.append((unread_error, self.turn))

    def report_unread(self) -> None:
        for unread_error, turn in self._stored:
            if (error := unread_error()) and not isinstance(error, Halted):
                self.report(error, turn)
