"""An agent that needs dependencies, named without them."""

import pytest

pytestmark = pytest.mark.anyio

AGENTS = {
    "langgraph": """
from langgraph.graph import START, MessagesState, StateGraph
def greet(state, runtime): return {"messages": [("ai", runtime.context.name)]}
agent = StateGraph(MessagesState).add_node(greet).add_edge(START, "greet").compile()
""",
    "pydantic_ai": """
from pydantic_ai import Agent
agent = Agent("openai:gpt-4o-mini")
agent.instructions(lambda context: context.deps.name)
""",
    "agents": """
from agents import Agent
agent = Agent("a", model="m", instructions=lambda run, agent: run.context["name"])
""",
}


@pytest.mark.parametrize("package", AGENTS)
async def test_the_error_says_how_to_give_them(project, package):
    pytest.importorskip(package)
    project.configure(bot=AGENTS[package] + "say = agent")
    assert "golden.agent(agent, deps=…)" in await project.refused(None, "a")


async def test_there_is_no_hint_if_they_were_given(project):
    pytest.importorskip("pydantic_ai")
    source = "import golden, types\nagent.instructions(lambda: None.x)\nsay = golden.agent(agent, deps=types.SimpleNamespace(name='a'))"
    project.configure(bot=AGENTS["pydantic_ai"] + source)
    problems = await project.refused(None, "a")
    assert "'NoneType' object" in problems
    assert "deps=…" not in problems
