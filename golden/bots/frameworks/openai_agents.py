"""The OpenAI Agents SDK."""

import sys
from typing import Any

from golden.libraries import Library, RunAgent


def _start(agent: Any) -> RunAgent:
    history: list[Any] = []

    async def run(say: Any, deps: Any, options: dict[str, Any]) -> Any:
        nonlocal agent, history
        items = say if isinstance(say, list) else [{"role": "user", "content": say}]
        result = await sys.modules["agents"].Runner.run(agent, history + items, **{"context": deps} | options)
        agent, history = result.last_agent, [] if "session" in options else result.to_input_list()
        return result.final_output

    return run


LIBRARY = Library(
    ("agents.",),
    quiet={"OPENAI_AGENTS_DISABLE_TRACING": "1"},  # A dummy key would otherwise turn its uploads on.
    contexts=("RunContextWrapper",),
    agents={"Agent": _start},
    agent_name="an OpenAI agent",
)
