"""The pytest plugin, and a bare `await check(path)` under each test runner."""

import shutil
import subprocess
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import pytest

ECHO = "def say(text): return text"
BODIES = """
async def test_passes(SELF): await check("good.json")
async def test_fails(SELF): await check("bad.json")
async def test_is_read(SELF): assert await check("bad.json", update="never")
async def test_trace_is_not_reading(SELF): (await check("bad.json")).trace
"""


@pytest.fixture
def files(project):
    project.configure(bot=ECHO)
    project.conversation({"say": "a", "reply": "a"}, file="good.json", format=1)
    return project.conversation({"say": "a", "reply": "b"}, file="bad.json", format=1)


@pytest.mark.parametrize(
    ("mark", "args", "tally"),
    [
        ("asyncio", ["-p", "no:anyio"], "2 failed, 2 passed"),
        ("anyio", ["-p", "no:asyncio"], "4 failed, 4 passed"),
        ("anyio", ["-p", "no:asyncio", "-p", "no:golden"], "4 errors"),
    ],
)
def test_a_bare_await_under_pytest(project, files, mark, args, tally):
    header = f"import pytest\nfrom golden import check\npytestmark = pytest.mark.{mark}"
    project.write("test_bot.py", header + BODIES.replace("SELF", ""))
    result = project.pytest(*args)
    assert tally in result.stdout
    assert "bad.json turn 1 ('a'):" in result.stdout
    assert "test_passes" not in result.stdout
    assert mark != "anyio" or "test_fails[trio]" in result.stdout


def test_a_bare_await_under_unittest(project, files):
    header = "import unittest\nfrom golden import check\nclass Test(unittest.IsolatedAsyncioTestCase):"
    project.write("test_bot.py", header + BODIES.replace("SELF", "self").replace("\n", "\n    "))
    result = project.run(sys.executable, "-m", "unittest")
    assert "FAILED (failures=2)" in result.stderr
    assert "FAIL: test_fails" in result.stderr
    assert "expected: 'b'" in result.stderr
    assert "2 failed, 2 passed" in project.pytest().stdout


def test_an_assertion_on_a_report_shows_its_problems_and_a_fixtures_report_counts(project, files):
    tests = """
        import asyncio, pytest
        from golden import check
        @pytest.fixture
        def unread(): asyncio.run(check("bad.json"))
        def test_fixture(unread): pass
        def test_asserts(): assert not asyncio.run(check("bad.json"))
    """
    project.write("test_bot.py", tests)
    output = project.pytest().stdout
    assert "2 failed" in output
    assert output.count("\n  expected: 'b'\n") == 2


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_a_forgotten_await_fails_the_test_though_warnings_are_off(project, files, runner):
    test = "import unittest, golden\nclass Test(unittest.TestCase):\n  def test_it(self): golden.check('good.json')"
    project.write("test_bot.py", test)
    result = project.run(sys.executable, "-W", "ignore", "-m", runner)
    assert result.returncode == 1
    assert "test_bot.py:3: golden.check was never awaited" in result.output


def test_files_are_tests_with_autouse_fixtures_whatever_testpaths_says(project):
    project.configure('[tool.pytest.ini_options]\ntestpaths = ["tests"]', "WORD = 'plain'\ndef say(text): return WORD")
    fixture = (
        "import pytest\n@pytest.fixture(autouse=True)\ndef word(monkeypatch): monkeypatch.setattr('bot.WORD', 'set')"
    )
    scopes = "".join(
        f"\n@pytest.fixture(autouse=True, scope={s!r})\ndef per_{s}(): pass" for s in ("class", "module", "session")
    )
    project.write("conftest.py", fixture + scopes)
    project.write("tests/test_other.py", "def test_other(): pass")
    project.write("tests/data.json", "[]")
    project.conversation({"say": "a", "reply": "set"}, file="conversations/good.json")
    project.conversation({"say": "a", "reply": "plain"}, file="conversations/deep/stale.json")
    project.write("conversations/bad.json", "{")
    project.write("conversations/_draft.json", "{")
    output = project.pytest().stdout
    assert "2 failed, 2 passed" in output
    assert "bad.json: line 1, column 2" in output
    assert "1 file typed by hand" in output
    assert "1 passed" in project.pytest("tests").stdout
    assert "1 passed" in project.pytest("conversations/good.json").stdout


@pytest.mark.parametrize("args", [[], ["."]])
def test_a_misspelt_path_fails_the_run(project, args):
    project.configure('paths = ["conversatoins"]', ECHO)
    project.write("test_other.py", "def test_other(): pass")
    result = project.pytest(*args)
    assert (result.returncode, "conversatoins: no such file or folder" in result.stdout) == (1, True)


def test_a_misnamed_table_stops_the_run(project):
    project.write("pyproject.toml", '[tools.golden]\nbot = "bot:say"')
    project.write("test_other.py", "def test_other(): pass")
    result = project.pytest()
    assert (result.returncode, "Name it [tool.golden]" in result.output) == (4, True)


def test_folders_that_pytest_passes_over_are_collected_unless_it_is_told_not_to(project):
    project.configure('paths = [".golden", "conversations"]', ECHO)
    for file in (".golden/a.json", "conversations/build/b.json"):
        project.conversation({"say": "a", "reply": "b"}, file=file)
    project.write("build/test_stale.py", "def test_stale(): pass")
    project.write("conversations/build/test_live.py", "def test_live(): pass")
    project.write("template/pyproject.toml", "[tool.golden]\n{{ not toml }}")
    project.write("template/notes.txt", "")
    assert "2 failed in" in project.pytest().stdout
    assert "2 failed in" in project.pytest("-o", "norecursedirs=.* conversations/build", "--ignore=build").stdout
    assert "1 failed in" in project.pytest("--ignore", "conversations/build").stdout


def test_in_ci_a_test_rewrites_only_a_file_that_it_made(project, files):
    tests = """
        import asyncio, shutil
        from golden import check
        def test_forgotten(): asyncio.run(check("bad.json", update=True))
        def test_own(): asyncio.run(check(shutil.copy2("bad.json", "copy.json"), update=True))
    """
    project.write("test_bot.py", tests)
    output = project.pytest(CI="true").stdout
    assert "1 failed, 1 passed" in output
    assert "test_forgotten" in output
    assert project.read("bad.json")["turns"][0]["reply"] == "b"


@pytest.mark.parametrize("flag", ["--update", "--golden-update"])
def test_the_update_flag_reaches_files_and_tests_but_not_in_ci_or_with_never(project, files, flag):
    collected = project.conversation("a")
    never = project.conversation({"say": "a", "reply": "b"}, file="never.json")
    tests = """
        import asyncio
        from golden import check
        def test_updates(): asyncio.run(check("bad.json"))
        def test_never(): assert asyncio.run(check("never.json", update="never"))
    """
    project.write("test_bot.py", tests)
    assert "CI is set" in project.pytest(flag, "conversations", CI="1").stdout
    assert b"reply" not in collected.read_bytes()
    result = project.pytest(flag)
    assert "3 passed" in result.stdout
    assert "was: 'b'\n  now: 'a'" in result.stdout
    assert "Updated 2 files" in result.stdout
    assert b'"b"' in never.read_bytes()
    assert project.pytest().returncode == 0


def test_someone_elses_update_flag_rewrites_nothing(project):
    project.configure(bot=ECHO)
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--update', action='store_true')")
    path = project.conversation("a")
    assert "1 failed" in project.pytest("--update").stdout
    assert b"reply" not in path.read_bytes()
    assert "1 passed" in project.pytest("--golden-update").stdout


def test_a_suite_is_spread_over_hosts(project):
    """Each host is a process on loopback, with a copy of the project in a folder of its own."""
    host = """if True:
        import socket
        from execnet import gateway_base
        from execnet.script import socketserver
        socketserver.execmodel = gateway_base.get_execmodel("main_thread_only")
        print((listening := socket.create_server(("127.0.0.1", 0))).getsockname()[1], flush=True)
        socketserver.startserver(listening)
    """
    project.configure(bot=f"import os\n{ECHO}".replace("return text", "return print(os.getcwd()) or text"))
    for n in range(8):
        project.conversation({"say": "a", "reply": "b" if n == 5 else "a"}, file=f"conversations/{n}.json")
    with TemporaryDirectory() as scratch, ExitStack() as hosts:
        options = ["--dist", "load", "-rA"]
        for name in ("one", "two"):
            folder = shutil.copytree(project.root, f"{scratch}/{name}")
            running = hosts.enter_context(subprocess.Popen([sys.executable, "-c", host], stdout=subprocess.PIPE))
            hosts.callback(running.kill)
            options += ["--tx", f"socket=127.0.0.1:{int(running.stdout.readline())}//chdir={folder}"]
        output = project.pytest(*options).stdout
    assert "1 failed, 7 passed" in output and "expected: 'b'" in output, output
    assert f"{scratch}/one" in output and f"{scratch}/two" in output


def test_an_update_under_xdist_gives_the_bytes_of_a_serial_one(project):
    project.configure(bot=ECHO)
    for n in range(200):
        project.conversation(f"say {n}", file=f"conversations/{n}.json")
    shared = """
        import asyncio, pytest
        from golden import check
        @pytest.mark.parametrize("n", range(8))
        def test_shared(n): asyncio.run(check("conversations/0.json"))
    """
    project.write("test_bot.py", shared)
    shutil.copytree("conversations", "serial")
    assert project.golden("check", "--update", "serial").returncode == 0
    output = project.pytest("--update", "-n", "2").stdout
    assert "208 passed" in output
    assert "Updated 200 files" in output
    parallel, serial = (
        {p.name: p.read_bytes() for p in (project.root / d).iterdir()} for d in ("conversations", "serial")
    )
    assert parallel == serial


def test_a_project_without_golden_is_left_alone(project):
    project.write("pyproject.toml", "[project]\nname = 'x'")
    project.write("conversations/data.json", "{")
    loaded = "sorted({name.split('.')[1] for name in sys.modules if name.startswith('golden.')})"
    project.write(
        "test_it.py",
        f"import sys\ndef test_it(): assert {loaded} == {['errors', 'pytest_plugin', 'state']}",
    )
    result = project.pytest()
    assert (result.returncode, "golden" in result.stdout) == (0, False)
