"""Plays one conversation through a fresh bot."""

import asyncio
from contextlib import AsyncExitStack, ExitStack, suppress
from contextvars import copy_context
from copy import deepcopy
from functools import partial
from types import FunctionType
from typing import Any

from msgspec import UNSET

from golden import clock as clocks
from golden import patching
from golden.clock import timeline
from golden.clock.threads import Park
from golden.clock.timeline import Clock, Driver, Unstoppable
from golden.clock.workers import Worker, real_monotonic
from golden.compare.masks import Masks
from golden.config import Config
from golden.conversation.times import DEFAULT_START, instant, seconds
from golden.conversation.transcript import Transcript
from golden.conversation.types import Conversation, Turn, is_url_stub
from golden.errors import GoldenError
from golden.network import routing
from golden.player import bots, importing, scratch, stage, terminal, tools
from golden.player.endpoint import Endpoint
from golden.player.environment import environment
from golden.player.live import Live, LiveModel
from golden.player.model import ScriptedModel
from golden.player.recorder import Recorder
from golden.player.replies import NotJson
from golden.player.stubs import Stubber
from golden.player.tracebacks import format_error, format_lines, members
from golden.values import Json, suggestion
from golden.watching import watched

# These mean a bug in the bot even when a scripted failure led to them, so they are never recorded as its behaviour.
_PROGRAMMING_ERRORS = (NameError, AttributeError, TypeError, LookupError, ImportError, AssertionError)


async def play(
    conversation: Conversation, config: Config, bot: object, masks: Masks, live: Live | None = None
) -> Transcript:
    """`bot` is the bot or its name. Raises GoldenError if it cannot be set up."""
    _check_stubs(conversation, config)
    performance = Play(conversation, config, bot, masks, live)
    async with environment(config, masks, terminal=terminal.is_program(bot), live=live is not None):
        with patching.installed(), routing.opened(performance.network), stage.opened(performance), performance.undo:
            await clocks.run(performance.clock, performance.perform)
        return performance.finish()


class Play:
    def __init__(
        self, conversation: Conversation, config: Config, bot: object, masks: Masks, live: Live | None
    ) -> None:
        self._live, self._turns = live, list(conversation.turns)
        self._conversation, self._config, self._bot = conversation, config, bot
        self._timeout = seconds(config.settings.timeout)
        self.clock = self._new_clock(conversation.start)
        self.clock.crashed = self._crashed
        self.recorder = Recorder(self.clock, masks)
        self.model = (
            LiveModel(self.recorder, conversation.script, live)
            if live
            else ScriptedModel(self.recorder, conversation.script)
        )
        self.stubber = Stubber(self.recorder, config.settings.stubs, conversation.stubs)
        self._is_live_run = live is not None and live.record is None
        endpoint = Endpoint(self.recorder, self.model, self.stubber, live_run=self._is_live_run)
        self.network = routing.Network(endpoint, config.settings.allow_hosts)
        self.tools: dict[FunctionType, str] = {}
        self.undo = ExitStack()

    async def perform(self, driver: Driver) -> None:
        stage.playing.set(self)
        routing.enter(self.network)
        first = self._turns[0]
        self._begin(first)
        found = await self._load(driver)
        try:
            async with AsyncExitStack() as exits:
                self.clock.allow(self._timeout)
                bot = await bots.build(found, bots.Workshop(driver, exits, deepcopy(self._conversation.options)))
                if first.say is not UNSET:
                    bot.printed()  # A banner, which only a first turn with no `say` records.
                await self._play_turn(first, bot, driver)
                while self.recorder.turn.finished and (turn := self._next_turn()):
                    self._end()
                    self._begin(turn)
                    await self._play_turn(turn, bot, driver)
        except BaseException as error:
            if not _is_the_bots(error) or (isinstance(error, GoldenError) and not self.recorder.transcript.faults):
                raise
            self._broke(error)

    def finish(self) -> Transcript:
        """What the bot does as it is closed belongs to the last turn, so that turn ends only here."""
        recorder = self.recorder
        if stall := self.clock.stall:
            recorder.turn.finished = False
            recorder.complain(f"the bot {stall.reason}.", format_lines(stall.lines).rstrip())
        self._end()
        if recorder.turn.finished:
            for message in (*self.model.unused(in_turn=False), *self.stubber.unused(in_turn=False)):
                recorder.complain(message, turn=None)
        return recorder.transcript

    @property
    def _ran_out(self) -> bool:
        return self.model.ran_out or self.stubber.ran_out

    def _new_clock(self, start: str, *, importing: bool = False) -> Clock:
        settings = self._config.settings
        return Clock(instant(start), grace=seconds(settings.grace), real=settings.clock == "real", importing=importing)

    async def _load(self, driver: Driver) -> list[Any]:
        """Find the bot, and start to watch the tools."""
        root, named = self._config.root, self._config.settings.tools
        if terminal.is_program(self._bot):
            self.undo.enter_context(importing.afresh(root))
            bot: object = terminal.Program(str(self._bot), root, self.recorder)
        else:
            bot = self._bot
        names = [bot, *named.values()] if isinstance(bot, str) else list(named.values())
        if not all(importing.is_imported(name, root) for name in names):
            await driver.call(partial(copy_context().run, self._import, names))
        for name, path in named.items():
            self.tools[function := tools.function_of(path, importing.resolve(path, root)[-1])] = name
            if isinstance(bot, terminal.Program) and bot.defines(function):
                raise GoldenError(f"the tool {path!r} is defined anew each time the program runs. Move it to a module.")
            self.recorder.watched |= {name, function.__name__}
            self.undo.enter_context(watched(function, tools.intercept))
        return importing.resolve(bot, root) if isinstance(bot, str) else [bot]

    def _import(self, names: list[str]) -> None:
        """Only the first play imports the bot, so the import must neither see nor leave anything of that play's."""
        timeline.current.set(clock := self._new_clock(DEFAULT_START, importing=True))
        self.recorder.importing = True
        try:
            with clock.working(Worker()):
                for name in names:
                    importing.resolve(name, self._config.root)
                if len(clock.workers) > 1:  # Let its threads get as far as waiting for work.
                    Park(clock).wait(0, place=())
            if self._config.has_scratch_folder and not terminal.is_program(self._bot):
                scratch.keep(self._config.root)
        finally:
            clock.close()
            self.recorder.importing = False
            self.recorder.hide("")  # So that secrets which the import loaded are known, should it have failed.
        if self.recorder.turn.steps("model"):
            raise GoldenError("the bot calls a model as it is imported, which happens just once. Do it in a factory.")
        self.recorder.turn.trace.clear()

    def _next_turn(self) -> Turn | None:
        if self.recorder.number == len(self._turns) and self._live and self._live.chat:
            self._settle_reply()
            with self.clock.held():
                self._turns += filter(None, [self._live.chat(self.recorder.turn)])
        return next(iter(self._turns[self.recorder.number : self.recorder.number + 1]), None)

    def _begin(self, turn: Turn) -> None:
        self.recorder.begin_turn()
        self.model.begin_turn(turn.script)
        is_recorded = self._live is not None and self._live.covers(self.recorder.number)
        keeping = is_recorded and self._live is not None and self._live.keep_stubs
        self.stubber.begin_turn(turn.stubs, keeping=keeping, live=is_recorded)

    async def _play_turn(self, turn: Turn, bot: bots.Bot, driver: Driver) -> None:
        recorder, played = self.recorder, self.recorder.turn
        if turn.wait is not None:
            recorder.trace("wait", seconds=(wait := seconds(turn.wait)))
            self.clock.allow(self._timeout, waiting=wait)
            await driver.rest(wait)
        self.clock.allow(self._timeout)
        started, really_started = self.clock.elapsed, real_monotonic()
        if turn.say is not UNSET:
            try:
                played.unmasked_reply = recorder.convert(await bot.say(deepcopy(turn.say), deepcopy(turn.with_)))
            except NotJson as error:
                recorder.not_json(error)
            except bots.CannotSay as error:
                return recorder.complain(str(error))
            except (Exception, SystemExit) as error:
                if not self._is_expected(error, turn):
                    return self._broke(error)
                played.raised = [kind.__name__ for kind in type(error).__mro__]
        played.seconds = round(self.clock.elapsed - started, 6)
        if self._is_live_run:
            played.seconds = round(max(played.seconds, real_monotonic() - really_started), 3)
        await driver.rest(0)
        if failure := self.model.real_failure():
            return recorder.complain(failure)
        if (printed := bot.printed()) and not played.raised:
            played.unmasked_reply = f"{played.unmasked_reply}\n{printed}" if played.unmasked_reply else printed
        played.finished = not self._ran_out and not self.clock.stall

    def _settle_reply(self) -> Json:
        """The reply as it stands: what was sent, then what was returned. Gives it unmasked."""
        recorder, played = self.recorder, self.recorder.turn
        reply = played.unmasked_reply
        has_returned = self._turns[recorder.number - 1].say is not UNSET or reply != ""
        if recorder.sent:
            reply = recorder.sent + [reply] * (has_returned and not played.raised and reply is not None)
        if recorder.sent or has_returned:
            played.reply = recorder.hide(reply)
        return reply

    def _end(self) -> None:
        recorder, played = self.recorder, self.recorder.turn
        recorder.end_turn()
        self.model.end_turn()
        played.unmasked_reply = self._settle_reply()
        if played.finished:
            if played.reply is not UNSET:
                recorder.trace("reply", reply=played.reply, **({"raised": played.raised[0]} if played.raised else {}))
            for message in (*self.model.unused(in_turn=True), *self.stubber.unused(in_turn=True)):
                recorder.complain(message)

    def _is_expected(self, error: BaseException, turn: Turn) -> bool:
        names = {kind.__name__ for kind in type(error).__mro__}
        if any(rules and rules.raises in names for rules in (turn.expect, self._conversation.expect)):
            return True
        is_a_bug = any(isinstance(each, _PROGRAMMING_ERRORS) for each in members(error))
        return (self.model.has_failed or self.stubber.has_failed) and not is_a_bug

    def _broke(self, error: BaseException) -> None:
        self.recorder.turn.finished = False
        if not self._ran_out and not self.clock.stall:  # Either would be the cause, and has been reported.
            self.recorder.complain(f"the bot raised {type(error).__name__}.", format_error(error))

    def _crashed(self, error: BaseException, turn: int) -> None:
        if isinstance(error, Unstoppable):
            line = format_lines([error.line] if error.line else []).rstrip()
            self.recorder.complain(
                "a task of the bot's ignored its cancellation. Let CancelledError through.", line, turn
            )
        elif not self._ran_out:
            self.recorder.complain(
                f"the bot raised {type(error).__name__} in the background.", format_error(error), turn
            )


def _check_stubs(conversation: Conversation, config: Config) -> None:
    known = list(config.settings.tools)
    for stubs in (config.settings.stubs, conversation.stubs, *(turn.stubs for turn in conversation.turns)):
        for key in stubs:
            if not is_url_stub(key) and key not in known:
                raise GoldenError(f"the stub {key!r} is not a name in [tool.golden.tools]. {suggestion(key, known)}")


def _is_the_bots(error: BaseException) -> bool:
    """As opposed to a request to stop: a cancellation, Ctrl-C, or pytest's own outcomes."""
    if isinstance(error, asyncio.CancelledError):
        with suppress(RuntimeError):
            return (task := asyncio.current_task()) is not None and not task.cancelling()
    return isinstance(error, Exception | SystemExit)
