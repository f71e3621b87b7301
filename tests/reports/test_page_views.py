"""What the page is made from, where no browser is needed to see it."""

import pickle
import re

import pytest

from golden.checking import examine
from golden.problems import Fault
from golden.reports.page import render
from golden.reports.summary import entries
from golden.reports.tally import Tally

pytestmark = pytest.mark.anyio


async def test_of_several_plays_of_one_file_a_cause_links_to_the_one_that_failed(project):
    path, tally = project.conversation({"say": "a", "reply": "a"}), Tally(detailed=True)
    for bot in (lambda text: "a", lambda text: "b", lambda text: "a"):
        tally.add(await examine(path, bot=bot))
    page = render(tally)
    (link,) = re.findall(r'<li>\s*<a href="#(.*?)"', page)
    assert re.findall(r'class="turn marked" id="(.*?)"', page) == [link]
    assert render(pickle.loads(pickle.dumps(tally))) == page


def test_a_secret_in_a_stub_is_hidden_though_no_bot_runs(project):
    project.configure("masks = {api_key = 'shop-[0-9]{6}'}", bot="def say(text): return text")
    project.commit()
    stubs = {"sign_in": {"returns": {"password": "correct-horse-9", "note": "use shop-123456"}}}
    project.conversation({"say": "a", "stubs": stubs, "called": [{"tool": "sign_in", "args": {}}], "reply": "a"})
    for args in (["diff", "--html"], ["show", "conversations/chat.json"]):
        text = project.golden(*args).stdout
        assert "api_key1" in text and "123456" not in text and "correct-horse" not in text


async def test_a_turn_in_which_the_model_wavers_is_marked_and_says_so(project):
    tally = Tally(detailed=True, has_scorecard=False)
    tally.add(outcome := await examine(project.conversation({"say": "a", "reply": "a"}), bot=lambda text: text))
    facts = {"how": "talks", "call": 1, "script": "x", "real": "y", "differing": 1, "answers": 3}
    tally.wavering += entries(outcome, [Fault("wavers", 1, facts)])
    causes, _, turn = render(tally).partition('class="turn marked" id="c-conversations-chat:turn-1"')
    assert 'href="#c-conversations-chat:turn-1"' in causes and "the real model wavers" in turn


def test_an_mcp_tool_that_the_model_called_is_shown_once_with_its_result(project):
    sent = [[{"user": "a"}], ["...", {"tool": "hours", "result": "nine to five"}]]
    called = [{"tool": "mcp:hours", "args": {}}]
    project.conversation({"say": "a", "script": [{"tool": "hours"}, "b"], "sent": sent, "called": called, "reply": "b"})
    shown = project.golden("show", "conversations/chat.json").stdout
    assert re.findall(r"(?m)^  (?:tool|result): +(.*)", shown) == ["hours {}", "nine to five"]
