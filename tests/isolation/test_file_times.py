"""A file that a play has written has the time of the play's clock."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.anyio

READERS = {
    "getmtime": os.path.getmtime,
    "getctime": os.path.getctime,
    "pathlib": lambda path: path.stat().st_mtime_ns / 1e9,
    "scandir": lambda path: max(entry.stat().st_mtime for entry in os.scandir(path.parent)),
}


@pytest.mark.parametrize("reader", READERS)
async def test_a_file_ages_on_the_fake_clock(reply, reader):
    def say(text):
        ages = []
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cache")
            for _ in range(2):
                Path(folder, "new").write_text(text)
                os.replace(Path(folder, "new"), path)
                time.sleep(3600)
                ages.append(time.time() - READERS[reader](path))
            subprocess.run([sys.executable, "-Sc", "import time; time.sleep(0.02); open('cache', 'w')"], cwd=folder)
            return [*ages, time.time() - READERS[reader](path)]

    assert await reply(say) == [3600, 3600, 0]


async def test_an_older_file_and_a_time_that_the_bot_sets_stay(project, reply):
    os.utime(old := project.write("old", ""), (7, 7))

    def say(text):
        with tempfile.TemporaryDirectory() as folder:
            return [os.path.getmtime(old), os.path.getmtime(shutil.copy2(old, folder))]

    assert await reply(say) == [7, 7]


async def test_a_write_to_an_open_file_a_rename_and_a_folder(project):
    bot = """
        import os, time
        def say(text):
            folder = os.environ["FOLDER"]
            ages = [time.time() - os.path.getmtime(folder)]
            with open(f"{folder}/a", "w", buffering=1) as file:
                time.sleep(1000), print(file=file), time.sleep(100)
                ages.append(time.time() - os.fstat(file.fileno()).st_mtime)
            os.replace(f"{folder}/a", f"{folder}/b")
            return [*ages, time.time() - os.path.getmtime(f"{folder}/b")]
    """
    project.configure('env = {FOLDER = "{tmp}"}', bot)
    assert await project.replies(None, "a") == [[0, 100, 100]]
