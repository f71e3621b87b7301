"""The providers' APIs, with one pure module for each. To add one, write its module and put it in `PROVIDERS`."""

from typing import Protocol

from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.libraries import Library
from golden.network.http_messages import HttpResponse
from golden.providers import anthropic, gemini, ollama, openai_chat, openai_responses
from golden.providers.answers import Answer, Failure
from golden.providers.side_calls import SideCalls
from golden.providers.wire import WireRequest
from golden.values import Json


class Provider(Protocol):
    SDK: Library
    PATHS: tuple[str, ...]  # How the path of a model call ends. Only the first provider that matches is tried.
    SIDE_CALLS: SideCalls  # Calls that take no step, by how their path ends.

    def recognise(self, wire: WireRequest) -> WireRequest | None:
        """Return the request as the model would get it, or None if it is for another service with the same path."""

    def read(self, wire: WireRequest) -> Request:
        """Convert the request to what a file stores. This never fails: what it does not know, it keeps as it came."""

    def streams(self, wire: WireRequest) -> bool: ...

    def forced_tool(self, prompt: Prompt) -> str | None:
        """Return the tool through which a prompt asks for structured output. `golden show` passes any provider's."""

    def respond(self, wire: WireRequest, answer: Answer, breaks: Failure | None) -> HttpResponse: ...

    def fail(self, failure: Failure) -> HttpResponse: ...

    def parse_answer(self, documents: list[Json]) -> Step:
        """Convert a real server's answer, streamed or not, to a step. It raises if the answer is not whole."""


PROVIDERS: list[Provider] = [openai_chat, openai_responses, anthropic, gemini, ollama]
