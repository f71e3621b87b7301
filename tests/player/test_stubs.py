"""Watched tools, and stubs by function and by URL."""

import asyncio
import inspect
import json
import secrets
import select
import sys
import urllib.request

import httpx
import httpx2
import pytest

from golden import GoldenError, check

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore")]

TOOLS = """
    import functools, pydantic
    def closing(prefix):
        def search(query: str, *, limit: int = 3) -> str:
            "Search the web."
            return f"{prefix} {query}"
        return search
    search = closing("live")
    TABLE = {"search": search}
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs): return function(*args, **kwargs)
        return wrapper
    class Hit(pydantic.BaseModel):
        title: str
    @logged
    async def hits(*words, **filters) -> list[Hit]: return []
    def lines(n): yield "live"
    async def events(n): yield "live"
    class Shop:
        def price(self, item, connection): return 1
"""
WATCHED = """
    [tool.golden.tools]
    search = "tools:search"
    hits = "tools:hits"
    lines = "tools:lines"
    events = "tools:events"
    price = "tools:Shop.price"
"""
STUB = {"search": {"returns": "canned"}}


@pytest.fixture
def using(project):
    def configure(bot, table=WATCHED):
        project.write("tools.py", TOOLS)
        project.configure(table, bot)

    return configure


async def test_a_stub_answers_a_function_imported_by_name_or_held_in_a_table(project, using):
    using("from tools import TABLE, search\ndef say(text): return [search(text), TABLE['search']('b', limit=1)]")
    turn = (await project.record(None, "a", stubs=STUB))["turns"][0]
    assert turn["reply"] == ["canned", "canned"]
    assert turn["called"] == [
        {"tool": "search", "args": {"query": "a", "limit": 3}},
        {"tool": "search", "args": {"query": "b", "limit": 1}},
    ]
    assert sys.modules["tools"].search("afterwards") == "live afterwards"


async def test_a_watched_tool_runs_and_a_change_in_how_it_is_called_fails(project, using):
    using("def say(text): return __import__('tools').search(text)")
    assert await project.replies(None, "a") == ["live a"]
    search = sys.modules["tools"].search
    assert "[0].args.limit: 3 became 4" in (await check(project.path, bot=lambda text: search(text, limit=4)))[0]
    assert ", called:" in (await check(project.path, bot=lambda text: "live a"))[0]
    signature = str(inspect.signature(search))
    assert await project.replies(lambda text: str(inspect.signature(search)), "a") == [signature]


async def test_every_kind_of_function(project, using):
    using(
        """
        import tools
        async def say(text):
            found = await tools.hits("a", "b", year=1)
            events = [event async for event in tools.events(2)]
            return [found[0].title, list(tools.lines(1)), events, tools.Shop().price("tent", object())]
        """
    )
    stubs = {
        "hits": {"returns": [{"title": "T"}], "latency": 5},
        "lines": {"returns": ["x", "y"]},
        "price": {"returns": 9},
    }
    turn = (await project.record(None, "a", stubs=stubs))["turns"][0]
    assert turn["reply"] == ["T", ["x", "y"], ["live"], 9]
    assert turn["called"][0]["args"] == {"words": ["a", "b"], "filters": {"year": 1}}
    assert turn["called"][-1]["args"] == {"item": "tent", "connection": "<object>"}


FRAMEWORKS = {
    "pydantic_ai": """
        from pydantic_ai import Agent, RunContext
        say = Agent("openai:gpt-4o-mini")
        @say.tool
        def find(context: RunContext, query: str) -> str: return "live"
    """,
    "agents": """
        from agents import Agent, function_tool
        @function_tool
        def find(query: str) -> str: return "live"
        say = Agent("A", model="m", tools=[find])
    """,
    "langchain": """
        from langchain.agents import create_agent
        from langchain_core.tools import tool
        @tool
        def find(query: str) -> str:
            "Find it."
            return "live"
        say = create_agent("openai:gpt-4o-mini", [find])
    """,
}


@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_a_stub_answers_through_a_frameworks_decorator(project, framework):
    pytest.importorskip(framework)
    project.configure('tools = {web = "bot:find"}', FRAMEWORKS[framework])
    script = [{"tools": [{"tool": "find", "args": {"query": query}} for query in ("oil", "gas")]}, "Done."]
    stubs = {"web": [{"when": "gas", "returns": "down"}, {"when": "oil", "returns": "up"}]}
    turn = (await project.record(None, "a", script=script, stubs=stubs, expect={"tools": ["web", "web"]}))["turns"][0]
    assert [message["result"] for message in turn["sent"][1][-2:]] == ["up", "down"]
    assert turn["called"] == [{"tool": "web", "args": {"query": query}} for query in ("oil", "gas")]


async def test_calls_on_threads_keep_the_programs_order_and_a_real_change_of_order_fails(project, using):
    using("import tools\nsay = None")

    def bot(first, second):
        async def say(text):

            import tools

            def racing(query):
                select.select([], [], [], secrets.randbelow(20) / 10_000)
                return tools.search(query)

            await asyncio.to_thread(racing, first)
            await asyncio.to_thread(racing, second)
            return await asyncio.gather(*(asyncio.to_thread(racing, query) for query in "cde"))

        return say

    turn = (await project.record(bot("a", "b"), "x"))["turns"][0]
    assert [call["args"]["query"] for call in turn["called"]] == list("abcde")
    assert [await check(project.path, bot=bot("a", "b")) for _ in range(50)] == [[]] * 50
    assert await check(project.path, bot=bot("b", "a"))


async def test_lists_overrides_and_errors(project, using):
    using("import tools\ndef say(text): return tools.search(text)")
    own = {"say": "b", "stubs": {"search": {"error": "ValueError"}}}
    stubs = {"search": [{"returns": 1}, {"error": "Timeout"}, {"returns": None}]}
    turns = (await project.record(None, "a", own, "c", "d", stubs=stubs))["turns"]
    assert [turn.get("raised", turn["reply"]) for turn in turns] == [1, "ValueError", "Timeout", None]


@pytest.mark.parametrize(
    ("calls", "values", "message"),
    [(0, None, "was never called"), (1, 2, "has 1 of its values left over"), (2, 1, "has no value for this call")],
)
async def test_a_stub_that_is_unused_or_runs_out_is_a_problem(project, using, calls, values, message):
    using(
        f"""
        import contextlib, tools
        def say(text):
            for _ in range({calls}):
                with contextlib.suppress(Exception): tools.search(text)
        """
    )
    stubs = {"search": [{"returns": 1}] * values} if values else STUB
    assert message in await project.refused(None, "a", stubs=stubs)
    assert message in await project.refused(None, {"say": "a", "stubs": stubs})


@pytest.mark.parametrize(
    ("table", "stubs", "message"),
    [
        (WATCHED, {"serch": {"returns": 1}}, "Did you mean 'search'?"),
        ('tools = {size = "builtins:len"}', {}, "cannot be watched"),
        ("", {"https://localhost/": {"returns": 1}}, "Write a request like"),
        ("", {"GET *": {"error": "Timout"}}, "Did you mean 'Timeout'?"),
        ("", {"GET *": {}}, "either 'returns' or 'error'"),
    ],
)
async def test_a_stub_that_cannot_work_fails_the_set_up(project, using, table, stubs, message):
    using("def say(text): return text", table)
    with pytest.raises(GoldenError) as error:
        await check(project.conversation("a", stubs=stubs))
    assert message in str(error.value)


def with_urllib(url):
    request = urllib.request.Request(url, b'{"n": 1}', {"content-type": "application/json"})
    with urllib.request.urlopen(request, timeout=5) as response:
        return [response.status, json.load(response)]


def with_client(client):
    def post(url):
        response = (pytest.importorskip(client) if isinstance(client, str) else client).post(
            url, json={"n": 1}, timeout=5
        )
        response.raise_for_status()
        return [response.status_code, response.json()]

    return post


async def with_aiohttp(url):
    aiohttp = sys.modules["aiohttp"]
    session = aiohttp.ClientSession(raise_for_status=True, timeout=aiohttp.ClientTimeout(total=5))
    async with session, session.post(url, json={"n": 1}) as response:
        return [response.status, await response.json()]


CLIENTS = {
    "httpx": (with_client(httpx), ["HTTPStatusError", "ConnectError", "ReadTimeout"]),
    "httpx2": (with_client(httpx2), ["HTTPStatusError", "ConnectError", "ReadTimeout"]),
    "requests": (with_client("requests"), ["HTTPError", "ConnectionError", "ReadTimeout"]),
    "urllib": (with_urllib, ["HTTPError", "URLError", "TimeoutError"]),
    "aiohttp": (with_aiohttp, ["ClientResponseError", "ClientConnectorError", "TimeoutError"]),
}


@pytest.mark.parametrize("client", CLIENTS)
async def test_a_url_stub_serves_each_client(project, dev_server, client):
    pytest.importorskip(client)
    post, errors = CLIENTS[client]
    values = [
        {"returns": {"id": 7}, "status": 201},
        {"error": 404},
        {"error": "ConnectionError"},
        {"returns": 1, "latency": 6},
    ]
    url = f"{dev_server.url}/orders/7?full=1"
    turns = (await project.record(post, *[url] * 4, stubs={f"POST {dev_server.url}/orders/*": values}))["turns"]
    assert [turn.get("raised", turn["reply"]) for turn in turns] == [[201, {"id": 7}], *errors]
    assert turns[0]["called"] == [{"http": f"POST {url}", "body": {"n": 1}}]
    assert f"POST {dev_server.url}/other" in await project.refused(post, f"{dev_server.url}/other")
    assert dev_server.connections == 0


async def test_a_shared_stub_is_optional_and_not_recorded(project, listener):
    project.configure(f'allow_hosts = []\nstubs = {{"POST {listener.url}/*" = {{returns = {{}}}}}}')
    assert await project.record(with_urllib, f"{listener.url}/events") == {
        "format": 2,
        "turns": [{"say": f"{listener.url}/events", "reply": [200, {}]}],
    }
    assert await project.replies(lambda text: text, "a") == ["a"]


async def test_a_secret_in_a_stubbed_url_is_hidden_and_a_form_is_steady(project, listener):
    def say(text):
        url = listener.url.replace("//", "//ana:made-up-pass@") + "/upload?page=2&api_key=" + "k3" * 10
        return httpx.post(url, files={"file": b"hello"}).text

    (call,) = (await project.record(say, "a", stubs={"POST */upload": {"returns": "ok"}}))["turns"][0]["called"]
    assert call["http"] == f"POST http://ana:<secret1>@127.0.0.1:{listener.port}/upload?page=2&api_key=<secret:mcqr>"
    assert "hello" in call["body"]


async def test_an_argument_of_the_bots_own_class_is_recorded_by_its_attributes(project, using):
    using(
        "import tools\nclass Order:\n  def __init__(self): self.total, self._cache, self.me = 10, 1, self\ndef say(text): return tools.Shop().price(Order(), None)"
    )
    order = (await project.record(None, "a"))["turns"][0]["called"][0]["args"]["item"]["<Order>"]
    assert (order["total"], list(order)) == (10, ["total", "me"])


async def test_text_is_parsed_for_a_function_that_is_declared_to_return_a_dict(project):
    project.configure('tools = {find = "bot:find"}', "def find() -> dict[str, int]: pass\ndef say(text): return find()")
    assert await project.replies(None, "a", stubs={"find": {"returns": '{"n": 1}'}}) == [{"n": 1}]


@pytest.mark.parametrize("bot", ["app/chat.py", "other:say"])
def test_a_tool_is_watched_also_where_its_file_is_imported_under_another_name(project, bot):
    project.write("app/tools.py", "def refund(order): raise AssertionError('it really ran')")
    project.write("app/chat.py", "from tools import refund\nwhile True: print(refund(input()))")
    project.write("other.py", "import sys\nsys.path.append('app')\nfrom tools import refund as say")
    project.configure(f'bot = "{bot}"\ntools = {{refund = "app.tools:refund"}}')
    project.conversation("7", stubs={"refund": {"returns": "done"}})
    assert project.golden("check", "--update").returncode == 0
    assert project.read()["turns"][0]["called"] == [{"tool": "refund", "args": {"order": "7"}}]


def test_an_argument_is_kept_though_its_package_has_a_frameworks_name(project):
    project.write("agents/__init__.py", "")
    project.write("agents/types.py", "import dataclasses\n@dataclasses.dataclass\nclass Refund: amount: int")
    bot = "from agents.types import Refund\ndef pay(what): pass\ndef say(text): pay(Refund(20))"
    project.configure('tools = {pay = "bot:pay"}', bot)
    project.conversation("a")
    assert project.golden("check", "--update").returncode == 0
    assert project.read()["turns"][0]["called"] == [
        {"tool": "pay", "args": {"what": {"amount": 20}}, "classes": ["Refund"]}
    ]


@pytest.mark.parametrize("error", ["sqlite3.OperationalError", "subprocess.TimeoutExpired"])
async def test_a_stub_raises_a_librarys_exception(project, error):
    bot = f"""
        import sqlite3, subprocess
        def load(): pass
        def say(text):
            try: load()
            except {error} as error: return str(error)
    """
    project.configure('tools = {load = "bot:load"}', bot)
    assert await project.replies(None, "a", stubs={"load": {"error": error}}) == ["raised by a stub"]


async def test_an_unused_url_stub_names_the_request_that_it_missed(project, listener):
    stubs = {"GET */parcel/*": {"returns": 1}}
    problems = await project.refused(lambda text: httpx.get(f"{listener.url}/parcels/7").text, "a", stubs=stubs)
    assert f"No stub matched GET {listener.url}/parcels/7." in problems
