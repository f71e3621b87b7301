"""What the page is made from, where no browser is needed to see it."""

import pickle
import re

import pytest

from golden.checking import examine
from golden.reports.page import render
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
