"""Plays one conversation through a fresh bot. One such run is a play, and `Play` owns all of its state."""

import sys
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from copy import deepcopy
from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple

from msgspec import UNSET, structs

from golden import bots, patching
from golden import clock as clocks
from golden.bots import terminal
from golden.bots.builder import Bot, Builder, CannotSay, Delivery
from golden.clock.patience import MOST_GRACES
from golden.clock.timeline import Driver
from golden.clock.watchdog import Halted
from golden.clock.workers import real_monotonic
from golden.config import Config
from golden.conversation.ties import Ties
from golden.conversation.times import seconds
from golden.conversation.transcript import Transcript
from golden.conversation.types import Conversation, Turn, nevers
from golden.errors import GoldenError
from golden.frames import callers, is_project_code
from golden.isolation import early_reads
from golden.isolation.environment import environment
from golden.isolation.file_times import FileTimes
from golden.isolation.late_work import OlderThreads
from golden.isolation.project_state import state_of
from golden.isolation.writes import WritablePaths
from golden.masking.masks import Masks
from golden.masking.paths import machine_paths
from golden.network.allowed_hosts import AllowedHosts
from golden.player import logged_errors, mcp, printing  # noqa: F401  (they register patches)
from golden.player.bot_errors import BotErrors, class_names, is_the_bots
from golden.player.bot_setup import Loader, check_names, classes_of, new_clock, start_limit
from golden.player.commands import Command
from golden.player.dispatch import Dispatcher
from golden.player.improviser import Improviser, PlannedTurn
from golden.player.live_model import OFF, Live, LiveModel
from golden.player.mcp.listings import Listings
from golden.player.overlap import say_together
from golden.player.recorder import Recorder
from golden.player.scripted_model import ScriptedModel
from golden.player.stubs import Stubber
from golden.player.watched_state import WatchedState
from golden.state import next_position, process, scoped
from golden.values import Json, fingerprint


class Probing(NamedTuple):
    """Makes a play one of a probe's."""

    allows_real: bool
    planned: Sequence[PlannedTurn] | None = None  # With these, the model improvises. Without, it follows the script.


async def play(
    conversation: Conversation,
    config: Config,
    bot: object,
    masks: Masks,
    live: Live = OFF,
    ties: Ties | None = None,
    probing: Probing | None = None,
) -> Transcript:
    """Play the conversation through `bot`, which is a bot or its name. Raises GoldenError if it cannot be set up."""
    check_names(conversation, config)
    has_more_grace = False
    while True:  # A play is made again if a race decided the order of its calls, or if another play disturbed it.
        async with Play(conversation, config, bot, masks, live, ties or Ties(), probing).entered() as running:
            await clocks.run(running.clock, running.play_turns)
            transcript = running.finish()
        if (needed := running.clock.patience.needed_grace) and live is OFF and not has_more_grace:
            config, has_more_grace = replace(config, settings=structs.replace(config.settings, grace=needed)), True
        elif not running.was_disturbed:
            return transcript


class Play:
    def __init__(
        self,
        conversation: Conversation,
        config: Config,
        bot: object,
        masks: Masks,
        live: Live,
        ties: Ties,
        probing: Probing | None,
    ) -> None:
        self._conversation, self._bot, self._live = conversation, bot, live
        self.config, self._masks = config, masks
        self._turns, self._timeout = list(conversation.turns), seconds(config.settings.timeout)
        self.clock = new_clock(config, conversation.start)
        self.recorder = recorder = Recorder(self.clock, masks, conversation.played_format)
        given = recorder, conversation.script, config.settings, ties
        self.model = ScriptedModel(*given) if live is OFF else LiveModel(*given, live)
        if probing and probing.planned is not None:
            self.model = Improviser(recorder, config.settings, probing.planned)
        self.model.has_optional_endings = bool(nevers(conversation))
        recorder.is_for_probe = probing is not None or self.model.has_optional_endings
        self.is_live_run, self.keeps_stubs = live.is_run, live.keep_stubs
        self.refuses_commands = probing is not None and not probing.allows_real
        self.stubber = Stubber(recorder, config.settings.stubs, conversation.stubs)
        self.errors = errors = BotErrors(conversation, recorder, self.model, self.stubber)
        self.clock.crashes.on_fault, self.clock.crashes.on_error = errors.report_background, errors.note_escape
        self.dispatcher = Dispatcher(
            recorder, self.model, self.stubber, live_run=live.is_run, is_format_1=conversation.format == 1
        )
        self.hosts = AllowedHosts(config.settings.allow_hosts, config.root)
        self.project = state_of(config.root)
        self.writes = WritablePaths(config, self.project.scratch.holds)
        self.older_threads = OlderThreads(config.root)
        self.file_times = FileTimes(self.clock, self.project.scratch.holds)
        self.commands: dict[int, Command] = {}  # By the id of each process.
        self.mcp_listings = Listings()
        self.omitted_args = recorder.transcript.omitted_args = config.settings.omit_args
        self.bot_classes: tuple[type, ...] = ()
        self._state = WatchedState(self, config) if config.settings.state and recorder.format > 1 else None
        self.was_disturbed = False  # Whether it shared something that changed with another play, and must run again.
        self._loader = Loader(config, recorder, self.project)
        self.tools, self.is_replay = self._loader.tools, live is OFF
        self._thread = threading.get_ident()

    @asynccontextmanager
    async def entered(self) -> AsyncIterator[Play]:
        """Set up the environment and the patches, and make this the play of all the code that is started inside."""
        config, project, is_program = self.config, self.project, terminal.is_program(self._bot)
        early_reads.check(config)
        if is_program and "{tmp}" in str(self._bot):
            self._masks.replace(project.scratch.tmp(), "<tmp>")
        # A path that the file already has is ordinary text, such as a link to "/app".
        self._masks.replace_paths(machine_paths(config.root), unless_in=fingerprint(self._conversation))
        project.note_bot(None if is_program else self._bot)
        # A replay gains nothing by overlapping. A live run does, so it may, until that is seen to matter.
        alone = project.must_play_alone or (self.is_replay and (isinstance(self._bot, str) or bool(project.modules())))
        async with environment(
            config, self._masks, project.scratch, alone=alone, terminal=is_program, live=not self.is_replay
        ):
            with patching.installed(), scoped(play=self):
                patching.verify()
                process.plays.append(self)
                try:
                    with project.restored(self, config.settings.keep, forgets_imports=is_program), self._loader.undo:
                        yield self
                finally:
                    process.plays.remove(self)
                    patching.verify()  # A name that has moved is the cause of whatever else went wrong.

    def is_served_by_this_thread(self) -> bool:
        """Whether the caller's thread, which the play did not start, is running the project's code beside it."""
        frames = callers(sys._getframe()) if threading.get_ident() != self._thread else []
        return any(is_project_code(frame.f_code.co_filename, self.config.root) for frame in frames)

    async def play_turns(self, driver: Driver) -> None:
        self.clock.streams.note_main_task()
        first = self._turns[0]
        self._begin(first)
        try:
            owner, found = await self._loader.load(self._bot, driver)
            async with AsyncExitStack() as exits:
                self.clock.allow(start_limit(self.config) if isinstance(found, terminal.Program) else self._timeout)
                builder = Builder(driver, exits, deepcopy(self._conversation.options))
                self.bot_classes = classes_of(owner, found)
                bot = await bots.build(found, owner, builder)
                self.bot_classes += classes_of(bot.function)
                if self.recorder.is_for_probe:
                    self.recorder.transcript.bot_kind = bots.kind_of(bot, self.project.modules())
                if self._state:
                    await self._state.read_changes(builder.call)
                if first.say is not UNSET:
                    bot.printed()  # A banner, which only a first turn with no `say` records.
                await self._play_turn(first, bot, driver)
                while self.recorder.turn.finished and (turn := self._next_turn()):
                    await self._note_state(builder)
                    self._end()
                    self._begin(turn)
                    await self._play_turn(turn, bot, driver)
            await self._note_state(builder)  # The bot may save as it is closed.
        except BaseException as error:
            if not is_the_bots(error) or (isinstance(error, GoldenError) and not self.recorder.transcript.faults):
                raise
            self.errors.report_raised(error)

    def finish(self) -> Transcript:
        """End the last turn, which includes what the bot did as it was closed, and return the transcript."""
        recorder = self.recorder
        if not self.older_threads.wait(self._timeout):
            recorder.report("too_slow", limit=self._timeout)
        if stall := self.clock.watchdog.fault:
            recorder.turn.finished = False
            recorder.add_fault(replace(stall, turn=recorder.number))
        self._end()
        if recorder.turn.finished:
            self._report_unused(None)
        self.model.new_calls.report()
        return recorder.transcript

    async def _note_state(self, builder: Builder) -> None:
        if self._state and self.recorder.turn.finished:
            self.recorder.turn.changed = await self._state.read_changes(builder.call)

    def _next_turn(self) -> Turn | None:
        played = self.recorder.number
        if played == len(self._turns) and self._live.chat:
            self._assemble_reply()
            with self.clock.paused():
                if typed := self._live.chat(self.recorder.turn):
                    self._turns.append(typed)
        return self._turns[played] if played < len(self._turns) else None

    def _begin(self, turn: Turn) -> None:
        self.recorder.begin_turn()
        self.model.begin_turn(turn)
        is_live = self._live.covers(self.recorder.number)
        keeping = self.keeps_stubs and (is_live or not self._live.record)
        self.stubber.begin_turn(turn.stubs, keeping=keeping, live=is_live or isinstance(self.model, Improviser))

    def _join(self, turn: Turn) -> None:
        self.recorder.join_turn()
        self.model.join_turn(turn)
        self.stubber.join_turn(turn.stubs)

    async def _play_turn(self, turn: Turn, bot: Bot, driver: Driver) -> None:
        self.clock.patience.begin_turn(next_position())
        await self._wait_and_say(turn, bot, driver)
        self.clock.patience.end_turn(finished=self.recorder.turn.finished)

    async def _wait_and_say(self, turn: Turn, bot: Bot, driver: Driver) -> None:
        recorder, played = self.recorder, self.recorder.turn
        if turn.wait is not None:
            recorder.trace("wait", seconds=(wait := seconds(turn.wait)))
            self.clock.allow(self._timeout, waiting=wait)
            await driver.wait_until_idle(wait)
        self.clock.allow(self._timeout)
        started, really_started = self.clock.elapsed, real_monotonic()
        if turn.say is not UNSET:
            recorder.note("start")
            if not await self._say(bot, driver):
                return
            recorder.note("reply")
        played.seconds = round(self.clock.elapsed - started, 6)
        if self._live.is_run:
            played.seconds = round(max(played.seconds, real_monotonic() - really_started), 3)
        await driver.wait_until_idle(0)
        if isinstance(self.model, LiveModel) and self.model.report_failure():
            return
        if printed := bot.printed():
            played.unmasked_reply = f"{played.unmasked_reply}\n{printed}" if played.unmasked_reply else printed
        played.finished = not self.recorder.ran_out and not self.clock.watchdog.fault

    async def _say(self, bot: Bot, driver: Driver) -> bool:
        """Say the present turn, and those that overlap it. Return whether the play can go on."""
        recorder, first = self.recorder, self.recorder.number
        following = takewhile(lambda turn: turn.overlap, islice(self._turns, first, None))
        turns = dict(enumerate([self._turns[first - 1], *following], first))

        async def say(turn: Turn) -> tuple[Json, BaseException | None]:
            delivery = Delivery(turn.hang_up, overlaps=len(turns) > 1)
            try:
                return recorder.convert_reply(await bot.say(deepcopy(turn.say), deepcopy(turn.with_), delivery)), None
            except (Exception, SystemExit, Halted) as error:
                return "", error
            finally:
                recorder.turn.pieces = delivery.pieces
                recorder.turn.is_troubled |= delivery.pieces == turn.hang_up

        if len(turns) == 1:
            results = [await say(turns[first])]
        else:
            results = await say_together(turns, say, self._join, self.model, driver)
        for (number, turn), (reply, error) in zip(turns.items(), results, strict=True):
            played = recorder.transcript.turns[number - 1]
            if isinstance(error, Halted):
                raise error
            if isinstance(error, CannotSay):
                recorder.report(error.kind, None, **error.facts)
                return False
            if error:
                self.errors.note_escape(error)
                if not self.errors.is_expected(error, turn):
                    self.errors.report_raised(error)
                    return False
                played.raised = class_names(error)
            played.unmasked_reply = reply
            if played is not recorder.turn:
                played.reply, played.finished = recorder.hide(reply), not recorder.ran_out
                played.secrets_shown = self._masks.variables_in(reply)
        return True

    def _assemble_reply(self) -> Json:
        """Set the turn's reply to what the bot has sent and then what it returned. Return that reply unmasked."""
        recorder, played = self.recorder, self.recorder.turn
        reply = played.unmasked_reply
        has_returned = self._turns[recorder.number - 1].say is not UNSET or reply != ""
        if recorder.sent:
            has_more = has_returned and not played.raised and reply is not None
            reply = [*recorder.sent, reply] if has_more else [*recorder.sent]
        if recorder.sent or has_returned:
            played.reply = recorder.hide(reply)
        return reply

    def _end(self) -> None:
        recorder, played = self.recorder, self.recorder.turn
        turn, patience = self._turns[recorder.number - 1], self.clock.patience
        recorder.end_turn(turn)
        self.model.end_turn()
        self.errors.end_turn(turn)
        played.cut_short = patience.cut_short
        if patience.false_timeout:
            recorder.report("false_timeout", grace=self.clock.grace * MOST_GRACES)
        played.unmasked_reply = self._assemble_reply()
        self.model.judge_new_calls()
        if self.recorder.is_for_probe:
            played.secrets_shown += self._masks.variables_in(played.unmasked_reply)
            played.is_troubled |= self.errors.is_troubled
        if played.finished:
            if played.reply is not UNSET:
                recorder.trace("reply", reply=played.reply, **({"raised": played.raised[0]} if played.raised else {}))
            self._report_unused(recorder.number)

    def _report_unused(self, turn: int | None) -> None:
        has_spare_stubs = turn is None and nevers(self._conversation)  # As in a file that the probe saved.
        for fault in (*self.model.unused(turn), *(() if has_spare_stubs else self.stubber.unused(turn))):
            self.recorder.add_fault(fault)
