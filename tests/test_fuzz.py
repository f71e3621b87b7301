"""golden's own parsers, on input of nearly the right shape: each gives a result or its one kind of error."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from chat_logs import ANTHROPIC, FORMATS, OPENAI
from hypothesis import given
from hypothesis import strategies as st
from strategies import plays, stored, transcript_of

from golden import GoldenError
from golden.compare.from_file import transcript_from_file
from golden.compare.outcome import Outcome
from golden.compare.revisions import revisions
from golden.compare.snapshot import compare
from golden.conversation.reading import read
from golden.conversation.steps import written
from golden.conversation.types import Step
from golden.conversation.validation import validate
from golden.conversation.writing import draft, rerecord
from golden.logs.files import chats
from golden.logs.turns import Project, conversation
from golden.network.http_messages import HttpResponse
from golden.player.live_model import read_documents, understood
from golden.providers import PROVIDERS, answers, raw_answers
from golden.providers.wire import WireRequest, documents
from golden.reports.chat import as_text
from golden.reports.text import describe_problems

junk = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.sampled_from(["", "...", "main", "text", "user", "assistant"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["...", "back", "like", "type", "text", "name", "role", "calls", "tool"]), inner, max_size=2
        )
    ),
    max_leaves=3,
)


def damaged(data, value):
    """The value with one part, at any depth, replaced or removed."""
    if not value or not isinstance(value, dict | list) or not data.draw(st.integers(0, 5)):
        return data.draw(junk)
    copy, key = value.copy(), data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if data.draw(st.integers(0, 5)):
        copy[key] = damaged(data, value[key])
    else:
        del copy[key]
    return copy


@given(plays(), st.data())
def test_a_damaged_recording_can_be_compared_shown_and_mended(turns, data):
    whole, transcript = stored(turns), transcript_of(turns)
    with suppress(GoldenError):
        file = read("chat.json", json.dumps(damaged(data, json.loads(whole.content))).encode())
        conversation = file.conversation
        path = Path("chat.json")
        shown = Outcome(path, file=file, transcript=transcript_from_file(file))
        shown.problems = revisions(whole, file, transcript_from_file(whole), shown.transcript)
        assert list(as_text(shown, requests=True))
        revisions(file, whole, shown.transcript, transcript_from_file(whole))
        if len(conversation.turns) == len(turns) and all(turn.say == "" for turn in conversation.turns):
            problems = compare(file, transcript)
            assert len(describe_problems(Outcome(path, file=file, transcript=transcript, problems=problems))) == len(
                problems
            )
            assert compare(rerecord(file, transcript), transcript) == []


@given(st.sampled_from([OPENAI, ANTHROPIC, *FORMATS.values()]), st.data())
def test_a_damaged_log_imports_or_is_refused(tmp_path, log, data):
    (path := tmp_path / "log.json").write_text(json.dumps(damaged(data, log)))
    with suppress(ValueError, GoldenError):
        for chat in chats(path):
            assert (
                chat.error
                or draft(path, conversation(chat.messages, Project({"weather": "weather"})).data).conversation.turns
            )


def wire(stream):
    path = "/models/m:streamGenerateContent" if stream else "/models/m:generateContent"
    return WireRequest(path, {"model": "m", "messages": [], "contents": [], "stream": stream}, query={"alt": "sse"})


def response_to(provider, stream, step):
    answer = answers.answer(validate(step, Step), provider.read(wire(stream)), 1, iter(range(9)), None)
    return raw_answers.respond(provider, wire(stream), answer, None)


def read_answer(provider, response):
    with understood():
        return provider.step_of(provider.assemble(read_documents(response))).replace(usage=None)


texts = st.text(min_size=1, max_size=12)
calls = st.fixed_dictionaries({"tool": st.just("f"), "args": st.dictionaries(texts, texts | st.integers(), max_size=2)})
steps = st.fixed_dictionaries(
    {"text": texts}, optional={"thinking": texts, "tools": st.lists(calls, min_size=2, max_size=3)}
)


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.__name__.rpartition(".")[2])
class TestAnswers:
    @given(st.booleans(), steps)
    def test_a_step_comes_back_from_its_bytes(self, provider, stream, step):
        heard = written(read_answer(provider, response_to(provider, stream, step)))
        assert heard == (step["text"] if len(step) == 1 else step)

    @given(steps, st.data())
    def test_a_stream_cut_short_is_never_taken_for_another_answer(self, provider, step, data):
        response = response_to(provider, True, step)
        body = b"".join(response.chunks)
        with suppress(ValueError):
            heard = read_answer(provider, HttpResponse(chunks=[body[: data.draw(st.integers(0, len(body)))]]))
            assert written(heard) == written(read_answer(provider, response))

    @given(st.booleans(), steps, st.data())
    def test_a_damaged_answer_is_a_step_or_is_refused(self, provider, stream, step, data):
        found = damaged(data, documents(b"".join(response_to(provider, stream, step).chunks)))
        with suppress(ValueError):
            assert isinstance(read_answer(provider, HttpResponse(chunks=[json.dumps(found).encode()])), Step)

    @given(st.sampled_from([OPENAI, ANTHROPIC]), st.data())
    def test_any_request_is_read(self, provider, chat, data):
        gemini = [{"role": "model", "parts": [{"text": "a"}, {"functionCall": {"name": "f", "args": {}}}]}]
        gemini.append({"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {}}}, {"text": "b"}]})
        tools = [{"type": "function", "function": {"name": "f"}}, {"functionDeclarations": [{"name": "f"}]}]
        body = {"model": "m", "messages": chat, "input": chat, "contents": gemini, "tools": tools, "system": "s"}
        request = WireRequest("/models/m:generateContent", damaged(data, body))
        if isinstance(request.body, dict) and (request := provider.recognise(request)):
            assert isinstance(provider.read(request).messages, list)
