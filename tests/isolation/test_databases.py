"""A play reads a real SQLite database, and never changes it."""

import random
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from golden import GoldenError, check

pytestmark = pytest.mark.anyio

SAY = """
def say(text):
    with connection() as db:
        db.execute("insert into notes values (?)", [text])
        return [note for (note,) in db.execute("select * from notes")]
"""
WAYS = {
    "for each turn": "import sqlite3\ndef connection(): return sqlite3.connect('real.db')",
    "by name": "from sqlite3 import connect\nimport pathlib\ndef connection(): return connect(pathlib.Path('real.db'))",
    "as a URI": "import sqlite3\ndef connection(): return sqlite3.connect('file:real%2Edb?mode=rw', uri=True)",
    "at import": "import sqlite3\ndb = sqlite3.connect('real.db')\ndef connection(): return db",
    "on first use": "import functools, sqlite3\n@functools.cache\ndef connection(): return sqlite3.connect('real.db')",
    "by a pool": "import sqlalchemy\nengine = sqlalchemy.create_engine('sqlite:///real.db')\nclass connection:\n  def __enter__(self):\n    self.it = engine.raw_connection()\n    return self.it.driver_connection\n  def __exit__(self, *error): self.it.commit(), self.it.close()",
    "with its own class": "import sqlite3\nclass Mine(sqlite3.Connection): pass\ndef connection(): return sqlite3.connect('real.db', factory=Mine)",
}


def real_database(project, journal="delete"):
    with closing(sqlite3.connect(project.root / "real.db")) as db:
        db.executescript(f"pragma journal_mode={journal}; create table notes(text); insert into notes values ('real')")
    return files(project)


def files(project):
    return {path.name: path.read_bytes() for path in project.root.glob("*.db*")}


@pytest.mark.parametrize("journal", ["delete", "wal"])
@pytest.mark.parametrize("way", WAYS)
async def test_reads_see_the_real_rows_and_writes_vanish(project, way, journal):
    before = real_database(project, journal)
    project.configure(bot=WAYS[way] + SAY)
    assert await project.replies(None, "a", "b") == [["real", "a"], ["real", "a", "b"]]
    assert files(project) == before
    with closing(sqlite3.connect("real.db")) as db:
        db.executescript("insert into notes values ('filled')")
        assert await project.replies(None, "a") == [["real", "filled", "a"]]


async def test_an_async_driver_gets_the_copy_too(project):
    bot = """
        import aiosqlite
        async def say(text):
            async with aiosqlite.connect("real.db") as db:
                await db.executescript("insert into notes values ('new')")
                return len(await db.execute_fetchall("select * from notes"))
    """
    before = real_database(project)
    project.configure(bot=bot)
    assert (await project.replies(None, "a"), files(project)) == ([2], before)


@pytest.mark.parametrize("path", ["'new.db'", "os.environ['DB']"])
@pytest.mark.parametrize("ending", ["db.commit()", "", "db.commit(); db.close()"])
async def test_the_tables_and_rows_that_an_import_makes_are_there_for_each_play(project, path, ending):
    bot = f"""
import os, sqlite3
db = sqlite3.connect({path})
db.execute("create table notes(text)")
db.execute("insert into notes values ('seed')")
{ending}
def connection(): return {"sqlite3.connect(" + path + ")" if ending else "db"}"""
    project.configure('env = {DB = "{tmp}/a.db"}', bot + SAY)
    assert (await project.replies(None, "a"), files(project)) == ([["seed", "a"]], {})


async def test_rows_that_a_turn_wrote_before_it_imported_a_module_vanish(project):
    real_database(project)
    project.write("later.py", "")
    say = SAY.replace("        return", "    import later\n    return")
    project.configure(bot=WAYS["for each turn"] + say)
    assert await project.replies(None, "a") == [["real", "a"]]


async def test_a_database_that_a_play_made_under_tmp_is_gone_for_the_next(project):
    bot = """
        import os, sqlite3
        class Bot:
            def __init__(self):
                self.me, is_new = self, not os.path.exists(os.environ["DB"])
                self.db = sqlite3.connect(os.environ["DB"])
                if is_new: self.db.execute("create table notes(text)")
            def say(self, text): return self.db.execute("insert into notes values (1)").lastrowid
    """
    project.write("bot.py", bot)
    project.configure('bot = "bot:Bot.say"\nenv = {DB = "{tmp}/a.db"}')
    assert await project.replies(None, "a") == [1]


async def test_an_open_transaction_or_query_does_not_hold_up_the_next_play(project):
    bot = """
        import sqlite3
        cursor = sqlite3.connect("real.db").cursor()
        def say(text):
            cursor.executescript("insert into notes values (1), (2)")
            cursor.execute("insert into notes values (3)")
            return cursor.execute("select count(*) over () from notes").fetchone()[0]
    """
    real_database(project)
    project.configure(bot=bot)
    assert await project.replies(None, "a") == [4]


@pytest.mark.parametrize("statement", ["delete from notes", "drop table notes", "pragma user_version = 7", "vacuum"])
async def test_a_connection_from_before_the_play_may_read_and_not_write(project, statement):
    def say(text):
        try:
            return db.execute(text).fetchall()
        except sqlite3.Error:
            return "swallowed"

    project.configure()
    before = real_database(project)
    with closing(sqlite3.connect("real.db")) as db:
        db.execute(f"explain {statement}")
        assert await project.replies(say, "select * from notes") == [[["real"]]]
        assert "real.db, a real file that was opened before the play" in await project.refused(say, statement)
        assert files(project) == before
        db.execute(statement)


async def test_one_that_only_another_thread_can_use_stops_the_play(project):
    def hold():
        with closing(sqlite3.connect("real.db")):
            opened.set()
            done.wait()

    memory = "import sqlite3\ndb = sqlite3.connect(':memory:')\ndb.execute('create table t(a)')\n"
    project.configure(bot=memory + "def say(text): return db.execute('select * from t').fetchall()")
    project.imported("bot")
    real_database(project)
    opened, done = threading.Event(), threading.Event()
    (thread := threading.Thread(target=hold)).start()
    opened.wait()
    try:
        with pytest.raises(GoldenError, match=r"another thread has had real\.db open"):
            await check(project.conversation("a"))
    finally:
        done.set()
        thread.join()
    await project.record(None, "a")


@pytest.mark.parametrize("path", [":memory:", "outside"])
async def test_a_tests_own_database_is_the_tests_to_read_afterwards(project, tmp_path_factory, path):
    project.configure()
    with closing(sqlite3.connect(tmp_path_factory.mktemp(path) / "a.db" if path == "outside" else path)) as db:
        db.execute("create table notes(text)")
        conversation = project.conversation({"say": "a", "reply": 1})
        assert await check(conversation, bot=lambda text: db.execute("insert into notes values (1)").rowcount) == []
        assert db.execute("select * from notes").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "use",
    [
        lambda: sqlite3.connect(":memory:").executescript("attach 'real.db' as r; delete from r.notes"),
        lambda: sqlite3.connect(":memory:").execute("attach ? as r", ["real.db"]).execute("drop table r.notes"),
        lambda: sqlite3.connect("real.db").execute("vacuum into ?", ["second.db"]),
        lambda: sqlite3.Connection("real.db").executescript("delete from notes"),
    ],
)
async def test_other_ways_to_a_real_file_are_refused(project, use):
    project.configure()
    before = real_database(project)
    assert "a real" in await project.refused(lambda text: use(), "a")
    assert files(project) == before


async def test_allow_writes_lets_the_real_database_change(project):
    before = real_database(project)
    project.configure('allow_writes = ["real.db"]', WAYS["for each turn"] + SAY)
    assert await check(project.conversation({"say": "a", "reply": ["real", "a"]})) == []
    assert files(project) != before


DJANGO = """
    import django
    from django.conf import settings
    from django.db import connection
    settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "%s"}}, INSTALLED_APPS=["shop"])
    django.setup()
    if settings.DATABASES["default"]["NAME"] == ":memory:":
        connection.cursor().executescript("create table notes(text); insert into notes values ('real')")
    def say(text):
        from shop.views import forget
        return forget()
"""


@pytest.mark.parametrize("name", ["real.db", ":memory:"])
@pytest.mark.parametrize("runner", ["the command", "pytest"])
def test_django_deletes_no_real_row_and_each_play_finds_it(project, name, runner):
    pytest.importorskip("django")
    before = real_database(project)
    model = "from django.db import models\nclass Note(models.Model):\n    text = models.TextField(primary_key=True)\n    class Meta: db_table = 'notes'"
    project.write("shop/models.py", model)
    project.write("shop/views.py", "from shop.models import Note\ndef forget(): return Note.objects.all().delete()[0]")
    project.configure(bot=DJANGO % name)
    project.write("conftest.py", "import bot")
    for file in "abc":
        project.conversation({"say": "a", "reply": 1}, file=f"conversations/{file}.json")
    result = project.pytest() if runner == "pytest" else project.golden("check")
    assert (result.returncode, files(project)) == (0, before), result.output


def test_a_play_that_is_killed_leaves_the_real_files_as_they_were(project, tmp_path_factory):
    bot = """
        import contextlib, itertools, pathlib, sqlite3, sys
        def say(text):
            db = sqlite3.connect("real.db")
            for n in itertools.count():
                db.executescript("delete from notes; insert into notes values (randomblob(50000))")
                with contextlib.suppress(OSError): pathlib.Path("history.db.json").write_text("lost")
                n or print("writing", file=sys.stderr, flush=True)
    """
    project.write("history.db.json", "precious")
    before = real_database(project, "wal")
    project.configure(bot=bot)
    project.conversation("a")
    command = ["env", f"TMPDIR={tmp_path_factory.mktemp('killed')}", sys.executable, "-m", "golden", "check"]
    for seed in range(3):
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            assert process.stderr.readline() == b"writing\n"
            time.sleep(random.Random(seed).random() / 20)
            process.kill()
        assert files(project) == before


async def test_sqlite_reads_the_plays_clock(reply):
    def say(text):
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript("create table notes(at default current_date); create index by_day on notes(date(at))")
            time.sleep(86400)
            db.execute("insert into notes default values")
            return db.execute(
                "select at, datetime('now', '+7 days'), strftime('%Y'), date(null), date(at, '1 day') from notes"
            ).fetchone()

    assert await reply(say) == ["2025-01-07", "2025-01-14 09:00:00", "2025", None, "2025-01-08"]
