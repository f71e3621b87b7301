"""`sent` and `prompts`: what is stored gives back the requests, and different requests are never stored alike."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import (
    contents,
    heads,
    one_call,
    plays,
    request_of,
    single_edits,
    stored,
    transcript_of,
    wire_messages,
)

from golden.compare.snapshot import compare
from golden.conversation import prompts, sent
from golden.conversation.prompts.identity import identity
from golden.conversation.slices import Expander
from golden.conversation.transcript import Exchange, Request
from golden.conversation.writing import rerecord
from golden.values import as_object, fingerprint


def identities(turns):
    return [[(identity(e.request.prompt), fingerprint(e.request.messages)) for e in turn] for turn in turns]


@given(plays())
def test_decoding_the_bytes_gives_back_the_requests(turns):
    file = stored(turns)
    conversation, named = file.conversation, file.prompts
    decoder, answers = sent.Decoder(), ([each.answer for each in turn] for turn in turns)
    decoded = [decoder.read_turn(turn.sent or [], next(answers)) for turn in conversation.turns]
    back = [[Exchange(Request(named[each.prompt], each.messages)) for each in turn] for turn in decoded]
    assert identities(back) == identities(turns)
    assert compare(file, transcript_of(turns)) == []


@given(plays())
def test_recording_again_changes_no_byte(turns):
    file = stored(turns)
    assert rerecord(file, transcript_of(turns)).content == file.content


@given(plays(), st.data())
def test_any_changed_request_is_stored_differently_and_fails(turns, data):
    changed = copy.deepcopy(turns)
    exchanges = [exchange for turn in changed for exchange in turn]
    if not exchanges:
        return
    exchange = data.draw(st.sampled_from(exchanges))
    other = request_of(data.draw(heads) | {"messages": data.draw(st.lists(wire_messages, max_size=2))})
    prompt, messages = exchange.request.prompt, exchange.request.messages
    at = data.draw(st.integers(0, len(messages)))
    edits = [messages[:at] + other.messages + messages[at:], messages[:at] + messages[at + 1 :], messages[::-1]]
    exchange.request = data.draw(
        st.sampled_from([Request(other.prompt, messages), *(Request(prompt, m) for m in edits)])
    )
    differs = identities(changed) != identities(turns)
    assert (stored(changed).content != stored(turns).content) == differs
    assert bool(compare(stored(turns), transcript_of(changed))) == differs


BODY = {
    "model": "m",
    "temperature": 1,
    "unheard_of": {"deep": [1, None]},
    "tools": [
        {"type": "function", "function": {"name": "f", "description": "a\nb", "parameters": {"properties": {"x": {}}}}},
        {"type": "custom", "custom": {"name": "g"}},
    ],
    "messages": [
        {"role": "system", "content": "one\ntwo"},
        {"role": "developer", "content": "three"},
        {
            "role": "user",
            "name": "ana",
            "content": [
                {"type": "text", "text": "look"},
                {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}},
            ],
        },
        {
            "role": "assistant",
            "content": "wait",
            "reasoning_content": "hm",
            "tool_calls": [
                {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"x": 1}'}},
                {"id": "2", "type": "function", "function": {"name": "f", "arguments": "{broken"}},
            ],
        },
        {"role": "tool", "tool_call_id": "1", "content": "first"},
        {"role": "tool", "tool_call_id": "2", "content": "second"},
    ],
}


def test_every_single_edit_to_a_body_gives_a_request_of_its_own():
    bodies = [BODY, *(body for body in single_edits(BODY) if "messages" in body)]
    requests = {identities(one_call(body))[0][0] for body in bodies}
    assert len(bodies) > 120
    assert len(requests) == len(bodies)


@given(contents, contents)
def test_different_contents_never_read_alike(one, other):
    def meaning(content):
        match content:
            case [{"type": "text", "text": str(text), **rest}] if not rest:
                return text
        return content

    first, second = (request_of({"messages": [{"role": "user", "content": content}]}) for content in (one, other))
    alike = fingerprint(first.messages) == fingerprint(second.messages)
    assert alike == (fingerprint(meaning(one)) == fingerprint(meaning(other)))


def test_nothing_incidental_is_kept():
    text = json.dumps(BODY).replace('"1"', '"call_abc"').replace('"2"', '"call_xyz"').replace('\\": 1', '\\":1')
    body = json.loads(text) | {"stream": True, "stream_options": {"include_usage": True}}
    body["messages"][3] |= {"refusal": None, "annotations": [], "audio": None}
    assert request_of(body) == request_of(BODY)


def test_a_blob_is_a_digest_and_a_size():
    image = request_of(BODY).messages[1]["user"][-1]["image_url"]["url"]
    assert (image["blob"], image["bytes"], len(image["sha256"])) == ("image/png", 3, 32)


def test_the_order_of_properties_counts_and_that_of_other_keys_does_not():
    def key(schema):
        return identity(request_of({"messages": [], "response_format": schema}).prompt)

    assert key({"type": "object", "properties": {"a": {}}}) == key({"properties": {"a": {}}, "type": "object"})
    assert key({"properties": {"why": {}, "verdict": {}}}) != key({"properties": {"verdict": {}, "why": {}}})


RULES = "\n".join(f"Rule {n}: be careful about subject number {n}." for n in range(30))


def system(text):
    return {"role": "system", "content": text}


def marked(message):
    return message | {"content": [{"type": "text", "text": message["content"], "cache_control": {"type": "ephemeral"}}]}


PATTERNS = {
    "whole history": lambda n, history: [[system(RULES), *history]],
    "sliding window": lambda n, history: [[system(RULES), *history[-7:]]],
    "examples, then a window": lambda n, history: [[system(RULES), *history[:4], *history[4:][-7:]]],
    "alternating prompts": lambda n, history: [[system("Route it."), history[-1]], [system(RULES), *history]],
    "moving cache marker": lambda n, history: [[system(RULES), *history[:-1], marked(history[-1])]],
    "time in the system text": lambda n, history: [[system(f"Hello.\nIt is minute {n}.\n{RULES}"), *history]],
    "growing notes": lambda n, history: [[system(RULES + "".join(f"\nNote {i}" for i in range(n))), *history]],
    "five users": lambda n, history: [[system(RULES), *(m for i, m in enumerate(history) if i // 2 % 5 == n % 5)]],
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_size_is_linear_in_the_conversation(pattern):
    def size(length):
        history, turns = [], []
        for n in range(length):
            history.append({"role": "user", "content": f"question {n:04} " * 5})
            answer = f"answer {n:04} " * 10
            requests = [request_of({"messages": messages}) for messages in PATTERNS[pattern](n, history)]
            turns.append([Exchange(r, {"assistant": answer if r is requests[-1] else "billing"}) for r in requests])
            history.append({"role": "assistant", "content": answer})
        file = stored(turns)
        assert compare(file, transcript_of(turns)) == []
        assert file.content.count(b"Rule 7:") == 1
        assert b"answer 00" not in file.content
        return len(file.content)

    assert size(200) <= 12 * size(20)


def test_slices_that_double_are_refused():
    with pytest.raises(ValueError, match="expands to more than"):
        sent.Decoder().read_turn([[{"user": "a"}]] + [["...", "..."]] * 60, [None] * 61)


def tool_round(*results):
    call = {"type": "function", "function": {"name": "f", "arguments": "{}"}}
    asks = [{"role": "assistant", "tool_calls": [call | {"id": id} for id in ids]} for ids in ("ab", "cd")]
    return {"messages": asks + [{"role": "tool", "tool_call_id": id, "content": "x"} for id in results]}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"temperature": 1}, {"temperature": True}),
        ({"temperature": 1}, {"temperature": 1.0}),
        ({}, {"model": "m"}),
        ({}, {"temperature": 1}),
        ({"schema": {"properties": {"a": 1, "b": 1}}}, {"schema": {"properties": {"b": 1, "a": 1}}}),
        (
            {"messages": [{"role": "user", "content": "a", "n": 1}]},
            {"messages": [{"role": "user", "content": "a", "n": True}]},
        ),
        (tool_round("c", "d"), tool_round("d", "c")),
        (tool_round("c"), tool_round("a")),
    ],
)
def test_the_smallest_differences_fail_both_ways(one, other):
    first, second = one_call(one), one_call(other)
    assert compare(stored(first), transcript_of(second))
    assert compare(stored(second), transcript_of(first))


def test_a_call_more_or_less_fails():
    once, twice = ([[Exchange(request_of({"messages": []}))] * times] for times in (1, 2))
    assert compare(stored(once), transcript_of(twice))
    assert compare(stored(twice), transcript_of(once))


def test_the_order_of_other_keys_is_no_difference():
    first, second = one_call({"a": 1, "b": 1}), one_call({"b": 1, "a": 1})
    assert compare(stored(first), transcript_of(second)) == []


def test_prompts_that_differ_never_share_a_name():
    used = [
        ({}, "main"),
        ({"model": "a"}, "main"),
        ({"model": "b"}, "old"),
        ({"model": "c"}, "old"),
        ({"model": "b"}, "other"),
    ]
    assert prompts.choose_names(used, {"main": {}}) == ["main", "prompt2", "old", "prompt3", "old"]


def test_an_edited_prompt_keeps_its_name_when_a_new_call_takes_its_place():
    old, edited = ({"system": [*RULES.split("\n"), last]} for last in ("Be kind.", "Be curt."))
    assert prompts.choose_names([({"system": ["Screen it."]}, "main"), (edited, None)], {"main": old}) == [
        "prompt2",
        "main",
    ]


def test_a_prompt_may_lack_a_key_of_the_one_that_it_is_like():
    named = {"main": {"system": ["a", "b"], "model": "m"}, "other": {"system": ["a", "b"]}}
    encoded = prompts.encode(named, {}, None)
    assert encoded["other"] == {"like": "main", "edits": [{"in": "model", "remove": True}]}
    assert prompts.decode(encoded, None) == named
    assert prompts.decode(encoded | {"other": {"like": "main", "model": None}}, None) == named  # As format 1 had it.


@pytest.mark.parametrize("spec", [3, {"bak": 1}, {"drop_first": -1}, {"drop_first": 1, "drop_last": 1}, {"back": 2}])
def test_a_slice_that_names_nothing_is_refused(spec):
    with pytest.raises(ValueError, match=r'"\.\.\."'):
        Expander().expand([{"...": spec}], [["a", "b"]])


def test_a_slice_with_more_keys_is_not_read_as_one():
    entry = {"...": {}, "user": "typed beside it"}
    assert Expander().expand([entry], [["a"]]) == [entry]


def test_arguments_that_are_json_but_no_object_stay_text():
    assert [as_object(text) for text in ('{"a": 1}', '"a"', "[1]")] == [{"a": 1}, '"a"', "[1]"]
