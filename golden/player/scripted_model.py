"""The scripted model. It takes a call in any provider's format, gives it its step, and records both."""

import json
import re
import threading
from dataclasses import dataclass, replace
from typing import NamedTuple

from golden.clock.watchdog import Halted
from golden.config import Settings
from golden.conversation.calls import Outline
from golden.conversation.step_queue import QueuedStep, StepQueue
from golden.conversation.ties import Ties
from golden.conversation.transcript import Exchange, Line, Request
from golden.conversation.types import Script, Step, Turn
from golden.frames import is_library, thread_frames
from golden.network.http_messages import Forward
from golden.player import step_faults
from golden.player.new_calls import NewCalls
from golden.player.recorder import Recorder
from golden.problems import Fault, FaultKind
from golden.providers import Provider
from golden.providers.answers import Failure, StepResult, StepRunner
from golden.providers.fit import Demands, Misfit, misfit
from golden.providers.messages import digest_blobs
from golden.providers.refusals.table import Refusal
from golden.providers.wire import WireRequest
from golden.state import scope
from golden.values import Json, Object

_MOST_FAILURES = 1000
_MOST_REPEATS = 100  # Calls in one turn, of a model that would go on answering for ever.
_HELD = 1  # Fake seconds for which an answer waits, so that the next turn can overlap it.
_BEDROCK_OPTION = re.compile("x-amzn-bedrock-(?!accept$)")  # `X-Amzn-Bedrock-Accept` only goes with streaming.


class Attempt(NamedTuple):
    """One try at a call. An SDK that retries makes several."""

    provider: Provider
    wire: WireRequest
    timeout: Json = None
    key: tuple[str, bytes] | None = None  # Its URL and body. None if each try is a call of its own.
    retries: int | None = 0  # The SDK's count of earlier tries. With None, the same `key` after a failure is a retry.


@dataclass(eq=False)
class Call:
    exchange: Exchange
    unmasked: Request
    outline: Outline
    trace: Object
    started: float
    attempts: int = 0
    queued: QueuedStep | None = None  # The step that its latest attempt took.


class ScriptedModel:
    def __init__(self, recorder: Recorder, script: Script | None, settings: Settings, ties: Ties) -> None:
        self._allowed = settings.allow_requests  # The providers' rules that are switched off.
        self._recorder, self._runner, self._ties = recorder, StepRunner(), ties
        self._queue, self._turn = StepQueue(script, settings.steps, ties), Turn()
        self._calls: list[Call] = []
        self._standing_answers: list[tuple[int, Outline, Step]] = []  # Each with its turn and its call.
        self._failed: dict[object, list[Call]] = {}
        self.new_calls = NewCalls(recorder, ties)
        self._failures, self._has_refused = 0, False
        self._numbers: list[int] = []  # Of the present turn, and those that it overlaps.
        self.holds_next_answer = False  # Whether to delay it, so that the next turn can overlap this one.
        self.has_optional_endings = False  # Whether an answer for "always" may go unused, as under the rule `never`.

    def begin_turn(self, turn: Turn) -> None:
        self._turn, self._calls, self._failed, self._failures = turn, [], {}, 0
        self._queue.begin_turn(turn.script)
        self._numbers = [self._recorder.number]

    def join_turn(self, turn: Turn) -> None:
        self._turn = turn
        self._queue.join_turn(turn.script)
        self._numbers.append(self._recorder.number)

    def end_turn(self) -> None:
        """Calls that take a step with `when` may come in any order, so each is put in the place of its step."""
        step = 0  # A call that took none stays after the one before it.
        places = {call: (step := next(iter(call.exchange.steps), step)) for call in self._calls}
        by_step = sorted(self._calls, key=places.__getitem__)
        in_order = (call for call in self._calls if not _has_own_when(call))
        played = self._recorder.turn
        played.exchanges = [(call if _has_own_when(call) else next(in_order)).exchange for call in by_step]
        standing = ((call, call.queued) for call in self._calls if call.queued and not call.queued.number)
        self._standing_answers += [(self._recorder.number, call.outline, queued.step) for call, queued in standing]

    def judge_new_calls(self) -> None:
        """Decide which of the turn's calls were new ones. Call this once the turn has its reply."""
        left = self._queue.unused if self.new_calls.has_doubts else []
        has_left = any(each.tie and each.tie.turn == self._recorder.number for each in left)
        self.new_calls.end_turn(self._turn, has_steps_left=has_left)

    @property
    def has_failed(self) -> bool:
        """Whether a call in this turn ended in a scripted failure."""
        return any(call.exchange.answer is None for call in self._calls)

    @property
    def has_misbehaved(self) -> bool:
        """Whether the script has injected a fault in this turn: a failure, or an answer that is broken on purpose."""
        return self.has_failed or any(call.queued.step.is_fault for call in self._calls if call.queued)

    def unused(self, turn: int | None) -> list[Fault]:
        """Note the steps that are left over in this turn's script, or, for no turn, in the whole file's."""
        if (turn is None) != self._queue.is_for_whole_file:
            return []
        unused, holder = self._queue.unused, self._recorder.turn if turn else self._recorder.transcript
        if self.has_optional_endings:
            unused = [each for each in unused if each.step.times != "always" or each.step.is_fault]
        holder.unused.steps = {each.number: each.attempts_met for each in unused if each.number}
        return list(step_faults.left_over(turn, unused, self._standing_answers, self._ties))

    def attempt(self, attempt: Attempt) -> StepResult | Forward:
        with self._recorder.lock:
            self._recorder.clock.note_progress()
            call = self._retried_call(attempt) or self._new_call(attempt)
            if len(self._calls) > _MOST_REPEATS and self._is_unscripted(self._calls[-2]):
                self._recorder.clock.watchdog.halt("endless_calls", times=_MOST_REPEATS)
                raise Halted
            result = self._answer(call, attempt)
            if self.holds_next_answer and isinstance(result, StepResult):
                result = result._replace(delay=result.delay + _HELD)
            self.holds_next_answer = False
            call.trace["attempts"] = call.attempts = call.attempts + 1
            if isinstance(result, StepResult):
                self._record(call, attempt, result)
            return result

    def _is_unscripted(self, call: Call) -> bool:
        """Whether the script puts no end to such calls. A failure may be tried more often, unless a rule forbids it."""
        step = call.queued.step if call.queued else None
        return bool(step and step.times == "always" and (step.error is None or self.has_optional_endings))

    def _retried_call(self, attempt: Attempt) -> Call | None:
        """Find the latest call that failed with this very request, after as many tries as the client has counted."""
        failed = self._failed.get(attempt.key, [])
        for position in reversed(range(len(failed))):
            if attempt.retries in (None, failed[position].attempts):
                return failed.pop(position)
        return None

    def _new_call(self, attempt: Attempt) -> Call:
        recorder, provider, wire = self._recorder, attempt.provider, attempt.wire
        masked = recorder.hide_values(wire.body) if attempt.key is None else recorder.hide_request(wire.body)
        unmasked = provider.read(wire)
        request = unmasked if masked == wire.body else provider.read(replace(wire, body=masked))
        if recorder.format > 1 and (switches := _switches(wire)):
            request.prompt["settings"] = request.prompt.get("settings", {}) | recorder.hide_values(switches)
        recorder.note_tool_results(request)
        trace = recorder.trace("model", call=len(self._calls) + 1, stop_reason="error", tokens=0, attempts=0, seconds=0)
        exchange, outline = Exchange(request, unmasked=unmasked), Outline.of(request, self._turn.say)
        exchange.streams, exchange.has_text_arguments = provider.streams(wire), provider.HAS_TEXT_ARGUMENTS
        exchange.turn = self._asking_turn() or recorder.number
        exchange.lines = _own_lines() if recorder.is_for_probe else ()
        self._calls.append(call := Call(exchange, unmasked, outline, trace, recorder.clock.elapsed))
        recorder.note("request", exchange)
        return call

    def _answer(self, call: Call, attempt: Attempt) -> StepResult | Forward:
        step = self._take_step(call, attempt)
        allowed = [*self._allowed, *((step and step.allow_requests) or ())]
        # A bot on `golden.current().model` has a format of its own, for which no provider speaks.
        is_http = attempt.key is not None
        if is_http and (refusal := next(attempt.provider.REFUSALS.refusals(attempt.wire, allowed), None)):
            return self._refuse_as_provider(refusal, call)
        demands = attempt.provider.demands(call.unmasked.prompt)
        self.new_calls.note(call.outline, call.queued, demands)
        if not step:
            return self._refuse(self._no_step_fault(call, attempt, demands))
        if fault := self._check_step(call, attempt):
            return self._refuse(fault)
        return self._run(step, call, attempt)

    def _take_step(self, call: Call, attempt: Attempt) -> Step | None:
        """An SDK's own retry gets the same step again, so an error gives way to the next only if it has `times`."""
        if not (call.queued and attempt.retries and call.queued.step.times is None):
            call.queued = self._next_step(call, attempt)
            call.exchange.given += [call.queued.step] if call.queued else []
            call.exchange.steps += [call.queued.number] if call.queued and call.queued.number else []
        return call.queued.step if call.queued else None

    def _next_step(self, call: Call, attempt: Attempt) -> QueuedStep | None:
        return self._queue.take(
            call.outline, attempt.wire.body, lambda step: not self._misfit(step, call, attempt), self._asking_turn()
        )

    def _asking_turn(self) -> int:
        """Return which of several overlapping turns the caller works for, or 0 if that is not known."""
        return turn if (turn := scope.get().turn) in self._numbers else 0

    def _misfit(self, step: Step, call: Call, attempt: Attempt) -> Misfit | None:
        if step.mistake:
            return None
        prompt = call.unmasked.prompt
        knows_tools = attempt.key is not None or "tools" in prompt
        return misfit(step, call.unmasked, attempt.provider.demands(prompt), knows_tools=knows_tools)

    def _check_step(self, call: Call, attempt: Attempt) -> Fault | None:
        """Return the fault if the step does not fit the request."""
        queued, number = call.queued, self._recorder.number
        assert queued
        if not queued.step.mistake and (renamed := step_faults.uses_old_name(number, queued, call.outline.prompt)):
            self.new_calls.vouch_for(call.outline)
            return renamed
        found = self._misfit(queued.step, call, attempt)
        return found and step_faults.does_not_fit(number, queued, found, call.unmasked.prompt)

    def _no_step_fault(self, call: Call, attempt: Attempt, demands: Demands) -> Fault:
        queue, outline = self._queue, call.outline
        here = [*self._ties.calls(self._recorder.number), *(each.outline for each in self._calls if each is not call)]
        is_new_here = queue.is_tied and (known := self._ties.calls()) and not any(map(outline.is_same_kind, here))
        if is_new_here and (queue.size or not any(map(outline.is_like, known))):
            return self.new_calls.fault(self._recorder.number, outline, demands)
        kind: FaultKind = "no_step_for_retry" if call.attempts and attempt.retries is None else "no_step"
        if not queue.size or any(each.step.when for each in queue.unused):
            kind = "no_step_matches" if queue.size else "no_script"
        return Fault(kind, self._recorder.number, {"call": call.trace["call"]})

    def _run(self, step: Step, call: Call, attempt: Attempt) -> StepResult:
        provider, request = attempt.provider, call.exchange.request
        tool, streams = provider.demands(call.unmasked.prompt).output_tool, provider.streams(attempt.wire)
        return self._runner.run(step, request, timeout=attempt.timeout, streams=streams, forced_tool=tool)

    def _refuse(self, fault: Fault) -> StepResult:
        if not self._has_refused:
            self._has_refused = self._recorder.ran_out = True
            self._recorder.add_fault(fault)
        return StepResult(None, Failure("BadRequest", 400, "golden: the script has no step for this call."))

    def _refuse_as_provider(self, refusal: Refusal, call: Call) -> StepResult:
        rule = refusal.rule
        found = json.dumps(self._recorder.hide_secrets(digest_blobs(refusal.found)), ensure_ascii=False)
        facts = {"call": call.trace["call"], "place": refusal.place, "found": found[:300] + "..." * (len(found) > 300)}
        facts |= {"name": rule.name, "error": rule.error, "cause": rule.cause}
        self._refuse(Fault("request_refused", self._recorder.number, facts, key=f"refused: {rule.name}"))
        message = f"{refusal.place}: {rule.error}"
        return StepResult(None, Failure("BadRequest", 400, message, by_name=False, code=rule.code, param=refusal.place))

    def _record(self, call: Call, attempt: Attempt, result: StepResult) -> None:
        call.trace["seconds"] = round(self._recorder.clock.elapsed + result.delay - call.started, 6)
        if result.failure:
            call.trace["error"] = result.failure.name
            if attempt.key is not None:
                self._failed.setdefault(attempt.key, []).append(call)
            self._failures += 1
            if self._failures >= _MOST_FAILURES:
                self._recorder.clock.watchdog.halt("endless_failures", times=_MOST_FAILURES)
                raise Halted
        elif answer := result.answer:
            call.trace.pop("error", None)
            call.trace.update(stop_reason=answer.stop_reason, tokens=answer.usage.input + answer.usage.output)
            call.exchange.answer = self._recorder.note_answer(answer)


def _own_lines() -> tuple[Line, ...]:
    frames = (frame for frame in thread_frames(threading.get_ident()) if not is_library(frame.f_code.co_filename))
    return tuple(Line(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name) for frame in frames)


def _has_own_when(call: Call) -> bool:
    return bool(call.queued and call.queued.number and call.queued.step.when)


def _switches(wire: WireRequest) -> Object:
    """Return what the bot itself chose in a request's headers and query, as settings to record.

    These are the beta features, whose order means nothing, `api-version`, and Bedrock's options, such as a guardrail.
    """
    betas = {name: wire.headers.get(name, "").split(",") for name in ("anthropic-beta", "openai-beta")}
    given = {name: ",".join(sorted({*map(str.strip, values)})) for name, values in betas.items()}
    given["api-version"] = wire.query.get("api-version", "")
    given |= {name: wire.headers[name] for name in sorted(map(str.lower, wire.headers)) if _BEDROCK_OPTION.match(name)}
    return {f"({name})": value for name, value in given.items() if value}
