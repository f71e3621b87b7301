"""The scripted model: it takes a call in any wire format, notes it, and says what happens."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import count

from golden.clock.watchdog import Halted
from golden.conversation.script import Cue, Prompter
from golden.conversation.times import seconds
from golden.conversation.transcript import Exchange, Request
from golden.conversation.types import Script, Step
from golden.network.http_messages import Forward
from golden.player.recorder import Recorder
from golden.problems import Fault, FaultKind
from golden.providers import Provider, answers
from golden.providers.answers import Answer, Failure
from golden.providers.wire import Wire
from golden.values import Object, strings

_MOST_FAILURES = 1000


@dataclass(frozen=True)
class Attempt:
    """One try at a call."""

    provider: Provider
    wire: Wire
    key: Hashable = None
    """Equal for the tries of one call. None if each try is a call of its own."""
    retries: int | None = 0
    """How many tries came before. None if the client does not say."""
    timeout: float | None = None


@dataclass(frozen=True)
class Fate:
    """What comes of an attempt. With both an answer and a failure, the answer breaks off in mid-stream."""

    answer: Answer | None
    failure: Failure | None
    delay: float = 0
    forward: Forward | None = None
    """With neither, the call goes to the real model."""


@dataclass
class Call:
    exchange: Exchange
    step: Object
    started: float
    cue: Cue | None = None
    first_cue: int = 0


class ScriptedModel:
    def __init__(self, recorder: Recorder, script: Script | None) -> None:
        self._recorder = recorder
        self._prompter = Prompter(script)
        self._shared = script is not None
        self._lock = threading.RLock()
        self._numbers, self._ids = count(1), count(1)
        self._calls: list[Call] = []
        self._failed: dict[Hashable, list[Call]] = {}
        self._failures = self._requested_before = 0
        self._requested: list[Object] = []
        self.ran_out = False

    @property
    def has_failed(self) -> bool:
        """Whether a call in this turn ended in a scripted failure."""
        return any(call.exchange.answer is None for call in self._calls)

    def begin_turn(self, script: Script | None) -> None:
        self._calls, self._failed, self._failures = [], {}, 0
        self._requested_before = len(self._requested)
        self._prompter.end_turn()
        if not self._shared:
            self._prompter = Prompter(script)

    def end_turn(self) -> None:
        """Calls made side by side arrive in any order, so they are kept in the script's."""
        asked = {call["tool"] for call in self._requested[self._requested_before :]}
        self._recorder.turn.unaccounted = sorted(asked - self._recorder.transcript.watched.keys())
        self._recorder.turn.exchanges = [call.exchange for call in sorted(self._calls, key=lambda call: call.first_cue)]

    def unused(self, *, in_turn: bool) -> list[Fault]:
        if in_turn == self._shared or not (unused := self._prompter.unused):
            return []
        first = unused[0]
        facts = {"step": first.number, "later": len(unused) - 1}
        if isinstance(first.step.times, int) and first.left < first.step.times:
            return [Fault("step_partly_used", None, facts | {"left": first.left})]
        return [Fault("step_unused", None, facts)]

    def count_as_used(self, *names: str) -> bool:
        """Tick off the model's latest call for a tool, so that it is traced only once."""
        with self._lock:
            for position in reversed(range(len(self._requested))):
                if self._requested[position]["tool"] in names:
                    del self._requested[position]
                    if position < self._requested_before:
                        self._requested_before -= 1
                    return True
            return False

    def attempt(self, attempt: Attempt) -> Fate:
        with self._lock:
            self._recorder.clock.note_progress()
            call = self._retried(attempt) or self._open(attempt)
            fate = self._play(call, attempt)
            call.step["attempts"] += 1
            self._note(call, attempt, fate)
            return fate

    def real_failure(self) -> Object | None:
        return None

    def _note(self, call: Call, attempt: Attempt, fate: Fate) -> None:
        call.step["seconds"] = round(self._recorder.clock.elapsed + fate.delay - call.started, 6)
        if fate.failure:
            self._note_failure(call, attempt, fate.failure)
        elif fate.answer:
            self._note_answer(call, fate.answer)

    def _retried(self, attempt: Attempt) -> Call | None:
        """The latest call that failed with this very request, after as many tries as the client says it has made."""
        failed = self._failed.get(attempt.key, [])
        for position in reversed(range(len(failed))):
            if attempt.retries in (None, failed[position].step["attempts"]):
                return failed.pop(position)
        return None

    def _open(self, attempt: Attempt) -> Call:
        recorder = self._recorder
        body = attempt.wire.body  # Its own keys are the format's, which no mask may touch.
        body = dict(zip(body, recorder.hide(list(body.values())), strict=True))
        request = attempt.provider.read(Wire(attempt.wire.path, body))
        self._trace_results(request)
        step = recorder.trace("model", call=len(self._calls) + 1, stop_reason="error", tokens=0, attempts=0, seconds=0)
        self._calls.append(call := Call(Exchange(request), step, recorder.clock.elapsed))
        return call

    def _play(self, call: Call, attempt: Attempt) -> Fate:
        self._cue(call, attempt)
        if call.cue is None:
            return Fate(None, self._run_out(call, attempt))
        return self._perform(call, call.cue.step, attempt)

    def _cue(self, call: Call, attempt: Attempt) -> None:
        # The SDK's own retries meet the same fate, unless the step counts attempts.
        if not (call.cue and attempt.retries and call.cue.step.times is None):
            model, body = call.exchange.request.prompt.get("model"), attempt.wire.body
            call.cue = self._prompter.take(model, lambda text: any(text in string for string in strings(body)))
        call.first_cue = call.first_cue or (call.cue.number if call.cue else self._prompter.size + 1)

    def _perform(self, call: Call, step: Step, attempt: Attempt) -> Fate:
        request, wire, delay = call.exchange.request, attempt.wire, seconds(step.latency)
        if attempt.timeout is not None and delay > attempt.timeout:
            return Fate(None, answers.failure("Timeout"), attempt.timeout)
        failure = None if step.error is None else answers.failure(step.error, step.retry_after)
        if failure and (step.text is None or not attempt.provider.streams(wire)):
            return Fate(None, failure, delay)
        answer = answers.answer(step, request, next(self._numbers), self._ids, attempt.provider.forced_tool(wire))
        return Fate(answer, failure, delay)

    def _run_out(self, call: Call, attempt: Attempt) -> Failure:
        if not self.ran_out:
            self.ran_out = True
            kind: FaultKind = "no_step_for_retry" if call.step["attempts"] and attempt.retries is None else "no_step"
            if self._prompter.unused or not self._prompter.size:
                kind = "no_step_matches" if self._prompter.unused else "no_script"
            self._recorder.report(kind, call=call.step["call"])
        return Failure("BadRequest", 400, "golden: the script has no step for this call.")

    def _note_failure(self, call: Call, attempt: Attempt, failure: Failure) -> None:
        call.step["error"] = failure.name
        if attempt.key is not None:
            self._failed.setdefault(attempt.key, []).append(call)
        self._failures += 1
        if self._failures >= _MOST_FAILURES:
            self._recorder.clock.watchdog.halt("endless_failures", times=_MOST_FAILURES)
            raise Halted

    def _note_answer(self, call: Call, answer: Answer) -> None:
        call.step.pop("error", None)
        call.step.update(stop_reason=answer.stop_reason, tokens=answer.usage.input + answer.usage.output)
        call.exchange.answer = quoted = self._recorder.hide(answer.quoted())
        self._requested += quoted.get("calls", ())

    def _trace_results(self, request: Request) -> None:
        """A tool counts as used when the bot sends back the result of a call that the model made."""
        if not self._requested:
            return
        results: list[Object] = []
        for message in reversed(request.messages):
            if "assistant" in message:
                calls = message.get("calls", ())
                for position, result in enumerate(reversed(results), 1):
                    number = result.get("call", position)
                    if number <= len(calls) and self.count_as_used((made := calls[number - 1])["tool"]):
                        self._trace_unwatched(made)
                return
            if message.get("tool") and "back" not in message:
                results.append(message)

    def _trace_unwatched(self, call: Object) -> None:
        """A watched tool that ran has been ticked off already."""
        self._recorder.trace("tool", tool=call["tool"], args=call["args"])
        name = self._recorder.transcript.watched.get(call["tool"])
        if name and name not in self._recorder.unrecorded:
            self._recorder.turn.skipped.append(name)
