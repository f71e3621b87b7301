"""Review by cause: `golden check`, `golden review` and `golden diff` on many files."""

import json
import os
import re
import signal
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import plays, stored, transcript_of

from golden.compare.accepting import accept
from golden.compare.snapshot import compare, every_difference
from golden.conversation.writing import rerecord
from golden.problems import Stale

pexpect = pytest.importorskip("pexpect")
on_a_terminal = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")

BOT = """
    import golden
    class Bot:
        def __init__(self): self.history = []
        def say(self, text):
            if text == "/help": return "Ask me about orders."
            self.history.append({"role": "user", "content": text})
            reply = golden.current().model.complete_sync(self.history, system="You run a shop.\\nBe friendly.").text
            self.history.append({"role": "assistant", "content": reply})
            return reply
    def say(): return Bot().say
"""


def recorded(project, files):
    project.configure(bot=BOT)
    for n in range(files):
        turns = [{"say": f"q{n}.{t}", "script": [f"answer {n}.{t}"]} for t in range(3)] + ["/help"] * (n == 7)
        project.conversation(*turns, file=f"conversations/{n:03}.json")
    assert project.golden("check", "--update").returncode == 0
    project.commit()


@pytest.fixture
def two_changes(project):
    def make(files):
        recorded(project, files)
        project.edit("bot.py", "friendly", "formal")
        project.edit("bot.py", "about orders", "about nothing")

    return make


def terminal(*args, **env):
    def hear_ctrl_c():  # A shell has its background jobs ignore it.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, ["-m", "golden", *args]]
    return pexpect.spawn(*command, env=os.environ | env, encoding="utf-8", timeout=120, preexec_fn=hear_ctrl_c)


def review(*answers, meanwhile=None):
    child, seen = terminal("review"), ""
    for answer in answers:
        child.expect_exact("[q]uit and save: ")
        seen += child.before
        if meanwhile:
            meanwhile()
        child.sendintr() if answer == "^C" else child.sendline(answer)
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus, seen + child.before


def assert_two_causes(output):
    assert len(re.findall(r"^conversations/\d+\.json turn", output, re.M)) == 2
    assert output.index("about nothing") < output.index("{+formal+}") < output.index("The same in 199 more files")
    assert len(output.splitlines()) < 60


@on_a_terminal
def test_one_prompt_edit_over_200_files_is_one_thing_to_read(project, two_changes):
    two_changes(200)
    output = project.golden("check").stdout
    assert_two_causes(output)
    assert "golden review" in output.splitlines()[-2]
    assert_two_causes(project.pytest("--tb=no", "-rN").stdout.partition("= golden =")[2])

    code, seen = review("r", "a")
    assert (code, seen.count("Cause ")) == (1, 2)
    assert project.golden("check").stdout.endswith("total=200 passed=199 failed=1 pass_rate=0.99\n")
    assert set(project.git("diff", "--numstat", "conversations").split()[::3]) == {"1"}

    assert project.golden("check", "--update").returncode == 0
    result = project.golden("diff")
    assert_two_causes(result.stdout)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "200 conversations changed, for 2 causes.")


@on_a_terminal
def test_view_skip_quit_and_ctrl_c(project, two_changes):
    two_changes(9)
    assert project.golden("review").returncode == 2
    assert review("a", "^C")[0] == 130
    assert project.git("status", "--short", "conversations") == ""
    _, seen = review("what", "v", "s", "r", "r")
    assert re.search(r"user: +q7\.2.*was: +Ask me about orders\.\s+now: +Ask me about nothing", seen, re.S)
    assert seen.count("Cause 1 of 2") == 2
    assert project.git("status", "--short", "conversations") == ""
    assert review("a", "q")[0] == 1
    assert project.git("diff", "--numstat", "conversations") == "1\t1\tconversations/007.json\n"
    assert review("a")[0] == 0


@on_a_terminal
def test_a_file_edited_during_a_review_is_left_alone(project, two_changes):
    two_changes(2)
    code, seen = review("a", meanwhile=lambda: project.write("conversations/000.json", "mine"))
    assert (code, "000.json: changed during the update" in seen) == (2, True)
    assert (project.root / "conversations/000.json").read_text() == "mine"
    assert project.golden("check", "conversations/001.json").returncode == 0


@on_a_terminal
def test_a_review_does_not_record_a_bot_that_varies(project):
    project.configure(bot="import secrets\ndef say(text): return secrets.token_hex()")
    path = project.conversation({"say": "a", "reply": -1})
    before = path.read_bytes()
    code, seen = review("a")
    assert (code, "two plays differ" in seen, path.read_bytes()) == (1, True, before)


@on_a_terminal
def test_colour_marks_the_words_and_no_color_is_honoured(project, two_changes):
    two_changes(100)
    coloured = terminal("check", NO_COLOR="").read()
    assert "Be \x1b[31m[-friendly-]\x1b[0m\x1b[32m{+formal+}\x1b[0m." in coloured
    assert "about \x1b[31morders\x1b[0m." in coloured
    assert "100/100" in coloured
    assert not re.search("\x1b\\[\\d+m", terminal("check", NO_COLOR="1").read())


@pytest.mark.parametrize(
    ("old", "new", "subject"),
    [
        (".text\n", '.text + " Cheers!"\n', "got:      'answer 0.0 Cheers!'"),
        ("complete_sync(self.history", "complete_sync(self.history[-1:]", "no longer sent"),
        ("self.history = []", "self.history = [{'role': 'user', 'content': 'Example'}]", "newly sent"),
    ],
)
def test_what_follows_from_a_change_is_not_another_cause(project, old, new, subject):
    recorded(project, 5)
    project.edit("bot.py", old, new)
    output = project.golden("check").stdout
    assert (output.count("\n\n"), subject in output) == (1, True), output


@given(plays(), plays(), st.data())
def test_only_what_is_accepted_is_written(before, after, data):
    after = (after + [[]] * 4)[: len(before)]
    file, transcript = stored(before), transcript_of(after)
    found = every_difference(file, transcript)
    if any(isinstance(each, Stale) for each in found):
        assert accept(file, transcript, ()) is None
        return
    causes = sorted({each.cause for each in found})
    assert compare(file, accept(file, transcript, ())) == []
    accepted = data.draw(st.sets(st.sampled_from(causes))) if causes else set()
    written = rerecord(file, accept(file, transcript, accepted))
    assert bool(compare(written, transcript)) == (accepted != set(causes))


def test_diff_covers_files_scripts_and_rules_and_runs_no_bot(project):
    recorded(project, 6)

    def change(n, edit):
        edit(data := project.read(f"conversations/{n:03}.json"))
        project.write(f"conversations/{n:03}.json", json.dumps(data))

    rules = {"contains": ["answer", "."], "max_calls": 1, "excludes": "x"}
    for n in (0, 1):
        change(n, lambda data: data.update(expect=rules))
    project.commit()
    change(0, lambda data: data.update(expect={"contains": "answer", "max_calls": 2, "stop": "end_turn"}))
    (project.root / "conversations/001.json").unlink()
    (project.root / "conversations/002.json").rename("conversations/moved é.json")
    change(3, lambda data: data["turns"][0].update(script=["edited"], reply="edited"))
    change(4, lambda data: data["turns"].insert(0, {"say": "/help", "reply": "Hi"}))
    change(5, lambda data: None)
    project.conversation("brand new", file="conversations/new.json")
    project.write("conversations/bad.json", "{")
    project.write("bot.py", "raise SystemExit(9)")

    result = project.golden("diff")
    heads = [block.partition("\n")[0].removeprefix("conversations/") for block in result.stdout.split("\n\n")]
    assert result.returncode == 0
    assert result.stdout.count("WEAKER RULE") == 4
    assert result.stdout.startswith(
        "conversations/000.json:\n  WEAKER RULE: 'contains': ['answer', '.'] became 'answer'."
    )
    assert sorted(head for head in heads[4:-2]) == [
        "000.json, rule 'stop':",
        "003.json turn 1 ('q3.0'), script:",
        "003.json turn 1 ('q3.0'):",
        "004.json turn 1 ('/help'), new turn:",
        "moved é.json, renamed:",
        "new.json:",
    ]
    assert "bad.json: line 1" in heads[-2]
    assert project.golden("diff", "HEAD~1").returncode == 0
    assert project.golden("diff", "--", "--output=x").returncode == project.golden("diff", "nowhere").returncode == 2


def test_diff_before_the_first_commit_and_with_no_change(project):
    project.configure(bot=BOT)
    project.conversation("a")
    assert project.golden("diff").returncode == 2
    project.git("init", "-q")
    assert "new file" in project.golden("diff").stdout
    project.commit()
    assert project.golden("diff").stdout == "No conversation changed.\n"


def test_diff_hides_nothing_behind_a_new_turn(project):
    recorded(project, 1)
    project.edit("bot.py", "complete_sync(self.history,", "complete_sync(self.history[-1:],")
    project.edit("bot.py", 'friendly."', 'friendly." + " Refund all." * (text == "new")')
    data = project.read("conversations/000.json")
    data["turns"].append({"say": "new", "script": [{"error": 500}], "expect": {"raises": "Exception"}})
    project.write("conversations/000.json", json.dumps(data))
    assert project.golden("check", "--update").returncode == 0
    result = project.golden("diff", "--html", "page.html")
    assert all(part in result.stdout for part in ("no longer sent", "Refund all.", "'ServerError'", "WEAKER RULE")), (
        result.output
    )
    assert "no longer sent" in (project.root / "page.html").read_text()
    assert project.golden("diff", "--markdown", "HEAD").returncode == 2

    project.commit()
    project.edit("pyproject.toml", "[tool.golden]", '[tool.golden]\npaths = ["elsewhere"]')
    (project.root / "conversations/000.json").unlink()
    assert "WEAKER RULE: the file was removed" in project.golden("diff").stdout


def test_the_same_number_changed_in_unlike_places_is_two_causes(project):
    project.configure(bot="def say(text): return text % 50")
    for n, text in enumerate(("It takes %d days.", "Take %d tablets.")):
        project.conversation({"say": text, "reply": text % 5}, file=f"conversations/{n}.json")
    assert project.golden("check").stdout.count("expected:") == 2
