"""pydantic-ai."""

from typing import Any

from golden.libraries import Library, RunAgent


def _start(agent: Any) -> RunAgent:
    history = None

    async def run(say: Any, deps: Any, options: dict[str, Any]) -> Any:
        nonlocal history
        result = await agent.run(say, message_history=history, deps=deps, **options)
        history = result.all_messages()
        return result.output

    return run


LIBRARY = Library(
    ("pydantic_ai.",),
    quiet={"PYDANTIC_AI_NO_BANNER": "1", "PYDANTIC_AI_NO_VERSION_CHECK": "1"},
    contexts=("RunContext",),
    output_tools=r"final_result(_\w+)?",
    agents={"AbstractAgent": _start},
    agent_name="a pydantic-ai agent",
)
