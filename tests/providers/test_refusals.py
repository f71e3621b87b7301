"""Each provider's rule has a request that breaks it, and a near twin that is accepted."""

import copy
import json
import os
from urllib.parse import unquote

import httpx
import openai
import pytest
from conftest import ROOT
from strict_rules import strict_rules  # noqa: F401

from golden import GoldenError, check
from golden.providers import PROVIDERS, provider_at
from golden.providers.refusals import table
from golden.providers.refusals.table import ODD_REQUEST
from golden.providers.wire import WireRequest

pytestmark = pytest.mark.anyio

USER = {"role": "user", "content": "Hi"}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
STRICT = CITY | {"required": ["city"], "additionalProperties": False}


def pair(make, bad, good):
    return make(bad), make(good)


def messages(*given):
    return {"messages": list(given)}


def said(content, role="assistant"):
    return {"role": role, "content": content}


CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "x"}


def function(**keys):
    return {"tools": [{"type": "function", "function": {"name": "f"} | keys}]}


CHAT = {
    "result-without-call": (messages(RESULT, USER), messages(CALL, RESULT, USER)),
    "call-without-result": (messages(USER, CALL, USER), messages(USER, CALL, RESULT)),
    "empty-tool-calls": pair(lambda calls: messages(USER, said("a") | {"tool_calls": calls}, USER), [], None),
    "no-messages": (messages(), messages(said("a", "system"))),
    "null-content": pair(
        lambda role: messages(said(None, role), CALL | {"content": None}, RESULT), "user", "assistant"
    ),
    "content-not-text": pair(
        lambda content: messages(CALL, RESULT | {"content": content}), {"a": 1}, [{"type": "text", "text": "a"}]
    ),
    "unsupported-role-or-part": pair(
        lambda kind: messages(said([{"type": kind, "text": "a"}], "user")), "input_text", "text"
    ),
    "stream-options-without-stream": pair(
        lambda on: {"stream": on, "stream_options": {"include_usage": True}}, False, True
    ),
    "tool-choice-without-tools": ({"tool_choice": "auto"}, {"tool_choice": "auto"} | function()),
    "tool-name": pair(lambda name: function(name=name), "get.weather", "get-weather_" + "x" * 52),
    "too-many-tools": pair(lambda n: {"tools": function()["tools"] * n}, 129, 128),
    "strict-schema": pair(
        lambda inner: function(strict=True, parameters=STRICT | {"properties": {"city": inner}}), CITY, STRICT
    ),
    "array-without-items": pair(
        lambda more: function(parameters={"properties": {"a": {"type": "array"} | more}}), {}, {"items": {}}
    ),
    "json-mode-without-the-word": pair(
        lambda text: messages(said(text, "user")) | {"response_format": {"type": "json_object"}}, "Hi", "In JSON"
    ),
    "number-out-of-range": pair(lambda n: {"temperature": n}, 2.1, 2),
}

ITEM_CALL = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c", "output": "x"}
FOREIGN = {"type": "reasoning", "id": "rs_foreign", "summary": []}


def items(*given):
    return {"input": list(given)}


def answered(first, *kept, **keys):
    """The request that sends some items of the first answer back, with the result of its call."""
    result = [OUTPUT | {"call_id": "call_1"}] if 1 in kept else [USER]
    return items(USER, *(first["output"][n] for n in kept), *result) | keys


def unsealed(first):
    del first["output"][0]["encrypted_content"]
    return answered(first, 0, 1)


RESPONSES = {
    "result-without-call": (items(OUTPUT), items(OUTPUT) | {"previous_response_id": "resp_foreign"}),
    "call-without-result": (
        lambda first: {"previous_response_id": first["id"]},
        lambda first: items(OUTPUT | {"call_id": "call_1"}) | {"previous_response_id": first["id"]},
    ),
    "item-without-reasoning": (lambda first: answered(first, 1), lambda first: answered(first, 0, 1)),
    "reasoning-without-item": (lambda first: answered(first, 0), lambda first: items(FOREIGN, USER)),
    "reasoning-not-stored": (unsealed, lambda first: answered(first, 0, 1), {"store": False}),
    "null-status": (
        items(FOREIGN | {"status": None}, ITEM_CALL, OUTPUT),
        items(FOREIGN, ITEM_CALL | {"status": None}, OUTPUT),
    ),
    "item-id-prefix": pair(lambda id: items(ITEM_CALL | {"id": id}, OUTPUT), "c", "fc_c"),
    "duplicate-item": pair(lambda id: items(said("a") | {"id": "msg_a"}, said("a") | {"id": id}), "msg_a", "msg_b"),
    "previous-response-not-found": (
        lambda first: {"previous_response_id": first["id"]},
        lambda first: {"previous_response_id": "resp_foreign"},
        {"store": False},
    ),
    "tool-name": pair(lambda name: {"tools": [{"type": "function", "name": name}]}, "a.b", "a-b"),
    "strict-schema": pair(lambda schema: {"text": {"format": {"strict": True, "schema": schema}}}, CITY, STRICT),
    "previous-response-with-conversation": pair(
        lambda id: {"conversation": "conv_1", "previous_response_id": id}, "resp_foreign", None
    ),
    "number-out-of-range": pair(lambda n: {"max_output_tokens": n}, 15, 16),
}

USE = {"type": "tool_use", "id": "t", "name": "f", "input": {}}
USED, TEXT = {"type": "tool_result", "tool_use_id": "t", "content": "x"}, {"type": "text", "text": "a"}
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}}


def a_round(calls=(USE,), results=(USED,)):
    return [USER, said(list(calls)), said(list(results), "user")]


def thought(first, start):
    return messages(*a_round(first["content"][start:], [USED | {"tool_use_id": "call_1"}]))


def named(*names):
    return {"tools": [{"name": name, "input_schema": CITY} for name in names]}


ANTHROPIC = {
    "result-without-call": (messages(*a_round()[2:]), messages(*a_round()[1:])),
    "call-without-result": (
        messages(*a_round(results=[TEXT])),
        messages(*a_round([USE, USE | {"id": "u"}]), said([USED | {"tool_use_id": "u"}], "user")),
    ),
    "text-before-result": pair(lambda blocks: messages(*a_round(results=blocks)), [TEXT, USED], [USED, TEXT]),
    "empty-message": (messages(USER, said([]), USER), messages(USER, said([]))),
    "blank-text": pair(lambda text: messages(*a_round([TEXT | {"text": text}, USE])), " ", " a"),
    "arguments-not-an-object": pair(lambda value: messages(*a_round([USE | {"input": value}])), "{}", {}),
    "duplicate-call-id": pair(
        lambda id: messages(*a_round(), *a_round([USE | {"id": id}], [USED | {"tool_use_id": id}])), "t", "u"
    ),
    "duplicate-tool": (named("f", "f"), named("f", "g")),
    "tool-name": (named("get weather"), named("x" * 128)),
    "thinking-dropped": (lambda first: thought(first, 1), lambda first: thought(first, 0), THINKING),
    "too-many-cache-marks": pair(lambda n: {"system": [TEXT | {"cache_control": {"type": "ephemeral"}}] * n}, 5, 4),
    "prefill-not-supported": pair(
        lambda model: messages(USER, said("{")) | {"model": model}, "claude-opus-4-6", "claude-opus-4-20250514"
    ),
    "prefill-ends-in-space": (messages(USER, said("It is ")), messages(USER, said("It is "), USER)),
    "no-max-tokens": pair(lambda n: {"max_tokens": n}, None, 1),
    "thinking-budget": pair(lambda n: THINKING | {"max_tokens": n}, 1024, 1025),
    "forced-tool-with-thinking": pair(
        lambda kind: THINKING | named("f") | {"tool_choice": {"type": kind}}, "any", "auto"
    ),
    "beta-field-without-header": pair(
        lambda headers: {"thinking": {"type": "adaptive", "block_binding": {}}, "headers": headers},
        {},
        {"anthropic-beta": "b"},
    ),
    "sampling-not-supported": pair(
        lambda version: {"temperature": 0, "headers": {"anthropic-version": version}}, "2026-10-21", "2023-06-01"
    ),
}

ASKED = {"role": "user", "parts": [{"text": "Hi"}]}
CALLED = {
    "role": "model",
    "parts": [{"functionCall": {"name": "f"}, "thoughtSignature": "skip_thought_signature_validator"}],
}
RETURNED = {"role": "user", "parts": [{"function_response": {"name": "f", "response": {}}}]}
UNSIGNED = {"role": "model", "parts": [{"functionCall": {"name": "f"}}]}


def contents(*given):
    return {"contents": list(given)}


def declared(**keys):
    return {"tools": [{"functionDeclarations": [{"name": "f"} | keys]}]}


GEMINI = {
    "call-without-result": (
        contents(ASKED, CALLED, UNSIGNED, RETURNED, RETURNED),
        contents(ASKED, CALLED, UNSIGNED, RETURNED | {"parts": RETURNED["parts"] * 2}),
    ),
    "result-without-call": (contents(ASKED, RETURNED), contents(ASKED, CALLED, RETURNED)),
    "call-without-user": (contents(CALLED, RETURNED), contents(ASKED | {"role": "model"}, ASKED)),
    "thought-signature-dropped": (contents(ASKED, UNSIGNED, RETURNED), contents(ASKED, UNSIGNED, RETURNED, ASKED)),
    "no-messages": (contents(), contents({"parts": [{"text": "Hi"}]})),
    "unknown-role": pair(lambda role: contents(ASKED, ASKED | {"role": role}, ASKED), "assistant", "model"),
    "cache-with-settings": (declared() | {"cachedContent": "c"}, {"cachedContent": "c"}),
    "schema-keyword": (
        declared(parameters=STRICT),
        declared(parameters={"properties": {"const": {}}}, parametersJsonSchema=STRICT),
    ),
    "tool-name": pair(lambda name: declared(name=name), "1st", "_a.b:c-d"),
}

OLLAMA = {
    "arguments-not-an-object": pair(
        lambda value: messages({"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": value}}]}),
        "{}",
        {},
    ),
    "content-not-text": (messages(said([TEXT], "user")), messages(RESULT)),
}

BEDROCK_CLAUDE = "/model/us.anthropic.claude-sonnet-4-5-20250929-v1%3A0"
INVOKE, VERSION = {"path": f"{BEDROCK_CLAUDE}/invoke", "model": ...}, {"anthropic_version": "bedrock-2023-05-31"}
ANTHROPIC["no-version"] = ({}, VERSION, INVOKE)
ANTHROPIC["model-or-stream-in-body"] = ({"stream": False}, {}, INVOKE | VERSION)

HI = said([{"text": "Hi"}], "user")
THINKS = {"additionalModelRequestFields": {"thinking": {"type": "enabled", "budget_tokens": 1024}}}


def tool_config(name="f", **keys):
    return {"toolConfig": {"tools": [{"toolSpec": {"name": name, "inputSchema": {"json": CITY}}}], **keys}}


def uses(*ids, input=None):
    return said([{"toolUse": {"toolUseId": id, "name": "f", "input": input or {}}} for id in ids])


def results(*ids, content=({"text": "x"},), **keys):
    return said([{"toolResult": {"toolUseId": id, "content": list(content), **keys}} for id in ids], "user")


def resent(start):
    def history(first):
        blocks = first["output"]["message"]["content"]
        return messages(HI, said(blocks[start:]), results(blocks[-1]["toolUse"]["toolUseId"]))

    return history


CONVERSE = {
    "result-without-call": (messages(results("c")), messages(HI, uses("c"), results("c"))),
    "call-without-result": (
        messages(HI, uses("c", "d"), results("c"), results("d")),
        messages(HI, uses("c", "d"), results("c", "d")),
    ),
    "calls-without-tools": ({"toolConfig": None}, {}, messages(HI, uses("c"), results("c"))),
    "empty-message": pair(lambda content: messages(HI, said(content), HI), [], [{"text": "a"}]),
    "blank-text": pair(lambda text: messages(said([{"text": text}], "user")), " ", "a"),
    "arguments-not-an-object": pair(lambda given: messages(HI, uses("c", input=given), results("c")), "{}", {}),
    "result-not-an-object": pair(
        lambda given: messages(HI, uses("c"), results("c", content=[{"json": given}])), [1], {"all": [1]}
    ),
    "empty-error-result": pair(
        lambda status: messages(HI, uses("c"), results("c", content=[], status=status)), "error", "success"
    ),
    "tool-name": pair(tool_config, "a.b", "a-b"),
    "thinking-dropped": (resent(1), resent(0), THINKS),
    "forced-tool-with-thinking": (tool_config(toolChoice={"any": {}}), tool_config(toolChoice={"auto": {}}), THINKS),
}

INPUT = {"type": "user_input", "content": [{"type": "text", "text": "Hi"}]}


def returned(first):
    return {"type": "function_result", "call_id": first["steps"][-1]["id"], "result": "x"}


INTERACTIONS = {
    "result-without-call": (
        lambda first: {"input": [returned(first)]},
        lambda first: {"input": [returned(first)], "previous_interaction_id": first["id"]},
    ),
    "thought-signature-dropped": pair(
        lambda start: lambda first: {"input": [INPUT, *first["steps"][start:], returned(first)]}, 1, 0
    ),
}

APIS = {
    "bedrock_converse": (CONVERSE, f"{BEDROCK_CLAUDE}/converse", messages(HI) | tool_config()),
    "gemini_interactions": (INTERACTIONS, "/v1beta/interactions", {"model": "gemini-3-flash-preview", "input": "Hi"}),
    "openai_chat": (CHAT, "/v1/chat/completions", {"model": "gpt-4o"} | messages(USER)),
    "openai_responses": (RESPONSES, "/v1/responses", {"model": "gpt-5", "input": "Hi"}),
    "anthropic": (ANTHROPIC, "/v1/messages", {"model": "claude-sonnet-4-5", "max_tokens": 2000} | messages(USER)),
    "gemini": (GEMINI, "/v1beta/models/gemini-3-flash-preview:generateContent", contents(ASKED)),
    "ollama": (OLLAMA, "/api/chat", {"model": "llama3", "stream": False} | messages(USER)),
}


def sending(api, change, shared=None):
    """A bot that swallows errors and replies with the status, and its script. A function is given a first answer.

    A field whose value is `...` is left out.
    """
    _, path, usual = APIS[api]

    def post(changes):
        fields = usual | (shared or {}) | copy.deepcopy(changes)
        body = {key: value for key, value in fields.items() if value is not ...}
        return httpx.post(
            os.environ["ANTHROPIC_BASE_URL"] + body.pop("path", path), headers=body.pop("headers", {}), json=body
        )

    def say(text):
        return post(change(post({}).json()) if callable(change) else change).status_code

    return say, [{"tool": "f", "mistake": True}] * callable(change) + ["Fine."]


@pytest.mark.parametrize(("api", "name"), [(api, name) for api, (cases, _, _) in APIS.items() for name in cases])
async def test_a_rule_refuses_one_request_and_accepts_its_twin(project, api, name):
    bad, good, *shared = APIS[api][0][name]
    say, script = sending(api, bad, *shared)
    problems = await project.refused(say, "a", script=script)
    assert (f"by its rule {name!r}" in problems, problems.count("chat.json")) == (True, 1), problems
    say, script = sending(api, good, *shared)
    assert await project.replies(say, "a", script=script) == [200]


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.NAME)
def test_every_rule_is_tested_and_in_the_manual(provider):
    names = [rule.name for rule in provider.REFUSALS.rules]
    assert sorted(names) == sorted(APIS[provider.NAME][0])
    assert all(f"`{name}`" in (ROOT / "docs/providers.md").read_text("utf-8") for name in names)


@pytest.mark.parametrize("api", APIS)
def test_no_rule_raises_for_a_request_that_breaks_another(api):
    """A play stops at the first rule that refuses, but `record` tries them all, and so does a play that allows one."""
    provider, (cases, path, usual) = next(each for each in PROVIDERS if api == each.NAME), APIS[api]
    for bad, _, *shared in (case for case in cases.values() if not callable(case[0])):
        body = usual | dict(*shared) | bad
        assert list(
            provider.REFUSALS.refusals(
                provider.recognise(
                    WireRequest(unquote(body.get("path", path)), body, headers=body.get("headers", {}), as_sent=body)
                )
            )
        )


def test_no_rule_raises_for_real_traffic(samples):
    for each in map(json.loads, (samples / "exchanges.jsonl").read_bytes().splitlines()):
        provider = provider_at(path := each["path"].partition("?")[0])
        if wire := provider.recognise(WireRequest(path, each["request"])):
            provider.REFUSALS.refusals(wire)


async def test_a_rule_that_raises_lets_a_users_odd_request_through(project, monkeypatch):
    odd = {"model": "claude-sonnet-4-5", "max_tokens": 9, "tools": [{"name": 7}]} | messages(USER)
    monkeypatch.setattr(table, "ODD_REQUEST", ODD_REQUEST)
    say, script = sending("anthropic", odd)
    assert await project.replies(say, "a", script=script) == [200]


@pytest.mark.parametrize(
    "path",
    [
        f"{BEDROCK_CLAUDE}/invoke",
        "/model/arn%3Aaws%3Abedrock%3Aus-east-1%3A1%3Ainference-profile%2Fglobal.anthropic.claude-opus-4-6-v1/invoke",
        "/v1/projects/p/locations/global/publishers/anthropic/models/claude-sonnet-4-5@20250929:rawPredict",
    ],
)
async def test_claudes_rules_hold_under_its_names_on_the_clouds(project, path):
    shared = {"path": path, "model": ..., "temperature": 0.5}
    shared["anthropic_version"] = "vertex-2023-10-16" if "Predict" in path else "bedrock-2023-05-31"
    say, script = sending("anthropic", messages(USER, said(""), USER), shared)
    assert "empty-message" in await project.refused(say, "a", script=script)
    say, script = sending("anthropic", {}, shared)
    assert await project.replies(say, "a", script=script) == [200]


@pytest.mark.parametrize("model", ["gpt-oss-120b", "openai/gpt-4o", "mistral-large", "o1x"])
async def test_another_servers_model_is_held_only_to_pairing(project, model):
    say, script = sending("openai_chat", {"model": model, "tool_choice": "auto"})
    await project.record(say, "a", script=script)
    say, script = sending("openai_chat", {"model": model} | messages(RESULT))
    assert "result-without-call" in await project.refused(say, "a", script=script)


async def test_the_sdk_raises_the_providers_error_and_the_problem_names_the_message_and_the_cause(project):
    errors = []

    def say(text):
        try:
            openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[USER, CALL, RESULT, USER][-2:])
        except openai.BadRequestError as error:
            errors.append((error.type, error.param))

    problems = await project.refused(say, "a", script=["Fine."])
    assert errors == [("invalid_request_error", "messages[0]")]
    assert (
        'At fault is messages[0]: {"role": "tool", "tool_call_id": "c", "content": "x"}\n  The history may' in problems
    )
    project.configure("allow_requests = ['result-without-call']")
    await project.record(say, "a", script=["Fine."])
    project.configure("allow_requests = ['result-with-call']")
    with pytest.raises(GoldenError, match="Did you mean 'result-without-call'"):
        await check(project.path, bot=say)


@pytest.mark.parametrize("rebuilt", [[said("Fine.")], [ITEM_CALL, OUTPUT]], ids=["message", "call"])
async def test_stored_reasoning_must_be_followed_by_an_item_that_has_its_id(project, rebuilt):
    def history(first):
        return items(USER, first["output"][0], *rebuilt, USER)

    say, script = sending("openai_responses", history)
    assert "reasoning-without-item" in await project.refused(say, "a", script=script)
    say, script = sending("openai_responses", history, {"store": False})
    assert await project.replies(say, "a", script=script) == [200]


async def test_malformed_arguments_from_the_script_may_be_sent_back(project):
    say, _ = sending("anthropic", lambda first: thought(first, 0))
    assert await project.replies(say, "a", script=[{"tool": "f", "args": "{broken", "mistake": True}, "Sorry."]) == [
        200
    ]


async def test_a_beta_header_counts_and_the_apis_version_does_not(project):
    def with_headers(**headers):
        return sending("anthropic", {"headers": {name.replace("_", "-"): value for name, value in headers.items()}})[0]

    data = await project.record(with_headers(anthropic_beta="b, a"), "a", script=["Fine."])
    assert data["prompts"]["main"]["settings"] == {"max_tokens": 2000, "(anthropic-beta)": "a,b"}
    assert await check(project.path, bot=with_headers(anthropic_beta="a,b", anthropic_version="2023-06-01")) == []
    assert "(anthropic-beta)" in (await check(project.path, bot=with_headers()))[0]


async def test_an_anthropic_thread_is_recorded_as_the_history_that_it_continues(project):
    anthropic = pytest.importorskip("anthropic")

    @anthropic.beta_tool
    def weather() -> str:
        """Look up the weather."""
        return "Sunny"

    def say(text):
        api = anthropic.Anthropic().beta.messages
        return api.tool_runner(model="claude-sonnet-4-5", max_tokens=9, tools=[weather], messages=[USER]).until_done()

    data = await project.record(say, "a", script=[{"tool": "weather"}, "Sunny."])
    assert (data["turns"][0]["sent"][1], list(data["prompts"])) == (
        ["...", {"tool": "weather", "result": "Sunny"}],
        ["main"],
    )


async def test_a_thread_that_golden_does_not_have_and_a_paused_answer_are_accepted(project):
    say, script = sending(
        "anthropic", messages(*a_round()[2:]) | {"thread": {"type": "continue", "previous_message_id": "msg_x"}}
    )
    assert await project.replies(say, "a", script=script) == [200]
    say, _ = sending("anthropic", lambda first: messages(USER, said(first["content"])), {"model": "claude-opus-4-6"})
    assert await project.replies(say, "a", script=[{"text": "Searching. ", "stop": "pause"}, "Done."]) == [200]
