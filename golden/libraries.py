"""What golden knows about an SDK or an agent framework, none of which it ever imports."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

type RunAgent = Callable[[Any, Any, dict[str, Any]], Awaitable[Any]]
"""Plays one turn of an agent, given the message, the dependencies and the options of the run."""


@dataclass(frozen=True)
class Library:
    modules: tuple[str, ...]  # How the names of its modules begin.
    user_agent: str | None = None  # A pattern for the header on its requests, none of which may leave a replay.
    retry_header: str = ""  # The header in which it says how many attempts came before.
    attempt_header: str = ""  # Or the one in which it numbers this attempt, from 1.
    retry_variable: tuple[str, str] | None = None  # Or, if it sends neither, the module and the local that count them.
    answer_headers: dict[str, str] = field(default_factory=dict)  # Those that it expects on every response.
    model_paths: str | None = None  # A pattern for the paths of its model calls, if its user agent does not tell.
    websocket_paths: str | None = None  # A pattern for the paths at which it reaches a model over a WebSocket.
    keys: tuple[str, ...] = ()  # The variables in which a replay gives it a dummy key.
    optional_keys: tuple[str, ...] = ()  # The same, but only if set, since they change how it signs in.
    offline: dict[str, str] = field(default_factory=dict)  # The variables that stop its search for credentials.
    defaults: dict[str, str] = field(default_factory=dict)  # Variables that it needs. A replay sets all if none is set.
    quiet: dict[str, str] = field(default_factory=dict)  # The variables that turn off its uploads and downloads.
    text_of: Callable[[Any], Any] = lambda answer: None  # Unwraps one of its answers. None leaves it as it is.
    records_classes: bool = False  # Most rename their classes between releases, so those are not recorded.
    contexts: tuple[str, ...] = ()  # The classes that it passes to a tool, which are full of run ids and not recorded.
    output_tools: str | None = None  # A pattern for the names of the tools through which it gets structured output.
    agents: dict[str, Callable[[Any], RunAgent]] = field(default_factory=dict)  # How to start an agent of each class.
    agent_name: str = ""  # What a message calls such an agent.

    def defines(self, thing: type | Callable[..., Any]) -> bool:
        return thing.__module__.startswith(self.modules)
