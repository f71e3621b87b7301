import importlib
import json
import os
import shutil
import socket
import subprocess
import sys
import textwrap
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from provider import Provider

from golden import check

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=3000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))

ROOT = Path(__file__).parent.parent


class Listener:
    """A loopback port that counts connections, and answers each with a short HTTP response."""

    def __init__(self):
        self.connections = 0
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while True:
            try:
                connection, _ = self._socket.accept()
                self.connections += 1
            except OSError:
                return
            with connection, suppress(OSError):
                if connection.recv(65536):
                    connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\nconnection: close\r\n\r\nreal")
                    connection.shutdown(socket.SHUT_WR)
                    connection.settimeout(1)
                    while connection.recv(65536):  # Closing with a body unread would reset the connection.
                        pass


class OtherProcess:
    """A server of the test's, but in a process of its own, as a developer's would be. Give a path for a Unix socket."""

    SERVE = """if True:
        import itertools, socket, sys
        listening = socket.socket(fileno=int(sys.argv[1]))
        for count in itertools.count():
            with listening.accept()[0] as connection:
                if request := connection.recv(65536):
                    answer = b"HTTP/1.1 200 OK\\r\\ncontent-length: 4\\r\\nconnection: close\\r\\n\\r\\nreal"
                    connection.sendall(str(count).encode() if request == b"count" else answer)
    """

    def __init__(self, path=None):
        self._family, self._asked = socket.AF_UNIX if path else socket.AF_INET, 0
        with socket.create_server(str(path) if path else ("127.0.0.1", 0), family=self._family) as listening:
            self._address, number = listening.getsockname(), listening.fileno()
            self._process = subprocess.Popen([sys.executable, "-Sc", self.SERVE, str(number)], pass_fds=[number])
        self.port = None if path else self._address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    @property
    def connections(self):
        with socket.socket(self._family) as asking:
            asking.connect(self._address)
            asking.sendall(b"count")
            self._asked += 1
            return int(asking.recv(20)) - self._asked + 1

    def close(self):
        self._process.kill()
        self._process.wait()


# Every SDK is pointed here, in this process and in those that it starts.
PROVIDER = Listener()
os.environ.update(
    OPENAI_BASE_URL=f"{PROVIDER.url}/v1",
    AZURE_OPENAI_ENDPOINT=PROVIDER.url,
    ANTHROPIC_BASE_URL=PROVIDER.url,
    GOOGLE_GEMINI_BASE_URL=PROVIDER.url,
    OLLAMA_HOST=PROVIDER.url,
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logreport(report):
    """Keep the updates of throwaway files out of this suite's own summary."""
    vars(report).pop("golden", None)


def pytest_collection_modifyitems(items):
    """Leave out what an earlier run has passed, so that a run with more packages does only what is new."""
    if (path := os.environ.get("GOLDEN_PASSED")) and os.path.exists(path):
        passed = set(json.loads(Path(path).read_bytes()))
        items[:] = [item for item in items if item.nodeid not in passed]


def pytest_terminal_summary(terminalreporter, config):
    if (path := os.environ.get("GOLDEN_PASSED")) and not hasattr(config, "workerinput"):
        Path(path).write_text(json.dumps([report.nodeid for report in terminalreporter.stats.get("passed", ())]))


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    before = PROVIDER.connections
    yield
    assert PROVIDER.connections == before, "a model call reached the network"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def listener():
    listener = Listener()
    yield listener
    listener._socket.close()


@pytest.fixture
def dev_server():
    with closing(OtherProcess()) as server:
        yield server


@pytest.fixture
def provider():
    provider = Provider()
    yield provider
    provider.close()


@pytest.fixture
def samples():
    """Real traffic: wire/*.json, each a list of exchanges, and logs of chats."""
    return Path(os.environ.get("GOLDEN_SAMPLES") or pytest.skip("GOLDEN_SAMPLES names no folder of real traffic"))


class Project:
    """A throwaway project, which is also the working directory."""

    def __init__(self, root):
        self.root = root

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    def configure(self, table="", bot=None):
        """`bot` is the source of bot.py, whose `say` is then the default bot."""
        if bot:
            self.write("bot.py", bot)
            table = 'bot = "bot:say"\n' + textwrap.dedent(table)
        self.write("pyproject.toml", "[tool.golden]\n" + textwrap.dedent(table))

    def imported(self, name):
        """Import one of the project's modules, as a test of the project's would."""
        sys.path.insert(0, str(self.root))
        sys.modules.pop(name, None)
        return importlib.import_module(name)

    def conversation(self, *turns, file="conversations/chat.json", **keys):
        turns = [{"say": turn} if isinstance(turn, str) else turn for turn in turns]
        return self.write(file, json.dumps({**keys, "turns": turns}).encode())

    async def record(self, bot, *turns, **keys):
        """Record a conversation, see that it then passes, and return the file's data."""
        self.path = self.conversation(*turns, **keys)
        assert await check(self.path, update=True, bot=bot) == []
        assert await check(self.path, bot=bot) == []
        return json.loads(self.path.read_bytes())

    async def replies(self, bot, *turns, **keys):
        return [turn.get("reply") for turn in (await self.record(bot, *turns, **keys))["turns"]]

    async def refused(self, bot, *turns, **keys):
        """The problems for which an update leaves the file alone."""
        path = self.conversation(*turns, **keys)
        before = path.read_bytes()
        report = await check(path, update=True, bot=bot)
        assert report
        assert path.read_bytes() == before
        return "\n".join(report)

    def run(self, *command, stdin="", **env):
        result = subprocess.run(
            command,
            cwd=self.root,
            env=os.environ | env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        result.output = result.stdout + result.stderr
        return result

    def golden(self, *args, **env):
        return self.run(sys.executable, "-m", "golden", *args, **env)

    def pytest(self, *args, **env):
        plugins = ["-p", "no:hypothesispytest", "-p", "no:cacheprovider"]
        return self.run(sys.executable, "-m", "pytest", "-q", *plugins, *args, PYTEST_XDIST_WORKER="", **env)

    def git(self, *args):
        result = self.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *args)
        assert result.returncode == 0, result.output
        return result.stdout

    def examples(self):
        """Make this a copy of golden's own examples."""
        shutil.copytree(
            ROOT / "conversations", self.root / "conversations", ignore=shutil.ignore_patterns("__pycache__")
        )
        shutil.copy(ROOT / "pyproject.toml", self.root)

    def edit(self, name, old, new):
        path = self.root / name
        assert old in path.read_text("utf-8")
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")

    def read(self, name="conversations/chat.json"):
        return json.loads((self.root / name).read_bytes())

    def commit(self):
        self.write(".gitignore", "__pycache__\n")
        for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Work"]):
            self.git(*args)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield Project(tmp_path)
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def reply(project):
    """What a bot replies to one turn."""

    async def play(bot, **keys):
        path = project.conversation("a", **keys)
        assert await check(path, update=True, bot=bot) == []
        return json.loads(path.read_bytes())["turns"][0]["reply"]

    return play


@pytest.fixture
def impatient(project):
    project.configure("grace = 0.1")
