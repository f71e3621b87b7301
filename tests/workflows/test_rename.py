"""`golden rename`, and the remedies that `golden review` offers."""

import sys

import pytest
from order_suite import recorded_suite, run, snapshot

SETTINGS = """\
[tool.golden]
bot = "bot:say"  # A comment.
omit_args = ["look.key", "lookout.key"]

[tool.golden.tools]
look = "bot:look"  # Another.
lookout = "bot:lookout"

[[tool.golden.steps]]
when = "look"
tool = "look"
args = {key = 1}
"""


def conversation(tool="look", argument="key"):
    call = {"tool": tool, "args": {argument: 1, "other": {"key": "look"}}}
    turn = {"say": "look", "script": ["look", call, {"tools": [call, {"tool": "lookout", "args": {"key": 1}}]}]}
    turn |= {
        "stubs": {tool: {"returns": "look"}, "lookout": {"returns": 1}},
        "expect": {"tools": [tool, call], "contains": "look"},
    }
    return {"expect": {"tools": {"excludes": [call], "includes": [tool]}}, "turns": [turn]}


@pytest.fixture
def suite(project):
    project.write("pyproject.toml", SETTINGS.replace("\n", "\r\n").encode())
    for name in ("chat", "_parked"):
        data = conversation()
        project.conversation(*data.pop("turns"), file=f"conversations/{name}.json", **data)
    project.write("conversations/_data.json", '{"tool": "look"}')
    return project


@pytest.mark.parametrize(
    ("args", "names", "settings"),
    [
        (
            ("look", "find"),
            ("find", "key"),
            SETTINGS.replace('"look.', '"find.')
            .replace("\nlook =", "\nfind =")
            .replace('tool = "look"', 'tool = "find"'),
        ),
        (("look.key", "id"), ("look", "id"), SETTINGS.replace("look.key", "look.id").replace("{key", "{id")),
    ],
    ids=["a tool", "an argument"],
)
def test_only_names_are_renamed(suite, args, names, settings):
    assert "in 3 files" in run(suite, "rename", *args)
    assert str(suite.read()) == str(suite.read("conversations/_parked.json")) == str(conversation(*names))
    assert (suite.root / "pyproject.toml").read_bytes() == settings.replace("\n", "\r\n").encode()


@pytest.mark.parametrize(
    ("args", "error"),
    [
        (("lok", "find"), "Did you mean 'look'?"),
        (("look.nope", "id"), "nothing to rename"),
        (("look", "lookout"), "it has both"),
        (("look", "look"), "not a new name"),
    ],
)
def test_a_bad_rename_writes_nothing(suite, args, error):
    before = snapshot(suite)
    assert error in run(suite, "rename", *args, code=2)
    assert snapshot(suite) == before


def test_two_tools_are_never_merged(project):
    project.configure()
    project.conversation({"say": "a", "script": [{"tool": "pay"}, {"tool": "cancel"}]})
    assert "it has both" in run(project, "rename", "pay", "cancel", code=2)


def test_nothing_is_renamed_while_a_conversation_cannot_be_read(suite):
    suite.write("conversations/z.json", "{")
    before = snapshot(suite)
    assert "Nothing was renamed" in run(suite, "rename", "look", "find", code=2)
    assert snapshot(suite) == before


@pytest.mark.parametrize(
    ("old", "new", "remedy"),
    [
        ("AFTER = []", "AFTER = [TITLE]", "[[tool.golden.steps]]"),
        ("[GUARD]", "[]", "--prune"),
        ('"name": "track"', '"name": "trace"', "golden rename"),
    ],
)
def test_review_offers_the_remedy_and_then_records_its_cause(project, monkeypatch, old, new, remedy):
    pexpect = pytest.importorskip("pexpect")
    recorded_suite(project, 2, guard=True)
    project.edit("bot.py", old, new)
    for answer, code in (("r", 1), ("a", 0)):
        before = snapshot(project)
        review = pexpect.spawn(
            sys.executable, ["-Bm", "golden", "review"], cwd=project.root, encoding="utf-8", timeout=120
        )
        review.expect_exact("apply this remedy")
        assert remedy in review.before
        review.sendline(answer)
        assert review.expect_exact([pexpect.EOF, "Cause 1"]) == 0
        review.close()
        assert (review.exitstatus, snapshot(project) == before) == (code, answer == "r")
    run(project, "check")


def test_a_rule_that_keeps_a_tool_from_the_model_still_does(project):
    project.configure()
    rules = {"requests": {"excludes": ["delete_order", "delete_orders"]}}
    project.conversation({"say": "a", "script": [{"tool": "delete_order"}], "expect": rules})
    run(project, "rename", "delete_order", "remove_order")
    assert project.read()["turns"][0]["expect"]["requests"]["excludes"] == [
        "delete_order",
        "delete_orders",
        "remove_order",
    ]


def test_an_mcp_tools_omitted_argument_stays_omitted(project):
    project.configure('omit_args = ["mcp:login.pin"]\nprobe = {read_only = ["login", "logins"]}')
    project.conversation({"say": "a", "script": [{"tool": "login", "args": {"pin": 1}}]})
    run(project, "rename", "login", "sign_in")
    run(project, "rename", "sign_in.pin", "code")
    settings = (project.root / "pyproject.toml").read_text()
    assert '["mcp:sign_in.code"]' in settings and '["sign_in", "logins"]' in settings
