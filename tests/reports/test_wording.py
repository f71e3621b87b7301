"""Problems are data, and reports work from that data, never from their own text."""

from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from golden.checking import examine
from golden.problems import FaultKind, StaleKind
from golden.reports import wording
from golden.reports.explain import explain
from golden.reports.styles import for_terminal, join, plain


def test_every_kind_has_a_sentence_and_every_sentence_a_kind():
    kinds = [
        kind for group in get_args(FaultKind.__value__) + get_args(StaleKind.__value__) for kind in get_args(group)
    ]
    assert sorted(kinds) == sorted(wording.SENTENCES)


@pytest.mark.anyio
async def test_a_problem_has_its_kind_and_its_facts(project):
    turns = {"say": "a", "reply": "old", "expect": {"contains": "b"}}, {"say": "c", "script": ["spare"], "reply": "c"}
    difference, *faults = (await examine(project.conversation(*turns), bot=lambda text: text)).problems
    assert (difference.kind, difference.turn, difference.expected, difference.got) == ("reply", 1, "old", "a")
    assert [(fault.kind, fault.turn, fault.facts) for fault in faults] == [
        ("step_unused", 2, {"step": 1, "later": 0}),
        ("text_missing", 1, {"rule": "contains", "text": "b", "reply": "a"}),
    ]


def test_text_that_looks_like_a_diff_is_not_coloured_as_one():
    same = "A long line, with [-brackets-] and {+braces+} that are the user's own, and which goes on for a while: "
    lines = join("\n", explain("first\n[-x-] one\n" + same, "first\n[-x-] two\n" + same, ("was", "now"), by_line=True))
    assert for_terminal(lines) == "line 2: '[-x-] \x1b[31m[-one-]\x1b[0m\x1b[32m{+two+}\x1b[0m'"


@given(*[st.text("'\"\\é\t a", max_size=8)] * 2)
def test_a_word_diff_in_pieces_is_escaped_as_one_text(before, after):
    (line,) = explain(f"x\n{before} old {after}", f"x\n{before} new {after}", ("was", "now"), by_line=True)
    assert plain(line) == "line 2: " + repr(f"{before} [-old-]{{+new+}} {after}")


def test_a_reply_that_mentions_allow_hosts_brings_no_hint_about_stubs(project):
    project.configure(bot="def say(text): return 'See allow_hosts'")
    project.conversation({"say": "a", "expect": {"contains": "b"}})
    output = project.golden("record", "conversations/chat.json").output
    assert ("Nothing was written to conversations/chat.json." in output, "--stubs" in output) == (True, False)
