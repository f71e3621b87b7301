"""An answer has all that a real one has, and a sound bot on a model with strict rules is never refused."""

import json
import os
from pathlib import Path

import httpx
import openai
import pytest
import sdk_bots
from sdk_matrix import BOTS, TOOLS
from strict_rules import strict_rules  # noqa: F401

from golden import check

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore")]

ASKED = [{"role": "user", "content": "Hi"}]
ASKED_AS_STORED = [{"user": "Hi"}]


def chat(**keys):
    return openai.OpenAI(_strict_response_validation=True).chat.completions.create(
        model="gpt-4o", messages=ASKED, **keys
    )


def responses(**keys):
    return openai.OpenAI(_strict_response_validation=True).responses.create(**{"model": "gpt-5", "input": "Hi"} | keys)


def claude(**keys):
    client = pytest.importorskip("anthropic").Anthropic(_strict_response_validation=True)
    return client.messages.create(model="claude-sonnet-4-5", max_tokens=2000, messages=ASKED, **keys)


def gemini(stream=False, **config):
    with pytest.importorskip("google.genai").Client() as client:
        call = client.models.generate_content_stream if stream else client.models.generate_content
        answer = call(model="gemini-3-flash-preview", contents="Hi", config=config)
        return list(answer) if stream else answer


def ollama():
    return pytest.importorskip("ollama").Client().chat("llama3", ASKED)


def error_of(call):
    try:
        call()
    except Exception as error:
        return error


NULL, FILTERED, CACHED = {"text": None}, {"stop": "filtered"}, {"text": "a", "usage": {"input": 9, "cached": 7}}
FUNCTIONS = [{"name": "f", "parameters": {}}]
CASES = {
    "chat usage": (
        "openai",
        lambda: [(u := chat().usage).prompt_tokens_details.cached_tokens, u.completion_tokens_details.reasoning_tokens],
        CACHED,
        [7, 0],
    ),
    "chat n": (
        "openai",
        lambda: [[each.index, each.message.annotations] for each in chat(n=2).choices],
        "a",
        [[0, []], [1, []]],
    ),
    "chat n, streamed": (
        "openai",
        lambda: [c.index for each in chat(n=2, stream=True) for c in each.choices if c.finish_reason],
        "a",
        [0, 1],
    ),
    "chat logprobs": (
        "openai",
        lambda: [
            [t.token, len(t.top_logprobs)] for t in chat(logprobs=True, top_logprobs=2).choices[0].logprobs.content
        ],
        "a b",
        [["a", 2], [" b", 2]],
    ),
    "chat logprobs, streamed": (
        "openai",
        lambda: [s.content[0].token for each in chat(logprobs=True, stream=True) if (s := each.choices[0].logprobs)],
        "a b",
        ["a", " b"],
    ),
    "chat functions": (
        "openai",
        lambda: [(c := chat(functions=FUNCTIONS).choices[0]).message.function_call.name, c.finish_reason],
        {"tool": "f"},
        ["f", "function_call"],
    ),
    "chat functions, streamed": (
        "openai",
        lambda: "".join(
            f.arguments for each in chat(functions=FUNCTIONS, stream=True) if (f := each.choices[0].delta.function_call)
        ),
        {"tool": "f"},
        "{}",
    ),
    "chat null": ("openai", lambda: [chat().choices[0].message.content], NULL, [None]),
    "chat filtered": ("openai", lambda: chat().choices[0].finish_reason, FILTERED, "content_filter"),
    "chat 404": ("openai", lambda: error_of(chat).code, {"error": 404}, "model_not_found"),
    "responses echo": (
        "openai",
        lambda: [(r := responses(instructions="Be brief", metadata={"a": "b"})).instructions, r.metadata],
        "a",
        ["Be brief", {"a": "b"}],
    ),
    "responses reasoning": (
        "openai",
        lambda: [item.type for item in responses().output],
        "a",
        ["reasoning", "message"],
    ),
    "responses with no reasoning": (
        "openai",
        lambda: [item.type for item in responses(model="gpt-5.4").output],
        "a",
        ["message"],
    ),
    "responses item in progress": (
        "openai",
        lambda: [e.item.status for e in responses(model="gpt-4o", stream=True) if hasattr(e, "item")],
        "a",
        ["in_progress", "completed"],
    ),
    "responses null": ("openai", lambda: responses(model="gpt-4o").output, NULL, []),
    "responses filtered": ("openai", lambda: responses().incomplete_details.reason, FILTERED, "content_filter"),
    "claude usage": (
        "anthropic",
        lambda: [(u := claude().usage).input_tokens, u.cache_read_input_tokens, u.cache_creation_input_tokens],
        CACHED,
        [2, 7, 0],
    ),
    "claude null": ("anthropic", lambda: claude().content, NULL, []),
    "claude pause": ("anthropic", lambda: claude().stop_reason, {"text": "a", "stop": "pause"}, "pause_turn"),
    "claude thinking": (
        "anthropic",
        lambda: [b.type for b in claude(thinking={"type": "enabled", "budget_tokens": 1024}).content],
        "a",
        ["thinking", "text"],
    ),
    "claude 413": ("anthropic", lambda: error_of(claude).body["error"]["type"], {"error": 413}, "request_too_large"),
    "gemini usage": (
        "google.genai",
        lambda: [each.usage_metadata.prompt_token_count for each in gemini(True)],
        CACHED | {"text": "a b"},
        [9, 9],
    ),
    "gemini candidates": ("google.genai", lambda: len(gemini(candidate_count=2).candidates), "a", 2),
    "gemini logprobs": (
        "google.genai",
        lambda: gemini(response_logprobs=True).candidates[0].logprobs_result.chosen_candidates[0].token,
        "a",
        "a",
    ),
    "gemini signature": (
        "google.genai",
        lambda: [bool(p.thought_signature) for p in gemini().parts],
        TOOLS | {"mistake": True},
        [True, False],
    ),
    "gemini null": (
        "google.genai",
        lambda: [(r := gemini()).text, r.candidates[0].finish_reason],
        NULL,
        [None, "STOP"],
    ),
    "gemini key": (
        "google.genai",
        lambda: [(e := error_of(gemini)).code, e.details["error"]["details"][0]["reason"]],
        {"error": "AuthError"},
        [400, "API_KEY_INVALID"],
    ),
    "gemini overflow": (
        "google.genai",
        lambda: "input token count" in error_of(gemini).message,
        {"error": "ContextTooLong"},
        True,
    ),
    "ollama durations": ("ollama", lambda: ollama().eval_duration > 0, "a", True),
}


@pytest.mark.parametrize("name", CASES)
async def test_a_bot_finds_what_a_real_answer_has(reply, name):
    package, read, step, expected = CASES[name]
    pytest.importorskip(package)
    assert await reply(lambda text: read(), script=[step]) == expected


async def test_gemini_streams_a_json_array_unless_it_is_asked_for_events(reply):
    def say(text):
        url = os.environ["GOOGLE_GEMINI_BASE_URL"] + "/v1/models/m:streamGenerateContent"
        return [each["candidates"][0]["content"]["parts"] for each in httpx.post(url, json={"contents": []}).json()]

    assert await reply(say, script=["a b"]) == [[{"text": "a"}], [{"text": " b"}]]


async def test_a_file_of_format_1_still_gets_the_answers_that_it_was_recorded_with(project):
    def say(text):
        return [responses().output[0].type, chat(extra_headers={"openai-beta": "b"}).usage.prompt_tokens_details]

    turn = {
        "say": "a",
        "script": ["a", "b"],
        "sent": [ASKED_AS_STORED, [{"prompt": "chat"}, *ASKED_AS_STORED]],
        "reply": ["message", None],
    }
    path = project.conversation(turn, format=1, prompts={"main": {"model": "gpt-5"}, "chat": {"model": "gpt-4o"}})
    assert await check(path, bot=say) == []


THINKING = 'thinking={"type": "enabled", "budget_tokens": 1024}'
STRICT_MODELS = {
    "openai_sync": {'"m"': '"gpt-5"'},
    "responses": {'"m"': '"gpt-5"'},
    "anthropic": {"model=model, max_tokens=100": f'model="claude-sonnet-4-5", max_tokens=2000, {THINKING}'},
    "anthropic_bedrock": {"max_tokens=100": f"max_tokens=2000, {THINKING}"},
    "converse": {"**fields)\n": f"additionalModelRequestFields=dict({THINKING}))\n"},
    "gemini_sync": {'"m"': '"gemini-3-flash-preview"'},
    "litellm_anthropic": {
        "model=model, api_base": f"model=model, max_tokens=2000, {THINKING}, api_base",
        '"tool_calls"})': '"tool_calls", "thinking_blocks"})',
    },
    "pydantic_ai": {"gpt-4o-mini": "gpt-5"},
    "pydantic_ai_anthropic": {"Agent(model, ": f"Agent(model, model_settings=dict(anthropic_{THINKING}), "},
    "pydantic_ai_gemini": {"gemini-2.5-flash": "gemini-3-flash-preview"},
    "openai_agents": {'"m"': '"gpt-5"'},
    "langgraph": {'ChatOpenAI(model="gpt-4o-mini"': 'ChatOpenAI(use_responses_api=True, model="gpt-5"'},
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", STRICT_MODELS)
async def test_a_sound_bot_sends_back_what_the_model_issued_and_its_file_stays_short(project, name, stream):
    for package in BOTS[name][0].split():
        pytest.importorskip(package)
    source = Path(sdk_bots.__file__).read_text("utf-8")
    for old, new in STRICT_MODELS[name].items():
        assert old in source
        source = source.replace(old, new)
    project.write("strict_bots.py", source)
    turns = [{"say": "a", "script": [TOOLS, "Sunny."]}, {"say": "b", "script": ["Bye."]}]
    data = await project.record(f"strict_bots:{name}", *turns, options={"stream": stream})
    assert [request[0] for turn in data["turns"] for request in turn["sent"]][1:] == ["...", "..."], json.dumps(
        data["turns"]
    )


async def test_the_older_functions_are_read_as_tools(project):
    def say(text):
        create, history = openai.OpenAI().chat.completions.create, [*ASKED]
        history.append(create(model="gpt-4o", messages=history, functions=FUNCTIONS).choices[0].message)
        history.append({"role": "function", "name": "f", "content": "x"})
        return create(model="gpt-4o", messages=history, functions=FUNCTIONS)

    (turn,) = (await project.record(say, "a", script=[{"tool": "f"}, "Done"], expect={"tools": ["f"]}))["turns"]
    assert turn["sent"][1] == ["...", {"tool": "f", "result": "x"}]
