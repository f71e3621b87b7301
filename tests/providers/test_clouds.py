"""Bedrock, Vertex and Gemini's Interactions. `test_sdks.py` plays the script that every SDK must serve."""

import json
import os
import re
import shutil
from contextlib import suppress

import httpx
import openai
import pytest
import sdk_bots
from hypothesis import given
from hypothesis import strategies as st
from provider import NO_CLOUD
from sdk_matrix import TOOLS
from strategies import single_edits
from strict_rules import strict_rules  # noqa: F401

from golden import check
from golden.providers import aws_frames
from golden.providers.refusals import table
from golden.providers.refusals.table import ODD_REQUEST
from golden.providers.wire import documents

boto3, anthropic, genai = map(pytest.importorskip, ("boto3", "anthropic", "google.genai"))
pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore")]

CLOUDS = ["converse", "invoke_model", "anthropic_bedrock", "anthropic_vertex", "interactions"]
CHAT = [{"say": "Oslo and Zürich?", "script": [TOOLS, "Both are sunny."]}, {"say": "Thanks", "script": ["Any time."]}]
HI = [{"role": "user", "content": [{"text": "Hi"}]}]
THINKS = {"thinking": {"type": "enabled", "budget_tokens": 1024}}


@pytest.fixture(autouse=True)
def _no_cloud(monkeypatch):
    for name, value in NO_CLOUD.items():
        monkeypatch.setenv(name, value)


def bot(name, **options):
    return lambda: getattr(sdk_bots, name)(**options)


@pytest.mark.parametrize("name", ["anthropic_bedrock", "anthropic_vertex", "invoke_model"])
@pytest.mark.parametrize("stream", [False, True])
async def test_a_file_recorded_on_anthropic_differs_on_a_cloud_only_in_the_models_name(project, name, stream):
    cited = {"text": "Any time.", "thinking": "Hm.", "raw": {"anthropic": {"/stop_sequence": "END"}}}
    before = await project.record(
        bot("anthropic", model="claude-sonnet-4-5"), CHAT[0], {"say": "Thanks", "script": [cited]}
    )
    problems = await check(project.path, bot=bot(name, stream=stream))
    (problem,) = [each for each in problems if name != "invoke_model" or "an answer of anthropic" not in each]
    assert "model" in problem and "claude-sonnet-4-5" in problem
    assert await check(project.path, bot=bot(name, stream=stream), update=True) == []
    after = project.read()
    assert after["prompts"]["main"].pop("model") != before["prompts"]["main"].pop("model")
    for turn in before["turns"] if name == "invoke_model" else ():
        turn.pop("called", None)  # That bot returns text, and the other an answer of the SDK's.
    assert after == before


async def test_converse_stores_the_history_that_anthropic_does(project):
    files = [await project.record(bot(name), *CHAT) for name in ("anthropic", "converse")]
    one, other = ([[turn["sent"] for turn in each["turns"]], each["prompts"]["main"]["tools"]] for each in files)
    assert one == other


ERRORS = {
    "RateLimit": ("ThrottlingException", "RateLimitError", "RateLimitError", "RateLimitError"),
    "Overloaded": ("ServiceUnavailableException", "ServiceUnavailableError", "OverloadedError", "InternalServerError"),
    "AuthError": ("AccessDeniedException", "PermissionDeniedError", "AuthenticationError", "AuthenticationError"),
    "ContextTooLong": ("ValidationException", "BadRequestError", "BadRequestError", "BadRequestError"),
    404: ("ResourceNotFoundException", "NotFoundError", "NotFoundError", "NotFoundError"),
    "Timeout": ("ReadTimeoutError", "APITimeoutError", "APITimeoutError", "APITimeoutError"),
    "ConnectionError": ("EndpointConnectionError", "APIConnectionError", "APIConnectionError", "APIConnectionError"),
}


@pytest.mark.parametrize("name", CLOUDS)
async def test_each_error_is_the_sdks_own(project, name):
    turns = (await project.record(bot(name), *({"say": "a", "script": [{"error": each}]} for each in ERRORS)))["turns"]
    assert [turn["raised"] for turn in turns] == [names[max(CLOUDS.index(name) - 1, 0)] for names in ERRORS.values()]


@pytest.mark.parametrize("name", CLOUDS)
async def test_the_sdks_own_retries_are_one_call_and_wait_on_the_fake_clock(project, name):
    turn = (await project.record(bot(name), "a", script=[{"error": "RateLimit", "times": 2}, "Back."]))["turns"][0]
    (call,) = [each for each in (await check(project.path, bot=bot(name))).trace if each["name"] == "model"]
    assert (turn["reply"], len(turn["sent"]), call["attempts"]) == ("Back.", 1, 3)
    assert call["seconds"] > 0


async def test_a_stream_breaks_off_with_bedrocks_exception_and_an_answer_has_a_request_id(project):
    def say(text):
        answer, words = sdk_bots.bedrock_client().converse_stream(modelId="amazon.nova-pro-v1:0", messages=HI), []
        try:
            for event in answer["stream"]:
                words += event.get("contentBlockDelta", {}).get("delta", {}).values()
        except Exception as error:
            return [words, error.response["Error"]["Code"], len(answer["ResponseMetadata"]["RequestId"])]

    assert await project.replies(say, "a", script=[{"text": "We were", "error": "RateLimit"}]) == [
        [["We", " were"], "throttlingException", 36]
    ]


async def test_stop_reasons_and_usage(project):
    def say(text):
        client = genai.Client()
        answer = sdk_bots.bedrock_client().converse(modelId="m", messages=HI)
        interaction = client.interactions.create(model="m", input=text)
        return [
            answer["stopReason"],
            answer["usage"]["totalTokens"],
            interaction.status,
            interaction.usage.total_tokens,
        ]

    script = [
        {"text": "We", "stop": stop, "usage": {"input": 5, "output": 2}}
        for stop in ("length", "filtered")
        for _ in "ab"
    ]
    assert await project.replies(say, "a", "b", script=script) == [
        ["max_tokens", 7, "incomplete", 7],
        ["content_filtered", 7, "incomplete", 7],
    ]


async def test_betas_are_the_same_setting_in_a_header_or_in_the_body(project):
    def on(client):
        api = lambda: client(base_url=os.environ["ANTHROPIC_BASE_URL"]).beta.messages  # noqa: E731
        return lambda text: api().create(
            model="m", max_tokens=9, messages=[{"role": "user", "content": text}], betas=["b", "a"]
        )

    await project.record(on(anthropic.Anthropic), "a", script=["b"])
    assert [
        await check(project.path, bot=on(each)) for each in (anthropic.AnthropicBedrock, anthropic.AnthropicVertex)
    ] == [[], []]


def invoking(options=None, *, streams=False, **fields):
    """Make a bot that asks Claude through boto3, with these options for the call and these fields in its body."""

    def say(text):
        client = sdk_bots.bedrock_client()
        invoke = client.invoke_model_with_response_stream if streams else client.invoke_model
        body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9} | fields
        body["messages"] = [{"role": "user", "content": text}]
        return "body" in invoke(modelId=sdk_bots.BEDROCK_CLAUDE, body=json.dumps(body), **options or {})

    return say


@pytest.mark.parametrize(
    ("option", "one", "other"),
    [
        ("guardrailIdentifier", "g1", "g2"),
        ("guardrailVersion", "1", "DRAFT"),
        ("performanceConfigLatency", "optimized", "standard"),
        ("serviceTier", "priority", "flex"),
        ("trace", "ENABLED", "DISABLED"),
        ("requestMetadata", '{"team": "b", "app": "a"}', '{"team": "b"}'),
    ],
)
async def test_an_option_that_boto3_sends_as_a_header_is_a_setting(project, option, one, other):
    data = await project.record(invoking({option: one}), "a", script=["b"])
    assert one in data["prompts"]["main"]["settings"].values()
    for options in ({option: other}, {}):
        assert "(x-amzn-bedrock-" in "".join(await check(project.path, bot=invoking(options)))
    streaming = invoking({option: one, "accept": "application/json"}, streams=True)
    assert await check(project.path, bot=streaming) == []


async def test_a_guardrail_is_the_same_setting_through_anthropics_sdk(project):
    def guarded(headers):
        def say(text):
            client = anthropic.AnthropicBedrock(base_url=os.environ["ANTHROPIC_BASE_URL"], default_headers=headers)
            messages = [{"role": "user", "content": text}]
            return bool(client.messages.create(model=sdk_bots.BEDROCK_CLAUDE, max_tokens=9, messages=messages))

        return say

    await project.record(guarded({"X-Amzn-Bedrock-GuardrailIdentifier": "g1"}), "a", script=["b"])
    assert "guardrailidentifier" in "".join(await check(project.path, bot=guarded({})))
    assert await check(project.path, bot=invoking({"guardrailIdentifier": "g1"})) == []


@pytest.mark.parametrize("version", ["bedrock-2099", "bedrock-2023-05-30", "vertex-2023-10-16", "latest", 1])
async def test_an_unusual_anthropic_version_on_bedrock_is_a_setting(project, version):
    await project.record(invoking(temperature=0), "a", script=["b"])
    (problem,) = await check(project.path, bot=invoking(temperature=0, anthropic_version=version))
    assert "setting 'anthropic_version'" in problem


async def test_only_an_unusual_anthropic_version_on_vertex_is_a_setting(project):
    def asking(**fields):
        def say(text):
            client = anthropic.AnthropicVertex(base_url=os.environ["ANTHROPIC_BASE_URL"])
            messages = [{"role": "user", "content": text}]
            return client.messages.create(model="m", max_tokens=9, messages=messages, extra_body=fields)

        return say

    await project.record(asking(), "a", script=["b"])
    assert await check(project.path, bot=asking(anthropic_version="vertex-2023-10-16")) == []
    assert "anthropic_version" in "".join(await check(project.path, bot=asking(anthropic_version="bedrock-2023-05-31")))


@pytest.mark.parametrize("field", [{"model": "claude-sonnet-4-5"}, {"stream": True}, {"stream": False}])
@pytest.mark.parametrize(
    "model", [sdk_bots.BEDROCK_CLAUDE, "arn:aws:bedrock:us-east-1:1:application-inference-profile/a"]
)
async def test_bedrock_refuses_in_the_body_what_it_takes_in_the_path(project, field, model):
    def say(text):
        body = {
            "anthropic_version": "bedrock-2023-05-31",
            "max_tokens": 9,
            "messages": [{"role": "user", "content": text}],
        }
        sdk_bots.bedrock_client().invoke_model(modelId=model, body=json.dumps(body | field))

    assert "model-or-stream-in-body" in await project.refused(say, "a", script=["b"])


async def test_invoke_models_stream_has_the_content_type_that_boto3_promises(project):
    def say(text):
        body = {
            "anthropic_version": "bedrock-2023-05-31",
            "max_tokens": 9,
            "messages": [{"role": "user", "content": text}],
        }
        invoke = sdk_bots.bedrock_client().invoke_model_with_response_stream
        return invoke(modelId=sdk_bots.BEDROCK_CLAUDE, body=json.dumps(body)).get("contentType")

    assert await project.replies(say, "a", script=["b"]) == ["application/json"]


async def test_previous_interaction_id_is_the_history_that_it_names(project):
    await project.record(bot("interactions"), *CHAT)
    assert await check(project.path, bot=bot("interactions", by_id=True)) == []


async def test_an_async_interaction_is_retried_and_is_its_text_as_a_reply(project):
    async def say(text):
        client = genai.Client()
        return await client.aio.interactions.create(model="gemini-3-flash-preview", input=text)

    turns = (await project.record(say, "a", "b", script=[{"error": "ServerError"}, "Back."]))["turns"]
    assert (turns[0]["raised"], turns[1]["reply"]) == ("InternalServerError", "Back.")


async def test_a_stored_answer_can_be_fetched(project):
    def say(text, store=True):
        responses, client = openai.OpenAI().responses, genai.Client()
        response = responses.retrieve(responses.create(model="m", input=text, store=store).id)
        return [
            response.output_text,
            client.interactions.get(client.interactions.create(model="m", input=text).id).output_text,
        ]

    assert await project.replies(say, "a", script=["One", "Two"]) == [["One", "Two"]]
    assert "cannot answer" in await project.refused(lambda text: say(text, store=False), "a", script=["One"])


async def test_embeddings_and_token_counts_take_no_step(project):
    def say(text):
        bedrock, url = sdk_bots.bedrock_client(), os.environ["ANTHROPIC_BASE_URL"]
        vertex = genai.Client(vertexai=True, project="p", location="global", http_options={"base_url": url})

        def invoke(model, **body):
            return json.load(bedrock.invoke_model(modelId=model, body=json.dumps(body))["body"])

        vectors = [
            invoke("amazon.titan-embed-text-v2:0", inputText=text, dimensions=256)["embedding"],
            invoke("cohere.embed-english-v3", texts=[text], input_type="search_query")["embeddings"][0],
            vertex.models.embed_content(model="text-embedding-005", contents=text).embeddings[0].values,
        ]
        counts = [
            bedrock.count_tokens(
                modelId="m", input={"converse": {"messages": [{"role": "user", "content": [{"text": text}]}]}}
            )["inputTokens"]
        ]
        for client in (anthropic.AnthropicBedrock, anthropic.AnthropicVertex):
            counts.append(
                client(base_url=url)
                .messages.count_tokens(model="m", messages=[{"role": "user", "content": text}])
                .input_tokens
            )
        return [list(map(len, vectors)), all(90 < count < 115 for count in counts)]

    (turn,) = (await project.record(say, "word " * 80))["turns"]
    assert turn["reply"] == [[256, 1024, 768], True]
    assert [call["embed"] for call in turn["called"]] == [["word " * 80]] * 3


BODIES = {
    "/model/m/converse": {
        "system": [{"text": "a"}, {"cachePoint": {"type": "default"}}],
        "inferenceConfig": {"maxTokens": 9},
        "guardrailConfig": {"guardrailIdentifier": "g"},
        "toolConfig": {
            "tools": [{"toolSpec": {"name": "f", "description": "d", "inputSchema": {"json": {"type": "object"}}}}],
            "toolChoice": {"auto": {}},
        },
        "messages": [
            {
                "role": "user",
                "content": [{"text": "b"}, {"image": {"format": "png", "source": {"bytes": "QUJD" * 99}}}],
            },
            {
                "role": "assistant",
                "content": [
                    {"reasoningContent": {"reasoningText": {"text": "c", "signature": "s"}}},
                    {"toolUse": {"toolUseId": "t", "name": "f", "input": {"n": 1}}},
                ],
            },
            {
                "role": "user",
                "content": [{"toolResult": {"toolUseId": "t", "status": "error", "content": [{"json": {"n": 2}}]}}],
            },
        ],
    },
    "/v1beta/interactions": {
        "model": "m",
        "system_instruction": "a",
        "generation_config": {"seed": 1},
        "tools": [{"type": "function", "name": "f"}, {"type": "google_search"}],
        "input": [
            {"type": "user_input", "content": [{"type": "text", "text": "b"}, {"type": "image", "data": "QUJD" * 99}]},
            {"type": "thought", "signature": "s", "summary": [{"type": "text", "text": "c"}]},
            {"type": "function_call", "id": "t", "name": "f", "arguments": {"n": 1}},
            {"type": "function_result", "call_id": "t", "name": "f", "is_error": True, "result": {"n": 2}},
        ],
    },
}


@pytest.mark.parametrize("path", BODIES)
async def test_any_one_change_to_a_request_fails(project, monkeypatch, path):
    def poster(body):
        return lambda text: httpx.post(os.environ["ANTHROPIC_BASE_URL"] + path, json=body).status_code

    assert "QUJD" not in json.dumps(await project.record(poster(BODIES[path]), "a", script=["b"]))
    monkeypatch.setattr(table, "ODD_REQUEST", ODD_REQUEST)
    for edit in single_edits(BODIES[path], removing=False):
        assert await check(project.path, bot=poster(edit)), edit


@pytest.mark.parametrize(
    ("path", "key"),
    [
        ("/model/m/converse", "POST */model/m/converse"),
        ("/model/m/converse", "POST */model/*"),
        ("/model/m/invoke", "POST */invoke"),
        ("/v1/publishers/anthropic/models/m:rawPredict", "POST *:rawPredict"),
        ("/v1beta/interactions", "POST */v1beta/interactions"),
    ],
)
async def test_a_stub_that_names_the_endpoint_still_answers_and_a_catch_all_does_not(project, path, key):
    def say(text):
        body = {"model": "m", "input": "Hi", "anthropic_version": "1", "max_tokens": 9, "messages": HI}
        if path.endswith("/invoke"):
            del body["model"]
        return "Scripted" in httpx.post(os.environ["ANTHROPIC_BASE_URL"] + path, json=body).text

    assert await project.replies(say, "a", stubs={key: {"returns": {}}}) == [False]
    project.configure('stubs = {"POST *" = {returns = "ok"}}')
    assert await project.replies(say, "a", script=["Scripted"]) == [True]


@pytest.mark.parametrize("path", ["/chain/invoke", "/discord/interactions"])
async def test_another_services_path_is_no_model_call(project, path):
    def say(text):
        return httpx.post(f"https://example.com{path}", json={"model": "m", "input": text}).text

    assert await project.replies(say, "a", stubs={"POST https://example.com/*": {"returns": "ok"}}) == ["ok"]


@given(st.lists(st.dictionaries(st.sampled_from(["text", "é"]), st.text()), min_size=1, max_size=3), st.data())
def test_frames_are_those_of_botocore_and_a_damaged_one_is_refused(payloads, data):
    from botocore.eventstream import EventStreamBuffer

    events = [{"metadata": payload} for payload in payloads]
    body, buffer = b"".join(aws_frames.response(events).chunks), EventStreamBuffer()
    buffer.add_data(body)
    assert [{each.headers[":event-type"]: json.loads(each.payload)} for each in buffer] == documents(body) == events
    place = data.draw(st.integers(12, len(body) - 1))
    with suppress(ValueError):
        assert (found := documents(body[:place])) == events[: len(found)]
    with pytest.raises(ValueError, match="broke off"):
        documents(body[:place] + bytes([body[place] ^ 1]) + body[place + 1 :])


class TestWithARealModel:
    """The provider on loopback checks AWS's signature and its time, and gives out Google's tokens."""

    @pytest.fixture
    def run(self, project, provider):
        login = {"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c"}
        project.write("login.json", json.dumps(login))
        shutil.copy(sdk_bots.__file__, project.root / "bots.py")
        env = provider.env | {"GOOGLE_APPLICATION_CREDENTIALS": "login.json", "CLOUD_ML_REGION": "global"}
        env |= dict.fromkeys(("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"), "p")

        def start(name, **options):
            # A user's login always goes to Google's own address, which is moved to loopback here.
            moved = f"import google.oauth2.credentials as login\nlogin._GOOGLE_OAUTH2_TOKEN_ENDPOINT = '{provider.url}/token'"
            project.configure(bot=f"{moved}\nimport bots\ndef say(): return bots.{name}(**{options})")
            return lambda *args, **more: project.golden(*args, **env | more)

        return start

    @pytest.mark.parametrize("name", CLOUDS)
    @pytest.mark.parametrize("stream", [False, True])
    def test_record_after_a_scripted_turn_and_then_drift(self, project, provider, run, name, stream):
        golden = run(
            name, stream=stream, **{"by_id": True, "model": "gemini-2.5-flash"} if name == "interactions" else {}
        )
        project.conversation(CHAT[0], "Again?")
        provider.steps = [TOOLS, "Still sunny."]
        result = golden("record", "conversations/chat.json")
        assert project.read()["turns"][1].get("script") == [TOOLS, "Still sunny."], result.output
        assert (result.returncode, bool(provider.logins)) == (0, name == "anthropic_vertex")
        provider.steps = [TOOLS, "Both are sunny.", "No idea.", "Still sunny."]
        result = golden("drift", "--concurrency", "1")
        assert (result.returncode, "No idea." in result.output, provider.steps) == (1, True, []), result.output
        for _, headers, body in provider.requests:
            assert ("model" in body) == (name == "interactions") and "dummy" not in str(headers)
            assert not re.search(r'"v1_\d"', json.dumps(body))

    def test_a_signed_request_is_not_changed_but_any_other_is(self, project, provider, run):
        golden = run("converse", additionalModelRequestFields=THINKS)
        project.conversation(*CHAT)
        assert golden("check", "--update").returncode == 0
        provider.steps = lambda body: TOOLS if len(body["messages"]) == 1 else "Any time."
        assert "AWS_BEARER_TOKEN_BEDROCK" in golden("record", "conversations/chat.json", "--turn", "2").output
        assert "AWS_BEARER_TOKEN_BEDROCK" in golden("drift", "--model", "other").output and not provider.requests
        # boto3 sends a key only over HTTPS, so a request with no signature stands for one.
        unsigned = "config=botocore.config.Config(signature_version=botocore.UNSIGNED)"
        project.edit("bots.py", "history = bedrock_client(), []", f"history = bedrock_client({unsigned}), []")
        project.edit("bots.py", "import pydantic\n", "import pydantic, botocore.config\n")
        result = golden("drift", "--model", "other:0")
        assert result.returncode == 0, result.output
        assert [path for path, _, _ in provider.requests] == ["/model/other%3A0/converse"] * 2
        assert "reasoningContent" not in str(provider.requests)

    def test_the_dummies_of_one_files_replay_do_not_sign_the_next_file(self, project, provider, run):
        golden = run("converse")
        for name in "ab":
            project.conversation("a", file=f"conversations/{name}.json")
        provider.steps = ["One", "Two"]
        result = golden("record", "conversations")
        assert (result.returncode, provider.steps) == (0, []), result.output

    def test_a_client_built_at_import_signs_in_with_the_users_profile(self, project, provider):
        keys = {
            "Version": 1,
            "AccessKeyId": "made-up-live-id-1",
            "SecretAccessKey": provider.env["AWS_SECRET_ACCESS_KEY"],
        }
        project.write("keys.json", json.dumps(keys | {"Expiration": "2099-01-01T00:00:00Z"}))
        project.write("config", "[profile work]\ncredential_process = cat keys.json")
        source = f"""
            import boto3
            client = boto3.Session(profile_name="work").client("bedrock-runtime", endpoint_url="{provider.url}")
            def say(text): return client.converse(modelId="m", messages={HI})["stopReason"]
        """
        project.configure(bot=source)
        project.conversation("a")
        provider.steps = ["b"]
        result = project.golden("record", "conversations/chat.json", **provider.env | {"AWS_CONFIG_FILE": "config"})
        assert (result.returncode, project.read()["turns"][0].get("called")) == (0, None), result.output

    def test_citations_and_padding_in_a_real_stream(self, project, provider):
        source = """
            import bots
            def say(text):
                events = bots.bedrock_client().converse_stream(modelId="m", messages=[{"role": "user", "content": [{"text": text}]}])["stream"]
                deltas = [each["contentBlockDelta"]["delta"] for each in events if "contentBlockDelta" in each]
                return ["".join(each.get("text", "") for each in deltas), [each["citation"] for each in deltas if "citation" in each]]
        """
        shutil.copy(sdk_bots.__file__, project.root / "bots.py")
        project.configure(bot=source)
        project.conversation("a")
        deltas = [{"text": "It ra"}, {"text": "ined."}, {"citation": {"title": "Log"}}]
        events = [{"messageStart": {"role": "assistant", "p": "abc"}}]
        events += [{"contentBlockDelta": {"contentBlockIndex": 0, "delta": delta, "p": "a"}} for delta in deltas]
        events += [{"messageStop": {"stopReason": "end_turn"}}, {"metadata": {"usage": {"inputTokens": 3}}}]
        provider.steps = [(200, "application/vnd.amazon.eventstream", b"".join(aws_frames.response(events).chunks))]
        result = project.golden("record", "conversations/chat.json", **provider.env)
        (turn,) = project.read()["turns"]
        assert turn.get("reply") == ["It rained.", [{"title": "Log"}]], result.output
        assert list(turn["script"][0]["raw"]["bedrock_converse"]) == ["/output/message/content"]
