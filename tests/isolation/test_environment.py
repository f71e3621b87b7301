"""A play's variables and working directory, beside tests that import the bot themselves."""

import asyncio
import os
import sys

import pytest

from golden import check

pytestmark = pytest.mark.anyio

ENV = 'env = {SHOP_DB = "{tmp}/shop.db", SHOP_KEY = "made-up"}'
SAY = "\ndef say(text): return open(store(), 'a').write(text)"
AT_IMPORT = {
    "a constant": "import os\nDB = os.getenv('SHOP_DB', 'real.db')\ndef store(): return DB",
    "through a function": "import os\ndef load(): return os.environ.get('SHOP_DB') or 'real.db'\nDB = load()\ndef store(): return DB",
    "pydantic-settings": "from pydantic_settings import BaseSettings\nclass S(BaseSettings):\n  shop_db: str = 'real.db'\ns = S()\ndef store(): return s.shop_db",
}
IN_THE_PLAY = """
import os, urllib.request
KEY = os.getenv("SHOP_KEY")
urllib.request.getproxies()
def store(): return os.environ["SHOP_DB"]"""


@pytest.fixture
def shop(project):
    def make(source):
        project.configure(ENV, source + SAY)
        project.conversation({"say": "a", "reply": 1})
        project.write("test_unit.py", "import os, bot\nSEEN = os.getenv('SHOP_DB')\ndef test_unit(): pass")

    return make


@pytest.mark.parametrize("way", AT_IMPORT)
def test_a_bot_that_a_test_imported_with_its_real_database_is_not_played(project, shop, way):
    if way == "pydantic-settings":
        pytest.importorskip("pydantic_settings")
    shop(AT_IMPORT[way])
    result = project.pytest("--update")
    assert "1 failed, 1 passed" in result.stdout
    assert "read SHOP_DB when a test imported it" in result.stdout
    assert project.golden("check").returncode == 0
    assert not (project.root / "real.db").exists()


@pytest.mark.parametrize("choice", ["os.environ.setdefault('SHOP_DB', 'test.db')", "dotenv.load_dotenv('.env.test')"])
def test_it_is_played_once_the_tests_choose_a_database(project, shop, choice):
    shop(AT_IMPORT["a constant"])
    project.write("conftest.py", f"import os, dotenv\n{choice}")
    project.write(".env.test", "SHOP_DB=test.db")
    project.edit("pyproject.toml", "env =", 'allow_writes = ["test.db"]\nenv =')
    assert "2 passed" in project.pytest().stdout
    assert [path.name for path in project.root.glob("*.db")] == ["test.db"]


def test_a_value_that_dotenv_loads_is_not_the_tests_choice(project, shop):
    shop(AT_IMPORT["a constant"])
    project.write(".env", "SHOP_DB=real.db")
    project.write("conftest.py", "import dotenv\ndotenv.load_dotenv('.env')")
    assert "1 failed, 1 passed" in project.pytest().stdout
    assert not (project.root / "real.db").exists()


def test_nor_is_one_that_the_bot_loads_over_it(project, shop):
    shop("import dotenv\ndotenv.load_dotenv('.env', override=True)\n" + AT_IMPORT["a constant"])
    project.write(".env", "SHOP_DB=real.db")
    project.write("conftest.py", "import os\nos.environ['SHOP_DB'] = 'test.db'")
    assert "1 failed, 1 passed" in project.pytest().stdout
    assert not (project.root / "real.db").exists()


def test_settings_that_lack_the_variable_have_not_read_it(project, shop):
    pytest.importorskip("pydantic_settings")
    shop("from pydantic_settings import BaseSettings\nclass S(BaseSettings): model: str = 'm'\nS()" + IN_THE_PLAY)
    assert "2 passed" in project.pytest(SHOP_DB="real.db").stdout


def test_one_that_reads_it_in_the_play_is_played(project, shop):
    shop(IN_THE_PLAY)
    assert "2 passed" in project.pytest(SHOP_DB="real.db").stdout
    assert not (project.root / "real.db").exists()


@pytest.mark.parametrize(("imports", "code"), [("import bot", 1), ("", 0)])
def test_under_unittest_the_real_file_is_guarded_though_the_read_is_not_seen(project, imports, code):
    project.configure(ENV, AT_IMPORT["a constant"] + SAY)
    project.conversation({"say": "a", "reply": 1})
    test = f"""
        import unittest, golden
        {imports}
        class Test(unittest.IsolatedAsyncioTestCase):
            async def test_it(self): await golden.check("conversations")
            test_again = test_it
    """
    project.write("test_it.py", test)
    result = project.run(sys.executable, "-m", "unittest")
    assert (result.returncode, "tried to change real.db" in result.stderr) == (code, bool(code))
    assert not (project.root / "real.db").exists()


@pytest.mark.parametrize("bot", ["app.bot:say", "app/chat.py"])
def test_a_bot_that_changes_its_folder_moves_no_file(project, bot):
    start = "import os\nos.chdir(os.path.dirname(__file__))\n"
    project.write("app/bot.py", start + "def say(text): return open('word').read()\nother = say")
    project.write("app/chat.py", start + "while input(): print(open('word').read())")
    project.write("app/word", "here")
    project.configure(f'bot = "{bot}"\nbots = {{other = "{bot.replace("say", "other")}"}}')
    project.conversation("a", file="conversations/a.json")
    project.conversation("a", file="conversations/b.json", bot="other")
    assert project.golden("check", "--update").returncode == 0
    assert project.read("conversations/b.json")["turns"][0]["reply"] == "here"


async def test_the_environment_is_the_plays_alone(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-real-key")
    bot = """
        import os, pathlib
        NOTES = pathlib.Path(os.environ["NOTES"])
        def say(text):
            with NOTES.open("a") as notes:
                notes.write(text)
            return [NOTES.read_text(), os.environ["OPENAI_API_KEY"].startswith("made-up"), str(NOTES.parent)]
    """
    project.configure('env = {NOTES = "{tmp}/notes"}', bot)
    before = dict(os.environ)
    assert await project.replies(None, "a", {"wait": 5, "say": "b"}) == [["a", False, "<tmp>"], ["ab", False, "<tmp>"]]
    assert await asyncio.gather(*(check(project.path) for _ in range(3))) == [[], [], []]
    assert dict(os.environ) == before


@pytest.mark.parametrize("connection", ["sqlite3.connect(DATABASE)", "SHARED"])
async def test_each_play_finds_the_folder_as_the_import_left_it(project, connection):
    bot = f"""
        import os, sqlite3
        DATABASE = os.environ["DATABASE"]
        SHARED = sqlite3.connect(DATABASE)
        SHARED.execute("create table notes(text)")
        def say(text):
            with {connection} as database:
                database.execute("insert into notes values (?)", [text])
                return database.execute("select count(*) from notes").fetchone()[0]
    """
    project.configure('env = {DATABASE = "{tmp}/notes.db"}', bot)
    assert await project.replies(None, "a", "b") == [1, 2]


def test_neither_dotenv_nor_an_exit_handler_reaches_the_real_data(project):
    bot = """
        import atexit, os, pathlib, dotenv
        dotenv.load_dotenv(".env", override=True)
        @atexit.register
        def say(text="at exit"): return pathlib.Path(os.environ.get("NOTES", "real.txt")).write_text(text)
    """
    project.configure(
        'env = {NOTES = "{tmp}/notes"}', bot.replace("def say(", "def save(") + "    def say(text): return save(text)"
    )
    project.write(".env", "NOTES=real.txt")
    real = project.write("real.txt", "precious")
    project.conversation("a")
    assert project.golden("check", "--update").returncode == 0
    assert real.read_text() == "precious"
