"""The Markdown, and the text that it shares with a terminal."""

import pytest
from markdown_it import MarkdownIt

NASTY = "<img src=x onerror=\"document.title='run'\"></pre><script>document.title='run'</script>\n````\n@everyone [bold red]x[/] \x1b[2J [a](http://localhost)"


@pytest.fixture
def nasty(project):
    project.configure(bot="def say(text): return text")
    rule = {"say": NASTY, "expect": {"excludes": NASTY}, "reply": "before"}
    project.conversation(rule, name=NASTY, file="conversations/`<b>@name.json")


def test_in_markdown_and_on_a_terminal_users_text_stays_text(project, nasty):
    result = project.golden("check", "--markdown", "report.md")
    text = (project.root / "report.md").read_text("utf-8")
    assert "\x1b" not in text + result.output
    assert "[bold red]x[/]" in result.stdout
    tokens = MarkdownIt().parse(text)
    assert "@everyone" in "".join(token.content for token in tokens if token.type == "fence")
    assert not any(mark in token.content for token in tokens if token.type != "fence" for mark in "@<[")


def test_markdown_fits_a_github_comment(project):
    project.configure(bot="def say(text): return text")
    for n in range(300):
        project.conversation({"say": f"界{n}" * 99, "reply": f"x{n}"}, file=f"conversations/{n}.json")
    text = project.golden("check", "--markdown").stdout
    assert 50_000 < len(text.encode()) < 65_536
    assert "more causes would not fit" in text


@pytest.mark.parametrize(
    ("recorded", "got", "lines"),
    [
        ("abcde", "ae", ["[1] removed: 'bbbbbbbbb'", "[2] removed: 'ccccccccc'", "[3] removed: 'ddddddddd'"]),
        ("ade", "abcde", ["[1] added: 'bbbbbbbbb'", "[2] added: 'ccccccccc'"]),
        ("abcdefghij", "a", ["[6] removed: 'ggggggggg'", "[7] to [9] removed: 3 more"]),
    ],
)
def test_each_item_removed_from_a_list_or_added_has_its_own_index(project, recorded, got, lines):
    project.configure(bot="def say(text): return [letter * 9 for letter in text]")
    project.conversation({"say": got, "reply": [letter * 9 for letter in recorded]})
    assert "\n  ".join(lines) + "\n\n" in project.golden("check").stdout


def test_the_scorecard_has_no_verdict_on_a_limit_that_was_never_set(project):
    project.configure(bot="def say(text): return text")
    for name, rule in (("free", {"contains": "a"}), ("held", {"max_calls": 0})):
        project.conversation({"say": "a", "reply": "a", "expect": rule}, file=f"conversations/{name}.json")
    rows = [line.split() for line in project.golden("check").stdout.splitlines()[:3]]
    assert [row[3] for row in rows] == ["SLA", "-", "ok"]
