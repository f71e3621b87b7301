"""Each play finds the project's modules as the first one did."""

import asyncio
import datetime
import gc
import importlib
import sys
import weakref
from unittest import mock

import pytest
from conftest import Project
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from module_shapes import SHAPES, WITH_HEAVY_PACKAGES

from golden import GoldenError, check

pytestmark = pytest.mark.anyio

SAY = "\ndef say(text): return remember(text)"


@pytest.mark.parametrize("imported_by", ["golden", "a test", "a turn"])
@pytest.mark.parametrize("shape", [*SHAPES, *WITH_HEAVY_PACKAGES])
async def test_state_lasts_from_turn_to_turn_and_not_from_play_to_play(project, shape, imported_by):
    package, source = WITH_HEAVY_PACKAGES.get(shape) or ("sys", SHAPES[shape])
    pytest.importorskip(package)
    project.write("memory.py", source)
    lazily = "def remember(text):\n    import memory\n    return memory.remember(text)"
    project.configure(bot=(lazily if imported_by == "a turn" else "from memory import remember") + SAY)
    if imported_by == "a test":
        project.imported("bot")
    first, second = await project.replies(None, "a", "b")
    assert repr(first) != repr(second)


@pytest.mark.slow
@settings(max_examples=3, phases=[Phase.generate])
@given(st.data())
def test_each_file_records_the_same_alone_in_any_order_and_under_xdist(tmp_path_factory, data):

    project = Project(tmp_path_factory.mktemp("shapes"))
    chosen = data.draw(st.permutations(list(SHAPES)))[:25]
    for number, shape in enumerate(chosen):
        project.write(f"shapes/m{number}.py", SHAPES[shape])
    bot = f"""
        import golden, importlib
        def say(text, uses):
            heard = [importlib.import_module(f"shapes.m{{n}}").remember(text) for n in uses]
            return [heard, golden.current().model.complete_sync(repr(heard)).text]
        for n in {data.draw(st.lists(st.integers(0, 24)))}: importlib.import_module(f"shapes.m{{n}}")
    """
    project.configure(bot=bot)
    project.write("conftest.py", f"import {'shapes.m1, shapes.m2' if data.draw(st.booleans()) else 'bot'}")
    names = [f"conversations/{name}.json" for name in "abcd"]
    uses = st.permutations(range(25)).map(lambda order: order[:15])
    typed = {name: [{"say": name[-6], "with": {"uses": data.draw(uses)}, "script": ["ok"]}] * 2 for name in names}

    def recorded(*runs):
        for name in names:
            project.conversation(*typed[name], file=name)
        for run, *args in runs:
            assert (result := run(*args)).returncode == 0, result.output
        return [project.read(name) for name in names]

    alone = recorded(*((project.golden, "check", "--update", name) for name in names))
    assert recorded((project.golden, "check", "--update", *data.draw(st.permutations(names)))) == alone
    assert recorded((project.pytest, "--golden-update", "-n", "2")) == alone


async def test_a_bot_that_is_passed_is_fresh_and_its_module_is_left_as_the_test_filled_it(project):
    project.write("bot.py", SHAPES["list"] + SAY)
    bot = project.imported("bot")
    store = bot.store
    store.append("filled")
    assert await project.replies(bot.say, "a") == [["filled", "a"]]
    assert bot.store is store and store == ["filled"]
    store[0] = "filled again"
    assert await project.replies(bot.say, "a") == [["filled again", "a"]]


async def test_a_play_that_undoes_a_fixtures_change_is_undone_too(project):
    project.configure(bot="store = []\ndef say(text): return [store[:], store.clear()]")
    bot = project.imported("bot")
    await project.record(None, "a")
    bot.store.append("filled")
    assert await project.replies(None, "a") == [[["filled"], None]]


async def test_what_each_fixture_puts_in_is_restored_and_is_not_held_for_ever(project):
    source = "class Store:\n    def __init__(self): self.said = []\nstores, other = {}, [0]\ndef remember(text): return stores['a'].said.append(text) or stores['a'].said"
    project.configure(bot=source + SAY)
    bot, made = project.imported("bot"), []
    for step in range(6):
        if step % 2:
            bot.other[0] = step
        else:
            bot.stores["a"] = bot.Store()
            made.append(weakref.ref(bot.stores["a"]))
        assert await project.replies(None, "a") == [["a"]]
    gc.collect()
    assert made[1]() is None


async def test_checks_that_are_started_together_do_not_share_state(project):
    bot = "import asyncio\nbusy = []\nasync def say(text):\n    busy.append(text)\n    await asyncio.sleep(1)\n    return [busy[:], busy.pop()]"
    project.configure(bot=bot)
    await project.record(None, "a")
    assert await asyncio.gather(*(check(project.path) for _ in range(5))) == [[]] * 5


async def test_a_cache_that_a_test_filled_is_emptied_and_the_plays_value_does_not_stay(project, monkeypatch):
    bot = "import functools, os\n@functools.cache\ndef say(text): return os.environ.get('SHOP_MODE', 'real')"
    project.configure("env = {SHOP_MODE = 'test'}", bot)
    say = project.imported("bot").say
    assert say("a") == "real"
    for _ in range(2):
        assert await project.replies(None, "a") == ["test"]
        assert say("a") == "real"


async def test_a_tests_mocks_and_fakes_keep_what_they_were_given(project, monkeypatch):
    class Fake:
        def __init__(self):
            self.sent = []

        def __call__(self, text):
            self.sent.append(text)

    project.configure(bot="a = b = c = d = e = None\ndef say(text): [send(text) for send in (a, b, c, d, e)]")
    bot, spied = project.imported("bot"), []
    a, b, c = mock.Mock(), mock.create_autospec(lambda text: None), Fake()
    for name, value in dict(a=a, b=b, c=c, d=spied.append, e=lambda text: spied.append(text)).items():
        monkeypatch.setattr(bot, name, value)
    assert await check(project.conversation({"say": "hi", "reply": None})) == []
    assert (a.call_count, b.call_count, c.sent, spied) == (1, 1, ["hi"], ["hi", "hi"])


async def test_clients_pools_loggers_and_a_librarys_own_variables_are_left_alone(project, listener):
    bot = f"""
        import concurrent.futures, httpx, logging
        from sys import warnoptions
        client, pool, log = httpx.Client(), concurrent.futures.ThreadPoolExecutor(1), logging.getLogger("shop")
        def say(text):
            client.headers["x-seen"], log.level = text, 5
            warnoptions.append(text)
            return pool.submit(lambda: client.get("{listener.url}").text).result()
    """
    project.configure(bot=bot)
    assert await project.replies(None, "a") == ["real"]
    bot = sys.modules["bot"]
    assert (bot.client.headers["x-seen"], bot.log.level, len(bot.pool._threads)) == ("a", 5, 1)
    assert [sys.warnoptions.pop() for _ in range(3)] == ["a"] * 3


@pytest.mark.parametrize(
    "made",
    [
        "iter([1, 2, 3])",
        "(n for n in range(9))",
        "itertools.cycle('ab')",
        "map(str, range(9))",
        "iter(itertools.count().__next__, -1)",
    ],
)
async def test_state_that_cannot_be_put_back_is_a_problem_that_keep_mends(project, made):
    source = f"import itertools\nclass Shop:\n    tips = {made}\ndef say(text): next(Shop.tips)"
    project.configure(bot=source)
    assert "add 'bot:Shop.tips' to `keep`" in await project.refused(None, "a")
    project.configure("keep = ['bot:Shop.tips']", source.replace("[1, 2, 3]", "range(9)"))
    sys.modules.pop("bot")
    await project.record(None, "a")


@pytest.mark.parametrize("opened", ["open(__file__)", "sqlite3.connect('a.db')", "sqlite3.connect(':memory:')"])
async def test_closing_what_the_next_play_needs_is_a_problem(project, opened):
    project.configure(bot=f"import sqlite3\nstore = {opened}\ndef say(text): store.close()")
    assert "the play changed bot:store in a way that golden cannot undo" in await project.refused(None, "a")


@pytest.mark.parametrize("kept", ["_model", "model"])
async def test_what_is_kept_is_loaded_once(project, kept):
    bot = """
        import functools, secrets
        _model = None
        def load():
            global _model
            _model = _model or [secrets.token_hex()]
            return _model
        model = functools.cache(lambda: [secrets.token_hex()])
        def say(text): return (model if text == "model" else load)()
    """
    project.configure(bot=bot)
    assert "two plays differ" in await project.refused(None, kept)
    project.configure(f"keep = ['bot:{kept}']", bot)
    await project.record(None, kept)


@pytest.mark.parametrize(("name", "remedy"), [("bot:_modle", "Did you mean '_model'"), ("_model", "Write it like")])
async def test_a_wrong_name_in_keep_is_an_error(project, name, remedy):
    project.configure(f"keep = ['{name}']", "_model = None\ndef say(text): pass")
    with pytest.raises(GoldenError, match=remedy):
        await check(project.conversation("a"))


async def test_what_a_module_registers_as_a_turn_imports_it_lasts_and_what_the_turn_did_does_not(project):
    project.write("shop/__init__.py", "tools, names = {}, []")
    project.write("shop/refunds.py", "import shop\nshop.tools['refund'] = []\nshop.names.append('refund')")
    bot = """
        import shop
        def say(text):
            shop.tools[text] = shop.names.append(text)
            import shop.refunds as refunds
            shop.tools["refund"].append(text)
            return [sorted(shop.tools), sorted(shop.names), shop.tools["refund"], shop.refunds is refunds]
    """
    project.configure(bot=bot)
    assert await project.replies(None, "a") == [[["a", "refund"], ["a", "refund"], ["a"], True]]


async def test_a_package_beside_the_project_is_fresh_too(project, tmp_path_factory, monkeypatch):
    (tmp_path_factory.mktemp("libs") / "shared_memory.py").write_text(SHAPES["list"])
    monkeypatch.syspath_prepend(next(tmp_path_factory.getbasetemp().glob("libs[0-9]*")))
    project.configure(bot="from shared_memory import remember" + SAY)
    assert await project.replies(None, "a") == [["a"]]


async def test_a_bot_that_is_named_in_a_test_module_is_fresh(project):
    project.write("tests/shop_factory.py", SHAPES["list"] + SAY)
    project.write("tests/__init__.py", "")
    project.configure('bot = "tests.shop_factory:say"')
    assert await project.replies(None, "a") == [["a"]]


async def test_a_program_does_not_change_a_module_that_a_test_imported(project):
    project.write("memory.py", SHAPES["list"])
    project.write("chat.py", "import memory\nwhile True: print(memory.remember(input()))")
    project.configure('bot = "chat.py"')
    project.imported("memory")
    assert await project.replies(None, "a") == ["['a']"]


async def test_what_a_sleeping_thread_does_as_it_is_ended_is_undone_too(project):
    bot = """
        import threading, time
        ended = []
        def remind():
            try: time.sleep(99)
            finally: ended.append(1)
        def say(text): return threading.Thread(target=remind).start() or len(ended)
    """
    project.configure(bot=bot)
    assert await project.replies(None, "a") == [0]
    await asyncio.sleep(0.05)
    assert sys.modules["bot"].ended == []


async def test_an_orm_that_sets_itself_up_on_first_use_still_works(project):
    bot = """
        import sqlalchemy as sa
        from sqlalchemy import orm
        class Base(orm.DeclarativeBase): pass
        class Chat(Base):
            __tablename__, id = "chat", orm.mapped_column(sa.Integer, primary_key=True)
            lines = orm.relationship("Line", backref="chat")
        class Line(Base):
            __tablename__, id = "line", orm.mapped_column(sa.Integer, primary_key=True)
            chat_id = orm.mapped_column(sa.ForeignKey("chat.id"))
        Session = orm.sessionmaker(sa.create_engine("sqlite://"))
        with Session() as _s: Base.metadata.create_all(_s.get_bind())
        del _s
        def say(text):
            with Session.begin() as session:
                session.add(Line(chat=Chat()))
                return session.query(Line).count()
    """
    project.configure(bot=bot)
    assert await project.replies(None, "a", "b") == [1, 2]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%A, %B %d, %Y", "%d %b %Y", "%m/%d/%Y", "%d.%m.%Y", "%c"])
async def test_the_real_date_is_not_recorded_unless_the_file_has_it(project, spelling):
    project.configure(
        bot=f"import datetime\nTODAY = f'{{datetime.date.today():{spelling}}}'\ndef say(text): return TODAY"
    )
    assert "2025" in (await project.replies(None, "a"))[0]
    today = importlib.reload(sys.modules["bot"]).TODAY
    assert "would hold today's real date" in await project.refused(None, "a")
    assert await project.replies(None, "a", note=str(datetime.date.today())) == [today]


async def test_a_module_that_is_imported_lazily_is_fresh_and_on_the_clock(project):
    project.write("store.py", "said = []")
    bot = """
        lazy from store import said
        lazy from time import monotonic, sleep
        def say(text):
            began = monotonic()
            said.append(text), sleep(3600)
            return [len(said), monotonic() - began]
    """
    project.configure(bot=bot)
    assert await project.replies(None, "a") == [[1, 3600]]
