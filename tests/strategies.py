"""Made-up requests and plays, for the tests of properties."""

import json

from hypothesis import strategies as st

from golden.conversation.reading import read
from golden.conversation.transcript import Exchange, PlayedTurn, Transcript
from golden.conversation.writing import rerecord
from golden.providers import openai_chat
from golden.providers.wire import WireRequest

# Few and awkward, so that messages repeat and look like the encoding's own marks.
texts = st.sampled_from(["", "a", "b", "...", "a\nb", "a\n", "\n", "a\r\nb", "x" * 300, "\ud800"]) | st.text(max_size=4)
keys = st.sampled_from(["...", "prompt", "like", "raw", "type", "text", "name", "extra", "properties", "a"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([0.0, 1.0, 1e-9]) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=4,
)
parts = st.fixed_dictionaries({"type": st.just("text"), "text": texts}, optional={"cache_control": values})
contents = texts | st.lists(parts, min_size=1, max_size=2) | values
ids = st.sampled_from(["1", "2"])
calls = st.fixed_dictionaries(
    {"id": ids, "type": st.just("function"), "function": st.fixed_dictionaries({"name": texts, "arguments": texts})}
)
wire_messages = st.one_of(
    st.fixed_dictionaries({"role": st.sampled_from(["user", "system", "assistant", "..."]), "content": contents}),
    st.fixed_dictionaries({"role": st.just("assistant"), "tool_calls": st.lists(calls, min_size=1, max_size=2)}),
    st.fixed_dictionaries({"role": st.just("tool"), "tool_call_id": ids, "content": contents}),
    values,
)
tools = st.fixed_dictionaries(
    {
        "type": st.just("function"),
        "function": st.fixed_dictionaries({"name": texts}, optional={"description": values, "parameters": values}),
    }
)
systems = st.lists(st.sampled_from(["one", "two", "three", "", "..."]), max_size=5).map("\n".join)
heads = st.fixed_dictionaries(
    {"model": st.sampled_from(["m", "n"])},
    optional={
        "temperature": values,
        "like": values,
        "tools": st.lists(tools | st.dictionaries(keys, values), max_size=3),
    },
)


def request_of(body):
    return openai_chat.read(WireRequest("", body))


def one_call(body):
    return [[Exchange(request_of({"messages": []} | body))]]


@st.composite
def plays(draw):
    """Each request is cut and spliced from earlier ones, as real histories are."""
    histories, turns = [[]], []
    for _ in range(draw(st.integers(1, 4))):
        turns.append([])
        for _ in range(draw(st.integers(0, 3))):
            history = []
            for _ in range(draw(st.integers(1, 2))):
                earlier = draw(st.sampled_from(histories))
                history += earlier[draw(st.integers(0, 2)) : len(earlier) - draw(st.integers(0, 2))]
                history += draw(st.lists(wire_messages, max_size=2))
            request = request_of(draw(heads) | {"messages": [{"role": "system", "content": draw(systems)}, *history]})
            answer = draw(st.none() | st.sampled_from(["a", "b"]))
            turns[-1].append(Exchange(request, answer and {"assistant": answer}))
            histories.append(history + ([{"role": "assistant", "content": answer}] if answer else []))
    return turns


def transcript_of(turns):
    return Transcript([PlayedTurn(exchanges, reply="", finished=True) for exchanges in turns])


def stored(turns):
    blank = read("chat.json", json.dumps({"turns": [{"say": ""}] * len(turns)}).encode())
    return rerecord(blank, transcript_of(turns))


def single_edits(value, removing=True):
    """The value with each one thing in it changed, removed or moved."""
    if isinstance(value, dict):
        for key in value:
            yield from [{k: v for k, v in value.items() if k != key}] * removing
            yield from ({**value, key: edit} for edit in single_edits(value[key], removing))
        yield {**value, "added": 1}
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield value[:at] + value[at + 1 :]
            yield from ([*value[:at], edit, *value[at + 1 :]] for edit in single_edits(item, removing))
        if len(value) > 1:
            yield value[::-1]
    else:
        yield from (
            [value + "x"] if isinstance(value, str) else (not value if isinstance(value, bool) else True, 1.0, "1")
        )
