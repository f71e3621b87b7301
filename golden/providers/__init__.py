"""Wire formats, one pure module each: a request's body in, a `Request` out; an answer in, a response out."""

from typing import Protocol

from golden.conversation.transcript import Request
from golden.conversation.types import Step
from golden.network.http_messages import HttpResponse
from golden.providers import anthropic, gemini, ollama, openai_chat, openai_responses
from golden.providers.answers import Answer, Failure
from golden.providers.wire import Wire
from golden.values import Json


class Provider(Protocol):
    def serves(self, path: str) -> bool: ...

    def recognises(self, wire: Wire) -> bool:
        """Whether the body is a model call, for other services have paths such as `/messages` too."""

    def read(self, wire: Wire) -> Request:
        """Never fails and loses nothing: what it does not know, it keeps as it came."""

    def streams(self, wire: Wire) -> bool: ...

    def forced_tool(self, wire: Wire) -> str | None:
        """The tool through which the request asks for structured output, if it does."""

    def respond(self, wire: Wire, answer: Answer, breaks: Failure | None) -> HttpResponse: ...

    def fail(self, failure: Failure) -> HttpResponse: ...

    def hear(self, documents: list[Json]) -> Step:
        """A real server's answer, streamed or not. It raises if the answer is not whole."""


PROVIDERS: list[Provider] = [openai_chat, openai_responses, anthropic, gemini, ollama]
