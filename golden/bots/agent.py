"""An agent of one of the frameworks in `frameworks/`. Each turn is one run, and its history is carried over."""

from collections.abc import Callable
from typing import Any

import anyio

from golden.bots.builder import Bot, Builder
from golden.bots.frameworks import FRAMEWORKS
from golden.errors import GoldenError
from golden.libraries import RunAgent
from golden.values import Json

_NO_DEPS = (
    "The agent was given no dependencies or context. If it needs them, name a factory that returns "
    "`golden.agent(agent, deps=…)` as the bot."
)


class Agent:
    """One conversation with an agent. Call it with each message."""

    def __init__(self, start: Callable[[Any], RunAgent], agent: Any, options: dict[str, Any]) -> None:
        self._start, self._agent, self._options, self._run = start, agent, options, start(agent)
        # Two turns at once would each start from the same history, and one be lost.
        self._lock = anyio.Lock(fast_acquire=True)

    def restarted(self, options: dict[str, Any]) -> Agent:
        return Agent(self._start, self._agent, self._options | options)

    async def __call__(self, say: Json, **options: Any) -> Any:
        options = self._options | options
        deps = options.pop("deps", None)
        async with self._lock:
            try:
                return await self._run(say, deps, options)
            except Exception as error:
                if deps is None and "context" not in options and _used_none(error):
                    error.add_note(_NO_DEPS)
                raise

    def as_bot(self, builder: Builder, options: dict[str, Any]) -> Bot:
        """Start a new conversation. If the framework's run has an `aclose`, that is called when it ends."""
        fresh = self.restarted(options)
        if close := getattr(fresh._run, "aclose", None):
            builder.exits.push_async_callback(close)
        return builder.bot_from(fresh)


def _used_none(error: BaseException | None) -> bool:
    """Whether the error, or one that a framework wrapped in it, comes of using None as an object."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(_used_none, error.exceptions))
    if isinstance(error, AttributeError | TypeError) and str(error).startswith("'NoneType' object"):
        return True
    return error is not None and error.__cause__ is not error and _used_none(error.__cause__)


async def build(bot: Any, owner: Any, builder: Builder) -> Bot | None:
    return found.as_bot(builder, builder.options) if (found := as_agent(bot)) else None


def as_agent(thing: Any) -> Agent | None:
    bases = type(thing).__mro__
    starts = (each.agents.get(base.__name__) for base in bases for each in FRAMEWORKS if each.defines(base))
    return thing if isinstance(thing, Agent) else next((Agent(start, thing, {}) for start in starts if start), None)


def agent(agent: Any, /, *, deps: Any = None, **options: Any) -> Agent:
    """Make a bot of an agent. `deps` is its dependencies or context, and other keywords go to each run."""
    if found := as_agent(agent):
        return found.restarted(options | {"deps": deps})
    *others, last = (each.agent_name for each in FRAMEWORKS if each.agents)
    raise GoldenError(f"{type(agent).__name__} is not {', '.join(others)} or {last}.")
