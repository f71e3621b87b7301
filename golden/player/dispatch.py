"""Answers a play's HTTP requests: model calls from the script, others from stubs."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from urllib.parse import parse_qsl, unquote, unquote_plus, urlsplit

from golden.conversation.times import seconds
from golden.conversation.types import Stub
from golden.network.http_messages import Forward, HttpRequest, HttpResponse
from golden.player.recorder import Recorder
from golden.player.scripted_model import Attempt, ScriptedModel
from golden.player.stubs import Stubber
from golden.problems import FaultKind
from golden.providers import PROVIDERS, Provider, messages, openai_responses, side_calls
from golden.providers.answers import Failure, failure
from golden.providers.wire import Wire, json_response
from golden.values import Json, Object, parse, strings

_SDK_AGENTS = re.compile(r"(Async)?(Azure)?(OpenAI|Anthropic\w*)/|.*(google-genai-sdk|ollama-python|litellm)/")
_BEDROCK = re.compile(r"/model/.+/(invoke|converse)[\w-]*$")
_MODEL_SOCKETS = re.compile(r"/(realtime|responses)$|BidiGenerate")


class Dispatcher:
    def __init__(self, recorder: Recorder, model: ScriptedModel, stubber: Stubber, *, live_run: bool) -> None:
        self._live_run = live_run
        self._recorder, self._model, self._stubber = recorder, model, stubber
        self._memory = openai_responses.Memory()

    def claims(self, request: HttpRequest) -> bool:
        return bool(
            _provider(request) or _is_for_a_model(request) or self._stubber.key_for(request.method, request.url)
        )

    def answer(self, request: HttpRequest) -> HttpResponse | Forward | None:
        if (provider := _provider(request)) and (wire := _wire(request)) and provider.recognises(wire):
            return self._from_script(provider, wire, request)
        if key := self._stubber.key_for(request.method, request.url):
            return self._from_stub(key, request)
        if self._live_run and _is_for_a_model(request) and "upgrade" not in request.headers:
            return Forward(lambda response: response)
        if side_calls.serves(_path(request)) and (wire := _wire(request)) and (side := side_calls.answer(wire)):
            if side.embedded:
                self._recorder.note_call(side.embedded)
            return json_response(side.response)
        if self._stubber.keeping and "upgrade" not in request.headers:
            return Forward(partial(self._keep, request))
        if not _is_for_a_model(request):
            return None
        kind: FaultKind = "model_websocket" if "upgrade" in request.headers else "unknown_model_call"
        self._recorder.report(kind, method=request.method, path=_path(request))
        return json_response({"error": {"message": "golden cannot answer this call."}}, 400)

    def _from_script(self, provider: Provider, wire: Wire, request: HttpRequest) -> HttpResponse | Forward:
        remembers = provider is openai_responses
        wire = self._memory.recall(wire) if remembers else wire
        tries = request.headers.get("x-stainless-retry-count", "")
        retries = int(tries) if tries.isdecimal() else None
        fate = self._model.attempt(Attempt(provider, wire, (request.url, request.body), retries, request.timeout))
        if fate.forward:
            return fate.forward
        answer, broke = fate.answer, fate.failure
        if answer:
            if remembers:
                self._memory.keep(wire, answer)
            response = provider.respond(wire, answer, broke)
            response = replace(response, failure="read") if broke and not broke.status else response
        else:
            assert broke
            response = provider.fail(broke) if broke.status else _no_response(broke)
            if broke.retry_after is not None:
                response = replace(response, headers={**response.headers, "retry-after": f"{broke.retry_after:.15g}"})
        return replace(response, delay=fate.delay) if fate.delay else response

    def _keep(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        stub: Object = {"error": "Timeout" if response.failure == "timeout" else "ConnectionError"}
        if not response.failure:
            stub = {"returns": _as_json(b"".join(response.chunks).decode(errors="replace"))}
            stub |= {} if response.status == 200 else {"status": response.status}
        url = urlsplit(request.url)
        texts = [*(value for _, value in parse_qsl(url.query)), *strings(_readable(request))]
        # A secret in the address would be hidden in the file, and the pattern would then match nothing.
        address = f"{url.scheme}://{url.netloc}{url.path}"
        if (hidden := self._recorder.hide_secrets(address)) != address:
            address = re.sub(r"<\w+>", "*", hidden)
        texts = [text for text in texts if self._recorder.hide_secrets(text) == text]
        self._recorder.keep_stub(f"{request.method} {address}", texts, stub)
        return replace(response, delay=0)

    def _from_stub(self, key: str, request: HttpRequest) -> HttpResponse:
        if not self._stubber.is_shared(key):
            body = {"body": _readable(request)} if request.body else {}
            self._recorder.note_call({"http": f"{request.method} {request.url}"} | body)
        stub = self._stubber.take(key, f"{unquote_plus(request.url)}\n{request.body.decode(errors='replace')}")
        delay = seconds(stub.latency)
        if request.timeout is not None and delay > request.timeout:
            self._stubber.has_failed = True
            return HttpResponse(delay=request.timeout, failure="timeout")
        return replace(_stubbed(stub), delay=delay)


def _stubbed(stub: Stub) -> HttpResponse:
    if stub.error is not None:
        broke = failure(stub.error)
        return (
            json_response({"error": {"message": broke.message}}, broke.status) if broke.status else _no_response(broke)
        )
    if isinstance(stub.returns, str):
        content = stub.returns.encode(errors="replace")
        return HttpResponse(stub.status or 200, {"content-type": "text/plain; charset=utf-8"}, [content])
    return HttpResponse(204) if stub.status == 204 else json_response(stub.returns, stub.status or 200)


def _no_response(broke: Failure) -> HttpResponse:
    return HttpResponse(failure="timeout" if broke.name == "Timeout" else "connect")


def _readable(request: HttpRequest) -> Json:
    """A request's body as JSON, as text or as a digest, without the random boundary of a form."""
    body = request.body
    if boundary := re.search(r'boundary="?([^";]+)', request.headers.get("content-type", "")):
        body = body.replace(boundary[1].encode(), b"boundary")
    try:
        return messages.digest_blobs(_as_json(body.decode()))
    except UnicodeDecodeError:
        return messages.blob(body, len(body))


def _as_json(text: str) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(value := parse(text), dict | list):
            return value
    return text


def _path(request: HttpRequest) -> str:
    return _path_of(request.url)


@lru_cache(maxsize=256)
def _path_of(url: str) -> str:
    return unquote(urlsplit(url).path).rstrip("/")


def _provider(request: HttpRequest) -> Provider | None:
    path = _path(request)
    return next((provider for provider in PROVIDERS if request.method == "POST" and provider.serves(path)), None)


def _wire(request: HttpRequest) -> Wire | None:
    try:
        body = parse(request.body.decode())
    except (ValueError, RecursionError):
        return None
    return Wire(_path(request), body) if isinstance(body, dict) else None


def _is_for_a_model(request: HttpRequest) -> bool:
    """Such a request is never let through, not even to a server on this machine."""
    if "upgrade" in request.headers:
        return bool(_MODEL_SOCKETS.search(_path(request)))
    return bool(_SDK_AGENTS.match(request.headers.get("user-agent", "")) or _BEDROCK.search(_path(request)))
