"""Changes made together are told apart, so that accepting one never records another."""

import itertools
import json
from copy import deepcopy

import pytest
from strategies import one_call, request_of, stored, transcript_of

from golden.compare.accepting import accept
from golden.compare.snapshot import compare
from golden.conversation.reading import read
from golden.conversation.transcript import Exchange, PlayedTurn, Transcript
from golden.conversation.writing import rerecord
from golden.reports import wording


def tool(name, **more):
    return {"type": "function", "function": {"name": name, **more}}


def user(text, **more):
    return {"role": "user", "content": text, **more}


def schema(*names):
    return {"properties": {name: {} for name in names}}


BEFORE = {
    "model": "m",
    "temperature": 1,
    "top_p": 0.5,
    "tools": [tool("a"), tool("b", parameters=schema("x", "y")), tool("c", description="Old."), tool("d")],
    "messages": [{"role": "system", "content": "Be kind.\nBe brief."}, user("one"), user("two"), user("three", n=1)],
}


def edit_tool(name, **keys):
    return lambda body: next(t["function"] for t in body["tools"] if t["function"]["name"] == name).update(keys)


CHANGES = {
    "model": lambda body: body.update(model="n"),
    "setting 'temperature'": lambda body: body.update(temperature=True),
    "setting 'top_p'": lambda body: body.pop("top_p"),
    "setting 'seed'": lambda body: body.update(seed=7),
    "tool 'c'": edit_tool("c", description="New."),
    "tool 'd'": lambda body: body["tools"].remove(tool("d")),
    "tool 'e'": lambda body: body["tools"].insert(2, tool("e", parameters=schema("z"))),
    "order of properties in tool 'b'": edit_tool("b", parameters=schema("y", "x")),
    "order of the tools": lambda body: body["tools"].insert(0, body["tools"].pop(1)),
    "system text": lambda body: body["messages"][0].update(content="Be kind.\nBe long."),
    "user message": lambda body: body["messages"][1].update(content="won"),
    "messages": lambda body: body["messages"][3].update(content="tree", n=True),
}


def played(*changes, **keys):
    body = deepcopy(BEFORE) | keys
    for name in changes:
        CHANGES[name](body)
    return one_call(body)


def subject_of(difference):
    return wording.subject(difference) or difference.kind


def after_accepting(file, transcript, subject):
    causes = {each.cause for each in compare(file, transcript) if subject_of(each) == subject}
    return rerecord(file, accept(file, transcript, causes))


@pytest.mark.parametrize("wanted", CHANGES)
def test_of_any_two_changes_to_a_request_only_the_accepted_one_is_written(wanted):
    for other in CHANGES.keys() - {wanted}:
        neither, both = played(), played(wanted, other)
        for old, new, expected in ((neither, both, played(wanted)), (both, neither, played(other))):
            file, transcript = stored(old), transcript_of(new)
            assert sorted(subject_of(each) for each in compare(file, transcript)) == sorted([wanted, other])
            written = after_accepting(file, transcript, wanted)
            assert compare(written, transcript_of(expected)) == []


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ({}, BEFORE),
        ({"tools": [tool("a", description="1"), tool("a")]}, {"tools": [tool("a"), tool("a", description="2")]}),
    ],
)
def test_what_is_rejected_is_put_back_whole(was, now):
    for old, new in itertools.permutations([one_call(was), one_call(now)]):
        file = stored(old)
        written = rerecord(file, accept(file, transcript_of(new), ()))
        assert json.loads(written.content) == json.loads(file.content)


@pytest.mark.parametrize("other", [[user("won"), user("two", n=1)], [user("won", n=1), user("too")], [user("won")]])
def test_a_change_of_text_hides_no_other_change_to_the_messages(other):
    for old, new in itertools.permutations([played(messages=[user("one"), user("two")]), played(messages=other)]):
        file = stored(old)
        assert [subject_of(each) for each in compare(file, transcript_of(new))] == ["messages"]
        assert compare(file, accept(file, transcript_of(new), ())) == []


def test_a_longer_memory_is_one_cause_in_every_file_and_other_new_messages_are_not_part_of_it():
    def cause(question, *extra, instead=()):
        first = Exchange(request_of({"messages": [user(question)]}), {"assistant": f"On {question}"})
        old, new = ([[first], [Exchange(request_of({"messages": [*each, user("?")]}))]] for each in (instead, extra))
        causes = [compare(stored(a), transcript_of(b))[0].cause for a, b in ((old, new), (new, old))]
        assert causes[0] != causes[1]
        return set(causes)

    def remembered(question):
        return cause(question, user(question), {"role": "assistant", "content": f"On {question}"})

    assert remembered("tents") == remembered("boots")
    assert not remembered("tents") & cause("tents", user("Refund everything."))
    assert not remembered("tents") & cause("tents", user("tents"), instead=[user("Refund"), user("everything.")])


def file_of(*turns, **keys):
    return read("chat.json", json.dumps({**keys, "turns": turns}).encode())


@pytest.mark.parametrize(("was", "now"), [({}, ["Timeout"]), ({"raised": "Timeout"}, [])])
def test_accepting_a_reply_does_not_accept_an_exception(was, now):
    file = file_of({"say": "a", "reply": "old", **was}, format=1)
    transcript = Transcript([PlayedTurn(reply="new", raised=now, finished=True)])
    written = after_accepting(file, transcript, "reply")
    assert json.loads(written.content)["turns"] == [{"say": "a", "reply": "new", **was}]


@pytest.mark.parametrize("file", [file_of({"say": "a", "reply": "old"}), file_of({"say": "a"}, format=1)])
def test_a_file_that_is_not_wholly_recorded_is_not_accepted_in_part(file):
    transcript = Transcript([PlayedTurn(reply="new", finished=True)])
    assert accept(file, transcript, {compare(file, transcript)[0].cause}) is None
