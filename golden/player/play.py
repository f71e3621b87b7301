"""Plays one conversation through a fresh bot."""

import asyncio
import os
from contextlib import AsyncExitStack, suppress
from contextvars import copy_context
from copy import deepcopy
from functools import partial
from typing import Any

from msgspec import UNSET

from golden import clock as clocks
from golden import patching
from golden.clock import timeline
from golden.clock.timeline import Clock, Driver, Unstoppable, Worker
from golden.compare.masks import Masks
from golden.config import Config
from golden.conversation.times import DEFAULT_START, instant, seconds
from golden.conversation.transcript import Fault, PlayedTurn, Transcript
from golden.conversation.types import Conversation, Turn
from golden.errors import GoldenError
from golden.network import routing
from golden.player import bots, importing, stage
from golden.player.endpoint import Endpoint
from golden.player.environment import environment
from golden.player.model import ScriptedModel
from golden.player.replies import NotJson, to_reply
from golden.player.tracebacks import format_error, format_lines, members
from golden.values import Json, Object

# These mean a bug in the bot even when a scripted failure led to them, so they are never recorded as its behaviour.
_PROGRAMMING_ERRORS = (NameError, AttributeError, TypeError, LookupError, ImportError, AssertionError)


async def play(conversation: Conversation, config: Config, bot: object, masks: Masks) -> Transcript:
    """`bot` is the bot or its name. Raises GoldenError if it cannot be set up."""
    performance = Play(conversation, config, bot, masks)
    async with environment(config.settings.env, masks):
        with patching.installed(), routing.opened(performance.network):
            stage.running.append(performance)
            try:
                await clocks.run(performance.clock, performance.perform)
            finally:
                stage.running.remove(performance)
        return performance.finish()


class Play:
    def __init__(self, conversation: Conversation, config: Config, bot: object, masks: Masks) -> None:
        self._conversation, self._config, self._bot, self._masks = conversation, config, bot, masks
        self._transcript = Transcript()
        self._sent: list[Json] = []
        self._variables = 0
        self._timeout = seconds(config.settings.timeout)
        self.clock = self._new_clock(conversation.start)
        self.clock.crashed = self._crashed
        self.model = ScriptedModel(self, conversation.script)
        self.network = routing.Network(Endpoint(self, self.model), config.settings.allow_hosts)

    @property
    def turn(self) -> PlayedTurn:
        return self._transcript.turns[-1]

    def hide(self, value: Json) -> Json:
        self._learn_secrets()
        return self._masks.hide(value)

    def trace(self, name: str, /, **data: Json) -> Object:
        step = {"name": name, "turn": len(self._transcript.turns)}
        self.turn.trace.append(step := step | data | step)
        return step

    def complain(self, message: str, detail: str = "", turn: int | None = None) -> None:
        self._learn_secrets()
        fault = Fault(turn or len(self._transcript.turns), *self._masks.hide_secrets([message, detail]))
        if fault not in self._transcript.faults:
            self._transcript.faults.append(fault)

    def send(self, value: Any) -> None:
        self._sent.append(self._convert(value))

    async def perform(self, driver: Driver) -> None:
        stage.playing.set(self)
        routing.enter(self.network)
        first, *rest = self._conversation.turns
        self._begin(first)
        found = await self._find_bot(driver)
        try:
            async with AsyncExitStack() as exits:
                self.clock.allow(self._timeout)
                say = await bots.build(found, bots.Workshop(driver, exits, deepcopy(self._conversation.options)))
                await self._play_turn(first, say, driver)
                for turn in rest:
                    if not self.turn.finished:
                        break
                    self._end()
                    self._begin(turn)
                    await self._play_turn(turn, say, driver)
        except BaseException as error:
            if not _is_the_bots(error) or (isinstance(error, GoldenError) and not self._transcript.faults):
                raise
            self._broke(error)

    def finish(self) -> Transcript:
        """What the bot does as it is closed belongs to the last turn, so that turn ends only here."""
        if stall := self.clock.stall:
            self.turn.finished = False
            self.complain(f"the bot {stall.reason}.", format_lines(stall.lines).rstrip())
        self._end()
        if self._conversation.script is not None and self.turn.finished:
            self._report_unused(None)
        return self._transcript

    def _learn_secrets(self) -> None:
        if len(os.environ) != self._variables:  # The bot may load its secrets at any time, as from a .env file.
            self._variables = len(os.environ)
            self._masks.learn(os.environ)

    def _new_clock(self, start: str, *, importing: bool = False) -> Clock:
        settings = self._config.settings
        return Clock(instant(start), grace=seconds(settings.grace), real=settings.clock == "real", importing=importing)

    async def _find_bot(self, driver: Driver) -> list[Any]:
        if not isinstance(self._bot, str):
            return [self._bot]
        if importing.is_imported(self._bot, self._config.root):
            return importing.resolve(self._bot, self._config.root)
        return await driver.call(partial(copy_context().run, self._import, self._bot))

    def _import(self, name: str) -> list[Any]:
        """Only the first play imports the bot, so the import must neither see nor leave anything of that play's."""
        timeline.current.set(clock := self._new_clock(DEFAULT_START, importing=True))
        try:
            with clock.working(Worker()):
                found = importing.resolve(name, self._config.root)
        finally:
            clock.close()
            self._masks.learn(os.environ)
        if self.turn.trace:
            raise GoldenError(
                f"{name!r} calls a model as it is imported, which happens just once. Move that into the bot."
            )
        return found

    def _begin(self, turn: Turn) -> None:
        self._transcript.turns.append(PlayedTurn())
        self._sent = []
        self.clock.label = len(self._transcript.turns)
        self.clock.cut_short = False
        self.model.begin_turn(turn.script)

    async def _play_turn(self, turn: Turn, say: bots.Say, driver: Driver) -> None:
        played = self.turn
        if turn.wait is not None:
            self.trace("wait", seconds=(wait := seconds(turn.wait)))
            self.clock.allow(self._timeout, waiting=wait)
            await driver.rest(wait)
        self.clock.allow(self._timeout)
        started = self.clock.elapsed
        if turn.say is not UNSET:
            try:
                played.unmasked_reply = self._convert(await say(deepcopy(turn.say), deepcopy(turn.with_)))
            except NotJson as error:
                self._not_json(error)
            except Exception as error:
                if not self._is_expected(error, turn):
                    return self._broke(error)
                played.raised = [kind.__name__ for kind in type(error).__mro__]
        played.seconds = round(self.clock.elapsed - started, 6)
        await driver.rest(0)
        played.finished = not self.model.ran_out and not self.clock.stall

    def _end(self) -> None:
        played, turn = self.turn, self._conversation.turns[len(self._transcript.turns) - 1]
        played.cut_short = self.clock.cut_short
        self.model.end_turn()
        if self._sent:
            returned = turn.say is not UNSET and not played.raised and played.unmasked_reply is not None
            played.unmasked_reply = self._sent + [played.unmasked_reply] * returned
        if self._sent or turn.say is not UNSET:
            played.reply = self.hide(played.unmasked_reply)
            if played.finished:
                self.trace("reply", reply=played.reply, **({"raised": played.raised[0]} if played.raised else {}))
        if turn.script is not None and played.finished:
            self._report_unused(len(self._transcript.turns))

    def _report_unused(self, turn: int | None) -> None:
        if unused := self.model.unused():
            first, more = unused[0], f", nor were the {len(unused) - 1} after it" if unused[1:] else ""
            partly = isinstance(first.step.times, int) and first.left < first.step.times
            used = f"was not used up ({first.left} of its attempts never came)" if partly else "was never used"
            message = (
                f"step {first.number} of the script {used}{more}. Remove it, if the bot is right to make fewer calls."
            )
            self._transcript.faults.append(Fault(turn, message))

    def _convert(self, value: Any) -> Json:
        try:
            return to_reply(value)
        except NotJson as error:
            return self._not_json(error)

    def _not_json(self, error: NotJson) -> str:
        self.complain(f"the reply holds {error}, which cannot be stored as JSON. Convert it, in the bot or a factory.")
        return ""

    def _is_expected(self, error: Exception, turn: Turn) -> bool:
        names = {kind.__name__ for kind in type(error).__mro__}
        if any(rules and rules.raises in names for rules in (turn.expect, self._conversation.expect)):
            return True
        return self.model.has_failed and not any(isinstance(each, _PROGRAMMING_ERRORS) for each in members(error))

    def _broke(self, error: BaseException) -> None:
        self.turn.finished = False
        if not self.model.ran_out and not self.clock.stall:  # Either would be the cause, and has been reported.
            self.complain(f"the bot raised {type(error).__name__}.", format_error(error))

    def _crashed(self, error: BaseException, turn: int) -> None:
        if isinstance(error, Unstoppable):
            line = format_lines([error.line] if error.line else []).rstrip()
            self.complain("a task of the bot's ignored its cancellation. Let CancelledError through.", line, turn)
        elif not self.model.ran_out:
            self.complain(f"the bot raised {type(error).__name__} in the background.", format_error(error), turn)


def _is_the_bots(error: BaseException) -> bool:
    """As opposed to a request to stop: a cancellation, Ctrl-C, or pytest's own outcomes."""
    if isinstance(error, asyncio.CancelledError):
        with suppress(RuntimeError):
            return (task := asyncio.current_task()) is not None and not task.cancelling()
    return isinstance(error, Exception | SystemExit)
