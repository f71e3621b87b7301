"""Decides what answers each HTTP request of a play: the script, a stub, a made-up embedding, or nothing."""

import re
import sys
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qsl

from golden.bots.frameworks import LIBRARIES
from golden.frames import callers, module_of
from golden.isolation.environment import DUMMY_KEYS
from golden.network.http_messages import Forward, HttpRequest, HttpResponse
from golden.player import url_stubs
from golden.player.recorder import Recorder
from golden.player.scripted_model import Attempt, ScriptedModel
from golden.player.stubs import Stubber
from golden.providers import PROVIDERS, Provider, provider_at, raw_answers, yields_to_stub
from golden.providers.bodies import BodyParser
from golden.providers.wire import WireRequest, json_response
from golden.values import Json

_SIDE_CALLS = {ending: answer for provider in PROVIDERS for ending, answer in provider.SIDE_CALLS.items()}
_USER_AGENTS = re.compile("|".join(each.user_agent for each in LIBRARIES if each.user_agent))
_WEBSOCKET_PATHS = re.compile("|".join(each.websocket_paths for each in LIBRARIES if each.websocket_paths))
_MODEL_PATHS = re.compile("|".join(each.model_paths for each in LIBRARIES if each.model_paths))
_RETRY_HEADERS = {each.retry_header: 0 for each in LIBRARIES if each.retry_header}  # Each with its first number.
_RETRY_HEADERS |= {each.attempt_header: 1 for each in LIBRARIES if each.attempt_header}
_QUESTION_KEYS = ("messages", "contents", "prompt", "input", "inputs", "chat_history")
_MODEL_KEYS = ("model", "max_tokens", "max_new_tokens", "n_predict", "temperature", "top_p", "generationConfig")


class Dispatcher:
    def __init__(
        self, recorder: Recorder, model: ScriptedModel, stubber: Stubber, *, live_run: bool, is_format_1: bool
    ) -> None:
        self._is_format_1 = is_format_1
        self._recorder, self._model, self._stubber, self._live_run = recorder, model, stubber, live_run
        self._server_memory: dict[object, Json] = {}
        self._bodies = BodyParser()

    def claims(self, request: HttpRequest) -> bool:
        """Whether the request must be answered here even if it comes from a thread that belongs to no play."""
        is_model_call = _provider(request) or _is_for_a_model(request)
        return bool(is_model_call or self._stubber.key_for(request.method, request.url))

    def answer(self, request: HttpRequest) -> HttpResponse | Forward | None:
        """Answer a request from the script or a stub. None lets it go to its host, if the guard allows that."""
        is_websocket = "upgrade" in request.headers
        find_key, provider = partial(self._stubber.key_for, request.method, request.url), _provider(request)
        wire = self._parse(request) if provider and not yields_to_stub(provider, find_key) else None
        if provider and wire and (wire := provider.recognise(wire)):
            return self._from_model(provider, wire, request)
        if key := find_key():
            return url_stubs.answer(self._recorder, self._stubber, key, request)
        if self._live_run and _is_for_a_model(request) and not is_websocket:
            return Forward(lambda response: response)
        if kept := self._kept_answer(request):
            return json_response(kept)
        ending = max(filter(request.path.endswith, _SIDE_CALLS), key=len, default=None)
        if ending and (wire := self._parse(request)) and (side := _SIDE_CALLS[ending](wire)):
            if side.is_verdict and self._stubber.keeping and not _has_dummy_key(request):
                return Forward(partial(url_stubs.keep, self._recorder, request))
            if side.recorded:
                self._recorder.note_call(side.recorded)
            return json_response(side.response)
        self._stubber.note_unmatched(request.method, request.url)
        if self._stubber.keeping and not is_websocket:
            return Forward(partial(url_stubs.keep, self._recorder, request))
        if self._live_run and not is_websocket:  # A live run may call real models, so only `allow_hosts` applies.
            return None
        if not (_is_for_a_model(request) or _reads_like_a_model_call(self._parse(request))):
            return None
        self._recorder.report(
            "model_websocket" if is_websocket else "unknown_model_call", method=request.method, path=request.path
        )
        return _cannot_answer()

    def note_sent(self, request: HttpRequest) -> None:
        """Record a request that really goes to its host. Format 1 did not, so it is left out for such a file."""
        if self._recorder.format > 1:
            self._recorder.note_call(url_stubs.describe_real(self._recorder, request))

    def _kept_answer(self, request: HttpRequest) -> Json:
        """Return the earlier answer that a request fetches by its id, unless it wants it as a stream."""
        is_fetch = request.method == "GET" and "stream=true" not in request.url.lower()
        return self._server_memory.get(("GET", "/".join(request.path.split("/")[-2:]))) if is_fetch else None

    def _parse(self, request: HttpRequest) -> WireRequest | None:
        if not isinstance(body := self._bodies.parse(request.body), dict):
            return None
        query = dict(parse_qsl(request.url.partition("?")[2])) if "?" in request.url else {}
        return WireRequest(request.path, body, self._server_memory, request.headers, query, body, self._is_format_1)

    def _from_model(self, provider: Provider, wire: WireRequest, request: HttpRequest) -> HttpResponse | Forward:
        """Give a call to the play's model, and turn its answer or failure into the provider's own response."""
        retries = _retries(provider, request)
        result = self._model.attempt(Attempt(provider, wire, request.timeout, (request.url, request.body), retries))
        if isinstance(result, Forward):
            return result
        failure = result.failure and raw_answers.with_own_wording(provider, wire, result.failure)
        if result.answer:
            try:
                response = raw_answers.respond(provider, wire, result.answer, failure)
            except raw_answers.DoesNotFit:
                self._recorder.ran_out = True
                self._recorder.report("raw_does_not_fit")
                return _cannot_answer()
            response = replace(response, failure="read") if failure and not failure.status else response
        else:
            assert failure
            response = provider.fail(failure) if failure.status else url_stubs.no_response(failure)
            if failure.retry_after is not None:
                response = replace(response, headers={**response.headers, "retry-after": f"{failure.retry_after:.15g}"})
        return replace(response, headers={**provider.SDK.answer_headers, **response.headers}, delay=result.delay)


def _cannot_answer() -> HttpResponse:
    return json_response({"error": {"message": "golden cannot answer this call."}}, 400)


def _has_dummy_key(request: HttpRequest) -> bool:
    """Whether the key is one of golden's, as when a scripted file is played for its stubs by a user who has none."""
    return any(dummy in value for value in request.headers.values() for dummy in DUMMY_KEYS.values())


def _provider(request: HttpRequest) -> Provider | None:
    return provider_at(request.path) if request.method == "POST" else None


def _retries(provider: Provider, request: HttpRequest) -> int | None:
    """Return how many times the SDK has tried this call before, or None if it does not say."""
    for name, first in _RETRY_HEADERS.items():
        if number := re.search(r"(?:^|attempt=)([0-9]{1,9})\b", request.headers.get(name, "")):
            return int(number[1]) - first
    if provider.SDK.retry_variable:  # A private name. Without it, the SDK is like any that does not count.
        module, name = provider.SDK.retry_variable
        counts = (frame.f_locals.get(name) for frame in callers(sys._getframe()) if module_of(frame) == module)
        return next((count for count in counts if isinstance(count, int)), None)
    return None


def _is_for_a_model(request: HttpRequest) -> bool:
    """Whether a request looks meant for a model. A replay never lets one through, even to this machine."""
    if "upgrade" in request.headers:
        return bool(_WEBSOCKET_PATHS.search(request.path))
    return bool(_USER_AGENTS.match(request.headers.get("user-agent", "")) or _MODEL_PATHS.search(request.path))


def _reads_like_a_model_call(wire: WireRequest | None) -> bool:
    """Whether a body has both something to answer and a model's settings, whatever its endpoint and its client."""
    keys = wire.body.keys() if wire else set()
    return not (keys.isdisjoint(_QUESTION_KEYS) or keys.isdisjoint(_MODEL_KEYS))
