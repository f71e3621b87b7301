"""What `allow_hosts` lets through, and what is recorded of it. Each test aims at a server of its own."""

import asyncio
import contextlib
import json
import re
import secrets
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from conftest import OtherProcess

from golden import GoldenError, check
from golden.network.allowed_hosts import AllowedHosts

pytestmark = pytest.mark.anyio


@pytest.fixture
def socket_folder():
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        yield Path(folder)


@pytest.mark.parametrize(
    ("allowed", "host", "port", "allows"),
    [
        ([], "localhost", 1, False),
        (["localhost"], "127.8.0.1", 1, True),
        (["localhost"], "::1", 1, True),
        (["localhost"], "LOCALHOST.", 1, True),
        (["localhost"], "localhost.example.com", 1, False),
        (["localhost"], "192.0.2.1", 1, False),
        (["localhost"], "/run/db.sock", None, False),
        (["localhost:1"], "127.0.0.1", 1, True),
        (["localhost:1"], "127.0.0.1", 2, False),
        (["localhost:*"], "127.0.0.1", 2, True),
        (["[::1]:1"], "::1", 1, True),
        (["[::1]:1"], "::1", 2, False),
        (["2001:db8::1"], "2001:db8::1", 2, True),
        (["*.example.com"], "db.example.com", 1, True),
        (["example.com"], "notexample.com", 1, False),
        (["/run/db"], "/run/db/.s.PGSQL.5432", None, True),
        (["./db.sock"], "/project/db.sock", None, True),
        (["/run/db.sock"], "/run/other.sock", None, False),
        (["@db"], "\0db", None, True),
    ],
)
def test_which_addresses_a_list_allows(allowed, host, port, allows):
    assert AllowedHosts(allowed, Path("/project")).allows(host, port) == allows


def test_the_addresses_of_a_name_are_allowed_on_its_ports_alone():
    hosts = AllowedHosts(["db.example.com:1"], Path())
    hosts.note_addresses("db.example.com", ["192.0.2.1"])
    assert [hosts.allows("192.0.2.1", port) for port in (1, 2)] == [True, False]


async def test_a_url_is_no_entry(project):
    project.configure('allow_hosts = ["http://localhost:8000/api"]')
    with pytest.raises(GoldenError, match=r"not URLs\. Write 'localhost:8000'"):
        await check(project.conversation("a"), bot=lambda text: text)


async def test_the_entry_that_a_problem_gives_works_when_pasted(project, dev_server):
    def say(text):
        return httpx.get(dev_server.url).text

    entry = re.search(r"add ('.*?') to `allow_hosts`", await project.refused(say, "a"))[1]
    assert dev_server.connections == 0
    project.configure(f"allow_hosts = [{entry}]")
    assert await project.replies(say, "a") == ["real"]


def over_unix_socket(path):
    with socket.socket(socket.AF_UNIX) as sock:
        sock.connect(path)


def over_unix_socket_on_uvloop(path):
    async def connect():
        (await asyncio.open_unix_connection(path))[1].close()

    pytest.importorskip("uvloop").run(connect())


@pytest.mark.parametrize("connect", [over_unix_socket, over_unix_socket_on_uvloop])
async def test_a_unix_socket_needs_an_entry(project, socket_folder, connect):
    path = str(socket_folder / "db")
    with contextlib.closing(OtherProcess(path)) as server:
        assert f"add {path!r} to `allow_hosts`" in await project.refused(lambda text: connect(path), "a")
        assert server.connections == 0
        project.configure(f"allow_hosts = [{path!r}]")
        await project.record(lambda text: connect(path), "a")
        assert server.connections == 2


async def test_a_server_of_the_test_process_needs_no_entry(project, listener, socket_folder):
    assert await project.replies(lambda text: httpx.get(listener.url).text, "a") == ["real"]
    with socket.create_server(path := str(socket_folder / "own"), family=socket.AF_UNIX):
        await project.record(lambda text: over_unix_socket(path), "a")


async def test_a_connection_of_the_tests_does_not_make_a_server_its_own(project, dev_server):
    with socket.create_connection(("127.0.0.1", dev_server.port)):
        assert "does not allow" in await project.refused(lambda text: httpx.get(dev_server.url).text, "a")


async def test_a_request_to_an_allowed_host_is_recorded_without_its_port(project, listener):
    def refund(amount):
        return lambda text: httpx.post(f"{listener.url}/orders/7/refund", json={"amount": amount}).text

    (turn,) = (await project.record(refund(5), "a"))["turns"]
    assert turn["called"] == [{"http": "POST http://127.0.0.1:<port>/orders/7/refund", "body": {"amount": 5}}]
    assert "amount" in (await check(project.path, bot=refund(500)))[0]


async def test_a_long_body_is_a_digest_of_what_is_left_after_masking(project, listener):
    def upload(last):
        return lambda text: httpx.post(listener.url, content=f"T-{secrets.token_hex(4)} {'x' * 3000}{last}").text

    project.configure("masks = {ticket = 'T-\\w{8}'}")
    (turn,) = (await project.record(upload("a"), "a"))["turns"]
    assert turn["called"][0]["body"].keys() == {"blob", "bytes", "sha256"}
    assert await check(project.path, bot=upload("b"))


async def test_a_file_of_format_1_passes_without_such_requests_until_it_is_updated(project, listener):
    def say(text):
        return httpx.get(listener.url).text

    path = project.conversation({"say": "a", "note": "mine", "reply": "real"}, format=1)
    assert await check(path, bot=say) == []
    assert await check(path, bot=lambda text: "changed")
    assert await check(path, bot=say, update=True) == []
    turn = {"say": "a", "note": "mine", "called": [{"http": "GET http://127.0.0.1:<port>"}], "reply": "real"}
    assert project.read() == {"format": 2, "turns": [turn]}


async def test_an_update_brings_an_unchanged_file_to_the_present_format(project):
    path = project.conversation({"say": "a", "reply": "a"}, format=1)
    assert "an older `format`" in (await check(path, bot=lambda text: text, update=True)).changes[0]
    assert project.read()["format"] == 2


@pytest.mark.parametrize(
    ("body", "is_sent"),
    [
        ({"model": "m", "messages": [{"role": "user", "content": "Hi"}]}, False),
        ({"prompt": "Hi", "n_predict": 5}, False),
        ({"contents": [], "generationConfig": {}}, False),
        ({"model": "Civic", "year": 2020}, True),
        ({"messages": ["a line of the log"]}, True),
    ],
)
async def test_what_reads_like_a_model_call_is_not_sent_to_an_allowed_host(project, listener, body, is_sent):
    path = project.conversation("a")
    report = await check(path, update=True, bot=lambda text: httpx.post(f"{listener.url}/v7/x", json=body).status_code)
    assert ("cannot answer from a script" not in str(report), not report, listener.connections) == (is_sent,) * 3


def with_psycopg(dsn):
    pytest.importorskip("psycopg").connect(dsn)


def with_async_psycopg(dsn):
    asyncio.run(pytest.importorskip("psycopg").AsyncConnection.connect(dsn))


def with_psycopg2(dsn):
    pytest.importorskip("psycopg2").connect(dsn)


@pytest.mark.parametrize("connect", [with_psycopg, with_async_psycopg, with_psycopg2])
@pytest.mark.parametrize("given", ["keywords", "url", "variables", "second host", "socket"])
async def test_libpq_is_guarded(project, dev_server, listener, socket_folder, monkeypatch, connect, given):
    pytest.importorskip("psycopg2" if connect is with_psycopg2 else "psycopg")
    monkeypatch.setenv("PGHOST", "127.0.0.1")
    monkeypatch.setenv("PGPORT", str(dev_server.port))
    dsn = {
        "keywords": f"hostaddr=127.0.0.1 port={dev_server.port}",
        "url": f"postgresql://127.0.0.1:{dev_server.port}/shop",
        "variables": "",
        "second host": f"host=127.0.0.1,127.0.0.1 port={listener.port},{dev_server.port}",
        "socket": f"host={socket_folder}",
    }[given]

    def say(text):
        with contextlib.suppress(Exception):
            connect(dsn)

    with contextlib.closing(OtherProcess(socket_folder / f".s.PGSQL.{dev_server.port}")) as local:
        entry = re.search(r"add ('.*?') to `allow_hosts`", await project.refused(say, "a"))[1]
        assert dev_server.connections == local.connections == 0
        project.configure(f"allow_hosts = [{entry}]")
        await project.record(say, "a")
        assert dev_server.connections + local.connections + listener.connections


async def test_a_thread_from_before_the_play_is_guarded_while_it_runs_the_projects_code(project, dev_server):
    bot = f"""
        import queue, socket, threading
        jobs, done = queue.SimpleQueue(), queue.SimpleQueue()
        def work():
            while jobs.get():
                done.put(socket.socket().connect(("127.0.0.1", {dev_server.port})))
        def serve():
            try: work()
            except OSError: done.put(None)
        def say(text): return jobs.put(text) or done.get()
    """
    project.configure(bot=bot)
    module = project.imported("bot")
    threading.Thread(target=module.serve, daemon=True).start()
    assert "does not allow" in await project.refused(None, "a")
    assert dev_server.connections == 0
    assert ThreadPoolExecutor().submit(httpx.get, dev_server.url).result().text == "real"


def test_a_librarys_exit_handler_runs_under_the_guards(project, dev_server):
    library = f"""
        import atexit, urllib.request
        def upload():
            print("cleaned up")
            urllib.request.urlopen("{dev_server.url}", b"the play")
        def withdrawn(): print("withdrawn")
        atexit.register(upload)
        atexit.unregister(atexit.register(withdrawn))
    """
    project.write("site-packages/tracer.py", library)
    project.configure(bot="import tracer\ndef say(text): return text")
    project.conversation({"say": "a", "reply": "a"})
    result = project.golden("check", PYTHONPATH="site-packages")
    assert (result.returncode, dev_server.connections) == (0, 0)
    assert "cleaned up" in result.output and "withdrawn" not in result.output


@pytest.mark.parametrize("imported_by", ["golden", "a test"])
def test_langfuse_uploads_nothing(project, dev_server, imported_by):
    pytest.importorskip("langfuse")
    bot = f"""
        import langfuse
        langfuse.Langfuse(public_key="pk-made-up", secret_key="sk-made-up", base_url="{dev_server.url}")
        @langfuse.observe()
        def say(text): return text
    """
    project.configure(bot=bot)
    project.write("conftest.py", "import bot" if imported_by == "a test" else "")
    project.conversation({"say": "a", "reply": "a"})
    assert "1 passed" in project.pytest().stdout
    assert dev_server.connections == 0


def test_an_import_that_the_guard_breaks_names_the_host(project, dev_server):
    project.configure(bot=f"import httpx\nhttpx.get({json.dumps(dev_server.url)})\ndef say(text): return text")
    project.conversation("a")
    assert f"add '127.0.0.1:{dev_server.port}' to `allow_hosts`" in project.golden("check").output


def test_multiprocessing_needs_no_entry_for_its_own_helpers(project):
    bot = """
        import multiprocessing
        def say(text):
            with multiprocessing.get_context("forkserver").Pool(1) as pool: return pool.apply(len, [text])
    """
    project.configure("clock = 'real'", bot)
    project.conversation({"say": "abc", "reply": 3})
    assert (result := project.golden("check")).returncode == 0, result.output
