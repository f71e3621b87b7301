"""Agents of pydantic-ai, OpenAI Agents and LangGraph, played one run to a turn with their history carried over."""

import secrets
import sys
from typing import Any

from golden.errors import GoldenError
from golden.player.replies import content
from golden.state import current_play
from golden.values import Json


class Agent:
    """One conversation with an agent. Call it with each message."""

    def __init__(self, agent: Any, deps: Any, options: dict[str, Any]) -> None:
        self._first = self._agent = agent
        self._deps, self._options = deps, options
        self._history: Any = None

    def afresh(self, options: dict[str, Any]) -> "Agent":
        merged = self._options | options
        return type(self)(self._first, merged.pop("deps", self._deps), merged)

    async def __call__(self, say: Json, **options: Any) -> Any:
        options = self._options | options
        return await self._run(say, options.pop("deps", self._deps), options)

    async def _run(self, say: Json, deps: Any, options: dict[str, Any]) -> Any:
        raise NotImplementedError


class _PydanticAi(Agent):
    async def _run(self, say: Json, deps: Any, options: dict[str, Any]) -> Any:
        result = await self._agent.run(say, message_history=self._history, deps=deps, **options)
        self._history = result.all_messages()
        return result.output


class _OpenAiAgents(Agent):
    async def _run(self, say: Json, deps: Any, options: dict[str, Any]) -> Any:
        items = say if isinstance(say, list) else [{"role": "user", "content": say}]
        run = sys.modules["agents"].Runner.run
        result = await run(self._agent, (self._history or []) + items, **{"context": deps} | options)
        self._agent = result.last_agent
        self._history = None if "session" in options else result.to_input_list()
        return result.final_output


class _LangGraph(Agent):
    """A graph with a checkpointer remembers for itself. For any other, the last state is the next run's input."""

    def __init__(self, agent: Any, deps: Any, options: dict[str, Any]) -> None:
        super().__init__(agent, deps, options)
        self._thread = secrets.token_hex(8)  # Not seeded: the checkpointer may outlive the play.

    async def _run(self, say: Json, deps: Any, options: dict[str, Any]) -> Any:
        before = self._history or {}
        given = say if isinstance(say, dict) else {"messages": [{"role": "user", "content": say}]}
        if self._agent.checkpointer:
            # Recorded, since without one the history is carried here, and its loss would go unseen.
            if self._history is None and (play := current_play()):
                play.recorder.note_call({"memory": "checkpointer"})
            config = options.get("config", {})
            configurable = {"thread_id": self._thread} | config.get("configurable", {})
            options["config"] = config | {"configurable": configurable}
            if "__interrupt__" in before:
                given = sys.modules["langgraph.types"].Command(resume=say)
        else:
            carried = {
                key: value for key, value in before.items() if key not in ("__interrupt__", "structured_response")
            }
            messages = [*carried.get("messages", ()), *given.get("messages", ())]
            given = carried | given | ({"messages": messages} if messages else {})
        self._history = state = await self._agent.ainvoke(
            given, **({} if deps is None else {"context": deps}) | options
        )
        if interrupts := state.get("__interrupt__"):
            return interrupts[0].value if len(interrupts) == 1 else [each.value for each in interrupts]
        if state.get("structured_response") is not None:
            return state["structured_response"]
        return content(state["messages"][-1]) if state.get("messages") else state


_KINDS: dict[tuple[str, str], type[Agent]] = {
    ("pydantic_ai", "AbstractAgent"): _PydanticAi,
    ("agents", "Agent"): _OpenAiAgents,
    ("langgraph", "Pregel"): _LangGraph,
}


def as_agent(thing: Any) -> Agent | None:
    if isinstance(thing, Agent):
        return thing
    kinds = (_KINDS.get((base.__module__.partition(".")[0], base.__name__)) for base in type(thing).__mro__)
    return next((kind(thing, None, {}) for kind in kinds if kind), None)


def agent(agent: Any, /, *, deps: Any = None, **options: Any) -> Agent:
    """An agent as a bot. `deps` is its dependencies or context, and other keywords go to each run."""
    if found := as_agent(agent):
        return found.afresh(options | {"deps": deps})
    raise GoldenError(f"{type(agent).__name__} is not a pydantic-ai agent, an OpenAI agent or a compiled LangGraph.")
