"""Decides what each exception of the bot's means: behaviour to record, or a problem."""

import asyncio
from contextlib import suppress

from golden import tracebacks
from golden.conversation.types import Conversation, Turn, nevers
from golden.errors import PROGRAMMING_ERRORS
from golden.player.escapes import escape_of
from golden.player.improviser import Improviser
from golden.player.recorder import Recorder
from golden.player.scripted_model import ScriptedModel
from golden.player.stubs import Stubber
from golden.problems import Fault


class BotErrors:
    def __init__(self, conversation: Conversation, recorder: Recorder, model: ScriptedModel, stubber: Stubber) -> None:
        self._conversation, self._recorder, self._model, self._stubber = conversation, recorder, model, stubber
        self._logged: list[BaseException] = []

    @property
    def is_troubled(self) -> bool:
        """Whether the file has injected a fault in this turn."""
        return self._model.has_misbehaved or self._stubber.has_failed

    def note_logged(self, error: BaseException) -> None:
        """Note a programming error that was logged, unless it may follow from a fault that the file injects."""
        is_excused = self.is_troubled or self._recorder.ran_out
        if not (is_excused or self._recorder.is_muted or any(error is each for each in self._logged)):
            self._logged.append(error)

    def note_escape(self, error: BaseException, turn: int = 0) -> None:
        """Note for the probe that an error left the bot, in the given turn or else in the present one."""
        played = self._recorder.transcript.turns[turn - 1] if turn else self._recorder.turn
        if self._recorder.is_for_probe and (escape := escape_of(error)) not in played.escapes:
            played.escapes.append(escape)

    def end_turn(self, turn: Turn) -> None:
        for error in self._logged:
            if self._is_named_by_rule(error, turn):
                self._recorder.turn.logged += class_names(error)
            else:
                self._recorder.report("logged_error", tracebacks.of_error(error), error=type(error).__name__)
        self._logged.clear()

    def is_expected(self, error: BaseException, turn: Turn) -> bool:
        """Whether an exception that left the bot is recorded. The probe allows whatever it would not call a crash."""
        if self._is_named_by_rule(error, turn):
            return True
        if isinstance(self._model, Improviser) or (self.is_troubled and nevers(self._conversation)):
            return not escape_of(error).is_bug and not self._recorder.ran_out
        is_a_bug = BaseExceptionGroup("", [error]).subgroup(PROGRAMMING_ERRORS)
        return (self._model.has_failed or self._stubber.has_failed) and not is_a_bug

    def report_raised(self, error: BaseException) -> None:
        recorder = self._recorder
        recorder.turn.finished = False
        self._logged = [each for each in self._logged if each is not error]
        if not recorder.ran_out and not recorder.clock.watchdog.fault:  # Either is the cause, and is reported.
            recorder.report("raised", tracebacks.of_error(error), error=type(error).__name__)

    def report_background(self, fault: Fault) -> None:
        if not (self._recorder.ran_out and fault.kind == "raised_in_background"):  # Running out is the cause.
            self._recorder.add_fault(fault)

    def _is_named_by_rule(self, error: BaseException, turn: Turn) -> bool:
        return any(rules and rules.raises in class_names(error) for rules in (turn.expect, self._conversation.expect))


def class_names(error: BaseException) -> list[str]:
    return [kind.__name__ for kind in type(error).__mro__]


def is_the_bots(error: BaseException) -> bool:
    """Whether the bot raised it. Otherwise it is a request to stop: a cancellation, Ctrl-C or pytest's own."""
    if isinstance(error, asyncio.CancelledError):
        with suppress(RuntimeError):
            return (task := asyncio.current_task()) is not None and not task.cancelling()
    return isinstance(error, Exception | SystemExit)
