"""`golden record` saves the conversation that was had, in as short a script as gives the bot all that it reads."""

import json

import openai
import pytest

from golden import check
from golden.player.live_model import Live
from golden.workflows.record_script import record_file

pytestmark = pytest.mark.anyio

CITED = [
    {
        "type": "url_citation",
        "url_citation": {"url": "https://localhost/a", "title": "Rain", "start_index": 0, "end_index": 9},
    }
]
CHAT = """
    import openai
    chat = lambda **keys: openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": "a"}], **keys)
    def say(text): return %s
"""
CLAUDE = """
    import anthropic
    def say(text, stream):
        api, request = anthropic.Anthropic().messages, dict(model="claude-sonnet-4-5", max_tokens=9, messages=[{"role": "user", "content": text}])
        if not stream:
            return [block.to_dict(exclude_none=True) for block in api.create(**request).content]
        with api.stream(**request) as events:
            return [block.to_dict(exclude_none=True) for block in events.get_final_message().content]
"""


def completion(**message):
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": "It rained.", "annotations": []} | message,
    }
    usage = {"prompt_tokens": 40, "completion_tokens": 2, "total_tokens": 42}
    return as_json(
        {
            "id": "chatcmpl-real",
            "model": "gpt-4o-2024-08-06",
            "created": 7,
            "choices": [choice],
            "usage": usage,
            "service_tier": "flex",
        }
    )


def as_json(body):
    return 200, "application/json", json.dumps(body).encode()


@pytest.fixture
def record(project, provider, monkeypatch):
    """Record one turn, see that it then passes, and return it."""

    async def run(bot, *answers, settings="", **keys):
        for name, value in provider.env.items():
            monkeypatch.setenv(name, value)
        project.configure(settings, bot=bot)
        project.path, provider.steps = project.conversation("a", **keys), list(answers)
        assert (await record_file(project.path, None, Live(9))).problems == []
        assert await check(project.path) == []
        return project.read()["turns"][0]

    return run


@pytest.mark.parametrize(
    ("reads", "step", "reply"),
    [
        ("chat()", "It rained.", "It rained."),
        ("chat().usage.total_tokens", {"text": "It rained.", "usage": {"input": 40, "output": 2}}, 42),
    ],
)
async def test_an_ordinary_step_has_only_what_the_bot_needs(record, reads, step, reply):
    turn = await record(CHAT % reads, completion())
    assert (turn["script"], turn["reply"]) == ([step], reply)


async def test_a_bot_that_reads_the_envelope_gets_the_whole_response(record):
    turn = await record(CHAT % "[(answer := chat()).model, answer.id]", completion())
    assert turn["reply"] == ["gpt-4o-2024-08-06", "chatcmpl-real"]


@pytest.mark.parametrize("use", ["note(chat().model)", "chat(stop=chat().model)"], ids=["tool", "request"])
async def test_what_the_bot_only_passes_on_is_kept_too(project, record, use):
    bot = CHAT % f"[{use}, 'Done.'][1]" + "    def note(model): pass\n"
    turn = await record(bot, completion(), completion(), settings="tools.note = 'bot:note'")
    assert turn["script"][0]["raw"]["openai_chat"]["/model"] == "gpt-4o-2024-08-06"


async def test_a_vendors_field_may_have_any_name(record):
    turn = await record(CHAT % "chat().choices[0].message.model_extra", completion(**{"a/b~1": 1}))
    assert turn["script"][0]["raw"] == {"openai_chat": {"/choices/0/message/a~1b~01": 1}}


async def test_null_in_raw_removes_a_field(project):
    def say(text):
        answer = openai.OpenAI().chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
        return "usage" in answer.model_fields_set

    steps = ["a", {"text": "a", "raw": {"openai_chat": {"/usage": None}}}]
    assert [await project.replies(say, "a", script=[step]) for step in steps] == [[True], [False]]


async def test_only_the_turn_that_needs_more_gets_it(project, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.env["OPENAI_BASE_URL"])
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    project.configure(bot=CHAT % "chat().model if text == 'b' else chat()")
    provider.steps = [completion(), completion()]
    assert (await record_file(project.conversation("a", "b"), None, Live(9))).problems == []
    first, (second,) = (turn["script"] for turn in project.read()["turns"])
    assert (first, second["raw"]["openai_chat"]["/model"]) == (["It rained."], "gpt-4o-2024-08-06")


@pytest.mark.parametrize(("phase", "is_kept"), [("final_answer", False), ("commentary", True)])
async def test_a_field_is_left_out_only_at_its_usual_value(record, phase, is_kept):
    item = {"type": "message", "id": "msg_real", "role": "assistant", "status": "completed", "phase": phase}
    body = {
        "id": "resp_real",
        "status": "completed",
        "output": [item | {"content": [{"type": "output_text", "text": "a"}]}],
    }
    turn = await record(
        "import openai\ndef say(text): return openai.OpenAI().responses.create(model='m', input=text)", as_json(body)
    )
    assert turn["script"] == [
        {"text": "a", "raw": {"openai_responses": {"/output/0/phase": phase}}} if is_kept else "a"
    ]


async def test_a_bot_that_passes_each_piece_on_gets_the_real_pieces(record):
    reads = "[piece for each in chat(stream=True) if (piece := each.choices[0].delta.content)]"
    assert (await record(CHAT % reads, {"chunks": ["It ra", "ined."]}))["script"] == [{"chunks": ["It ra", "ined."]}]


async def test_what_the_bot_does_not_read_yet_is_kept_and_the_text_can_be_edited(project, record):
    turn = await record(CHAT % "chat()", completion(annotations=CITED, vendor={"a/b": 1}))
    changes = {"/choices/0/message/annotations": CITED, "/choices/0/message/vendor": {"a/b": 1}}
    assert turn["script"] == [{"text": "It rained.", "raw": {"openai_chat": changes}}]
    project.edit("conversations/chat.json", "It rained.", "It snowed.")
    assert await check(project.path) == []


async def test_separate_blocks_survive_streaming_and_an_edit_that_they_would_hide_is_a_problem(project, record):
    pytest.importorskip("anthropic")
    citation = {
        "type": "web_search_result_location",
        "url": "https://localhost/a",
        "title": "Rain",
        "cited_text": "rain",
        "encrypted_index": "x",
    }
    blocks = [{"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "rain"}}]
    blocks += [{"type": "text", "text": "It "}, {"type": "text", "text": "rained.", "citations": [citation]}]
    message = {
        "id": "msg_real",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": blocks,
        "stop_reason": "pause_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }
    turn = await record(CLAUDE, as_json(message), options={"stream": False})
    assert (turn["reply"], turn["script"][0]["stop"]) == (blocks, "pause")
    project.edit("conversations/chat.json", '"stream": false', '"stream": true')
    assert await check(project.path) == []
    project.edit("conversations/chat.json", '"It rained."', '"It snowed."')
    assert "Remove its `raw`" in (await check(project.path))[0]


async def test_a_response_whose_status_is_a_vendors_own_word_is_kept(record):
    bot = "import openai\ndef say(text): return openai.OpenAI().responses.create(model='other', input=text).status"
    output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Rain"}]}]
    assert (await record(bot, as_json({"status": "complete", "output": output})))["reply"] == "complete"


async def test_a_request_that_the_real_server_accepts_is_not_refused(record, provider):
    turn = await record(CHAT % "chat(tool_choice='auto')", "Fine.")
    assert (turn["script"], len(provider.requests)) == (
        [{"text": "Fine.", "allow_requests": ["tool-choice-without-tools"]}],
        1,
    )


@pytest.mark.parametrize(
    ("reads", "keys", "reason"),
    [
        ("[chat().choices[0].message.content, __import__('secrets').token_hex()]", {}, "differs from the live run"),
        ("chat()", {"expect": {"contains": "Sun"}}, "the rule 'contains' fails"),
    ],
)
def test_answers_that_were_paid_for_are_written_without_the_replies(project, provider, reads, keys, reason):
    project.configure(bot=CHAT % reads)
    path = project.conversation({"say": "a", "script": ["Old"], "reply": "Old"}, **keys)
    provider.steps = ["Rain"]
    result = project.golden("record", str(path), "--turn", "1", **provider.env)
    assert (result.returncode, reason in result.stdout, project.read()["turns"]) == (
        1,
        True,
        [{"say": "a", "script": ["Rain"]}],
    )
    project.edit("bot.py", reads, "chat() and 'Sun'")
    assert project.golden(*result.stdout.rpartition("golden ")[2].split()).returncode == 0


def test_a_secret_that_a_stream_splits_is_not_kept_in_its_pieces(project, provider):
    project.configure(
        bot=CHAT % "[len(each.choices[0].delta.content or '') for each in chat(stream=True, logprobs=True)]"
    )
    provider.steps = [{"chunks": ["made-up-li", "ve-key-1"]}]
    project.golden("record", str(project.conversation("a")), **provider.env)
    assert project.read()["turns"][0]["script"] == ["<ANTHROPIC_API_KEY>"]
