"""Work is done once for each part of a request, and gives what doing it afresh would."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from golden.masking.masks import Masks
from golden.providers import anthropic, openai_chat
from golden.providers.bodies import BodyParser
from golden.providers.wire import WireRequest

CALL = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
MESSAGES = [
    {"role": "system", "content": "Be brief.\nBe kind."},
    {"role": "user", "content": "Ticket T-1, password=hunter2hunter2"},
    {"role": "user", "content": "Ticket T-2 \ud83d"},
    {"role": "user", "content": None},
    {"role": "user", "content": [{"type": "text", "text": "a", "n": 1}]},
    {"role": "user", "content": [{"type": "text", "text": "a", "n": True}]},
    {"role": "user", "content": [{"type": "input_audio"}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "x"}]},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "a", "content": "done"},
]
EDITS = st.tuples(
    st.sampled_from([openai_chat, anthropic]),
    st.sampled_from(["gpt-4o", "gpt-4o-audio", "llama"]),
    st.sampled_from([(), ("null-content", "unsupported-role-or-part")]),
    st.sampled_from([slice(None), slice(None), slice(1, None), slice(-1)]),
    st.lists(st.sampled_from(MESSAGES), max_size=2),
)


@given(st.lists(EDITS, max_size=6))
def test_a_history_that_grows_and_is_trimmed_is_read_masked_and_judged_as_if_afresh(edits):
    parser, memory, history, earlier = BodyParser(), {}, [], []
    masks, plain_masks = Masks({"ticket": r"T-\d"}), Masks({"ticket": r"T-\d"})
    for provider, model, allowed, kept, added in edits:
        history = history[kept] + added
        text = json.dumps({"model": model, "messages": history})
        shared, fresh = WireRequest("", parser.parse(text.encode()), memory), WireRequest("", json.loads(text))
        assert json.dumps(shared.body) == text
        assert repr(masks.hide_part(shared.body["messages"])) == repr(plain_masks.hide(history))
        assert list(provider.REFUSALS.refusals(shared, allowed)) == list(provider.REFUSALS.refusals(fresh, allowed))
        earlier.append((provider.read(shared), repr(provider.read(fresh))))
    assert all(repr(request) == expected for request, expected in earlier)


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b'{"a": NaN}', b'{"a": [{"b": 1, "b": 2}]}', b'{"a": 1e999}'])
def test_what_is_not_a_strict_object_is_not_taken_for_one(body):
    assert not isinstance(BodyParser().parse(body), dict)


def test_a_secret_that_is_learnt_later_is_hidden_in_a_part_that_came_before():
    masks, part = Masks({}), [{"content": "zq81mfk20dkq"}]
    assert masks.hide_part(part) == part
    masks.learn({"SHOP_TOKEN": "zq81mfk20dkq"})
    assert masks.hide_part(part) == [{"content": "<SHOP_TOKEN>"}]
