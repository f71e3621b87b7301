"""Answers an HTTP request from a stub, and makes a stub of a real response for `golden record --stubs`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qsl, unquote_plus, urlsplit

from golden.conversation.times import seconds
from golden.conversation.types import Stub
from golden.masking import secrets
from golden.network.allowed_hosts import is_chosen_by_system
from golden.network.http_messages import HttpRequest, HttpResponse, in_lower_case
from golden.player.recorder import Recorder
from golden.player.stubs import Stubber
from golden.player.url_decoding import readable_url
from golden.providers import messages
from golden.providers.answers import Failure, failure
from golden.providers.wire import json_response
from golden.values import Json, Object, fingerprint, parse, strings

_LONGEST_BODY = 2000  # In bytes. A longer one that goes to a real host is recorded as a digest.
_NOT_THE_BOTS = re.compile(
    r"""(host | connection | keep-alive | te | transfer-encoding | content-length | accept-encoding | date | expect
      | proxy-[\w-]+ | sec-websocket-[\w-]+ | [\w-]*user-agent                                        # the client's
      | (x-stainless | x-goog-api | x-amz-content | amz-sdk | x-client | x-sdk)-[\w-]+ | x-amz-date     # an SDK's
      | [\w-]*(trace | baggage | telemetry)[\w-]* | (x-)?b3[\w-]* | x-datadog-[\w-]+ | newrelic       # a trace's
      | [\w-]*(request | correlation)-id): .*
    | accept:\ \*/\*                                                                      # what a client fills in
    """,
    re.VERBOSE,
)
_KEPT_HEADERS = ("location", "link", "retry-after")  # They say where the bot goes next, and when.
_FORM = "application/x-www-form-urlencoded"
_USUAL_TYPES = (_FORM, "application/octet-stream", "multipart/form-data", "text/plain")


def answer(recorder: Recorder, stubber: Stubber, key: str, request: HttpRequest) -> HttpResponse:
    entry: Object = {"http": f"{request.method} {request.url}"}
    if not stubber.is_shared(key):
        entry |= _own_headers(recorder, request) | _as_field(recorder, request, _readable(request))
        recorder.note_call(entry)
    body = request.body.decode(errors="replace")
    texts = [unquote_plus(request.url), body, *([unquote_plus(body)] if _is_form(request) else [])]
    stub = stubber.take(key, "\n".join(texts), entry)
    delay = seconds(stub.latency)
    if request.timeout is not None and delay > request.timeout:
        stubber.has_failed = True
        return HttpResponse(delay=request.timeout, failure="timeout")
    given = in_lower_case(stub.headers or {})
    response = _stubbed(stub)
    chunks = [each.decode(errors="replace").encode(_charset(given), "replace") for each in response.chunks]
    return replace(response, headers={**response.headers, **given}, chunks=chunks, delay=delay)


def describe_real(recorder: Recorder, request: HttpRequest) -> Object:
    """Describe a request to an allowed host, without a port that varies or the whole of a long body."""
    url, (host, port) = request.url, request.host_and_port
    if is_chosen_by_system(host, port):
        url = re.sub(rf":{port}(?=[/?#]|$)", ":<port>", url, count=1)
    body = _readable(request)
    if len(request.body) > _LONGEST_BODY:
        hidden = fingerprint(recorder.hide(body)).encode()  # Masks come first, or what they hide would still count.
        body = messages.blob(hidden, len(hidden)) if len(hidden) > _LONGEST_BODY else body
    return {"http": f"{request.method} {url}"} | _own_headers(recorder, request) | _as_field(recorder, request, body)


def _as_field(recorder: Recorder, request: HttpRequest, body: Json) -> Object:
    """Return the body under its key. After format 1 a form has its own, since decoded it would look like JSON."""
    is_form = _is_form(request) and isinstance(body, str) and "=" in body
    return {"form" if is_form and recorder.format > 1 else "body": body} if request.body else {}


def keep(recorder: Recorder, request: HttpRequest, response: HttpResponse) -> HttpResponse:
    stub: Object = {"error": "Timeout" if response.failure == "timeout" else "ConnectionError"}
    if not response.failure:
        charset = _charset(headers := in_lower_case(response.headers))
        stub = {"returns": b"".join(response.chunks).decode(charset, "replace")}
        stub |= {} if response.status == 200 else {"status": response.status}
        names = _KEPT_HEADERS if charset == "utf-8" else (*_KEPT_HEADERS, "content-type")
        kept = {name: value for name, value in headers.items() if name in names}
        stub |= {"headers": kept} if kept and "".join(kept.values()).isascii() else {}
    url = urlsplit(request.url)
    texts = [*(value for _, value in parse_qsl(url.query)), *strings(_readable(request))]
    # A secret in the address would be hidden in the file, and the pattern would then match nothing.
    address = f"{url.scheme}://{url.netloc}{url.path}"
    if (hidden := recorder.hide_secrets(address)) != address:
        address = re.sub(r"<\w+>", "*", hidden)
    texts = [text for text in texts if recorder.hide_secrets(text) == text]
    parsed = stub | ({"returns": _as_json(stub["returns"])} if "returns" in stub else {})
    recorder.keep_stub(f"{request.method} {readable_url(address).rstrip()}", texts, parsed, exact=stub)
    return replace(response, delay=0)


def _is_form(request: HttpRequest) -> bool:
    return request.headers.get("content-type", "").startswith(_FORM)


def _charset(headers: Mapping[str, str]) -> str:
    """Return the encoding of text that the headers name, or UTF-8 if they name none that Python knows."""
    if found := re.search(r'charset="?([\w-]+)', headers.get("content-type", ""), re.IGNORECASE):
        with suppress(LookupError):
            "".encode(found[1])
            return found[1].lower()
    return "utf-8"


def _stubbed(stub: Stub) -> HttpResponse:
    if stub.error is not None:
        scripted = failure(stub.error)
        body = {"error": {"message": scripted.message}}
        return json_response(body, scripted.status) if scripted.status else no_response(scripted)
    if isinstance(stub.returns, str):
        content = stub.returns.encode(errors="replace")
        return HttpResponse(stub.status or 200, {"content-type": "text/plain; charset=utf-8"}, [content])
    return HttpResponse(204) if stub.status == 204 else json_response(stub.returns, stub.status or 200)


def no_response(scripted: Failure) -> HttpResponse:
    return HttpResponse(failure="timeout" if scripted.name == "Timeout" else "connect")


def _own_headers(recorder: Recorder, request: HttpRequest) -> Object:
    """Return the headers that the bot chose, without credentials. Format 1 had none."""
    headers = sorted((name.lower(), value) for name, value in request.headers.items()) if recorder.format > 1 else []
    own = {
        name: value
        for name, value in headers
        if secrets.of_variable(name) is not secrets.SURE and not _NOT_THE_BOTS.fullmatch(f"{name}: {value}")
    }
    # A client fills in the type that suits the body. JSON that goes without its own is a slip.
    body = _readable(request) if headers else ""
    is_json = isinstance(body, list) or (isinstance(body, dict) and "blob" not in body)
    if not (kind := own.pop("content-type", "")).startswith("application/json" if is_json else _USUAL_TYPES):
        own |= {"content-type": kind} if kind or is_json else {}
    return {"headers": own} if own else {}


def _readable(request: HttpRequest) -> Json:
    """Return a request's body as JSON, as text or as a digest, without the random boundary of a form."""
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
