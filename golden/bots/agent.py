"""An agent of one of the frameworks in `frameworks/`. Each turn is one run, and its history is carried over."""

from collections.abc import Callable
from typing import Any

import anyio

from golden.bots.builder import Bot, Builder
from golden.bots.frameworks import FRAMEWORKS
from golden.errors import GoldenError
from golden.libraries import RunAgent
from golden.values import Json


class Agent:
    """One conversation with an agent. Call it with each message."""

    def __init__(self, start: Callable[[Any], RunAgent], agent: Any, options: dict[str, Any]) -> None:
        self._start, self._agent, self._options, self._run = start, agent, options, start(agent)
        self._lock = anyio.Lock(
            fast_acquire=True
        )  # Two turns at once would each start from the same history, and one be lost.

    def restarted(self, options: dict[str, Any]) -> Agent:
        return Agent(self._start, self._agent, self._options | options)

    async def __call__(self, say: Json, **options: Any) -> Any:
        options = self._options | options
        async with self._lock:
            return await self._run(say, options.pop("deps", None), options)


async def build(bot: Any, owner: Any, builder: Builder) -> Bot | None:
    return builder.bot_from(found.restarted(builder.options)) if (found := as_agent(bot)) else None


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
