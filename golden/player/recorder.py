"""Writes down what happens in a play. Everything that enters the transcript is masked here."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import UNSET

from golden.bots.frameworks import OUTPUT_TOOLS
from golden.bots.replies import NotJson, lost_classes, to_reply
from golden.clock.timeline import Clock
from golden.conversation import steps
from golden.conversation.transcript import Action, Message, PlayedTurn, Request, Transcript
from golden.conversation.types import Turn
from golden.masking.masks import Masks
from golden.player.events import Event, EventKind, timing, with_order
from golden.player.url_decoding import decoded
from golden.problems import Fault, FaultKind
from golden.providers.answers import Answer
from golden.state import Position, next_position, process
from golden.tracebacks import Traceback
from golden.values import Json, Object


class _Requested(NamedTuple):
    """A tool call that the model made."""

    turn: int
    call: Object
    unmasked: Object
    is_output: bool  # Whether a `json` step gave it. It is then no tool, unless the bot answers it in that turn.


class _RealResult(NamedTuple):
    """What a real tool or server gave, which `golden record --stubs` writes as a stub."""

    when: tuple[float, Position]
    key: str
    texts: list[str]  # The call's arguments, which can tell it from other calls with this key.
    versions: list[Object]  # The stub with its body parsed, and the stub with its body as it came.


class Recorder:
    def __init__(self, clock: Clock, masks: Masks, format: int) -> None:
        self.clock, self.transcript, self._masks = clock, Transcript(), masks
        self.format = format  # That of the file. What a later format added is not recorded.
        self.lock = threading.RLock()  # The bot's threads take it, to use the model or a stub.
        self.is_muted = False
        self.is_for_probe = False  # Whether the probe's checks will read the transcript, and so need more of it.
        self.ran_out = False  # Whether a call has found no step or stub value, which explains whatever follows.
        self.sent: list[Json] = []
        self.failed_calls: list[Object] = []  # The entries of this turn's calls whose stubs failed.
        self.unrecorded: set[str] = set()  # Watched tools that a stub for every file has answered.
        self._environment_changes = -1
        self._events: list[Event] = []
        self._tool_steps: list[int] = []  # Where the trace has this turn's watched calls.
        self._answers_by_printing, self._model_calls = False, 0
        self._results: list[_RealResult] = []
        self._requested: list[_Requested] = []  # Each call of the model's that is not known to have run.

    @property
    def turn(self) -> PlayedTurn:
        return self.transcript.turns[-1]

    @property
    def number(self) -> int:
        return len(self.transcript.turns)

    def begin_turn(self) -> None:
        self.transcript.turns.append(PlayedTurn())
        self.sent, self._events, self._tool_steps, self._results = [], [], [], []
        self.clock.crashes.turn, self._model_calls = self.number, 0
        self.clock.bot_time.real_work.clear()
        self.failed_calls = []
        self.note("start")

    def join_turn(self) -> None:
        """Go on recording the present turn as the next, which overlaps it. The earlier one will get only its reply."""
        self._requested = [each._replace(turn=each.turn + (each.turn == self.number)) for each in self._requested]
        self.transcript.turns.insert(-1, PlayedTurn())
        self.clock.crashes.turn = self.number

    def end_turn(self, recorded: Turn) -> None:
        """Put the turn's events in order, which for those side by side is by time and then by position."""
        played, events = self.turn, sorted(self._events[1:], key=lambda event: event.when)
        self.transcript.output_tools |= {each.call["tool"] for each in self._requested if each.is_output}
        self._requested = [each for each in self._requested if not each.is_output]
        requested = (each.unmasked for each in self._requested if each.turn == self.number)
        played.unaccounted = [call for call in requested if call["tool"] not in self.transcript.watched]
        if self._results:
            results = sorted(self._results, key=lambda each: each.when)
            versions = ([(each.key, each.texts, each.versions[n]) for each in results] for n in range(2))
            played.stubs = self.hide_secrets(list(map(steps.stubs, versions)))
        called = [event.value for event in events if event.kind == "called"]
        played.events = [
            event.value
            if event.kind == "request"
            else Action(event.value, any(event.value is each for each in self.failed_calls))
            for event in events
            if event.kind in ("request", "called")
        ]
        # The trace keeps its slots for tools where they are, and they are filled in that same order.
        for position, entry in zip(self._tool_steps, (each for each in called if "tool" in each), strict=False):
            played.trace[position].update(self.hide(entry))
            played.unmasked_args[position] = entry["args"]
        if self.format > 1:
            printed = self._printed_answer(events, has_say=recorded.say is not UNSET)
            played.secrets_shown += self._masks.variables_in(printed)
            events = [event for event in events if printed or event.kind != "printed" or event.value is None]
            called = [*with_order(events, self.transcript.watched), *self._attempts(), *printed]
            played.timing = timing([self._events[0], *events], recorded.timing or {})
        played.called = [self.hide(entry) for entry in called]
        if self.format > 1:
            played.called = [decoded(entry, self.hide) if "http" in entry else entry for entry in played.called]

    def _printed_answer(self, events: list[Event], *, has_say: bool) -> list[Object]:
        """Return an entry for what the bot printed, if it gave no other answer.

        In a turn with no `say`, printing counts only if that is how the bot last answered.
        """
        text = "".join(event.value or "" for event in events if event.kind == "printed").rstrip("\n")
        if has_say:
            has_other_answer = self.turn.unmasked_reply not in (None, "") or self.turn.raised or self.sent
            self._answers_by_printing = not has_other_answer
        return [{"printed": text}] if text and self._answers_by_printing and not self.sent else []

    def _attempts(self) -> Iterator[Object]:
        """Yield an entry for each call that failed after several attempts. For any other, the script has the number."""
        for call in self.turn.steps("model"):
            if "error" in call and call["attempts"] > 1:
                yield {"failed_model_call": call["call"], "attempts": call["attempts"]}

    def hide(self, value: Json) -> Json:
        self.learn_secrets()
        return self._masks.hide(value)

    def hide_values(self, mapping: Object) -> Object:
        """Mask a mapping whose own keys belong to a format, so that no mask may touch them."""
        return dict(zip(mapping, self.hide(list(mapping.values())), strict=True))

    def hide_request(self, body: Object) -> Object:
        """Do as `hide_values`, for a body that shares most of its parts with earlier ones."""
        self.learn_secrets()
        return {key: self._masks.hide_part(value) for key, value in body.items()}

    def hide_secrets(self, value: Json) -> Json:
        """Hide secrets but apply no other mask, for text that people read or that the bot will be given again."""
        self.learn_secrets()
        return self._masks.hide_secrets(value)

    def keep_stub(self, key: str, texts: list[str], stub: Object, *, exact: Object | None = None) -> None:
        """Keep a real result as a stub. `exact` has its body unparsed, for a bot that reads the response as text."""
        when = self.clock.elapsed, next_position()
        self._results.append(_RealResult(when, key, self.hide_secrets(texts), [stub, exact or stub]))

    def trace(self, name: str, /, **data: Json) -> Object:
        own = {"name": name, "turn": self.number}
        self.turn.trace.append(step := own | data | own)  # These keys come first, and `data` cannot replace them.
        return step

    def _trace_tool(self, **data: Json) -> int:
        with self.lock:
            self.trace("tool", **data)
            return next(n for n in reversed(range(len(self.turn.trace))) if self.turn.trace[n]["name"] == "tool")

    def note(self, kind: EventKind, value: Any = None) -> None:
        if not self.is_muted:
            self._model_calls += kind == "request"
            when = self.clock.elapsed, next_position()
            self._events.append(Event(when, self.clock.bot_time.now, self._model_calls, kind, value))

    @contextmanager
    def muted(self) -> Iterator[None]:
        """Record nothing of what is no part of a turn, such as the import, which only the first play makes."""
        self.is_muted = True
        try:
            yield
        finally:
            self.is_muted = False

    def note_call(self, entry: Object) -> None:
        """Add to the turn's `called`: a call to a watched tool, an outside request, a command and so on."""
        if not self.is_muted:
            if "tool" in entry:
                self._tool_steps.append(self._trace_tool())
            self.note("called", entry)

    def note_answer(self, answer: Answer) -> Message:
        """Mask an answer of the model, and remember the tools that it calls."""
        hidden: Message = self.hide(quoted := answer.quoted())
        is_json = answer.step is not None and answer.step.json is not UNSET
        for call, unmasked in zip(hidden.get("calls", ()), quoted.get("calls", ()), strict=True):
            is_watched = call["tool"] in self.transcript.watched
            if not is_watched and re.fullmatch(OUTPUT_TOOLS, call["tool"]):
                self.transcript.output_tools.add(call["tool"])
            else:
                self._requested.append(_Requested(self.number, call, unmasked, is_json and not is_watched))
        return hidden

    def count_as_run(self, *names: str, args: Json = None) -> Object | None:
        """Tick off a call of the model's, so that it is traced only once, and return it unmasked.

        It is the latest with these arguments, or else the latest for the tool.
        """
        with self.lock:
            found = [position for position, each in enumerate(self._requested) if each.call["tool"] in names]
            exact = [position for position in found if self._requested[position].call["args"] == args]
            return self._requested.pop((exact or found)[-1]).unmasked if found else None

    def requested_as(self, tool: str) -> list[str]:
        """Return the names by which the model may have called an MCP tool. A framework may put its server's first."""
        names = [each.call["tool"] for each in self._requested]
        return [tool] if tool in names else [name for name in names if re.fullmatch(rf".+[\W_]{re.escape(tool)}", name)]

    def note_tool_results(self, request: Request) -> None:
        """Trace each tool whose result this request sends back. A watched tool that ran is ticked off already."""
        results: list[Object] = []
        for message in reversed(request.messages if self._requested else []):
            if "assistant" in message:
                calls = message.get("calls", ())
                for position, result in enumerate(reversed(results), 1):
                    number = result.get("call", position)
                    if number <= len(calls):
                        self._trace_answered(calls[number - 1])
                return
            if message.get("tool") and "back" not in message:
                results.append(message)

    def _trace_answered(self, call: Object) -> None:
        """Trace a call of the model's that got a result, unless it has been traced. A watched tool was then skipped."""
        if asked := self.count_as_run(call["tool"], args=call["args"]):
            self.turn.unmasked_args[self._trace_tool(tool=call["tool"], args=call["args"])] = asked["args"]
            if (name := self.transcript.watched.get(call["tool"])) and name not in self.unrecorded:
                self.turn.skipped.append(name)

    def report(self, kind: FaultKind, traceback: Traceback | None = None, **facts: Json) -> None:
        """Note a fault in the present turn. It is not raised, since the bot or its SDK might catch it."""
        self.add_fault(Fault(kind, self.number, facts, traceback or []))

    def add_fault(self, fault: Fault) -> None:
        *values, traceback = self.hide_secrets([*fault.facts.values(), fault.traceback])
        fault = replace(fault, facts=dict(zip(fault.facts, values, strict=True)), traceback=traceback)
        if fault not in self.transcript.faults[:100]:
            self.transcript.faults.append(fault)

    def convert_reply(self, reply: Any) -> Json:
        try:
            converted = to_reply(reply)
        except NotJson as error:
            self.report("reply_not_json", found=str(error))
            return ""
        if classes := lost_classes(reply):
            self.note_call({"returned": classes})
        return converted

    def learn_secrets(self) -> None:
        """Look for new secrets if a variable has been set, since the bot may load a .env file at any time."""
        if process.environment.changes != self._environment_changes:
            self._environment_changes = process.environment.changes
            self._masks.learn(os.environ)
