"""The scripted model. It takes a call in any provider's format, gives it its step, and records both."""

import json
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

from msgspec import UNSET

from golden.clock.watchdog import Halted
from golden.conversation.step_queue import QueuedStep, StepQueue
from golden.conversation.transcript import Exchange
from golden.conversation.types import Script, Step
from golden.network.http_messages import Forward
from golden.player.recorder import Recorder
from golden.problems import Fault, FaultKind
from golden.providers import Provider
from golden.providers.answers import Failure, StepResult, StepRunner
from golden.providers.messages import digest_blobs
from golden.providers.refusals.table import Refusal
from golden.providers.wire import WireRequest
from golden.values import Json, Object

_MOST_FAILURES = 1000


class Attempt(NamedTuple):
    """One try at a call. An SDK that retries makes several."""

    provider: Provider
    wire: WireRequest
    timeout: Json = None
    key: Hashable = None  # Equal for the tries of one call. None if each try is a call of its own.
    retries: int | None = 0  # The SDK's count of earlier tries. With None, the same `key` after a failure is a retry.


@dataclass(eq=False)
class Call:
    exchange: Exchange
    trace: Object
    started: float
    attempts: int = 0
    queued: QueuedStep | None = None  # The step that its latest attempt took.


class ScriptedModel:
    def __init__(self, recorder: Recorder, script: Script | None, allowed: Collection[str]) -> None:
        self._allowed = allowed  # The providers' rules that are switched off.
        self._recorder, self._runner = recorder, StepRunner()
        self._queue, self._is_for_whole_file = StepQueue(script), script is not None
        self._calls: list[Call] = []
        self._failed: dict[Hashable, list[Call]] = {}
        self._failures, self._has_refused = 0, False

    def begin_turn(self, script: Script | None) -> None:
        self._calls, self._failed, self._failures = [], {}, 0
        self._queue.end_turn()
        if not self._is_for_whole_file:
            self._queue = StepQueue(script)

    def end_turn(self) -> None:
        """Calls made side by side arrive in any order, so they are kept in the order of their steps."""
        exchanges = (call.exchange for call in self._calls)
        self._recorder.turn.exchanges = sorted(exchanges, key=lambda each: each.steps[:1] or [self._queue.size + 1])

    @property
    def has_failed(self) -> bool:
        """Whether a call in this turn ended in a scripted failure."""
        return any(call.exchange.answer is None for call in self._calls)

    @property
    def has_misbehaved(self) -> bool:
        """Whether the script has injected a fault in this turn: a failure, or an answer that is broken on purpose."""
        return self.has_failed or any(_is_broken(call.queued.step) for call in self._calls if call.queued)

    def unused(self, turn: int | None) -> list[Fault]:
        """Return a fault if steps are left over in this turn's script, or, for no turn, in the whole file's."""
        if (turn is None) != self._is_for_whole_file or not (unused := self._queue.unused):
            return []
        first = unused[0]
        facts = {"step": first.number, "later": len(unused) - 1}
        if isinstance(first.step.times, int) and first.left < first.step.times:
            return [Fault("step_partly_used", turn, facts | {"left": first.left})]
        return [Fault("step_unused", turn, facts)]

    def attempt(self, attempt: Attempt) -> StepResult | Forward:
        with self._recorder.lock:
            self._recorder.clock.note_progress()
            call = self._retried_call(attempt) or self._new_call(attempt)
            result = self._answer(call, attempt)
            call.trace["attempts"] = call.attempts = call.attempts + 1
            if isinstance(result, StepResult):
                self._record(call, attempt, result)
            return result

    def _retried_call(self, attempt: Attempt) -> Call | None:
        """Find the latest call that failed with this very request, after as many tries as the client has counted."""
        failed = self._failed.get(attempt.key, [])
        for position in reversed(range(len(failed))):
            if attempt.retries in (None, failed[position].attempts):
                return failed.pop(position)
        return None

    def _new_call(self, attempt: Attempt) -> Call:
        recorder = self._recorder
        request = attempt.provider.read(replace(attempt.wire, body=recorder.hide_values(attempt.wire.body)))
        if recorder.format > 1 and (switches := _switches(attempt.wire)):
            request.prompt["settings"] = request.prompt.get("settings", {}) | recorder.hide_values(switches)
        recorder.note_tool_results(request)
        trace = recorder.trace("model", call=len(self._calls) + 1, stop_reason="error", tokens=0, attempts=0, seconds=0)
        self._calls.append(call := Call(Exchange(request), trace, recorder.clock.elapsed))
        recorder.note("request", call.exchange)
        return call

    def _answer(self, call: Call, attempt: Attempt) -> StepResult | Forward:
        step = self._take_step(call, attempt)
        allowed = [*self._allowed, *((step and step.allow_requests) or ())]
        # A bot on `golden.current().model` has a format of its own, for which no provider speaks.
        if attempt.key is not None and (
            refusal := next(attempt.provider.REFUSALS.refusals(attempt.wire, allowed), None)
        ):
            return self._refuse_as_provider(refusal, call)
        if step:
            return self._run(step, call, attempt)
        kind: FaultKind = "no_step_for_retry" if call.attempts and attempt.retries is None else "no_step"
        if self._queue.unused or not self._queue.size:
            kind = "no_step_matches" if self._queue.unused else "no_script"
        return self._refuse(kind, call=call.trace["call"])

    def _take_step(self, call: Call, attempt: Attempt) -> Step | None:
        """An SDK's own retry gets the same step again, so an error gives way to the next only if it has `times`."""
        if not (call.queued and attempt.retries and call.queued.step.times is None):
            call.queued = self._queue.take(call.exchange.request.prompt.get("model"), attempt.wire.body)
            call.exchange.steps += [call.queued.number] if call.queued else []
        return call.queued.step if call.queued else None

    def _run(self, step: Step, call: Call, attempt: Attempt) -> StepResult:
        provider, wire = attempt.provider, attempt.wire
        tool = None if step.json is UNSET else provider.forced_tool(provider.read(wire).prompt)  # Without any masks.
        request, streams = call.exchange.request, provider.streams(wire)
        return self._runner.run(step, request, timeout=attempt.timeout, streams=streams, forced_tool=tool)

    def _refuse(self, kind: FaultKind, **facts: Json) -> StepResult:
        if not self._has_refused:
            self._has_refused = self._recorder.ran_out = True
            self._recorder.report(kind, **facts)
        return StepResult(None, Failure("BadRequest", 400, "golden: the script has no step for this call."))

    def _refuse_as_provider(self, refusal: Refusal, call: Call) -> StepResult:
        rule = refusal.rule
        found = json.dumps(self._recorder.hide_secrets(digest_blobs(refusal.found)), ensure_ascii=False)
        where = {"call": call.trace["call"], "place": refusal.place, "found": found[:300] + "..." * (len(found) > 300)}
        self._refuse("request_refused", name=rule.name, error=rule.error, cause=rule.cause, **where)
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
            call.exchange.answer = self._recorder.note_answer(answer.quoted())


def _switches(wire: WireRequest) -> Object:
    """Return a request's beta headers and `api-version`, as settings to record. The bot chooses these itself."""
    given = {name: wire.headers.get(name) for name in ("anthropic-beta", "openai-beta")}
    given["api-version"] = wire.query.get("api-version")
    return {
        f"({name})": ",".join(sorted({*map(str.strip, value.split(","))})) for name, value in given.items() if value
    }


def _is_broken(step: Step) -> bool:
    has_bad_args = isinstance(step.args, str) or any(isinstance(each.args, str) for each in step.tools or ())
    return (
        has_bad_args
        or step.refusal is not None
        or step.stop is not None
        or (not step.said and not (step.tool or step.tools) and step.json is UNSET)
    )
