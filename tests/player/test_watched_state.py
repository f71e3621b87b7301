"""What each turn changes in `[tool.golden.state]` is recorded."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from golden import GoldenError, check
from golden.compare.state_changes import changes
from golden.values import same

pytestmark = pytest.mark.anyio

SQL = """
    import os, sqlite3
    db = sqlite3.connect(os.environ.get("DB", "real.db"))
    db.executescript('''
        create table if not exists orders(id integer primary key, state, password);
        create table if not exists notes(text, at default current_timestamp);
        create virtual table if not exists search using fts5(text);
        insert into orders values (7, 'paid', null)''')
    def say(text): db.executescript(text)
"""


async def changed(project, *turns):
    return [turn.get("changed") for turn in (await project.record(None, *turns))["turns"]]


@pytest.mark.parametrize(
    "table", ['env = {DB = "{tmp}/a.db"}\nstate = {shop = "{tmp}/a.db"}', 'state = {shop = "real.db"}']
)
async def test_rows_that_are_added_changed_and_removed(project, table):
    project.configure(table, SQL)
    statements = ["update orders set state = 'sent', password = 'made-up-01'", "select 1", "delete from orders"]
    statements += ["insert into notes(text) values ('a'), ('a')", "insert into search values ('b')"]
    note = {"in": "shop.notes", "added": {"text": "a", "at": "2025-01-06 09:00:00"}}
    assert await changed(project, *statements) == [
        [
            {
                "in": "shop.orders",
                "row": {"id": 7},
                "was": {"state": "paid", "password": None},
                "now": {"state": "sent", "password": "<secret1>"},
            }
        ],
        None,
        [{"in": "shop.orders", "removed": {"id": 7, "state": "sent", "password": "<secret1>"}}],
        [note, note],
        [{"in": "shop.search", "added": {"text": "b"}}],
    ]
    assert not list(project.root.glob("*.db*"))


def test_a_lost_commit_fails_and_names_the_table_and_the_real_database_stays(project):
    with closing(sqlite3.connect("real.db")) as db:
        db.executescript("pragma journal_mode = wal; create table tickets(topic)")
    bot = "import sqlite3\ndb = sqlite3.connect('real.db')\ndef say(text): db.execute('insert into tickets values (1)'), db.commit()"
    project.configure('state = {shop = "real.db"}', bot)
    project.conversation("a")
    before = (project.root / "real.db").read_bytes()
    assert project.golden("check", "--update").returncode == 0
    assert 'state:     {"in": "shop.tickets"' in project.golden("show", "conversations/chat.json").stdout
    project.edit("bot.py", ", db.commit()", "")
    assert "changes to shop.tickets" in project.golden("check").stdout
    assert [path.read_bytes() for path in project.root.glob("*.db*")] == [before]


async def test_the_files_of_a_folder_and_what_is_saved_on_closing(project):
    bot = """
        import contextlib, os, pathlib
        out = pathlib.Path(os.environ["OUT"])
        @contextlib.contextmanager
        def say():
            yield lambda text: (out / text[0]).write_text(text[1], text[2])
            (out / "a.txt").unlink()
    """
    project.configure('env = {OUT = "{tmp}"}\nstate = {out = "{tmp}"}', bot)
    files = [
        ("a.txt", "one", "utf-8"),
        ("a.txt", "one\r\ntwo", "utf-16"),
        ("b.json", '{"a": {"n": 1}}', "utf-8-sig"),
        ("b.json", '{"a": {"n": true}, "b": 2}', "utf-8"),
    ]
    assert await changed(project, *({"say": each} for each in files)) == [
        [{"in": "out/a.txt", "added": ["one"]}],
        [{"in": "out/a.txt[1]", "added": "two"}],
        [{"in": "out/b.json", "added": {"a": {"n": 1}}}],
        [
            {"in": "out/a.txt", "removed": ["one", "two"]},
            {"in": "out/b.json.a", "was": {"n": 1}, "now": {"n": True}},
            {"in": "out/b.json", "added": {"b": 2}},
        ],
    ]


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_a_function_whose_own_calls_are_not_recorded(project, kind):
    bot = f"carts = {{}}\ndef load(): return carts\n{kind} read(): return load()\ndef say(text): carts[text] = 1"
    project.configure('state = {carts = "bot:read"}\ntools = {load = "bot:load"}', bot)
    (turn,) = (await project.record(None, "tent"))["turns"]
    assert turn == {"say": "tent", "changed": [{"in": "carts", "added": {"tent": 1}}], "reply": None}


async def test_state_that_cannot_be_read_or_that_the_bot_is_not_given(project):
    project.configure('state = {carts = "bot:read"}', "def read(): return object()\ndef say(text): pass")
    assert "the state 'carts' cannot be read (it holds a value of type object)" in await project.refused(None, "a")
    project.configure('env = {DB = "{tmp}/shop.db"}\nstate = {shop = "{tmp}/shpo.db"}')
    with pytest.raises(GoldenError, match="which neither 'env' nor a program's arguments give the bot"):
        await check(project.conversation("a"), bot=str)


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        ("bot = 'chat.py --log {tmp}/log --notes {tmp}/notes.txt'", {}),
        ("""bots = {chat = 'chat.py --log {tmp}/log "--notes={tmp}/notes.txt"'}""", {"bot": "chat"}),
    ],
)
async def test_state_at_a_path_in_a_programs_arguments(project, table, keys):
    project.write("chat.py", "import pathlib, sys\npathlib.Path(sys.argv[-1].split('=')[-1]).write_text(input())")
    project.configure(table + '\nstate = {notes = "{tmp}/notes.txt"}')
    path = project.conversation("tent", **keys)
    assert await check(path, update=True) == []
    assert "tent" in str(project.read()["turns"][0]["changed"])
    project.configure(table + '\nstate = {notes = "{tmp}/ntoes.txt"}')
    with pytest.raises(GoldenError, match="the state 'notes' is at"):
        await check(path)


JSON = st.recursive(
    st.sampled_from([None, 1, True, "a"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)


@given(JSON, JSON)
def test_there_is_a_change_exactly_when_the_state_differs(old, new):
    assert bool(list(changes({"a": old}, {"a": new}))) != same(old, new)


async def test_a_time_from_the_real_clock_is_not_recorded(project):
    bot = "import contextvars, time\nrows = []\ndef read(): return rows\ndef say(text): rows.append(contextvars.Context().run(time.strftime, '%F %T'))"
    project.configure('state = {rows = "bot:read"}', bot)
    assert await changed(project, "a") == [[{"in": "rows[0]", "added": "<real time>"}]]
