"""What it costs to keep each play fresh, and whether real files survive a play that is killed.

    python tests/benchmarks/sealing.py

A time is that of one more conversation of four turns: (time for 1,000 - time for 100) over 900, as whole processes.
"""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from projects import CHAT, GOLDEN, PLUGINS, offline, project, run, write

MODULE = """
import functools, pydantic
SEEN, LIMITS = {}, {"orders": [1, 2, 3], "refunds": {"most": 5}}
@functools.lru_cache
def settings(): return dict(LIMITS)
"""
MODEL = """
class Model{0}(pydantic.BaseModel):
    name: str
    count: int = 0
    tags: list[str] = []
    def describe(self, short=True): return self.name
"""
REMEMBERING = CHAT.replace("    def turn(text):\n", "    def turn(text):\n        remember(text)\n")
IN_MODULES = (
    "import shop.m0\n{}\ndef remember(text): shop.m0.SEEN[text] = shop.m0.Model0(name=text), shop.m0.settings()"
)
IN_SQLITE = """
import sqlite3
db = sqlite3.connect("real.db")
def remember(text):
    with db: db.execute("insert into notes values (?)", [text])
"""
WRITING = """
import contextlib, os, pathlib, shutil, sqlite3
def remember(text):
    with contextlib.closing(sqlite3.connect("real.db")) as db:
        db.executescript("delete from notes where rowid % 2; insert into notes values (randomblob(9000))")
    for change in (lambda: pathlib.Path("history.json").write_text(text), lambda: os.remove("history.json"),
                   lambda: shutil.rmtree("data"), lambda: os.rename("real.db", "old.db"), lambda: open("new", "x")):
        with contextlib.suppress(OSError):
            change()
"""


def many_modules():
    project(IN_MODULES.format("\n".join(f"import shop.m{n}" for n in range(40))) + REMEMBERING)
    Path("shop").mkdir()
    for n in range(40):
        Path(f"shop/m{n}.py").write_text(MODULE + "".join(map(MODEL.format, range(3))))


def many_modules_and_a_fixture():
    many_modules()
    fixture = "def patched(monkeypatch): monkeypatch.setattr(bot.shop.m1, 'LIMITS', {})"
    Path("conftest.py").write_text(f"import bot, pytest\n@pytest.fixture(autouse=True)\n{fixture}")


def large_json():
    project("import json\nROWS = json.load(open('rows'))\ndef remember(text): ROWS[7]['note'] = text" + REMEMBERING)
    Path("rows").write_text(json.dumps([{"id": n, "name": f"row {n}", "note": "x" * 200} for n in range(21_000)]))


def real_database(bot=IN_SQLITE, journal="delete"):
    project(bot + REMEMBERING)
    with closing(sqlite3.connect("real.db")) as db:
        db.executescript(f"pragma journal_mode = {journal}; create table notes(text)")
        db.executemany("insert into notes values (?)", [["x" * 1000]] * 1000)
        db.commit()


def costs():
    for name, make, command in (
        ("no state", project, [*GOLDEN, "check", "-j", "1"]),
        ("40 modules and 120 pydantic models", many_modules, [*GOLDEN, "check", "-j", "1"]),
        ("the same under pytest, with a fixture that patches one", many_modules_and_a_fixture, PLUGINS),
        ("5 MB of JSON in a module", large_json, [*GOLDEN, "check", "-j", "1"]),
        ("a 1 MB SQLite database, written in each turn", real_database, [*GOLDEN, "check", "-j", "1"]),
    ):
        make()
        measured = []
        for files in (100, 1000):
            write(files, 4)
            run(*GOLDEN, "check", "--update")
            measured.append(min(run(*command) for _ in range(2)))
        (few, small), (many, large) = measured
        print(f"{name}: {(many - few) / 900 * 1000:.1f} ms; {small:.0f} MB for 100 files, {large:.0f} MB for 1,000")


def kills():
    real_database(WRITING, "wal")
    write(300, 4)
    Path("data").mkdir()
    for name in ("history.json", "data/order"):
        Path(name).write_text("precious")

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc"}

    before, (whole, _), in_a_play = files(), run(*GOLDEN, "check", codes=[1]), 0
    for _ in range(100):
        with tempfile.TemporaryDirectory() as scratch:
            quiet = {"stdout": subprocess.DEVNULL, "env": os.environ | {"TMPDIR": scratch}}
            with subprocess.Popen([sys.executable, *GOLDEN, "check"], process_group=0, **quiet) as process:
                time.sleep(random.uniform(0.1, min(whole, 2)))
                os.killpg(process.pid, signal.SIGKILL)  # Its workers too, which would otherwise finish a play.
            in_a_play += any(Path(scratch).glob("*/databases/*"))
        assert files() == before
    print(f"100 checks killed, {in_a_play} of them while they had a copy of the database: every real file is as it was")


if __name__ == "__main__":
    with offline():
        for section in (costs, kills):
            if not sys.argv[1:] or section.__name__ in sys.argv:
                section()
