"""The real model, for a live run and for recording."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import partial

from golden.conversation.steps import distinguish, written
from golden.conversation.transcript import PlayedTurn
from golden.conversation.types import Script, Step, Turn
from golden.network.http_messages import Forward, HttpResponse
from golden.player.recorder import Recorder
from golden.player.scripted_model import Attempt, Call, Fate, ScriptedModel
from golden.problems import Fault, FaultKind
from golden.providers import Provider, answers
from golden.providers.answers import Failure
from golden.providers.wire import documents
from golden.values import Json, Object, strings

_LONGEST_PAUSE = 60


@dataclass(frozen=True)
class Live:
    """Which turns the real model answers."""

    max_calls: int
    """For each turn."""
    record: Container[int] | None = None
    """The turns to record; the others replay. None is a live run, in which only error steps are kept."""
    keep_stubs: bool = False
    chat: Callable[[PlayedTurn], Turn | None] | None = None
    """Shown each turn once the file's have run out, and gives the next."""

    def covers(self, turn: int) -> bool:
        return self.record is None or turn in self.record

    @property
    def is_run(self) -> bool:
        """As opposed to a recording."""
        return self.record is None


OFF = Live(max_calls=0, record=())
"""A replay."""


@dataclass
class _Heard:
    call: Call
    texts: list[str]
    step: Step | None = None
    error: str = "no answer came"
    failed_at: float | None = None
    overlaps: bool = False


class LiveModel(ScriptedModel):
    def __init__(self, recorder: Recorder, script: Script | None, live: Live) -> None:
        super().__init__(recorder, script)
        self._live = live
        self._heard: dict[int, _Heard] = {}
        self._in_flight: list[_Heard] = []

    def begin_turn(self, script: Script | None) -> None:
        self._heard = {}
        is_recorded = self._is_live and not self._live.is_run
        super().begin_turn(None if is_recorded else script)

    def end_turn(self) -> None:
        super().end_turn()
        answered = [heard for heard in self._heard.values() if heard.step]
        whens = distinguish([heard.texts if heard.overlaps else [] for heard in answered])
        steps = [written(heard.step, when) for heard, when in zip(answered, whens, strict=True) if heard.step]
        self._recorder.turn.script = self._recorder.hide_secrets(steps)

    def real_failure(self) -> Object | None:
        """Why a call in this turn got no answer from the real model, unless the bot's own retry then got one."""
        for heard in self._heard.values():
            if not any(other.step and other.texts == heard.texts for other in self._heard.values()):
                return {"call": heard.call.step["call"], "reason": heard.error}
        return None

    def unused(self, *, in_turn: bool) -> list[Fault]:
        return [] if self._live.is_run else super().unused(in_turn=in_turn)

    @property
    def _is_live(self) -> bool:
        return self._live.covers(self._recorder.number)

    def _play(self, call: Call, attempt: Attempt) -> Fate:
        if not self._is_live:
            return super()._play(call, attempt)
        if id(call) not in self._heard:
            self._cue(call, attempt)
            if call.cue and call.cue.step.error is not None:
                return self._perform(call, call.cue.step, attempt)
        if attempt.key is None:
            return self._refuse("live_without_http")
        if len(self._calls) > self._live.max_calls:
            return self._refuse("live_too_many_calls", limit=self._live.max_calls)
        heard = self._heard.setdefault(id(call), _Heard(call, list(strings(attempt.wire.body))))
        self._in_flight.append(heard)
        if len(self._in_flight) > 1:
            for each in self._in_flight:
                each.overlaps = True
        # The SDK's back-off passed on the fake clock, but the provider meant real time.
        pause = 0 if heard.failed_at is None else min(self._recorder.clock.elapsed - heard.failed_at, _LONGEST_PAUSE)
        forward = Forward(partial(self._hear, heard, attempt), pause)
        return Fate(None, None, forward=forward)

    def _refuse(self, kind: FaultKind, **facts: Json) -> Fate:
        self.ran_out = True
        self._recorder.report(kind, **facts)
        return Fate(None, Failure("BadRequest", 400, "golden: this call was not sent to the real model."))

    def _hear(self, heard: _Heard, attempt: Attempt, response: HttpResponse) -> HttpResponse:
        clock = self._recorder.clock
        # A recording keeps no latency, so its bot must not see any.
        response = replace(response, delay=0) if clock.real or not self._live.is_run else response
        with self._lock:
            self._in_flight.remove(heard)
            try:
                heard.step = read_answer(attempt.provider, response)
                request = heard.call.exchange.request
                fate = Fate(answers.answer(heard.step, request, 0, self._ids, None), None, response.delay)
            except ValueError as error:
                heard.error, heard.failed_at = str(error), clock.elapsed + response.delay
                fate = Fate(None, answers.failure(max(response.status, 400)), response.delay)
            self._note(heard.call, attempt, fate)
        return response


def read_answer(provider: Provider, response: HttpResponse) -> Step:
    """Raises ValueError, with why there is no answer."""
    if response.failure:
        raise ValueError("it timed out" if response.failure == "timeout" else "the connection failed")
    body = b"".join(response.chunks)
    if response.status >= 300:
        raise ValueError(f"the server answered {response.status}: {' '.join(body.decode(errors='replace').split())}")
    found: list[Json] = documents(body)
    for document in found:
        if isinstance(document, dict) and document.get("error"):
            raise ValueError(f"the server reported {document['error']!r}")
    try:
        return provider.hear(found)
    except (LookupError, TypeError, AttributeError, StopIteration):
        raise ValueError("the answer broke off, or is not in the format that was asked for") from None
