"""The `golden` command."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

ECHO = "def say(text): return text"


def test_exit_codes_and_the_tally(project):
    project.configure(bot="def say(text):\n    print('noise')\n    return text")
    project.conversation({"say": "a", "reply": "a"}, file="conversations/typed.json")
    result = project.golden("check")
    assert result.returncode == 0
    assert result.stdout.splitlines() == [
        "1 file typed by hand had only the keys present compared. An update records the rest.",
        "total=1 passed=1 failed=0 pass_rate=1.0",
    ]
    project.conversation({"say": "a", "reply": "b"}, file="conversations/it's stale.json")
    result = project.golden("check")
    assert result.returncode == 1
    assert result.stdout.endswith(
        "re-record: golden check --update 'conversations/it'\"'\"'s stale.json'\ntotal=2 passed=1 failed=1 pass_rate=0.5\n"
    )
    result = project.golden("check", "--update")
    assert (result.returncode, "was: 'b'\n  now: 'a'" in result.stdout) == (0, True)
    assert project.golden("check").stdout == "total=2 passed=2 failed=0 pass_rate=1.0\n"


def test_bad_files_get_a_message_each_and_the_others_are_still_checked(project):
    project.configure(bot=ECHO)
    bad = {
        "typo": '{"turns": [{"say": "a", "replay": "a"}]}',
        "duplicate": '{"turns": [{"say": "a", "say": "b"}]}',
        "conflict": '{\n<<<<<<< HEAD\n"turns": []\n=======\n>>>>>>> other\n}',
        "nested": "[" * 100_000,
        "empty": '{"turns": []}',
    }
    for name, text in bad.items():
        project.write(f"conversations/{name}.json", text)
    project.conversation({"say": "a", "reply": "b"}, file="conversations/stale.json")
    project.conversation({"say": "a", "reply": "a"}, file="conversations/z.json")
    result = project.golden("check")
    assert result.returncode == 2
    assert all(f"{name}.json: " in result.stdout for name in bad)
    assert "stale.json turn 1" in result.stdout
    assert "total=7 passed=1 failed=6" in result.stdout
    assert "Traceback" not in result.output


@pytest.mark.parametrize("args", [["empty"], ["mispelt"], ["conversations", "mispelt"], ["-k", "nothing"], ["--nope"]])
def test_nothing_checked_is_never_a_pass(project, args):
    project.configure(bot=ECHO)
    project.conversation({"say": "a", "reply": "a"})
    (project.root / "empty").mkdir()
    result = project.golden("check", *args)
    assert (result.returncode, "Traceback" in result.output) == (2, False)


def test_an_update_with_k_leaves_every_other_file_alone(project):
    project.configure(bot=ECHO)
    names = {"refund": "", "other": "A Refund by post", "hours": ""}
    paths = [project.conversation("a", file=f"conversations/{file}.json", name=name) for file, name in names.items()]
    assert project.golden("check", "--update", "-k", "refund").returncode == 0
    assert [b"reply" in path.read_bytes() for path in paths] == [True, True, False]
    assert len(os.listdir(paths[0].parent)) == 3


def test_a_change_that_many_files_share_is_shown_once_after_the_rare_one(project):
    project.configure(bot="def say(text): return f'Dear {text}, thank you.'")
    for n in range(30):
        project.conversation({"say": f"n{n}", "reply": f"Dear n{n}, thanks."}, file=f"conversations/{n:02}.json")
    project.conversation({"say": "z", "reply": "Go away."}, file="conversations/z.json")
    output = project.golden("check").stdout
    assert output.startswith(os.path.join("conversations", "z.json"))
    assert output.count("expected:") == 2
    assert "The same in 29 more files" in output


def test_the_json_report(project):
    project.configure(bot=ECHO)
    project.conversation({"say": "a", "reply": "a"}, file="conversations/a.json")
    project.conversation({"say": "a", "reply": "b"}, file="conversations/b.json")
    project.write("conversations/c.json", "{")
    for _ in range(2):
        assert project.golden("check", "--json", "report.json").returncode == 2
    report = json.loads((project.root / "report.json").read_text())
    assert report == json.loads(project.golden("check", "--json").stdout)
    good, stale, bad = report.pop("conversations")
    assert report == {"total": 3, "passed": 1, "failed": 2, "pass_rate": 0.33, "not_checked": []}
    assert good.keys() >= {"path", "passed", "quality_ok", "sla_ok", "turns", "problems", "trace"}
    assert (stale["passed"], stale["quality_ok"], stale["sla_ok"], len(stale["problems"])) == (False, False, True, 1)
    assert (bad["passed"], len(bad["problems"])) == (False, 1)


@pytest.mark.parametrize("target", ["conversations/chat.json", "conversations/new.json", "bot.py"])
def test_a_report_is_never_written_over_or_among_the_users_files(project, target):
    project.configure(bot=ECHO)
    project.conversation({"say": "a", "reply": "a"})
    project.commit()
    assert project.golden("check", "--json", target).returncode == 2
    assert project.git("status", "--short") == ""


def test_text_stays_text_on_any_terminal(project):
    project.configure(bot="def say(text): raise ValueError(text)")
    project.conversation("\x1b[2J你好\u202e")
    result = project.golden("check", PYTHONIOENCODING="cp1252")
    assert result.returncode == 1
    assert result.stdout.count(r"\x1b[2J\u4f60\u597d\u202e") == 2


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_ctrl_c_stops_a_blocked_bot_and_loses_nothing(project):
    project.configure(
        'allow_writes = ["started"]',
        "import os, select\ndef say(text):\n    os.mkdir('started')\n    select.select([], [], [])",
    )
    path = project.conversation("a")
    before = path.read_bytes()
    process = subprocess.Popen(
        [sys.executable, "-m", "golden", "check", "--update"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (project.root / "started").exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=20)[1]
    assert (process.returncode, path.read_bytes()) == (130, before)


@pytest.mark.parametrize("calls", [0, 1, 2])
def test_init_then_update_works_however_many_calls_the_bot_makes(project, calls):
    project.write(
        "bot.py",
        f"import golden\ndef say(text): return [golden.current().model.complete_sync(text).text for _ in range({calls})]",
    )
    assert project.golden("init", "bot:say").returncode == 0
    assert project.golden("check").returncode == 1
    assert project.golden("check", "--update").returncode == 0
    assert project.golden("check").returncode == 0


def test_init_never_overwrites(project):
    project.write("bot.py", ECHO + "\nother = say")
    settings = project.write("pyproject.toml", b'# mine\r\n[project]\r\nname = "x"')
    first = project.write("conversations/hello.json", "mine")
    assert project.golden("init", "bot:typo").returncode == 2
    assert settings.read_bytes() == b'# mine\r\n[project]\r\nname = "x"'
    assert [project.golden("init", bot).returncode for bot in ("bot:say", "bot:say", "bot:other")] == [0, 0, 2]
    assert settings.read_bytes() == b'# mine\r\n[project]\r\nname = "x"\r\n\r\n[tool.golden]\r\nbot = "bot:say"\r\n'
    assert first.read_text() == "mine"
