"""The providers' APIs, with one pure module for each. To add one, write its module and put it in `PROVIDERS`."""

import re
from collections.abc import Callable, Iterable
from typing import Protocol

from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.libraries import Library
from golden.network.http_messages import HttpResponse
from golden.providers import (
    anthropic,
    anthropic_bedrock,
    anthropic_vertex,
    bedrock_converse,
    gemini,
    gemini_interactions,
    ollama,
    openai_chat,
    openai_responses,
)
from golden.providers.answers import Answer, Failure
from golden.providers.fit import Demands
from golden.providers.made_up import RealBody
from golden.providers.refusals.table import Table
from golden.providers.side_calls import SideCalls
from golden.providers.wire import WireRequest
from golden.values import Json, Object


class Provider(Protocol):
    NAME: str  # What a step's `raw` calls this API. It is the same on every cloud that serves it.
    HAS_TEXT_ARGUMENTS: bool  # Whether a tool call's arguments come as JSON text, which may be broken.
    SDK: Library
    REFUSALS: Table
    ERRORS: dict[str, tuple[int, str]]  # The status and the words of each scripted error that are its own.
    CODES: dict[int, str]  # What its errors call some statuses.
    ENVELOPE: tuple[str, ...]  # The top-level keys of an answer that `golden record` keeps only if the bot needs them.
    INCIDENTAL: Object  # Such keys at any depth. Each has the value that may be left out, or None for any value.
    PATHS: tuple[str, ...]  # Patterns for how a model call's path ends. Only the first provider that matches is tried.
    SIDE_CALLS: SideCalls  # Calls that take no step, by how their path ends.

    def recognise(self, wire: WireRequest) -> WireRequest | None:
        """Return the request as the model would get it, or None if it is for another service with the same path."""

    def read(self, wire: WireRequest) -> Request:
        """Convert the request to what a file stores. This never fails: what it does not know, it keeps as it came."""

    def streams(self, wire: WireRequest) -> bool: ...

    def demands(self, prompt: Prompt) -> Demands:
        """Return what a prompt demands of its answer. `golden show` passes any provider's."""

    def body(self, wire: WireRequest, answer: Answer) -> Object:
        """Make the unstreamed answer."""

    def events(self, wire: WireRequest, body: Object, answer: Answer, breaks: Failure | None) -> Iterable[Object]:
        """Turn any unstreamed answer, even a real one, into the events of a stream."""

    def stream(self, wire: WireRequest, events: Iterable[Object]) -> HttpResponse: ...

    def remember(self, wire: WireRequest, body: Object) -> None:
        """Keep what the server would know of an answer when the next request comes."""

    def for_real(self, wire: WireRequest) -> RealBody:
        """Return the request without what golden made up for earlier answers. `made_up.py` sees to the calls' ids."""

    def fail(self, failure: Failure) -> HttpResponse: ...

    def assemble(self, documents: list[Json]) -> Object:
        """Make the unstreamed answer from a real server's body or events. It raises if the answer is not whole."""

    def step_of(self, body: Object) -> Step: ...

    def piece_of(self, event: Object) -> Json:
        """Return the piece of the answer's text that an event holds, if any."""


PROVIDERS: list[Provider] = [openai_chat, openai_responses, anthropic, gemini_interactions, gemini, ollama]
PROVIDERS += [bedrock_converse, anthropic_bedrock, anthropic_vertex]

_ONCE_STUBBED: dict[Provider, str] = {
    ollama: "/generate",
    gemini_interactions: "interactions",
    bedrock_converse: "converse|/model/|bedrock",
    anthropic_bedrock: "invoke|/model/|bedrock",
    anthropic_vertex: "Predict|/publishers/|aiplatform",
}
"""Files from release 0.1.0 may have URL stubs for these APIs, which it lacked. Each pattern matches such a stub."""

_PATHS = [(each, re.compile(f"(?:{'|'.join(each.PATHS)})$")) for each in PROVIDERS]


def provider_at(path: str) -> Provider | None:
    return next((each for each, pattern in _PATHS if pattern.search(path)), None)


def yields_to_stub(provider: Provider, find_key: Callable[[], str | None]) -> bool:
    """Whether the URL stub that matches a model call answers it. A catch-all does not, since it names no endpoint."""
    return provider in _ONCE_STUBBED and bool(re.search(_ONCE_STUBBED[provider], find_key() or ""))


def demands_of(prompt: Prompt) -> Demands:
    """Return what a stored prompt demands, though it does not say which provider it was for."""
    return next((found for each in PROVIDERS if (found := each.demands(prompt)) != Demands()), Demands())
