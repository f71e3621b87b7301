"""Seven one-line changes to the example support bot, each caught with no test code."""

import os
import shutil

import pytest
from conftest import ROOT

CHANGES = {
    "a word of the prompt": ("friendly", "formal", "system text"),
    "the session's length": ("30 * 60", "60 * 60", "turn 4 ('Hello again'), request 1:\n  newly sent"),
    "a tool's description": ("Look up an order.", "Find an order.", "tool 'lookup_order':\n  description: 'Look up"),
    "the temperature": (
        "temperature=0.2",
        "temperature=0.9",
        "setting 'temperature':\n  expected: 0.2\n  got:      0.9",
    ),
    "a tool's result": ("due Friday", "due Monday", "request 2, result of lookup_order"),
    "the help text": ("Ask me about", "Ask about", "turn 2 ('/help')"),
    "retries off": ("max_retries=2", "max_retries=0", "Sorry, I'm having trouble"),
}


@pytest.fixture
def edit(project):
    shutil.copytree(ROOT / "conversations/_prompts", project.root / "conversations/_prompts")
    shutil.copy(ROOT / "conversations/support/order.json", project.root / "conversations")
    shutil.copy(ROOT / "conversations/support/bot.py", project.root)
    project.configure('bots = {support = "bot:Support.say"}')
    bot = project.root / "bot.py"
    return lambda old, new: bot.write_text(bot.read_text().replace(old, new))


@pytest.mark.parametrize("change", CHANGES)
def test_the_change_is_caught(project, edit, change):
    old, new, message = CHANGES[change]
    edit(old, new)
    result = project.golden("check")
    assert result.returncode == 1
    assert message in result.stdout
    assert change == "retries off" or result.stdout.count("order.json turn") == 1


def test_a_word_of_the_prompt_is_one_line_of_a_short_file(project, edit):
    project.commit()
    assert project.golden("check").returncode == 0
    edit("friendly", "formal")
    assert project.golden("check", "--update").returncode == 0
    assert project.git("diff", "--numstat", "--diff-filter=M", "conversations").startswith(
        "1\t1\tconversations/_prompts/"
    )
    assert not project.git("diff", "conversations/order.json")
    assert len((project.root / "conversations/order.json").read_text().splitlines()) <= 50


def test_an_edit_that_keeps_the_sources_size_and_second_is_seen(project):
    project.configure(bot="def say(text): return 'a'")
    project.conversation({"say": "x", "reply": "a"})
    bot = project.root / "bot.py"
    soon = bot.stat().st_mtime + 60
    for word, code in (("a", 0), ("b", 1)):
        bot.write_text(f"def say(text): return '{word}'")
        os.utime(bot, (soon, soon))
        assert project.golden("check", PYTHONDONTWRITEBYTECODE="").returncode == code
