"""LangChain and LangGraph."""

import secrets
import sys
from typing import Any

from golden.libraries import Library, RunAgent
from golden.providers.wire import without
from golden.state import current_play
lazy from golden.bots.replies import content


def _start(graph: Any) -> RunAgent:
    """A graph with a checkpointer remembers for itself. For any other, the last state is the next run's input."""
    state: Any = None
    thread = secrets.token_hex(8)  # Not seeded, since the checkpointer may outlive the play.

    async def run(say: Any, deps: Any, options: dict[str, Any]) -> Any:
        nonlocal state
        before = state or {}
        given = say if isinstance(say, dict) else {"messages": [{"role": "user", "content": say}]}
        if graph.checkpointer:
            # Recorded, since without one the history is carried here, and its loss would go unseen.
            if state is None and (play := current_play()):
                play.recorder.note_call({"memory": "checkpointer"})
            config = options.get("config", {})
            configurable = {"thread_id": thread} | config.get("configurable", {})
            options["config"] = config | {"configurable": configurable}
            if "__interrupt__" in before:
                given = sys.modules["langgraph.types"].Command(resume=say)
        else:
            carried = without(before, "__interrupt__", "structured_response")
            messages = [*carried.get("messages", ()), *given.get("messages", ())]
            given = carried | given | ({"messages": messages} if messages else {})
        state = await graph.ainvoke(given, **({} if deps is None else {"context": deps}) | options)
        if interrupts := state.get("__interrupt__"):
            return interrupts[0].value if len(interrupts) == 1 else [each.value for each in interrupts]
        if state.get("structured_response") is not None:
            return state["structured_response"]
        return content(state["messages"][-1]) if state.get("messages") else state

    return run


def _text_of(message: Any) -> Any:
    match message if type(message).__module__.startswith("langchain_core.") else None:
        case object(content=parts, text=text) if not getattr(message, "tool_calls", None):
            is_text = all(isinstance(p, str) or p.get("type") in ("text", "reasoning", "thinking") for p in parts)
            return str(text) if is_text else parts
    return None


LIBRARY: Library = Library(
    ("langchain.", "langchain_", "langgraph."),
    quiet={f"{name}_TRACING{version}": "false" for name in ("LANGSMITH", "LANGCHAIN") for version in ("", "_V2")},
    text_of=_text_of,
    contexts=("BaseCallbackManager", "BaseRunManager", "Runtime", "ToolRuntime"),
    agents={"Pregel": _start},
    agent_name="a compiled LangGraph",
)
