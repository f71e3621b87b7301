"""Answers a play's HTTP requests: model calls from the script, and nothing else."""

from dataclasses import replace
from urllib.parse import unquote, urlsplit

from golden.network.routing import HttpRequest, HttpResponse
from golden.player.model import Attempt, Outcome, Recorder, ScriptedModel
from golden.providers import PROVIDERS, Provider
from golden.providers.wire import Wire, json_response
from golden.values import parse

_MODEL_CLIENTS = ("OpenAI/", "AsyncOpenAI/", "AzureOpenAI/", "AsyncAzureOpenAI/")


class Endpoint:
    def __init__(self, recorder: Recorder, model: ScriptedModel) -> None:
        self._model = model
        self.complain = recorder.complain

    def claims(self, request: HttpRequest) -> bool:
        return _provider(request) is not None or _is_from_sdk(request)

    def answer(self, request: HttpRequest) -> HttpResponse | None:
        if (provider := _provider(request)) and (wire := _wire(request)) and provider.recognises(wire):
            tries = request.headers.get("x-stainless-retry-count", "")
            retries = int(tries) if tries.isdecimal() else None
            attempt = Attempt(provider, wire, (request.url, request.body), retries, request.timeout)
            return _respond(provider, wire, self._model.attempt(attempt))
        if not _is_from_sdk(request):
            return None
        self.complain(
            f"the bot called {request.method} {_path(request)}, which golden cannot answer from a script. "
            "Give the bot a stand-in for that call, through a factory."
        )
        return json_response({"error": {"message": "golden cannot answer this call."}}, 400)


def _respond(provider: Provider, wire: Wire, outcome: Outcome) -> HttpResponse:
    answer, failure = outcome.answer, outcome.failure
    if answer:
        response = provider.respond(wire, answer, failure)
        response = replace(response, failure="read") if failure and not failure.status else response
    elif failure and failure.status:
        response = provider.fail(failure)
        if failure.retry_after is not None:
            response = replace(response, headers={**response.headers, "retry-after": f"{failure.retry_after:.15g}"})
    else:
        response = HttpResponse(failure="timeout" if failure and failure.name == "Timeout" else "connect")
    return replace(response, delay=outcome.delay) if outcome.delay else response


def _path(request: HttpRequest) -> str:
    return unquote(urlsplit(request.url).path).rstrip("/")


def _provider(request: HttpRequest) -> Provider | None:
    path = _path(request)
    return next((provider for provider in PROVIDERS if request.method == "POST" and provider.serves(path)), None)


def _wire(request: HttpRequest) -> Wire | None:
    try:
        body = parse(request.body.decode())
    except ValueError:
        return None
    return Wire(_path(request), body) if isinstance(body, dict) else None


def _is_from_sdk(request: HttpRequest) -> bool:
    return request.headers.get("user-agent", "").startswith(_MODEL_CLIENTS)
