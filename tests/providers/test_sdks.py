"""Every SDK and framework, with one script for all. The `_offline` fixture sees that none reaches its port."""

import asyncio
import json
import os
import shutil

import httpx
import openai
import pytest
import sdk_bots
from sdk_matrix import BOTS, TOOLS
from strategies import single_edits
from strict_rules import strict_rules  # noqa: F401

import golden
from golden import check
from golden.providers.refusals import table
from golden.providers.refusals.table import ODD_REQUEST

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore")]

FORMATS = ["openai_sync", "responses", "anthropic", "gemini_sync", "ollama"]
FORMATS += ["converse", "invoke_model", "anthropic_bedrock", "anthropic_vertex", "interactions"]
CHAT = [{"say": "Oslo and Zürich?", "script": [TOOLS, "Both are sunny."]}, {"say": "Thanks", "script": ["Any time."]}]


def bot(name, **options):
    for package in BOTS[name][0].split():
        pytest.importorskip(package)
    return lambda: getattr(sdk_bots, name)(**options)


@pytest.mark.parametrize("name", BOTS)
class TestMatrix:
    async def test_text(self, project, name):
        data = await project.record(bot(name), "a", "b", script=["One.", "Two."])
        assert [turn["reply"] for turn in data["turns"]] == ["One.", "Two."]
        assert [turn["sent"] for turn in data["turns"]] == [[[{"user": "a"}]], [["...", {"user": "b"}]]]
        assert data["prompts"]["main"]["system"] == sdk_bots.SYSTEM.split("\n")
        assert [tool["name"] for tool in data["prompts"]["main"]["tools"]] == ["weather"]

    async def test_parallel_tools(self, project, name):
        turn = (await project.record(bot(name), *CHAT, expect={"stop": "end_turn"}))["turns"][0]
        *_, first, second = turn["sent"][1]
        assert (first["tool"], second["tool"], turn["reply"]) == ("weather", "weather", "Both are sunny.")
        assert ("sunny in Oslo" in str(first), "sunny in Zürich" in str(second)) == (True, True)
        trace = (await check(project.path, bot=bot(name))).trace
        assert [step["args"]["city"] for step in trace if step["name"] == "tool"] == ["Oslo", "Zürich"]

    async def test_a_file_recorded_unstreamed_passes_streamed(self, project, name):
        await project.record(bot(name), *CHAT)
        assert await check(project.path, bot=bot(name, stream=True)) == []

    async def test_structured_output(self, project, name):
        forecast = {"city": "Oslo", "degrees": 3}
        assert await project.replies(bot(name, typed=True), "a", script=[{"json": forecast}]) == [forecast]

    async def test_an_error(self, project, name):
        turns = (await project.record(bot(name), "a", "b", script=[{"error": "ServerError"}, "Back."]))["turns"]
        assert (turns[0]["raised"], len(turns[0]["sent"]), turns[1]["reply"]) == (BOTS[name][1], 1, "Back.")


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("stream", [False, True])
async def test_thinking_that_is_sent_back_is_part_of_the_answer(project, name, stream):
    script = [{"thinking": "Hm.\nYes.", "text": "One moment.", **TOOLS}, "Sunny."]
    assert (await project.record(bot(name, stream=stream), "a", script=script))["turns"][0]["sent"][1][0] == "..."


@pytest.mark.parametrize("name", [*FORMATS, "gemini_async", "openai_aiohttp"])
@pytest.mark.parametrize("error", ["Overloaded", "ConnectionError", "Timeout"])
async def test_a_break_in_mid_stream_and_a_lost_connection_reach_the_bot(project, name, error):
    for step in ({"text": "We were", "error": error}, {"error": error, "times": "always"}):
        assert "raised" in (await project.record(bot(name, stream=True), "a", script=[step]))["turns"][0]


async def test_refusal_cut_off_and_usage_in_each_format(project):
    clients = {name: pytest.importorskip(name) for name in ("openai", "anthropic", "google.genai", "ollama")}
    asked = [{"role": "user", "content": "a"}]

    def say(text):
        openai, gemini = clients["openai"].OpenAI(), clients["google.genai"].Client()
        chat = openai.chat.completions.create(model="m", messages=asked)
        response = openai.responses.create(model="m", input="a")
        message = clients["anthropic"].Anthropic().messages.create(model="m", max_tokens=9, messages=asked)
        content = gemini.models.generate_content(model="m", contents="a")
        local = clients["ollama"].Client().chat("m", asked)
        return [
            [chat.choices[0].message.refusal or chat.choices[0].finish_reason, chat.usage.completion_tokens],
            [f"{response.output[0].content[0].type} {response.status}", response.usage.output_tokens],
            [message.stop_reason, message.usage.output_tokens],
            [content.candidates[0].finish_reason, content.usage_metadata.candidates_token_count],
            [local.done_reason, local.eval_count],
        ]

    usage = {"usage": {"input": 1, "output": 7}}
    script = [{"refusal": "No.", **usage}] * 5 + [{"text": "We", "stop": "length", **usage}] * 5
    refused, cut_off = await project.replies(say, "a", "b", script=script)
    assert refused == [[each, 7] for each in ("No.", "refusal completed", "refusal", "SAFETY", "stop")]
    assert cut_off == [[each, 7] for each in ("length", "output_text incomplete", "max_tokens", "MAX_TOKENS", "length")]


async def test_previous_response_id_is_the_history_that_it_names(project):
    await project.record(bot("responses"), *CHAT)
    assert await check(project.path, bot=bot("responses", by_id=True)) == []


async def test_googles_unmarked_retries_get_a_hint(project):
    genai = pytest.importorskip("google.genai")

    def say(text):
        client = genai.Client(http_options={"retry_options": {"attempts": 3}})
        return client.models.generate_content(model="m", contents=text)

    assert '"times": "always"' in await project.refused(say, "a", script=[{"error": 503}])
    assert await project.replies(say, "a", script=[{"error": 503, "times": 2}, "b"]) == ["b"]
    assert await project.replies(say, "a", script=[{"error": 503, "times": "always"}]) == [""]


async def test_embeddings_and_token_counts_take_no_step(project):
    anthropic, genai, ollama = map(pytest.importorskip, ("anthropic", "google.genai", "ollama"))
    texts = ["return a red tent", "Tent return policy", "opening hours"]

    def say(text):
        gemini = genai.Client()
        found = [
            [each.embedding for each in openai.OpenAI().embeddings.create(model="e", input=texts, dimensions=512).data],
            [each.values for each in gemini.models.embed_content(model="e", contents=texts).embeddings],
            ollama.Client().embed("e", texts).embeddings,
        ]
        closeness = [[round(sum(x * y for x, y in zip(a, v, strict=True)), 2) for v in (b, c)] for a, b, c in found]
        counts = [
            openai.OpenAI().responses.input_tokens.count(model="m", input=text).input_tokens,
            anthropic.Anthropic()
            .messages.count_tokens(model="m", messages=[{"role": "user", "content": text}])
            .input_tokens,
            gemini.models.count_tokens(model="m", contents=text).total_tokens,
        ]
        return [[len(vectors[0]) for vectors in found], closeness, all(90 < count < 110 for count in counts)]

    turn = (await project.record(say, "word " * 80))["turns"][0]
    assert turn["reply"] == [[512, 3072, 768], [[0.58, 0.0]] * 3, True]
    assert [call["embed"] for call in turn["called"]] == [texts] * 3
    texts[0] = "another question"
    assert any(", called:" in problem for problem in await check(project.path, bot=say))


@pytest.mark.parametrize("name", ["openai", "anthropic"])
async def test_fifty_conversations_on_one_client_keep_to_their_own_steps(project, name):
    sdk = pytest.importorskip(name)
    client = sdk.AsyncOpenAI(api_key="none") if name == "openai" else sdk.AsyncAnthropic(api_key="none")
    create = client.chat.completions.create if name == "openai" else client.messages.create
    order = []

    async def say(text):
        order.append(text)
        return await create(model="m", max_tokens=9, messages=[{"role": "user", "content": "the same for all"}])

    def turns(n):
        failing = [{"error": 500, "times": 1}] * (n % 2)
        return [
            {"say": n, "script": [*failing, {"text": f"{n}.{t}", "latency": n % 7}], "reply": f"{n}.{t}"} for t in "abc"
        ]

    paths = [project.conversation(*turns(n), file=f"{n}.json") for n in range(50)]
    assert await asyncio.gather(*(check(path, bot=say) for path in paths)) == [[]] * 50
    assert order != sorted(order)


@pytest.mark.parametrize("name", ["openai_sync", "openai_async", "responses", "anthropic"])
async def test_a_file_recorded_with_an_older_sdk_passes(project, name):
    python = os.environ.get("GOLDEN_OLDER_PYTHON") or pytest.skip("GOLDEN_OLDER_PYTHON names no Python with older SDKs")
    assert (
        "httpx2" not in project.run(python, "-c", "import openai, anthropic, sys; print(*sys.modules)").stdout.split()
    )
    shutil.copy(sdk_bots.__file__, project.root / "older.py")
    project.configure(f'bot = "older:{name}"')
    path = project.conversation(*CHAT, {"say": "c", "script": [{"error": 500, "times": 1}, "d"]})
    assert project.run(python, "-m", "golden", "check", "--update").returncode == 0
    assert await check(path, bot=bot(name)) == await check(path, bot=bot(name, stream=True)) == []


async def test_a_websocket_to_a_model_is_a_problem(project):
    pytest.importorskip("websockets")

    def say(text):
        try:
            with openai.OpenAI().realtime.connect(model="m"):
                return "connected"
        except OSError:
            return "fine"

    assert "opened a WebSocket to /v1/realtime, which golden cannot answer" in await project.refused(say, "a")


async def test_grpc_is_a_problem(project, dev_server):
    grpc = pytest.importorskip("grpc")
    assert "gRPC" in await project.refused(lambda text: grpc.insecure_channel(f"127.0.0.1:{dev_server.port}"), "a")
    assert dev_server.connections == 0


async def test_another_vendors_body_on_bedrock_is_a_problem(project):
    requests = pytest.importorskip("requests")
    url = os.environ["ANTHROPIC_BASE_URL"] + "/model/meta.llama3/invoke"
    assert "cannot answer" in await project.refused(lambda text: requests.post(url, json={}).status_code, "a")


async def test_an_agent_gets_its_deps_and_each_play_an_empty_history(project):
    pydantic_ai = pytest.importorskip("pydantic_ai")

    def factory(user):
        agent = pydantic_ai.Agent("openai:gpt-4o-mini", deps_type=str)
        agent.instructions(lambda context: f"The user is {context.deps}.")
        return golden.agent(agent, deps=user)

    data = await project.record(factory, "a", script=["b"], options={"user": "Ana"})
    assert data["prompts"]["main"]["system"] == ["The user is Ana."]


async def test_a_hand_off_carries_over(project):
    pytest.importorskip("agents")
    source = """
        from agents import Agent
        billing = Agent("Billing", instructions="You handle bills.", model="m")
        say = Agent("Triage", instructions="You route.", model="m", handoffs=[billing])
    """
    project.configure(bot=source)
    data = await project.record(None, "a", "b", script=[{"tool": "transfer_to_billing"}, "Billing here.", "Yes."])
    assert data["prompts"][data["turns"][1]["sent"][0][0]["prompt"]]["system"] == ["You handle bills."]


async def test_a_graph_with_a_checkpointer_remembers_and_resumes(project):
    pytest.importorskip("langgraph")
    source = """
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.types import interrupt
        def confirm(state):
            answer = interrupt("Sure?") if state["messages"][-1].content == "delete" else "-"
            return {"messages": [("ai", f"{len(state['messages'])} {answer}")]}
        say = StateGraph(MessagesState).add_node(confirm).add_edge(START, "confirm").compile(InMemorySaver())
    """
    project.configure(bot=source)
    assert await project.replies(None, "hi", "delete", "yes") == ["1 -", "Sure?", "3 yes"]
    await project.record(None, "hi", "again")
    project.edit("bot.py", "compile(InMemorySaver())", "compile()")
    assert '{"memory": "checkpointer"}' in project.golden("check").stdout


def test_a_framework_uploads_nothing_even_at_exit(project):
    pytest.importorskip("agents")
    source = """
        from agents import Agent, set_trace_processors
        from agents.tracing import TracingProcessor
        note = lambda *_: print("traced")
        set_trace_processors([type("Spy", (), {"on_trace_start": note, "__getattr__": lambda *_: lambda *_, **__: None})()])
        say = Agent("A", model="m")
    """
    project.configure(bot=source)
    project.conversation({"say": "a", "script": ["b"], "reply": "b"})
    result = project.golden("check", OPENAI_AGENTS_DISABLE_TRACING="0")
    assert (result.returncode, "traced" in result.output) == (0, False)
    project.configure('env = {OPENAI_AGENTS_DISABLE_TRACING = "0"}', source)
    assert "traced" in project.golden("check").output


async def test_any_one_change_to_real_traffic_fails(project, samples, monkeypatch):
    monkeypatch.setattr(table, "ODD_REQUEST", ODD_REQUEST)

    def poster(url, body):
        local = os.environ["ANTHROPIC_BASE_URL"] + httpx.URL(url).raw_path.decode()
        return lambda text: httpx.post(local, json=body, headers={"user-agent": "OpenAI/"}) and None

    edits = 0
    for exchange in (each for path in samples.glob("wire/*.json") for each in json.loads(path.read_bytes())):
        body = {key: value for key, value in exchange["request"].items() if not key.startswith("stream")}
        await project.record(poster(exchange["url"], body), "a", script=["b"])
        for edit in single_edits(body, removing=False):
            edits += 1
            assert await check(project.path, bot=poster(exchange["url"], edit)), (exchange["url"], edit)
    assert edits > 200
