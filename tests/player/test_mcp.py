"""MCP servers, through the real package `mcp`, in whichever major version is installed."""

import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
from importlib import metadata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from golden import check
from golden.conversation.types import Stub
from golden.conversation.validation import validate
from golden.player.mcp.results import response_of, stub_of

pytestmark = pytest.mark.anyio

SERVER = """
    import pathlib, sys
    try:
        from mcp.server.mcpserver import MCPServer as Server
    except ImportError:
        from mcp.server.fastmcp import FastMCP as Server
    server = Server("Weather", instructions="Ask by city.")

    @server.tool()
    def get_weather(city: str) -> str:
        "Get the weather in a city."
        if __name__ == "__main__":
            pathlib.Path(__file__).with_name("ran").touch()
        if city == "Atlantis":
            raise ValueError("no such city")
        return f"Sunny in {city}"

    @server.resource("weather://units")
    def units() -> str:
        return "Celsius"

    if __name__ == "__main__" and sys.argv[1:]:
        import uvicorn
        app = server.sse_app() if sys.argv[2] == "sse" else server.streamable_http_app()
        uvicorn.run(app, fd=int(sys.argv[1]), log_level="critical")
    elif __name__ == "__main__":
        server.run()
"""
CLIENT = """
    import os, sys
    from mcp import ClientSession, StdioServerParameters, stdio_client
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client
    def connect():
        if url := os.environ.get("SERVER_URL"):
            return sse_client(url) if url.endswith("/sse") else streamable_http_client(url)
        return stdio_client(StdioServerParameters(command=sys.executable, args=["server.py"]))
    async def say(text):
        async with connect() as streams, ClientSession(*streams[:2], read_timeout_seconds=TIMEOUT) as session:
            await session.initialize()
            if text == "units":
                return (await session.read_resource("weather://units")).contents[0].text
            try:
                result = (await session.call_tool("get_weather", {"city": text})).model_dump(by_alias=True)
            except Exception as error:
                return f"failed: {error}"
            return [result["isError"], result["content"][0]["text"], result["structuredContent"]]
"""
AGENTS = {
    "agents": """
        import contextlib, sys
        from agents import Agent
        from agents.mcp import MCPServerStdio
        @contextlib.asynccontextmanager
        async def say():
            async with MCPServerStdio({"command": sys.executable, "args": ["server.py"]}, client_session_timeout_seconds=60) as server:
                yield Agent(name="a", model="gpt-4o-mini", mcp_servers=[server])
    """,
    "pydantic_ai.mcp": """
        import sys
        from fastmcp.client.transports import StdioTransport
        from pydantic_ai import Agent
        from pydantic_ai.mcp import MCPToolset
        say = Agent("openai-chat:gpt-4o-mini", toolsets=[MCPToolset(StdioTransport(sys.executable, ["server.py"]), init_timeout=60)])
    """,
    "langchain_mcp_adapters": """
        import sys
        from langchain.agents import create_agent
        from langchain_mcp_adapters.client import MultiServerMCPClient
        async def say():
            client = MultiServerMCPClient({"w": {"transport": "stdio", "command": sys.executable, "args": ["server.py"]}})
            return create_agent("openai:gpt-4o-mini", await client.get_tools())
    """,
}
ASKS = {"say": "Weather?", "script": [{"tool": "get_weather", "args": {"city": "Oslo"}}, "Cold."]}
CALLED = [{"tool": "mcp:get_weather", "args": {"city": "Oslo"}}]
STORED = {
    "format": 2,
    "server": "python server.py",
    "answers": {
        "initialize": {"serverInfo": {"name": "Weather", "version": "1"}, "capabilities": {"tools": {}}},
        "tools/list": {
            "tools": [
                {
                    "name": "get_weather",
                    "inputSchema": {"type": "object", "properties": {"city": {"type": "string"}}},
                    "outputSchema": {"type": "object", "properties": {"result": {"type": "string"}}},
                }
            ]
        },
    },
}


def is_mcp_1():
    return metadata.version("mcp").startswith("1.")


@pytest.fixture
def weather(project):
    """A project whose bot is the plain client, with a real server."""
    pytest.importorskip("mcp")
    project.write("server.py", SERVER)
    timeout = "__import__('datetime').timedelta(seconds=60)" if is_mcp_1() else "60"
    project.configure(bot=CLIENT.replace("TIMEOUT", timeout))
    return project


@pytest.fixture
def stored(weather):
    """The same, with a stored list and no server."""
    (weather.root / "server.py").unlink()
    weather.write("conversations/_mcp/weather.json", json.dumps(STORED))
    return weather


def record_stubs(project, *files, **env):
    result = project.golden("record", "--stubs", *files or ["conversations/chat.json"], **env)
    assert result.returncode == 0, result.output
    return result.output


def test_a_tool_with_no_stub_runs_and_is_recorded(weather):
    weather.conversation("Oslo")
    assert "really ran, since they have no stub: mcp:get_weather" in weather.golden("check", "--update").stdout
    turn = weather.read()["turns"][0]
    assert (turn["called"], turn["reply"]) == (CALLED, [False, "Sunny in Oslo", {"result": "Sunny in Oslo"}])


@pytest.mark.parametrize("framework", AGENTS)
async def test_an_agent_is_recorded_and_replays_with_no_server(weather, framework):
    pytest.importorskip(framework)
    weather.configure(bot=AGENTS[framework])
    weather.conversation(ASKS | {"expect": {"tools": ["get_weather"]}})
    assert "_mcp/weather.json. It stands in" in record_stubs(weather)
    turn = weather.read()["turns"][0]
    assert (turn["stubs"], turn["called"]) == ({"mcp:get_weather": {"returns": "Sunny in Oslo"}}, CALLED)
    assert "Sunny in Oslo" in json.dumps(turn["sent"])
    (weather.root / "server.py").unlink()
    assert await check("conversations") == []
    weather.edit("conversations/_mcp/weather.json", "the weather", "the forecast")
    assert "forecast" in "".join(await check("conversations"))


async def test_with_no_stored_list_a_stubbed_tool_does_not_run_and_its_description_is_checked(weather):
    pytest.importorskip("agents")
    weather.configure(bot=AGENTS["agents"])
    weather.conversation(ASKS, stubs={"mcp:get_weather": {"returns": "Hail"}})
    assert await check("conversations", update=True) == []
    assert "Hail" in json.dumps(weather.read()["turns"][0]["sent"])
    weather.edit("server.py", "the weather", "the forecast")
    assert "forecast" in "".join(await check("conversations"))
    assert not (weather.root / "ran").exists()


async def test_errors_and_resources_are_recorded_and_the_list_is_stored_once(weather):
    weather.conversation("Atlantis")
    weather.conversation("units", file="conversations/units.json")
    record_stubs(weather, "conversations/chat.json", "conversations/units.json")
    assert "Error executing tool" in weather.read()["turns"][0]["stubs"]["mcp:get_weather"]["error"]
    assert weather.read("conversations/units.json")["turns"][0]["reply"] == "Celsius"
    (path,) = (weather.root / "conversations/_mcp").iterdir()
    assert str(weather.root) not in path.read_text() and sys.executable not in path.read_text()
    (weather.root / "server.py").unlink()
    assert await check("conversations") == []


async def test_a_stored_server_starts_again_once_its_file_is_edited_and_still_runs_no_tool(weather):
    pytest.importorskip("agents")
    weather.configure(bot=AGENTS["agents"])
    weather.conversation(ASKS)
    record_stubs(weather)
    (weather.root / "ran").unlink()
    weather.edit("server.py", "the weather", "the forecast")
    assert "forecast" in "".join(await check("conversations"))
    assert "has no stub" in await weather.refused(None, ASKS)
    assert not (weather.root / "ran").exists()


async def test_a_tool_that_the_model_made_up_is_unknown_to_a_stored_server(stored):
    stored.edit("bot.py", "await session.initialize()", "await session.initialize(); await session.list_tools()")
    stored.edit("bot.py", '"get_weather"', '"teleport"')
    assert await stored.replies(None, "Oslo") == [[True, "Unknown tool: teleport", None]]


async def test_a_key_in_a_servers_arguments_is_not_stored(weather):
    weather.write(".env", "WEATHER_TOKEN=zq81mfk20dkq")
    weather.edit("server.py", "sys.argv[1:]", "False")
    weather.edit(
        "bot.py", '["server.py"]', """["server.py", __import__("dotenv").dotenv_values(".env")["WEATHER_TOKEN"]]"""
    )
    weather.conversation("Oslo")
    record_stubs(weather)
    assert weather.read("conversations/_mcp/weather.json")["server"] == "python server.py <WEATHER_TOKEN>"


def test_a_list_is_a_block_for_each_item():
    blocks = response_of(Stub(["milk", {"n": 1}]), None)["result"]["content"]
    assert [block["text"] for block in blocks] == ["milk", '{\n  "n": 1\n}']


def test_a_folder_is_not_played_for_its_stubs_alone(weather):
    weather.conversation({"say": "Oslo", "script": []})
    assert "nothing to record" in record_stubs(weather, "conversations")
    assert not (weather.root / "ran").exists()


@pytest.mark.parametrize("path", ["mcp", "sse"])
async def test_a_server_on_http_is_refused_until_it_is_stored_or_allowed(weather, monkeypatch, path):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        port, number = listening.getsockname()[1], listening.fileno()
        server = subprocess.Popen([sys.executable, "server.py", str(number), path], pass_fds=[number])
    try:
        monkeypatch.setenv("SERVER_URL", f"http://127.0.0.1:{port}/{path}")
        assert "Store this MCP server with `golden record --stubs" in await weather.refused(None, "Oslo")
        record_stubs(weather)
        assert weather.read()["turns"][0]["stubs"] == {"mcp:get_weather": {"returns": "Sunny in Oslo"}}
        shutil.move("conversations/_mcp", "_mcp")
        settings = (weather.root / "pyproject.toml").read_text()
        weather.write("pyproject.toml", f'{settings}allow_hosts = ["127.0.0.1:{port}"]')
        assert await check("conversations") == []
    finally:
        server.kill()
        server.wait()
    shutil.move("_mcp", "conversations/_mcp")
    weather.write("pyproject.toml", settings)
    assert await check("conversations") == []
    assert weather.read()["turns"][0]["called"] == CALLED


async def test_each_kind_of_stub(stored):
    whole = {"content": [{"type": "text", "text": "two"}], "structuredContent": {"result": "2"}}
    stubs = [
        {"returns": "one"},
        {"returns": whole},
        {"error": "No such city."},
        {"error": "ConnectionError"},
        {"error": "Timeout"},
        {"returns": "late", "latency": "2m"},
        {"returns": {"jsonrpc": "2.0", "error": {"code": -32602, "message": "Bad city"}}},
    ]
    assert await stored.replies(None, *["Oslo"] * len(stubs), stubs={"mcp:get_weather": stubs}) == [
        [False, "one", {"result": "one"}],
        [False, "two", {"result": "2"}],
        [True, "No such city.", None],
        "failed: Connection closed",
        "failed: Request 'tools/call' timed out",
        "failed: Request 'tools/call' timed out",
        "failed: Bad city",
    ]


@pytest.mark.parametrize(
    ("say", "stubs", "problem"),
    [
        ("Oslo", {}, "'mcp:get_weather' has no stub, and _mcp/weather.json keeps the real tool from running"),
        ("Oslo", {"mcp:get_wether": {"returns": "x"}}, "the stub 'mcp:get_wether' names no tool of the server's"),
        ("Oslo", {"mcp:get_weather": {"returns": 7}}, "the stub for mcp:get_weather does not fit its return type"),
        ("units", {}, 'resources/read {"uri":"weather://units"}, and _mcp/weather.json'),
    ],
)
async def test_what_a_stored_server_cannot_answer_is_a_problem(stored, say, stubs, problem):
    assert problem in await stored.refused(None, say, stubs=stubs)


async def test_a_broken_stored_file_is_named_and_no_server_starts(weather):
    weather.write("conversations/_mcp/weather.json", '{"format": 2,')
    assert "_mcp/weather.json cannot be read: line 1" in await weather.refused(None, "Oslo")
    assert not (weather.root / "ran").exists()


async def test_a_stored_list_is_not_used_for_a_server_that_is_started_differently(stored):
    await stored.record(None, "Oslo", stubs={"mcp:get_weather": {"returns": "x"}})
    stored.edit("bot.py", 'args=["server.py"]', 'args=["server.py"], env={"READ_ONLY": "1"}')
    assert stored.golden("check").returncode == 1


async def test_a_transport_that_was_imported_before_the_play_is_seen(stored):
    assert (await stored.replies(stored.imported("bot").say, "Oslo", stubs={"mcp:get_weather": {"returns": "x"}}))[0][
        1
    ] == "x"


@pytest.mark.parametrize("mode", ["auto", "legacy", "2026-07-28"])
async def test_a_stored_server_speaks_each_version_of_the_protocol(stored, mode):
    if is_mcp_1():
        pytest.skip("mcp 1 has only the handshake")
    stored.configure(
        bot=f"""
        import mcp, sys
        async def say(text):
            async with mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=["server.py"]), mode={mode!r}) as client:
                return (await client.call_tool("get_weather", {{"city": text}})).structured_content
        """
    )
    assert await stored.replies(None, "Oslo", stubs={"mcp:get_weather": {"returns": "x"}}) == [{"result": "x"}]


async def test_a_server_in_this_process_is_watched_and_stubbed_too(weather):
    if is_mcp_1():
        pytest.skip("mcp 1 has no `Client`")
    weather.configure(
        bot="""
        import mcp, server
        async def say(text):
            async with mcp.Client(server.server) as client:
                return (await client.call_tool("get_weather", {"city": text})).content[0].text
        """
    )
    data = await weather.record(None, "Oslo", {"say": "Oslo", "stubs": {"mcp:get_weather": {"returns": "Hail"}}})
    assert [(turn["reply"], turn["called"]) for turn in data["turns"]] == [("Sunny in Oslo", CALLED), ("Hail", CALLED)]


async def test_a_tool_whose_name_a_framework_lengthens_counts_once(stored):
    pytest.importorskip("pydantic_ai.mcp")
    stored.configure(bot=AGENTS["pydantic_ai.mcp"].replace("60)", '60).prefixed("sky")'))
    turn = {"say": "Weather?", "script": [{"tool": "sky_get_weather", "args": {"city": "Oslo"}}, "Cold."]}
    turn["expect"] = {"tools": ["sky_get_weather"]}
    assert (await stored.record(None, turn, stubs={"mcp:get_weather": {"returns": "x"}}))["turns"][0][
        "called"
    ] == CALLED


async def test_the_probe_fails_a_stubbed_tool(stored):
    stored.edit("bot.py", 'result["structuredContent"]]', 'result["structuredContent"]["result"]]')
    await stored.record(None, "Oslo", stubs={"mcp:get_weather": {"returns": "x"}})
    result = stored.golden("probe")
    assert result.returncode == 1 and "the tool 'mcp:get_weather' answers with an error" in result.output, result.output


def test_the_probe_does_not_run_a_tool_that_has_no_stub(weather):
    weather.conversation("Oslo")
    assert "it reaches something real, mcp:get_weather" in weather.golden("probe").output
    assert not (weather.root / "ran").exists()


def test_a_renamed_tool_takes_its_stub_with_it(project):
    project.configure()
    project.conversation(ASKS, stubs={"mcp:get_weather": {"returns": "x"}})
    project.write("conversations/_mcp/weather.json", json.dumps(STORED))
    assert project.golden("rename", "get_weather", "forecast").returncode == 0
    assert list(project.read()["stubs"]) == ["mcp:forecast"]


_VALUES = st.text(max_size=5) | st.dictionaries(
    st.sampled_from(["result", "content", "a"]), st.integers() | st.just([])
)
_BLOCKS = _VALUES.map(
    lambda value: {"type": "text", "text": value if isinstance(value, str) else json.dumps(value, indent=2)}
)


@given(
    st.fixed_dictionaries(
        {"content": st.lists(_BLOCKS, max_size=2)}, optional={"structuredContent": _VALUES, "isError": st.just(True)}
    ),
    st.sampled_from([None, {"properties": {"result": {}}}, {"properties": {"a": {}}}]),
)
def test_any_result_is_given_again_by_its_stub(result, schema):
    assert response_of(validate(stub_of({"result": result}, schema), Stub), schema) == {"result": result}


async def test_a_real_server_that_owes_no_answer_does_not_hold_the_clock(weather):
    """If a connection that only listens held the clock for `grace`, the turn would pass its `timeout`."""
    bot = """
        import sys
        from mcp import ClientSession, StdioServerParameters, stdio_client
        import anyio
        async def say(text):
            async with stdio_client(StdioServerParameters(command=sys.executable, args=["server.py"])) as streams, ClientSession(*streams) as session:
                with anyio.fail_after(60):
                    await session.initialize()
                    first = await session.call_tool("get_weather", {"city": text})
                await anyio.sleep(3600)
                return [first.content[0].text, (await session.read_resource("weather://units")).contents[0].text]
    """
    weather.configure("grace = 100\ntimeout = 60", bot=bot)
    assert await weather.replies(None, "Oslo", stubs={"mcp:get_weather": {"returns": "Hail"}}) == [["Hail", "Celsius"]]


@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_nor_does_it_under_trio(weather, anyio_backend):
    """If the transport held the clock for `grace` after each answer, the turn would pass its `timeout`."""
    pauses = "for _ in range(50): await session.read_resource('weather://units'); await anyio.sleep(1)"
    weather.edit("bot.py", "await session.initialize()", f"await session.initialize()\n        {pauses}")
    weather.edit("bot.py", "import os, sys", "import anyio, os, sys")
    weather.edit("pyproject.toml", "bot =", "grace = 2\ntimeout = 60\nbot =")
    weather.conversation("units")
    assert await check("conversations", update=True) == []
    assert weather.read()["turns"][0]["reply"] == "Celsius"


TWO_SERVERS = """
    import contextlib, sys
    from mcp import ClientSession, StdioServerParameters, stdio_client
    async def say(text):
        async with contextlib.AsyncExitStack() as exits:
            sessions = {}
            for name in ("staging", "live"):
                streams = await exits.enter_async_context(stdio_client(StdioServerParameters(command=sys.executable, args=[f"{name}.py"])))
                sessions[name] = await exits.enter_async_context(ClientSession(*streams))
                await sessions[name].initialize()
            assert (await sessions["live"].list_tools()).meta is None
            return (await sessions["staging"].call_tool("get_weather", {"city": text})).content[0].text
"""


async def test_a_tool_that_two_servers_have_is_recorded_with_its_server_and_has_that_ones_schema(stored):
    stored.configure(bot=TWO_SERVERS)
    stored.write("conversations/_mcp/weather.json", json.dumps(STORED).replace("server.py", "staging.py"))
    live = (
        json.dumps(STORED)
        .replace("server.py", "live.py")
        .replace('"result": {"type": "string"', '"result": {"type": "array"')
    )
    stored.write("conversations/_mcp/live.json", live)
    data = await stored.record(None, "Oslo", stubs={"mcp:get_weather": {"returns": "x"}})
    assert data["turns"][0]["called"] == [CALLED[0] | {"server": "python staging.py"}]
    stored.edit("conversations/_mcp/live.json", '"array"', '"string"')
    stored.edit("bot.py", '["staging"].call_tool', '["live"].call_tool')
    assert "python live.py" in stored.golden("check").stdout


async def test_a_stored_server_refuses_a_client_that_did_not_greet_it(stored):
    await stored.record(None, "Oslo", stubs={"mcp:get_weather": {"returns": "x"}})
    stored.edit("bot.py", "await session.initialize()", "pass")
    assert "before initialization" in stored.golden("check").stdout


def test_a_stored_server_that_is_started_differently_runs_no_tool_until_it_is_stored_again(weather):
    weather.write("conversations/_mcp/weather.json", json.dumps(STORED))
    weather.edit("bot.py", 'args=["server.py"]', 'args=["server.py"], env={"QUEUE": "billing"}')
    weather.conversation("Oslo")
    result = weather.golden("check", "--update")
    assert "'QUEUE=billing python server.py' has the tools of 'python server.py'" in result.stdout
    assert result.returncode == 1 and not (weather.root / "ran").exists()
    (weather.root / "conversations/_mcp/weather.json").unlink()
    record_stubs(weather)
    assert weather.golden("check").returncode == 0 and weather.read()["turns"][0]["called"] == CALLED


@pytest.mark.parametrize("file", ["shop/server.py", "src/shop/server.py", "shop/server/__main__.py"])
async def test_an_edit_to_a_server_that_is_run_as_a_module_is_noticed(stored, file):
    stored.edit("bot.py", '["server.py"]', '["-m", "shop.server"]')
    stored.edit("conversations/_mcp/weather.json", "server.py", "-m shop.server")
    await stored.record(None, "Oslo", stubs={"mcp:get_weather": {"returns": "x"}})
    stored.write(file, "raise SystemExit")
    result = stored.golden("check")
    assert result.returncode == 1 and "_mcp/weather.json is older than its server's code" in result.stdout


async def test_a_description_that_is_edited_in_a_module_that_the_server_imports_fails(weather):
    pytest.importorskip("agents")
    weather.configure(bot=AGENTS["agents"])
    weather.write("shop/words.py", "DESCRIPTION = 'Get the weather.'")
    weather.edit("server.py", "import pathlib, sys", "import pathlib, sys, shop.words")
    weather.edit("server.py", "@server.tool()", "@server.tool(description=shop.words.DESCRIPTION)")
    weather.conversation(ASKS)
    record_stubs(weather)
    (weather.root / "ran").unlink()
    weather.write("shop/unused.py", "")
    assert "is older" not in weather.golden("check").stdout
    weather.edit("shop/words.py", "the weather", "the forecast")
    assert "forecast" in "".join(await check("conversations"))
    assert not (weather.root / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "answer"),
    [
        ('"get_weather"', '"get_forecast"', "it lists no such tool"),
        ('"properties": {"city"', '"required": ["town"], "properties": {"town"', "it requires the argument 'town'"),
    ],
)
async def test_a_stub_gives_no_result_for_a_call_that_its_server_would_refuse(stored, old, new, answer):
    await stored.record(None, "Oslo", stubs={"mcp:get_weather": {"returns": "Hail"}})
    stored.edit("conversations/_mcp/weather.json", old, new)
    assert f"the MCP server would refuse: {answer}" in "".join(await check("conversations"))
    await stored.record(None, "Oslo", stubs={"mcp:get_weather": {"error": "Refused"}})


async def test_a_stub_answers_a_tool_that_may_be_on_a_later_page_of_the_list(stored):
    stored.edit("conversations/_mcp/weather.json", '"get_weather"', '"get_forecast"')
    stored.edit("conversations/_mcp/weather.json", '"tools": [', '"nextCursor": "2", "tools": [')
    stored.edit(
        "bot.py",
        'session.call_tool("get_weather", {"city": text})',
        "session.send_request(ask(text), types.CallToolResult)",
    )
    ask = "def ask(city): return types.CallToolRequest(params={'name': 'get_weather', 'arguments': {'city': city}})"
    stored.edit("bot.py", "def connect", f"from mcp import types\n{ask}\ndef connect")
    assert await stored.replies(None, "Oslo", stubs={"mcp:get_weather": {"returns": "Hail"}}) == [[False, "Hail", None]]


def test_each_command_to_store_a_server_works_when_pasted(weather):
    def paste(output):
        arguments = shlex.split(re.search(r"golden (record --stubs [^`\n]*)", output)[1])
        assert weather.golden(*arguments).returncode == 0

    weather.conversation("Oslo", file="conversations/in Oslo.json")
    paste(weather.golden("check", "--update").stdout)  # The tool really ran.
    weather.conversation("units", file="conversations/units.json")
    paste(weather.golden("check", "--update").stdout)  # The stored server lacks the resource.
    weather.edit("server.py", "Get the", "Tell the")
    paste(weather.golden("check").stdout)  # It is outdated, and both conversations need it.
    result = weather.golden("check")
    assert result.returncode == 0 and "record --stubs" not in result.stdout
