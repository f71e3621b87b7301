"""A play changes no real file. Each test's project lies in the temporary folder, as do the files that it guards."""

import contextlib
import gc
import logging
import logging.handlers
import os
import re
import shelve
import shutil
import tempfile
from pathlib import Path

import pytest

from golden import check

pytestmark = pytest.mark.anyio


def through_a_link(make_link):
    with tempfile.TemporaryDirectory() as folder:
        make_link(os.path.abspath("data/real.txt"), link := f"{folder}/link")
        Path(link).write_text("changed")


def from_a_descriptor():
    os.unlink("real.txt", dir_fd=os.open("data", os.O_RDONLY))


def by_replacing():
    with tempfile.NamedTemporaryFile(delete=False) as new:
        shutil.move(new.name, "data/real.txt")


CHANGES = {
    "write": lambda: Path("data/real.txt").write_text("changed"),
    "append": lambda: Path("data/real.txt").open("a").close(),
    "update": lambda: Path("data/real.txt").open("r+b").close(),
    "create": lambda: Path("data/new.txt").touch(),
    "bytes and dots": lambda: os.open(f"{tempfile.gettempdir()}/../{os.getcwd()}/data/real.txt".encode(), os.O_WRONLY),
    "truncate": lambda: os.truncate("data/real.txt", 0),
    "delete": lambda: os.remove("data/real.txt"),
    "delete from a descriptor": from_a_descriptor,
    "delete a tree": lambda: shutil.rmtree("data"),
    "rename": lambda: os.rename("data/real.txt", "data/other.txt"),
    "move away": lambda: shutil.move("data/real.txt", tempfile.mkdtemp()),
    "replace": by_replacing,
    "copy over": lambda: shutil.copy(__file__, "data/real.txt"),
    "copy a path over": lambda: Path(__file__).copy("data/real.txt"),
    "move a path away": lambda: Path("data/real.txt").move_into(tempfile.mkdtemp()),
    "new folder": lambda: os.makedirs("data/a/b"),
    "permissions": lambda: os.chmod("data/real.txt", 0o600),
    "times": lambda: os.utime("data/real.txt", (1, 1)),
    "new link": lambda: os.symlink("real.txt", "data/link"),
    "through a symbolic link": lambda: through_a_link(os.symlink),
    "through a hard link": lambda: through_a_link(os.link),
    "readline": lambda: pytest.importorskip("readline").write_history_file("data/real.txt"),
    "readline, appending": lambda: pytest.importorskip("readline").append_history_file(1, "data/real.txt"),
    "shelve": lambda: shelve.open("data/shelf").close(),
}


def listing(folder):
    files = sorted(folder.rglob("*"))
    return [(path, path.stat().st_mode, path.stat().st_mtime, path.is_file() and path.read_bytes()) for path in files]


@pytest.mark.parametrize("change", CHANGES)
async def test_a_change_is_refused_before_it_is_made_and_fails_though_swallowed(project, change):
    def say(text):
        with contextlib.suppress(Exception):
            CHANGES[change]()

    project.configure()
    folder = project.write("data/real.txt", "precious").parent
    before = listing(folder)
    assert "the bot tried to change data" in await project.refused(say, "a")
    assert listing(folder) == before


@pytest.mark.parametrize("name", ["dbm.gnu", "dbm.ndbm"])
async def test_the_native_kinds_of_dbm_are_guarded(project, name):
    dbm = pytest.importorskip(name, exc_type=ImportError)
    project.configure()
    assert "tried to change shelf" in await project.refused(lambda text: dbm.open("shelf", "c").close(), "a")
    assert not list(project.root.glob("shelf*"))


async def test_the_folder_above_the_project_cannot_be_moved(project, tmp_path):
    project.root = tmp_path / "above" / "shop"
    project.configure()
    assert "tried to change" in await project.refused(lambda text: os.rename("above", "moved"), "a")


async def test_both_remedies_work_when_pasted(project):
    bot = "import os, pathlib\ndef say(text): return pathlib.Path(os.getenv('FILE', 'chat [1].json')).write_text(text)"
    project.configure(bot=bot)
    real = project.write("chat [1].json", "precious")
    value, entry = re.search(
        r'to ("\{tmp\}.*?").* add (.*) to `allow_writes`', await project.refused(None, "a")
    ).groups()
    project.configure(f"env = {{FILE = {value}}}", bot)
    await project.record(None, "a")
    assert real.read_text() == "precious"
    project.configure(f"allow_writes = [{entry}]", bot)
    await project.record(None, "a")
    assert real.read_text() == "a"


@pytest.mark.parametrize("entry", ["out/exports/*", "out/exports", "./out/*/*.csv"])
async def test_allow_writes_covers_its_folders_and_nothing_beside_them(project, entry):
    def say(name):
        os.makedirs("out/exports", exist_ok=True)
        return Path(name).write_text("a")

    project.configure(f'allow_writes = ["{entry}"]')
    await project.record(say, "out/exports/a.csv")
    assert "tried to change" in await project.refused(say, "out/exports.csv")


async def test_the_temporary_folder_caches_logs_and_devices_need_no_setting(project, tmp_path_factory, monkeypatch):
    def say(text):
        os.makedirs("conversations", exist_ok=True)
        os.makedirs("logs", exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "deep").mkdir()
            for path in (
                outside / "file",
                f"{folder}/deep/file",
                "logs/bot.log",
                "cache/file",
                os.devnull,
                "/dev/stdout",
            ):
                with open(path, "a") as stream:
                    stream.write("x")
        with contextlib.closing(
            logging.handlers.RotatingFileHandler("audit.txt", maxBytes=1, backupCount=1)
        ) as handler:
            for _ in range(2):
                handler.emit(logging.makeLogRecord({"msg": "logged"}))

    project.configure()
    outside = tmp_path_factory.mktemp("outside")
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.write("cache/file", "").parent))
    await project.record(say, "a")
    assert (outside / "file").read_text() == "xx"
    assert (project.root / "audit.txt").read_text() == "logged\n" * 4


@pytest.mark.parametrize(
    "handler", ["RotatingFileHandler('bot.log', 'a', 1, 1)", "TimedRotatingFileHandler('bot.log', 'D', 1, 1)"]
)
async def test_a_log_is_not_rotated_so_its_archives_stay(project, handler):
    bot = f"""
        import logging.handlers
        def say(text):
            handler = logging.handlers.{handler}
            handler.emit(logging.makeLogRecord({{}})), handler.doRollover(), handler.close()
    """
    project.configure(bot=bot)
    archives = [project.write(name, "old") for name in ("bot.log.1", "bot.log.2020-01-01")]
    await project.record(None, "a")
    assert [path.read_text() for path in archives] == ["old", "old"]
    assert "tried to change bot.log," in await project.refused(lambda text: os.remove("bot.log"), "a")


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("how", ["def __del__(self): save()", "def __post_init__(self): weakref.finalize(self, save)"])
async def test_a_finalizer_that_runs_after_the_play_cannot_save(project, how):
    bot = f"""
        import dataclasses, pathlib, weakref
        def save(): pathlib.Path("history.json").write_text("[]")
        @dataclasses.dataclass(eq=False)
        class Memory:
            {how}
        def say(text):
            memory = Memory()
            memory.cycle = memory
    """
    project.configure(bot=bot)
    real = project.write("history.json", "precious")
    await project.record(None, "a")
    gc.collect()
    assert real.read_text() == "precious"


async def test_work_handed_to_a_thread_that_is_older_than_the_play_is_still_guarded(project):
    bot = """
        import pathlib, queue, threading, time
        jobs = queue.Queue()
        def save(text):
            time.sleep(0.2)
            try: pathlib.Path("history.json").write_text(text)
            except PermissionError: pass
        worker = threading.Thread(target=lambda: save(jobs.get()))
        worker.start()
        def say(text): jobs.put(text)
    """
    project.configure(bot=bot)
    real, worker = project.write("history.json", "precious"), project.imported("bot").worker
    assert "tried to change history.json" in await project.refused(None, "a")
    worker.join()
    assert real.read_text() == "precious"


async def test_the_remedy_for_a_temporary_file_in_the_project_is_a_pattern(project):
    project.configure()
    assert "add 'tmp*.json' to" in await project.refused(lambda text: tempfile.mkstemp(".json", dir="."), "a")


def test_the_users_home_is_guarded_and_its_cache_is_not(project, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    project.configure(bot="import pathlib\ndef say(text): return (pathlib.Path.home() / text).mkdir(parents=True)")
    project.conversation(".cache/shop", ".shop")
    result = project.golden("check", "--update", HOME=str(home), XDG_CACHE_HOME="")
    assert f"tried to change {home}/.shop," in result.stdout
    assert [path.name for path in home.iterdir()] == [".cache"]


async def test_a_handler_of_the_bots_own_may_write_its_log(project):
    class Audit(logging.Handler):
        def emit(self, record):
            Path("audit.jsonl").write_text(record.msg)

    project.configure()
    await project.record(lambda text: Audit().handle(logging.makeLogRecord({"msg": text})) and None, "logged")
    assert Path("audit.jsonl").read_text() == "logged"


async def test_the_test_around_a_play_may_write(project):
    project.configure(bot="def say(text): return text")
    await project.record(None, "a")
    assert project.write("after.txt", "mine").read_text() == "mine"


@pytest.mark.parametrize(("mode", "heard"), [("a", "''"), ("r+", "file.read()")])
async def test_a_file_that_was_opened_before_the_play_is_not_changed_either(project, mode, heard):
    real = project.write("history.txt", "precious")
    bot = f"file = open('history.txt', '{mode}')\ndef say(text): return [{heard}, text == 'write' and file.write(text)]"
    project.configure(bot=bot)
    file = project.imported("bot").file
    assert await project.replies(None, "read") == [["precious" * (mode == "r+"), False]]
    assert "history.txt, a real file that was opened before the play" in await project.refused(None, "write")
    assert real.read_text() == "precious"
    with file:
        file.seek(0, os.SEEK_END)
        file.write(", says the test")
    assert real.read_text() == "precious, says the test"


async def test_each_play_finds_tmp_as_the_import_left_it_whatever_was_done_to_it(project):
    bot = """
        import os, pathlib, shutil
        TMP = pathlib.Path(os.environ["TMP_FOLDER"])
        for name in ("edited", "deleted", "folder/inner", "becomes-a-folder"):
            (TMP / name).parent.mkdir(exist_ok=True)
            (TMP / name).write_text("old")
        def say(text):
            found = {str(path.relative_to(TMP)): path.is_file() and path.read_text() for path in sorted(TMP.rglob("*"))}
            (TMP / "edited").write_text("new")
            (TMP / "deleted").unlink()
            shutil.rmtree(TMP / "folder")
            (TMP / "folder").symlink_to(os.getcwd())
            (TMP / "becomes-a-folder").unlink()
            (TMP / "becomes-a-folder/deep").mkdir(parents=True)
            return found
    """
    project.configure('env = {TMP_FOLDER = "{tmp}"}', bot)
    files = dict.fromkeys(("becomes-a-folder", "deleted", "edited", "folder/inner"), "old")
    assert await project.replies(None, "a") == [files | {"folder": False}]
    assert await check(project.path) == []


SEEDED = """
    import contextlib, pathlib
    def keep_seed(path):
        with contextlib.suppress(OSError):
            pathlib.Path(path).write_text("seed")
"""


def check_with_a_library(project, at_import, at_turn="None"):
    project.write("site-packages/seeded/__init__.py", SEEDED)
    project.write("site-packages/seeded/parts/setup.py", f"from seeded import keep_seed\n{at_import}")
    project.configure(bot=f"from seeded.parts.setup import keep_seed\ndef say(text): return {at_turn}")
    project.conversation("a")
    result = project.golden("check", "--update", PYTHONPATH="site-packages")
    assert not list(project.root.rglob("seed.txt"))
    return result


def test_a_library_that_writes_to_its_own_folder_on_its_first_import_is_refused_quietly(project):
    result = check_with_a_library(project, "keep_seed('site-packages/seeded/seed.txt')")
    assert result.returncode == 0, result.output


@pytest.mark.parametrize(
    ("at_import", "at_turn"),
    [
        ("keep_seed('seed.txt')", "None"),
        ("keep_seed('site-packages/seed.txt')", "None"),
        ("", "keep_seed('site-packages/seeded/seed.txt')"),
    ],
)
def test_any_other_write_by_a_library_fails(project, at_import, at_turn):
    assert "the bot tried to change" in check_with_a_library(project, at_import, at_turn).output


def test_a_library_that_cannot_do_without_its_write_is_told_the_remedy(project):
    result = check_with_a_library(project, "open('site-packages/seeded/seed.txt', 'w')")
    assert result.returncode != 0
    assert "`allow_writes`" in result.output
    assert "seeded/seed.txt" in result.output
