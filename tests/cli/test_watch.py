"""`golden check --watch`, as a process that is edited around."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

pytestmark = [pytest.mark.skipif(sys.platform != "linux", reason="it forks only on Linux"), pytest.mark.timeout(300)]


@contextmanager
def watching(project, *args):
    """Yield a function that waits for a round whose last line has some text, and returns that round's output."""
    command = [sys.executable, "-m", "golden", "check", "--watch", *args]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(project.root / ".venv/site-packages"), *sys.path])}
    # A suite that runs in the background has Ctrl-C ignored, which its children would inherit.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env) as running:
        signal.signal(signal.SIGINT, before)
        (deadline := threading.Timer(120, running.kill)).start()

        def verdict(wanted, last_line="total="):
            lines = []
            for line in running.stdout:
                lines.append(line)
                if line.startswith(last_line) and wanted in "".join(lines):
                    return "".join(lines)
                lines = [] if line.startswith("total=") else lines
            raise AssertionError("".join(lines))

        try:
            yield verdict
        finally:
            running.send_signal(signal.SIGINT)
            code = running.wait()
            deadline.cancel()
        assert code == 130


def library(project, source):
    project.write(".venv/site-packages/library.py", source)


def test_each_round_has_the_saved_code_files_and_settings(project):
    project.configure(
        'env = {NAME = "Ann"}', "import os, words\ndef say(text): return words.HELLO + os.environ['NAME']"
    )
    project.write("words.py", "HELLO = open('hello.txt').read()")
    project.write("hello.txt", "Hi ")
    project.conversation({"say": "a", "reply": "Hi Ann"})
    with watching(project, "--html", "report.html") as verdict:
        verdict("passed=1")
        project.write("hello.txt", "Yo ")
        verdict("'Yo Ann'")
        project.write("words.py", "HELLO = 'Hi '")
        verdict("passed=1")
        project.write("words.py", "HELLO = 'Ho '")
        verdict("'Ho Ann'")
        project.write("words.py", "HELLO = (")
        verdict("SyntaxError")
        project.write("words.py", "import os; os._exit(3)")
        verdict("ended early")
        project.write("words.py", "HELLO = 'Hi '")
        project.conversation({"say": "a", "reply": "Hi Ann"}, file="conversations/new/one.json")
        verdict("total=2 passed=2")
        os.rename("conversations/new", "conversations/_new")
        verdict("total=1 passed=1")
        project.edit("pyproject.toml", '"Ann"', "Ann")
        verdict("not valid TOML")
        project.edit("pyproject.toml", "Ann", '"Bob"')
        verdict("'Hi Bob'")


def test_a_library_stays_imported_and_keeps_none_of_the_projects_code(project):
    library(project, "import os\nPROCESS, MODE = os.getpid(), os.environ['MODE']")
    project.write(".venv/site-packages/plugins.py", "import words")
    project.write("words.py", "HELLO = 'one'")
    bot = "import os\nos.environ['MODE'] = 'set'\nimport library, plugins\n"
    project.configure(
        bot=bot + "def say(text): return [library.PROCESS == os.getpid(), library.MODE, plugins.words.HELLO]"
    )
    project.conversation({"say": "a", "reply": [True, "set", "one"]})
    with watching(project) as verdict:
        verdict("passed=1")
        for word in ("two", "three"):  # The first edit may come before the libraries have been imported ahead.
            project.write("words.py", f"HELLO = {word!r}")
            assert "false" in verdict(word)


def test_a_library_is_guarded_when_it_is_imported_ahead(project, dev_server):
    library(
        project, f"import socket\ntry: socket.create_connection(('127.0.0.1', {dev_server.port}))\nexcept OSError: pass"
    )
    project.configure(bot="import library\ndef say(text): return 'one'")
    project.conversation({"say": "a", "reply": "one"})
    with watching(project) as verdict:
        verdict("tried to reach")
        project.edit("bot.py", "one", "two")
        assert "tried to reach" in verdict("two")
    assert dev_server.connections == 0


def test_a_library_that_starts_a_thread_gets_a_fresh_process(project):
    library(
        project, "import threading\n(thread := threading.Thread(target=threading.Event().wait, daemon=True)).start()"
    )
    project.configure(bot="import library\ndef say(text): return f'one {library.thread.is_alive()}'")
    project.conversation({"say": "a", "reply": "one True"})
    with watching(project) as verdict:
        verdict("passed=1")
        project.edit("bot.py", "one", "two")
        verdict("two True")


def test_it_never_records(project):
    assert "--watch only checks" in project.golden("check", "--watch", "--update").stderr


def test_a_new_file_that_hides_a_library_is_what_the_bot_imports(project):
    library(project, "WORD = 'theirs'")
    project.configure(bot="import library\ndef say(text): return f'one {library.WORD}'")
    project.conversation({"say": "a", "reply": "one theirs"})
    with watching(project) as verdict:
        verdict("passed=1")
        project.edit("bot.py", "one", "two")
        verdict("two theirs")
        project.write("library.py", "WORD = 'ours'")
        verdict("two ours")


def test_it_says_when_it_stops_checking_for_a_file_that_changes_in_every_round(project):
    bot = "def say(text):\n    with open('notes.txt', 'a') as notes: notes.write(text)\n    return 'one'"
    project.configure('allow_writes = ["notes.txt"]', bot=bot)
    project.conversation({"say": "a", "reply": "one"})
    with watching(project) as verdict:
        verdict("notes.txt", last_line="Not checked again for")
        project.edit("bot.py", "one", "two")
        verdict("two")
