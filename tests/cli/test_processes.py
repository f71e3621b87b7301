"""`-j`: several processes give the report and the bytes that one gives."""

import os
import shutil
import signal
import subprocess
import sys
from collections import Counter

import pytest

BOT = """
    import golden, os, sqlite3
    PROMPT = "\\n".join(f"Rule {n}: be kind about subject {n}." for n in range(9))
    database = sqlite3.connect(os.environ["DATABASE"], check_same_thread=False)
    database.execute("create table said (text)")
    def say(text):
        print(f"{os.getpid()}\\n", end="")
        if text == "die":
            os._exit(3)
        database.execute("insert into said values (?)", [text])
        database.commit()
        answer = golden.current().model.complete_sync([{"role": "user", "content": text}], system=PROMPT)
        return f"{answer.text} {database.execute('select count(*) from said').fetchone()[0]}"
"""


@pytest.fixture
def suite(project):
    project.configure('env = {DATABASE = "{tmp}/shop.db"}', BOT)
    for n in range(24):
        rules = {"expect": {"contains": "Hi"}} if n % 5 else {}
        project.conversation({"say": f"a{n}", "script": ["Hi"], **rules}, file=f"conversations/{n:02}.json")
    return project


def files_of(project):
    return {path: path.read_bytes() for path in (project.root / "conversations").rglob("*.json")}


def processes(result):
    return len(set(result.stderr.splitlines()))


def test_an_update_writes_the_same_bytes_and_report(suite):
    shutil.copytree("conversations", "before")
    one, written = suite.golden("check", "--update", "-j", "1"), files_of(suite)
    shutil.rmtree("conversations")
    shutil.copytree("before", "conversations")
    three = suite.golden("check", "--update", "-j", "3")
    assert (three.returncode, three.stdout, files_of(suite)) == (0, one.stdout, written)
    assert (processes(one), processes(three)) == (1, 3)


def test_failures_and_bad_files_give_the_same_reports(suite):
    suite.golden("check", "--update")
    suite.edit("bot.py", "kind", "brief")
    suite.write("conversations/07.json", "{")
    reports = []
    for count in "13":
        result = suite.golden("check", "-j", count, "--json", "a.json", "--html", "a.html", "--markdown", "a.md")
        reports.append(
            [
                result.returncode,
                result.stdout,
                *((suite.root / f"a.{end}").read_text() for end in ("json", "html", "md")),
            ]
        )
    assert reports[0] == reports[1] and reports[0][0] == 2 and "total=24 passed=0" in reports[0][1]


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="it needs two cores")
def test_the_cores_are_used_unless_the_suite_is_small_or_reaches_something_real(suite):
    assert processes(suite.golden("check")) == 2
    assert processes(suite.golden("check", "-k", "1")) == 1
    suite.edit("pyproject.toml", "env =", 'allow_writes = ["exports/*"]\nenv =')
    assert processes(suite.golden("check")) == 1


def test_long_files_are_shared_evenly_wherever_they_stand(suite):
    for n in range(0, 24, 2):
        suite.conversation(*[{"say": "a", "script": ["Hi"]}] * 10, file=f"conversations/{n:02}.json")
    turns_of_each = Counter(suite.golden("check", "-j", "2").stderr.splitlines())
    assert list(turns_of_each.values()) == [66, 66]


def test_a_process_that_dies_is_never_a_pass(suite):
    suite.conversation("die", file="conversations/05.json")
    result = suite.golden("check", "--update", "-j", "2")
    assert result.returncode == 2 and "run again with -j 1" in result.stderr


def test_a_probe_finds_and_saves_the_same(project):
    project.examples()
    found = []
    for count in "12":
        result = project.golden("probe", "conversations/_ferry", "-j", count, "--save", "conversations/found")
        found.append((result.returncode, result.stdout, files_of(project)))
        shutil.rmtree("conversations/found")
    assert found[0] == found[1] and "BUG repeated-action" in found[0][1]


@pytest.mark.skipif(sys.platform != "linux", reason="it sends signals")
def test_workers_end_and_clear_up_when_the_command_is_killed(suite):
    suite.edit("bot.py", "    if text ==", "    sum(range(2 * 10**6))\n    if text ==")
    (scratch := suite.root / "scratch").mkdir()
    command = [sys.executable, "-m", "golden", "check", "-j", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=os.environ | {"TMPDIR": str(scratch)}) as running:
        running.stderr.readline()
        running.send_signal(signal.SIGKILL)
        assert b"Traceback" not in running.stderr.read()  # This ends when the last worker does.
    assert not list(scratch.iterdir())
