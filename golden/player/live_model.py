"""Sends a play's model calls on to the real model, for a live run or a recording."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial

from msgspec import structs

from golden.config import Settings
from golden.conversation.step_queue import QueuedStep, standing_step
from golden.conversation.steps import content_of, distinguish, says_the_same, written
from golden.conversation.ties import Ties
from golden.conversation.times import seconds
from golden.conversation.transcript import Outgoing, PlayedTurn
from golden.conversation.types import Script, Step, Turn
from golden.network.http_messages import Forward, HttpResponse
from golden.player.recorder import Recorder
from golden.player.scripted_model import Attempt, Call, ScriptedModel
from golden.problems import Fault
from golden.providers import answers, raw_answers
from golden.providers.answers import Answer, StepResult
from golden.providers.fit import misfit
from golden.providers.made_up import SIGNED, real_body
from golden.providers.wire import documents
from golden.values import Json, at, strings, to_bytes

_LONGEST_PAUSE = 60


@dataclass(frozen=True)
class Live:
    """Which turns the real model answers."""

    max_calls: int  # For each turn.
    record: Container[int] | None = None
    """The turns to record; the others replay. None is a live run, in which only error steps are kept."""
    keep_stubs: bool = False
    chat: Callable[[PlayedTurn], Turn | None] | None = None
    """Once the file's turns have run out, this is shown each turn and gives the next."""
    keeps_requests: bool = False  # Whether each exchange gets the request that the real model would be sent.
    from_call: tuple[int, int] | None = None
    """The turn and call at which a recording begins. With it, steps that play a fault are kept, and so are notes."""

    def covers(self, turn: int) -> bool:
        return self.record is None or turn in self.record

    @property
    def is_run(self) -> bool:
        """Whether this is `check --live`, and not a recording."""
        return self.record is None


OFF = Live(max_calls=0, record=())  # A replay.


@dataclass(eq=False)
class _RealCall:
    texts: list[str]
    versions: list[Step] = field(default_factory=list)  # The ways to write its answer, if one came.
    error: str = "no answer came"
    failed_at: float | None = None
    overlaps: bool = False
    standing: Step | None = None  # The standing step that would answer it in a replay.
    is_as_standing: bool = False  # Whether the real model said just what that does.

    replaces: Step = field(default_factory=lambda: Step(text=""))  # Its note and latency are a person's, and stay.

    def ways_to_write(self, when: str | None) -> list[Json]:
        """Return each version as a file has it. The shortest is None if a standing step makes it needless."""
        when = when or (self.standing.when if self.standing else None)
        note, latency = self.replaces.note, self.replaces.latency
        ways = [written(step.replace(note=note, latency=latency), when) for step in self.versions]
        return [None, *ways[1:]] if self.is_as_standing and note is None and not latency else ways


class LiveModel(ScriptedModel):
    def __init__(self, recorder: Recorder, script: Script | None, settings: Settings, ties: Ties, live: Live) -> None:
        super().__init__(recorder, script, settings, ties)
        self._live = live
        self._real_calls: dict[Call, _RealCall] = {}
        self._in_flight: list[_RealCall] = []
        self._script: dict[_RealCall | QueuedStep, None] = {}  # What the turn's new script is made of, in order.

    def begin_turn(self, turn: Turn) -> None:
        self._real_calls, self._script = {}, {}
        is_recorded = self._live.covers(self._recorder.number) and not self._live.is_run and not self._live.from_call
        super().begin_turn(structs.replace(turn, script=None) if is_recorded else turn)

    def end_turn(self) -> None:
        super().end_turn()
        answered = [real for real in self._real_calls.values() if real.versions]
        whens = distinguish(self._recorder.hide_secrets([real.texts if real.overlaps else [] for real in answered]))
        ways = {real: real.ways_to_write(when) for real, when in zip(answered, whens, strict=True)}
        left = self._queue.unused if self._live.from_call and self._live.covers(self._recorder.number) else []
        candidates = dict.fromkeys([*self._script, *(each for each in left if each.step.is_fault)])
        parts = [each for each in candidates if isinstance(each, QueuedStep) or each in ways]
        scripts = (
            [written(each.step) if isinstance(each, QueuedStep) else ways[each][version] for each in parts]
            for version in range(max(map(len, ways.values()), default=bool(parts)))
        )
        self._recorder.turn.scripts = self._recorder.hide_secrets(
            [[step for step in each if step is not None] for each in scripts]
        )
        self._recorder.turn.spare_notes = [
            each.step.note for each in left if not each.step.is_fault and each.step.note is not None
        ]

    def report_failure(self) -> bool:
        """Report a call in this turn that the real model did not answer, unless the bot's own retry got an answer."""
        for call, real in self._real_calls.items():
            if not any(other.versions and other.texts == real.texts for other in self._real_calls.values()):
                self._recorder.report("live_call_failed", call=call.trace["call"], reason=real.error)
                return True
        return False

    def unused(self, turn: int | None) -> list[Fault]:
        is_rewritten = self._live.from_call and turn and self._live.covers(turn)
        return [] if self._live.is_run or is_rewritten else super().unused(turn)

    def _answer(self, call: Call, attempt: Attempt) -> StepResult | Forward:
        if self._live.keeps_requests and attempt.key:
            (url, sent), wire = attempt.key, attempt.wire
            body, obstacle = real_body(attempt.provider, wire)
            call.exchange.outgoing = Outgoing(
                attempt.provider.NAME, url, dict(wire.headers.items()), body, obstacle, sent if wire.is_signed else None
            )
        if not self._live.covers(self._recorder.number):
            return super()._answer(call, attempt)
        if call not in self._real_calls and (step := self._take_step(call, attempt)) and self._keeps(step, call):
            if call.queued and call.queued.number:
                # The new script is not tied to its calls yet, and a standing step would take the place of a bare one.
                if not step.when and (standing := standing_step(self._queue.standing, attempt.wire.body)):
                    call.queued.step = step.replace(when=standing.when)
                self._script[call.queued] = None
            return self._run(step, call, attempt)
        if attempt.key is None:
            return self._refuse(Fault("live_without_http", self._recorder.number))
        if len(self._calls) > self._live.max_calls:
            return self._refuse(Fault("live_too_many_calls", self._recorder.number, {"limit": self._live.max_calls}))
        body, obstacle = real_body(attempt.provider, attempt.wire)
        if obstacle and attempt.wire.is_signed:
            facts = {"call": call.trace["call"], "reason": SIGNED}
            return self._refuse(Fault("live_call_failed", self._recorder.number, facts))
        real = self._real_calls.setdefault(call, _RealCall(list(strings(attempt.wire.body))))
        self._script[real] = None
        if call.queued and call.queued.number:
            real.replaces = call.queued.step
        self._in_flight.append(real)
        if len(self._in_flight) > 1:
            for each in self._in_flight:
                each.overlaps = True
        # The SDK's back-off passed on the fake clock, but the provider meant real time.
        pause = 0 if real.failed_at is None else min(self._recorder.clock.elapsed - real.failed_at, _LONGEST_PAUSE)
        changed_body = None if body == attempt.wire.as_sent else to_bytes(body)
        return Forward(partial(self._on_response, real, call, attempt), pause, changed_body)

    def _keeps(self, step: Step, call: Call) -> bool:
        """Whether the script still answers this call, in a turn that the real model answers."""
        if start := self._live.from_call:
            return step.is_fault or (self._recorder.number, call.trace["call"]) < start
        return step.error is not None

    def _on_response(self, real: _RealCall, call: Call, attempt: Attempt, response: HttpResponse) -> HttpResponse:
        clock = self._recorder.clock
        if not self._live.is_run:  # A recording keeps no real latency, so its bot must not see any.
            response = replace(response, delay=seconds(real.replaces.latency))
        elif clock.real:
            response = replace(response, delay=0)
        with self._recorder.lock:
            self._in_flight.remove(real)
            try:
                answer, real.versions = self._read_answer(call, attempt, response)
                result = StepResult(answer, None, response.delay)
                if standing := standing_step(self._queue.standing, attempt.wire.body):
                    tool = attempt.provider.demands(call.unmasked.prompt).output_tool
                    real.standing, real.is_as_standing = standing, says_the_same(standing, real.versions[0], tool)
            except ValueError as error:
                real.error, real.failed_at = str(error), clock.elapsed + response.delay
                result = StepResult(None, answers.failure(max(response.status, 400)), response.delay)
            self._record(call, attempt, result)
        return response

    def _read_answer(self, call: Call, attempt: Attempt, response: HttpResponse) -> tuple[Answer, list[Step]]:
        """Return the real answer and the ways to write it as a step, or raise ValueError if the response has none."""
        provider, wire = attempt.provider, attempt.wire
        with understood():
            found = read_documents(response)
            step = provider.step_of(body := provider.assemble(deepcopy(found)))
            # The provider has accepted the request, so a rule that it breaks does not hold for this server.
            accepted = [each.rule.name for each in provider.REFUSALS.refusals(wire, self._allowed)]
            has_erred = misfit(step, call.unmasked, provider.demands(call.unmasked.prompt)) is not None
            step = step.replace(allow_requests=accepted or None, mistake=has_erred)
            answer = answers.answer(step, call.exchange.request, 0, self._runner.call_ids, None)
            provider.remember(wire, body)
            if self._live.is_run:
                return answer, [step]
            has_secret = self._recorder.hide_secrets(said := content_of(step)) != said
            return answer, raw_answers.versions(provider, wire, answer, found, in_pieces=not has_secret)


def read_documents(response: HttpResponse) -> list[Json]:
    """Return a real response's body or events, or raise ValueError with the reason why it holds no answer."""
    if response.failure:
        raise ValueError("it timed out" if response.failure == "timeout" else "the connection failed")
    body = b"".join(response.chunks)
    if response.status >= 300:
        raise ValueError(f"the server answered {response.status}: {' '.join(body.decode(errors='replace').split())}")
    found: list[Json] = documents(body)
    for document in found:
        # A router, such as OpenRouter, reports the failure of the model behind it in a choice.
        for each in (document, *(at(document, "choices") or ())):
            if error := at(each, "error") or (at(each, "finish_reason") == "error" and "an error"):
                raise ValueError(f"the server reported {error!r}")
    return found


@contextmanager
def understood() -> Iterator[None]:
    try:
        yield
    except LookupError, TypeError, AttributeError, StopIteration:
        raise ValueError("the answer broke off, or is not in the format that was asked for") from None
