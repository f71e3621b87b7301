"""Each feature through each interface, small and large: `python tests/benchmarks/features.py [WORD…]`.

It needs the [test] and [sdks] extras, and POSIX. A figure is the mean time from one conversation's start to the next's,
in a single process and after the first two, so it leaves out imports and closing reports, which scale.py times.
"""

import shutil
import sys
from pathlib import Path

from projects import CHAT, GOLDEN, PLUGINS, ROOT, offline, project, run, write

SIZES = {4: 60, 40: 8}
"""Turns in a conversation, and how many conversations."""
INTERFACES = {
    "check": [
        "-c",
        "import asyncio, golden, sys\nlen(asyncio.run(golden.check('conversations', '--update' in sys.argv)))",
    ],
    "pytest": PLUGINS,
    "command": [*GOLDEN, "check", "-j", "1"],
}
# This clock is not among those that a play fakes.
STAMP = """
import time
def stamp():
    with open("stamps.log", "a") as file:
        print(time.clock_gettime(time.CLOCK_MONOTONIC), file=file)
"""
SDK_BOTS = (ROOT / "tests/sdk_bots.py").read_text()
SDKS = ("openai_async", "openai_sync", "responses", "anthropic", "gemini_sync", "ollama")


def stamped(source, factory="say"):
    return f"{source}{STAMP}\ndef bot(**options):\n    stamp()\n    return {factory}(**options)"


def features():
    """Each one's name, bot, configuration, and the keys of its files."""
    table = 'bot = "bot:bot"'
    for name in ("golden.current()", "update", "failures"):
        yield name, stamped(CHAT), table, {}
    for name in SDKS:
        yield name, stamped(SDK_BOTS, name), table, {}
        yield f"{name}, streamed", stamped(SDK_BOTS, name), table, {"options": {"stream": True}}
    yield (
        "a program",
        f"{CHAT}{STAMP}\nstamp()\nturn = say()\nwhile True: print(turn(input('> ')))",
        'bot = "bot.py"',
        {},
    )
    searching = stamped(CHAT.replace('"content": text', '"content": search(text)'))
    stubs = {"stubs": {"search": {"returns": "Found."}}}
    yield "a tool's stub", f"{searching}\ndef search(text): pass", f'{table}\ntools = {{search = "bot:search"}}', stubs
    fetching = (
        "import os, httpx\ndef search(text): return httpx.get(os.environ['OLLAMA_HOST'], params={'q': text}).text"
    )
    yield "a URL's stub", f"{searching}\n{fetching}", table, {"stubs": {"GET *": {"returns": "Found."}}}


def milliseconds(name, interface, files):
    Path("stamps.log").unlink(missing_ok=True)
    if name == "update":
        shutil.copytree("blank", "conversations", dirs_exist_ok=True)
    run(*interface, *(["--update"] if name == "update" else []), codes=[0, 1] if name == "failures" else [0])
    stamps = [float(line) for line in Path("stamps.log").read_text().split()]
    starts = stamps[:: len(stamps) // files][2:]  # An update plays twice.
    return (starts[-1] - starts[0]) / (len(starts) - 1) * 1000


def main():
    print(f"{'ms a conversation':24}", *(f"{name}, {turns}".rjust(12) for turns in SIZES for name in INTERFACES))
    for name, bot, table, keys in features():
        if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
            continue
        figures = []
        for turns, files in SIZES.items():
            project(bot, table)
            write(files, turns, **keys)
            shutil.copytree("conversations", "blank")
            run(*GOLDEN, "check", "--update")
            if name == "failures":
                Path("bot.py").write_text(bot.replace("Rule {n}", "Law {n}").replace(").text}", ").text + '!'}"))
            figures += [milliseconds(name, interface, files) for interface in INTERFACES.values()]
        print(f"{name:24}", *(f"{figure:12.1f}" for figure in figures), flush=True)


if __name__ == "__main__":
    with offline():
        main()
