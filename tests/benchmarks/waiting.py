"""How long a person waits: from a save to the verdict under `--watch`, and for a conversation with an MCP server.

pip install -e ".[benchmark]" && python tests/benchmarks/waiting.py
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from projects import GOLDEN, ROOT, best, offline, project, run
from upkeep import edit, record_agent


def watching(files):
    record_agent(files)
    fresh, waits = statistics.median(run(*GOLDEN, "check")[0] for _ in range(5)), []
    with subprocess.Popen([sys.executable, *GOLDEN, "check", "--watch"], stdout=subprocess.PIPE, text=True) as watch:
        verdicts = (line for line in watch.stdout if line.startswith("total="))
        next(verdicts)
        for number in range(8):
            time.sleep(1)
            began = time.perf_counter()
            edit("bot.py", *("Be brief.", "Be terse.")[:: -1 if number % 2 else 1])
            assert ("failed=0" in next(verdicts)) == bool(number % 2)
            waits.append(time.perf_counter() - began)
        watch.terminate()
    wait = statistics.median(waits)
    print(
        f"pydantic-ai, {files} files: fresh {fresh:.2f} s, --watch {wait:.2f} s (the first {waits[0]:.2f}), 1/{fresh / wait:.1f}"
    )


def mcp_conversation():
    """The example of the manual."""
    server, bot = (block.partition("```")[0] for block in (ROOT / "docs/mcp.md").read_text().split('.py"\n')[1:3])
    project(bot, 'bot = "bot:bot"')
    Path("server.py").write_text(server)
    turn = {"say": "Weather?", "script": [{"tool": "get_weather", "args": {"city": "Oslo"}}, "Sunny."]}
    Path("conversations/0.json").write_text(json.dumps({"turns": [turn]}))
    run(*GOLDEN, "record", "--stubs", "conversations/0.json")

    def cost(more):
        for number in range(1, more + 1):
            shutil.copy("conversations/0.json", f"conversations/{number}.json")
        return (best(*GOLDEN, "check", "-j", "1") - best(*GOLDEN, "check", "conversations/0.json")) / more * 1000

    os.rename("conversations/_mcp", "_mcp")
    started = cost(4)
    os.rename("_mcp", "conversations/_mcp")
    os.remove("server.py")
    print(
        f"one more MCP conversation: {started:.0f} ms with its server, {cost(100):.0f} ms with that stored and deleted"
    )


if __name__ == "__main__":
    with offline():
        watching(1)
        watching(30)
        mcp_conversation()
