"""A step must be an answer that its request allows."""

import json
import os

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import golden
from golden.providers.examples import example
from golden.providers.fit import errors

pytestmark = pytest.mark.anyio

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
CAPITALS = {
    "type": "OBJECT",
    "properties": {"n": {"type": "INTEGER"}, "o": {"type": "STRING", "nullable": True}},
    "required": ["n"],
}
USER = [{"role": "user", "content": "a"}]
FUNCTIONS = [{"name": name, "parameters": SCHEMA} for name in "fg"]
CHAT = {"model": "m", "messages": USER, "tools": [{"type": "function", "function": each} for each in FUNCTIONS]}
GEMINI = {
    "contents": [{"parts": [{"text": "a"}]}],
    "tools": [{"functionDeclarations": [{"name": name, "parameters": CAPITALS} for name in "fg"]}],
}
# For each API: its path, a request with two tools, and what forces `f` and what sets a schema.
APIS = {
    "chat": (
        "/v1/chat/completions",
        CHAT,
        {"tool_choice": {"type": "function", "function": {"name": "f"}}},
        {"response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": SCHEMA}}},
    ),
    "responses": (
        "/v1/responses",
        {"model": "m", "input": "a", "tools": [each | {"type": "function"} for each in FUNCTIONS]},
        {"tool_choice": {"type": "function", "name": "f"}},
        {"text": {"format": {"type": "json_schema", "name": "s", "schema": SCHEMA}}},
    ),
    "anthropic": (
        "/v1/messages",
        {
            "model": "m",
            "max_tokens": 9,
            "messages": USER,
            "tools": [{"name": name, "input_schema": SCHEMA} for name in "fg"],
        },
        {"tool_choice": {"type": "tool", "name": "f"}},
        {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
    ),
    "gemini": (
        "/v1beta/models/m:generateContent",
        GEMINI,
        {"toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["f"]}}},
        {"generationConfig": {"responseMimeType": "application/json", "responseSchema": CAPITALS}},
    ),
    "ollama": ("/api/chat", CHAT | {"stream": False}, None, {"format": SCHEMA}),
}
STEPS = [
    ("plain", {"tool": "f", "args": {"n": 1, "o": None}}, None),
    ("plain", {"tool": "f", "args": '{"n": '}, None),
    ("plain", {"tool": "ff"}, "step 1 calls 'ff', which the request does not offer. Did you mean 'f'?"),
    (
        "plain",
        {"tools": [{"tool": "f", "args": {"n": 1}}, {"tool": "g", "args": {"n": "1"}}]},
        "do not fit the schema of 'g': n: \"1\" is not of type",
    ),
    ("forced", {"json": {"n": 1}}, None),
    ("forced", {"refusal": "No."}, None),
    ("forced", {"json": {}}, '"n" is a required property'),
    ("forced", {"text": "Hello."}, "step 1 is text, but the request forces a call"),
    ("forced", {"tool": "g", "args": {"n": 1}}, "which the request's choice of tool rules out"),
    ("schema", {"json": {"n": 1}}, None),
    ("schema", {"text": '{"n', "stop": "length"}, None),
    ("schema", {"json": {"n": True}}, "does not fit the JSON Schema that the request sets"),
    ("schema", {"text": "{}"}, "does not fit the JSON Schema that the request sets"),
]


def posting(path, body):
    return lambda text: httpx.post(os.environ["ANTHROPIC_BASE_URL"] + path, json=body).status_code


@pytest.mark.parametrize(
    ("api", "kind", "step", "problem"),
    [(api, *each) for api in APIS for each in STEPS if APIS[api][2] or each[0] != "forced"],
)
async def test_a_step_that_does_not_fit_needs_to_be_a_mistake(project, api, kind, step, problem):
    path, body, forced, schema = APIS[api]
    bot = posting(path, body | {"plain": {}, "forced": forced, "schema": schema}[kind])
    if problem:
        found = await project.refused(bot, "a", script=[step])
        assert problem in found and '"mistake": true' in found
    assert await project.replies(bot, "a", script=[step | ({"mistake": True} if problem else {})]) == [200]


async def test_any_tool_fits_a_bot_that_says_nothing_of_its_tools(project):
    await project.record(
        lambda text: golden.current().model.complete_sync(text).stop_reason, "a", script=[{"tool": "f"}]
    )


async def test_a_schema_that_names_a_url_is_not_fetched(project, listener):
    tool = {"type": "function", "function": {"name": "f", "parameters": {"$ref": f"{listener.url}/schema.json"}}}
    await project.record(posting("/v1/chat/completions", CHAT | {"tools": [tool]}), "a", script=[{"tool": "f"}])
    assert not listener.connections


def test_record_and_import_mark_where_the_real_model_erred(project, provider):
    project.configure(
        bot=f"import openai\ndef say(text): return openai.OpenAI().chat.completions.create(**{CHAT}).choices[0].finish_reason"
    )
    project.conversation("a", "b")
    provider.steps = [{"tool": "f", "args": {"n": n}} for n in ("one", 1)]
    assert project.golden("record", "conversations/chat.json", **provider.env).returncode == 0
    assert [turn["script"][0].get("mistake") for turn in project.read()["turns"]] == [True, None]
    call = {"id": "1", "type": "function", "function": {"name": "h", "arguments": "{}"}}
    project.write("log.json", json.dumps(CHAT | {"messages": [*USER, {"role": "assistant", "tool_calls": [call]}]}))
    project.golden("import", "log.json", "--out", "conversations")
    assert project.read("conversations/log-001.json")["turns"][0]["script"][0]["mistake"] is True


leaves = st.sampled_from([
    {"type": "boolean"}, {"type": ["null", "string"], "minLength": 5}, {"type": "string", "maxLength": 1}, {"enum": ["a", "b"]}, {},
    {"type": "integer", "minimum": 3}, {"type": "integer", "maximum": -3}, {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
    {"$ref": "#/$defs/day"},
])  # fmt: skip
schemas = st.recursive(
    leaves,
    lambda inner: (
        inner.map(lambda each: {"type": "array", "items": each, "minItems": 2})
        | inner.map(lambda each: {"anyOf": [{"type": "null"}, each]})
        | st.dictionaries(st.sampled_from(["type", "a"]), inner).map(
            lambda each: {"type": "object", "properties": each, "required": list(each)}
        )
    ),
    max_leaves=5,
)


@given(schemas)
def test_an_example_matches_its_schema(schema):
    schema = schema | {"$defs": {"day": {"type": "string", "format": "date"}}}
    assert list(errors(schema, example(schema))) == []
