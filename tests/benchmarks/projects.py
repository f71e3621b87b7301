"""Throwaway projects for the benchmarks, and whole processes timed in them."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
GOLDEN, PYTEST = ["-m", "golden"], ["-m", "pytest", "-q", "-p", "no:cacheprovider"]
PLUGINS = [*PYTEST, "--disable-plugin-autoload", "-p", "golden.pytest_plugin", "-p", "xdist.plugin"]
CHAT = """
import golden
RULES = "\\n".join(f"Rule {n}: be friendly about subject {n}." for n in range(20))
def say():
    history = []
    def turn(text):
        history.append({"role": "user", "content": text})
        history.append({"role": "assistant", "content": golden.current().model.complete_sync(history, system=RULES).text})
        return history[-1]["content"]
    return turn
"""


def run(*args, codes=(0,), **env):
    """Seconds, and megabytes at the peak."""
    began = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [sys.executable, *map(str, args)], stdout=output, stderr=output, env=os.environ | env
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        run.output = output.read().decode()
    assert process.returncode in codes, run.output[-3000:]
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def best(*args, times=3, **options):
    return min(run(*args, **options)[0] for _ in range(times))


def project(bot=CHAT, table='bot = "bot:say"'):
    os.chdir(tempfile.mkdtemp())
    Path("bot.py").write_text(bot)
    Path("pyproject.toml").write_text(f"[tool.golden]\n{table}")
    Path("conversations").mkdir()


def write(files, turns, **keys):
    for n in range(files):
        said = [{"say": f"Question {n}.{t}, please?", "script": [f"Here is answer {n}.{t}."]} for t in range(turns)]
        Path(f"conversations/{n}.json").write_text(json.dumps(keys | {"turns": said}))


@contextmanager
def offline():
    """Each SDK points at a port of our own, and each project goes when the benchmark ends."""
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), socket.create_server(("127.0.0.1", 0)) as own:
        tempfile.tempdir = scratch
        names = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST")
        os.environ.update(dict.fromkeys(names, f"http://127.0.0.1:{own.getsockname()[1]}"))
        for name in ("CI", "PYTHONDONTWRITEBYTECODE"):  # An installed package has its bytecode.
            os.environ.pop(name, None)
        yield
