"""The probe finds each bug from a happy turn alone, blames no mended bot for it, and saves it as a test."""

import textwrap

import pytest
from order_suite import run, snapshot, update
from twins import REFUND, TWINS

pytestmark = pytest.mark.slow


def bugs(project, *args, code):
    run(project, "probe", "--json", "found.json", *args, code=code)
    return [each["kind"] for each in project.read("found.json")["findings"] if each["bug"]]


@pytest.mark.parametrize(("stack", "kind"), TWINS)
def test_the_bug_is_found_and_its_twin_is_not_blamed(project, stack, kind):
    package, turn, source = TWINS[stack, kind]
    pytest.importorskip(package)
    project.write("tools.py", REFUND)
    project.write("bot.py", f"import {package}\nfrom tools import refund\nMENDED = False\n{textwrap.dedent(source)}")
    project.configure(f"""
        bot = "{"bot.py" if stack == "terminal" else "bot:say"}"
        tools = {{refund = "tools:refund"}}
        env = {{WEATHER_API_KEY = "made-up-5f4e3d2c1b0a"}}
        grace = 0.25
    """)
    project.conversation(turn)
    assert bugs(project, "--save", "conversations/found", code=1) == [kind]
    saved = f"conversations/found/{kind}.json"
    assert f"the rule 'never' fails: {kind}" in run(project, "check", saved, code=1)
    project.edit("bot.py", "MENDED = False", "MENDED = True")
    update(project, "--prune")
    before = snapshot(project)
    assert bugs(project, code=0) == []
    assert snapshot(project) == before
