"""Agents of Google's ADK and of Strands, named as bots."""

import json
import re

import pytest
from conftest import PROVIDER, ROOT

from golden import check

pytestmark = pytest.mark.anyio

HEADS = {
    "google.adk": """
from google.adk.agents import Agent, SequentialAgent
from google.adk.tools import ToolContext
def get_weather(city: str, tool_context: ToolContext) -> str:
    "Get the weather."
    return f"Sunny in {city} for {tool_context.state.get('user')}"
def make(prompt="Be brief.", name="helper", output=None, **more):
    return Agent(name=name, model="gemini-2.5-flash", instruction=prompt, output_schema=output, **more)
""",
    "strands": """
from strands import Agent, ToolContext, tool
from strands.models.openai import OpenAIModel
@tool(context=True)
def get_weather(city: str, tool_context: ToolContext) -> str:
    "Get the weather."
    return f"Sunny in {city} for {tool_context.invocation_state.get('user')}"
def make(prompt="Be brief.", name="helper", output=None, **more):
    return Agent(OpenAIModel(model_id="gpt-4o-mini"), name=name, system_prompt=prompt, structured_output_model=output, **more)
""",
}
WEATHER = {"say": "Weather?", "script": [{"tool": "get_weather", "args": {"city": "Oslo"}}, "Cold."]}
both = pytest.mark.parametrize("package", HEADS)


@pytest.fixture(autouse=True)
def _no_cloud(monkeypatch):
    made_up = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_REGION": "us-west-2"}
    for name, value in (made_up | {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": PROVIDER.url}).items():
        monkeypatch.setenv(name, value)


def configure(project, package, source):
    pytest.importorskip(package)
    head = f"import golden, pydantic\n{HEADS[package]}"
    project.configure('tools = {get_weather = "bot:get_weather"}', bot=head + source)


def sent(data, turn):
    return json.dumps(data["turns"][turn]["sent"])


@both
async def test_history_carries_over_and_a_prompt_edit_fails_in_another_process(project, package):
    configure(project, package, "say = make(tools=[get_weather])")
    data = await project.record(None, WEATHER, {"say": "Sure?", "script": ["Yes."]})
    assert [turn["reply"] for turn in data["turns"]] == ["Cold.", "Yes."]
    assert data["turns"][0]["called"] == [{"tool": "get_weather", "args": {"city": "Oslo"}}]
    assert "Sunny in Oslo" in sent(data, 0)
    assert data["turns"][1]["sent"][0] == ["...", {"user": "Sure?"}]
    assert project.golden("check").returncode == 0
    project.edit("bot.py", "Be brief", "Be rude")
    result = project.golden("check")
    assert (result.returncode, "rude" in result.stdout) == (1, True)


@both
async def test_an_agent_that_a_test_holds_is_fresh_for_each_conversation(project, package):
    pytest.importorskip(package)
    exec(HEADS[package], names := {"__name__": __name__})
    agent = names["make"]()
    await project.record(agent, "My name is Ana", script=["Hello."])
    assert "Ana" not in json.dumps(await project.record(agent, "Who am I?", script=["No idea."]))


@both
async def test_deps_reach_a_tool(project, package):
    configure(project, package, "def say(): return golden.agent(make(tools=[get_weather]), deps={'user': 'Ana'})")
    assert "Sunny in Oslo for Ana" in sent(await project.record(None, WEATHER), 0)


@both
async def test_a_tool_is_stubbed(project, package):
    configure(project, package, "say = make(tools=[get_weather])")
    data = await project.record(None, WEATHER, stubs={"get_weather": {"returns": "Hail"}})
    assert "Hail" in sent(data, 0)
    assert "Sunny" not in sent(data, 0)


async def test_a_tools_error_goes_to_the_model_in_strands(project):
    configure(project, "strands", "say = make(tools=[get_weather])")
    assert "is down" in sent(await project.record(None, WEATHER, stubs={"get_weather": {"error": "is down"}}), 0)


async def test_a_tools_error_ends_the_turn_in_adk(project):
    configure(project, "google.adk", "say = make(tools=[get_weather])")
    turn = WEATHER | {"script": WEATHER["script"][:1]}
    data = await project.record(None, turn, stubs={"get_weather": {"error": "TimeoutError"}})
    assert data["turns"][0]["raised"] == "TimeoutError"


@both
async def test_a_models_error_is_recorded_and_the_conversation_goes_on(project, package):
    configure(project, package, "say = make()")
    data = await project.record(None, "a", "b", script=[{"error": "ServerError"}, "Back."])
    assert "ServerError" in data["turns"][0]["raised"]
    assert data["turns"][1]["reply"] == "Back."


@both
@pytest.mark.parametrize("tools", ["[]", "[get_weather]"])
async def test_structured_output_is_the_reply(project, package, tools):
    configure(project, package, f"class City(pydantic.BaseModel): name: str\nsay = make(output=City, tools={tools})")
    step = {"tool": "City", "args": {"name": "Oslo"}} if package == "strands" else {"json": {"name": "Oslo"}}
    assert await project.replies(None, "Where?", script=[step]) == [{"name": "Oslo"}]


async def test_an_adk_transfer_carries_over(project):
    configure(project, "google.adk", "say = make(sub_agents=[make('You handle bills.', 'billing')])")
    transfer = {"tool": "transfer_to_agent", "args": {"agent_name": "billing"}}
    data = await project.record(None, "a", "b", script=[transfer, "Billing here.", "Yes."])
    assert [turn["reply"] for turn in data["turns"]] == ["Billing here.", "Yes."]
    assert "You handle bills" in json.dumps(data["prompts"][data["turns"][1]["sent"][0][0]["prompt"]])


@pytest.mark.parametrize(
    ("source", "reply"),
    [
        ("say = SequentialAgent(name='both', sub_agents=[make(), make(name='editor')])", ["Draft.", "Final."]),
        (
            "from google.adk import Workflow\nsay = Workflow(name='both', edges=[('START', make(), make(name='editor'))])",
            ["Draft.", "Final."],
        ),
    ],
)
async def test_the_reply_of_several_adk_agents_is_a_list(project, source, reply):
    configure(project, "google.adk", source)
    assert await project.replies(None, "a", script=["Draft.", "Final."]) == [reply]


async def test_an_adk_app_runs_its_plugins_and_closes_them(project):
    pytest.importorskip("google.adk")
    from google.adk.agents import Agent
    from google.adk.apps import App
    from google.adk.plugins import BasePlugin

    closed = []

    class Plugin(BasePlugin):
        async def before_model_callback(self, *, callback_context, llm_request):
            llm_request.append_instructions([f"Serve {callback_context.user_id}."])

        async def close(self):
            closed.append(True)

    app = App(name="shop", root_agent=Agent(name="a", model="gemini-2.5-flash"), plugins=[Plugin("p")])
    data = await project.record(app, {"say": "a", "with": {"user_id": "ana"}}, script=["b"])
    assert "Serve ana." in json.dumps(data["prompts"])
    closed.clear()
    assert await check(project.path, bot=app) == []
    assert closed == [True]


async def test_a_strands_agent_is_anothers_tool(project):
    configure(project, "strands", "say = make(tools=[make('You handle bills.', 'billing').as_tool()])")
    script = [{"tool": "billing", "args": {"input": "Owed?"}}, "Nine.", "You owe nine."]
    data = await project.record(None, "a", script=script)
    assert data["turns"][0]["reply"] == "You owe nine."
    assert "You handle bills." in json.dumps(data["prompts"])


async def test_a_strands_interrupt_is_the_reply_and_the_next_turn_resumes(project):
    source = """
@tool(context=True)
def delete(tool_context: ToolContext) -> str:
    "Delete it."
    return "The user said " + tool_context.interrupt("confirm", reason="Sure?")
say = make(tools=[delete])
"""
    configure(project, "strands", source)
    data = await project.record(None, "Delete", "yes", script=[{"tool": "delete"}, "Done."])
    assert [turn["reply"] for turn in data["turns"]] == ["Sure?", "Done."]
    assert "The user said yes" in sent(data, 1)


async def test_strands_on_its_default_bedrock_model(project):
    configure(project, "strands", "say = Agent(system_prompt='Be brief.', tools=[get_weather])")
    data = await project.record(None, WEATHER, {"say": "Sure?", "script": ["Yes."]})
    assert [turn["reply"] for turn in data["turns"]] == ["Cold.", "Yes."]
    assert data["prompts"]["main"]["system"] == ["Be brief."]
    assert "Sunny in Oslo" in sent(data, 0)


REFUND = {"tool": "refund", "args": {"order": 7}}
ASKS_FIRST = """
from google.adk.tools import FunctionTool
def refund(order: int) -> str:
    "Refund an order."
    return "Refunded"
say = make(tools=[FunctionTool(refund, require_confirmation=True)])
"""


@pytest.mark.parametrize(
    ("answer", "result"), [("Yes", "Refunded"), (True, "Refunded"), ("no", "rejected"), (False, "rejected")]
)
async def test_the_next_turn_approves_or_rejects_an_adk_tool(project, answer, result):
    configure(project, "google.adk", ASKS_FIRST)
    data = await project.record(None, "Refund", {"say": answer}, "Thanks", script=[REFUND, "Done.", "Bye."])
    question = data["turns"][0]["reply"][0]
    assert (question["tool"], question["args"], "approve" in question["question"]) == ("refund", {"order": 7}, True)
    assert result in sent(data, 1)
    assert data["turns"][2]["sent"][0] == ["...", {"user": "Thanks"}]


async def test_an_adk_question_is_closed_though_the_turn_that_answers_it_fails(project):
    configure(project, "google.adk", ASKS_FIRST)
    data = await project.record(None, "Refund", "yes", "Well?", script=[REFUND, {"error": "ServerError"}, "Done."])
    assert "Refunded" in sent(data, 1)
    assert "Well?" in sent(data, 2)


async def test_an_adk_question_waits_in_its_own_session(project):
    configure(project, "google.adk", ASKS_FIRST)
    other = {"say": "Hello", "with": {"session_id": "other"}}
    data = await project.record(None, "Refund", other, "yes", script=[REFUND, "Hi.", "Done."])
    assert "Hello" in sent(data, 1)
    assert "Refunded" in sent(data, 2)


async def test_removing_an_adk_tools_own_request_for_approval_fails(project):
    source = """
def refund(order: int, tool_context: ToolContext) -> dict:
    "Refund an order."
    if not tool_context.tool_confirmation:
        tool_context.request_confirmation(hint="Refund it?", payload={"euros": 10})
        tool_context.actions.skip_summarization = True
        return {"status": "waiting"}
    return tool_context.tool_confirmation.payload
say = make(tools=[refund])
"""
    configure(project, "google.adk", source)
    data = await project.record(
        None, "Refund", {"say": {"confirmed": True, "payload": {"euros": 4321}}}, script=[REFUND, "Done."]
    )
    question = {"question": "Refund it?", "payload": {"euros": 10}, "tool": "refund", "args": {"order": 7}}
    assert data["turns"][0]["reply"] == [question, {"status": "waiting"}]
    assert "4321" in sent(data, 1)
    project.edit("bot.py", "tool_context.request_confirmation", "dict")
    result = project.golden("check")
    assert (result.returncode, "Refund it?" in result.stdout) == (1, True)


@pytest.mark.parametrize("answer", ["yes", {"euros": 5}, [1, 2]])
async def test_an_adk_workflows_question_is_the_reply_and_the_next_turn_answers_it(project, answer):
    source = """
from google.adk import Workflow
from google.adk.events import RequestInput
def ask(node_input):
    yield RequestInput(message="Refund it?", payload={"euros": 10})
def done(node_input):
    return {"heard": node_input}
say = Workflow(name="refund", edges=[("START", ask, done)])
"""
    configure(project, "google.adk", source)
    question = {"question": "Refund it?", "payload": {"euros": 10}}
    assert await project.replies(None, "a", {"say": answer}, "b") == [question, {"heard": answer}, question]


async def test_a_tool_that_is_a_step_of_an_adk_workflow_is_approved(project):
    source = """
from google.adk import Workflow
def choose(node_input):
    return {"order": 7}
say = Workflow(name="flow", edges=[("START", choose, FunctionTool(refund, require_confirmation=True))])
"""
    configure(project, "google.adk", ASKS_FIRST + source)
    asked, answered = await project.replies(None, "a", "yes")
    assert asked[-1]["payload"] == {"tool_name": "refund", "args": {"order": 7}}
    assert answered == "Refunded"


async def test_the_next_turn_answers_what_an_adk_model_asks(project):
    configure(project, "google.adk", "from google.adk.tools import request_input\nsay = make(tools=[request_input])")
    ask = {"tool": "adk_request_input", "args": {"message": "Where?"}}
    data = await project.record(None, "a", "Oslo", script=[ask, "Cold."])
    assert [turn["reply"] for turn in data["turns"]] == [{"question": "Where?"}, "Cold."]
    assert data["turns"][1]["sent"][0][-1] == {"tool": "adk_request_input", "result": {"json": {"result": "Oslo"}}}


async def test_a_strands_conversation_goes_on_when_the_model_fails_after_an_interrupt(project):
    source = """
@tool(context=True)
def refund(order: int, tool_context: ToolContext) -> str:
    "Refund an order."
    return "The user said " + tool_context.interrupt("confirm", reason="Sure?")
say = make(tools=[refund])
"""
    configure(project, "strands", source)
    data = await project.record(None, "Refund", "yes", "Well?", script=[REFUND, {"error": "ServerError"}, "Done."])
    assert data["turns"][2]["reply"] == "Done."
    assert "Well?" in sent(data, 2)


async def test_an_image_in_an_adk_answer_is_part_of_the_reply(project):
    source = """
from google.genai import types
def add_chart(callback_context, llm_response):
    llm_response.content.parts.append(types.Part.from_bytes(data=b"rising", mime_type="image/png"))
say = make(after_model_callback=add_chart)
"""
    configure(project, "google.adk", source)
    [[text, image]] = await project.replies(None, "Sales?", script=["Here."])
    assert (text, image["inline_data"]["mime_type"], image["inline_data"]["data"]["bytes"]) == ("Here.", "image/png", 6)
    project.edit("bot.py", "rising", "sinking")
    result = project.golden("check")
    assert (result.returncode, "sha256" in result.stdout) == (1, True)


async def test_an_artifact_that_an_adk_tool_saves_is_recorded(project):
    source = """
from google.genai import types
async def refund(order: int, tool_context: ToolContext) -> str:
    "Refund an order."
    await tool_context.save_artifact("receipt.txt", types.Part(text="10 euros"))
    return "Refunded"
say = make(tools=[refund])
"""
    configure(project, "google.adk", source)
    data = await project.record(None, "Refund", "Thanks", script=[REFUND, "Done.", "Bye."])
    saved = {"artifact": "receipt.txt", "content": {"text": "10 euros"}}
    assert [turn.get("called") for turn in data["turns"]] == [[saved], None]
    project.edit("bot.py", "10 euros", "99 euros")
    result = project.golden("check")
    assert (result.returncode, "99" in result.stdout) == (1, True)


async def test_the_manuals_plugin_records_an_adk_sessions_state(project):
    pytest.importorskip("google.adk")
    section = (ROOT / "docs" / "frameworks.md").read_text("utf-8").partition("## ADK's session state")[2]
    for name, text in re.findall(r'title="(.*?)"\n(.*?)```', section.partition("\n## ")[0], re.S):
        project.write(name, text)
    project.write("weather.py", "def get_weather(city: str): ...")
    project.conversation("a", "b", script=["One.", "Two."])
    assert project.golden("check", "--update").returncode == 0
    assert project.golden("check").returncode == 0
    assert project.read()["turns"][1]["changed"] == [
        {"in": "session", "was": {"answer": "One."}, "now": {"answer": "Two."}}
    ]
    project.edit("bot.py", 'output_key="answer"', 'output_key="other"')
    assert project.golden("check").returncode == 1


async def test_a_change_to_a_strands_agents_state_is_recorded(project):
    source = """
@tool(context=True)
def refund(order: int, tool_context: ToolContext) -> str:
    "Refund an order."
    tool_context.agent.state.set("refunded", True)
    tool_context.agent.state.set("password", "made-up-0001")
    tool_context.agent.state.delete("owed")
    return "Refunded"
say = make(tools=[refund], state={"user": "Ana", "owed": 10, "refunded": 1, "limit": float("inf")})
"""
    configure(project, "strands", source)
    data = await project.record(None, "Hello", "Refund", script=["Hi.", REFUND, "Done."])
    changes = [{"state": {"password": "<secret1>", "refunded": True}, "deleted": ["owed"]}]
    assert [turn.get("called") for turn in data["turns"]] == [None, changes]
    project.edit("bot.py", '"refunded", True', '"refunded", "twice"')
    result = project.golden("check")
    assert (result.returncode, "twice" in result.stdout) == (1, True)


@both
@pytest.mark.parametrize("say", [{"order": 7}, [{"order": 7}], 7, [7]], ids=str)
async def test_a_say_of_the_wrong_shape_is_not_blamed_on_the_agent(project, package, say):
    configure(project, package, "say = make()")
    problem = await project.refused(None, {"say": say}, script=["b"])
    assert re.search("the turn does not fit the bot: an? (ADK|Strands) agent takes as `say` text", problem)
    assert "Traceback" not in problem


async def test_an_approval_of_the_wrong_shape_is_not_blamed_on_the_adk_agent(project):
    configure(project, "google.adk", ASKS_FIRST)
    problem = await project.refused(None, "Refund", {"say": {"approved": True}}, script=[REFUND, "Done."])
    assert 'an object such as {"confirmed": true' in problem


@pytest.mark.parametrize(
    ("package", "say"),
    [
        ("google.adk", {"text": "Hello"}),
        ("google.adk", [{"text": "Hello"}]),
        ("strands", [{"text": "Hello"}]),
        ("strands", [{"role": "user", "content": [{"text": "Hello"}]}]),
    ],
)
async def test_a_say_may_be_in_the_frameworks_own_shape(project, package, say):
    configure(project, package, "say = make()")
    assert "Hello" in sent(await project.record(None, {"say": say}, script=["b"]), 0)
