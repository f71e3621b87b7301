"""Moderation, Ollama's `generate`, and a model that is called from a child process."""

import json

import openai
import pytest

from golden import check

pytestmark = pytest.mark.anyio


async def test_moderation_flags_nothing_unless_stubbed_and_what_it_is_sent_is_compared(project):
    def say(text):
        answer = openai.OpenAI().moderations.create(input=[text, "b"])
        return [each.flagged for each in answer.results]

    (turn,) = (await project.record(say, "a"))["turns"]
    assert (turn["reply"], turn["called"]) == ([False, False], [{"moderate": ["a", "b"]}])
    assert '["A", "b"]' in "".join(await check(project.path, bot=lambda text: say(text.upper())))
    stubs = {"POST */moderations": {"returns": {"results": [{"flagged": True}]}}}
    assert await project.replies(say, "a", stubs=stubs) == [[True]]


async def test_moderations_answer_has_all_that_the_sdk_declares(project):
    def say(text):
        raw = openai.OpenAI().moderations.with_raw_response.create(input=text).text
        return openai.types.ModerationCreateResponse.model_validate_json(raw).results[0].category_scores.self_harm

    assert await project.replies(say, "a") == [0.0]


class TestModerationWithARealModel:
    BOT = """
        import openai
        def say(text):
            client = openai.OpenAI()
            def is_bad(text):
                (result,) = client.moderations.create(input=text).results
                return result.flagged or result.category_scores.violence > 0.5
            if is_bad(text):
                return "Not that."
            answer = client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])
            return "Withheld." if is_bad(words := answer.choices[0].message.content) else words
    """

    @staticmethod
    def verdict(flagged, violence):
        results = [{"flagged": flagged, "category_scores": {"violence": violence}}]
        return 200, "application/json", json.dumps({"results": results}).encode()

    def test_record_with_stubs_keeps_each_real_verdict(self, project, provider):
        project.configure(bot=self.BOT)
        project.conversation("a", "b", "c")
        fine = self.verdict(False, 0.01)
        provider.steps = [fine, "One", fine, self.verdict(True, 0.2), fine, "Two", self.verdict(False, 0.6)]
        result = project.golden("record", "conversations/chat.json", "--stubs", **provider.env)
        assert [turn.get("reply") for turn in project.read()["turns"]] == ["One", "Not that.", "Withheld."], (
            result.output
        )
        result = project.golden("check", OPENAI_BASE_URL=provider.env["OPENAI_BASE_URL"])
        assert (result.returncode, len(provider.requests)) == (0, 7), result.output

    def test_record_without_stubs_asks_only_the_model(self, project, provider):
        project.configure(bot=self.BOT)
        project.conversation("a")
        provider.steps = ["One"]
        result = project.golden("record", "conversations/chat.json", **provider.env)
        assert (result.returncode, len(provider.requests)) == (0, 1), result.output

    def test_a_scripted_file_is_played_for_its_stubs_without_a_key(self, project, provider, monkeypatch):
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        project.configure(bot=self.BOT)
        project.conversation({"say": "a", "script": ["One"]})
        url = provider.env["OPENAI_BASE_URL"]
        result = project.golden("record", "conversations/chat.json", "--stubs", OPENAI_BASE_URL=url)
        assert (project.read()["turns"][0].get("reply"), provider.requests) == ("One", []), result.output

    def test_a_live_run_asks_for_the_real_verdict(self, project, provider):
        project.configure(bot=self.BOT)
        project.conversation({"say": "a", "expect": {"contains": ["Not that."]}})
        provider.steps = [self.verdict(True, 0.9)]
        result = project.golden("check", "--live", **provider.env)
        assert (result.returncode, provider.steps) == (0, []), result.output


@pytest.mark.parametrize("stream", [False, True])
async def test_ollamas_generate_takes_steps_and_its_prompt_is_compared(project, stream):
    ollama = pytest.importorskip("ollama")

    def say(text, system="Be brief."):
        try:
            answer = ollama.Client().generate("llama3", text, system=system, stream=stream)
            pieces = list(answer) if stream else [answer]
        except ollama.ResponseError as error:
            return error.status_code
        return ["".join(getattr(each, key) or "" for each in pieces) for key in ("thinking", "response")]

    script = [{"thinking": "Hm.", "text": "Hello there"}, {"error": "ServerError"}]
    data = await project.record(say, "a", "b", script=script)
    assert [turn["reply"] for turn in data["turns"]] == [["Hm.", "Hello there"], 500]
    assert data["turns"][0]["sent"] == [[{"user": "a"}]]
    assert "rude" in "".join(await check(project.path, bot=lambda text: say(text, "Be rude.")))


async def test_a_stub_for_ollamas_generate_still_answers(project):
    ollama, stubs = pytest.importorskip("ollama"), {"POST */api/generate": {"returns": {"response": "Hi"}}}
    assert await project.replies(lambda text: ollama.Client().generate("m", text), "a", stubs=stubs) == ["Hi"]


def test_ollamas_generate_is_recorded_and_gets_no_made_up_context(project, provider):
    pytest.importorskip("ollama")
    bot = """
        import ollama
        context = [None]
        def say(text):
            answer = ollama.Client().generate("llama3", text, context=context[0])
            context[0] = answer.context
            return answer
    """
    project.configure(bot=bot)
    project.conversation({"say": "a", "script": ["One"]}, "b")
    real = {"model": "llama3", "response": "Two", "done": True, "done_reason": "stop", "context": [901, 17]}
    provider.steps = [(200, "application/json", json.dumps(real).encode())]
    result = project.golden("record", "conversations/chat.json", **provider.env)
    assert [turn.get("reply") for turn in project.read()["turns"]] == ["One", "Two"], result.output
    assert provider.requests[0][2] == {"model": "llama3", "prompt": "b", "stream": False}


def test_the_claude_agent_sdk_may_not_start_its_process(project):
    """The real package holds a 170 MB program, so a module of its name starts a child as it does."""
    project.write("claude_agent_sdk/__init__.py", "")
    start = "import anyio\nasync def connect(): await (await anyio.open_process(['touch', 'started'])).wait()"
    project.write("claude_agent_sdk/transport.py", start)
    bot = """
        from claude_agent_sdk.transport import connect
        async def ask(): await connect()
        async def say(text):
            try: return await ask()
            except OSError: return "Sorry."
    """
    project.configure('tools = {ask = "bot:ask"}', bot)
    project.conversation("a")
    result = project.golden("check", "--update")
    assert result.returncode == 1 and "uses the Claude Agent SDK" in result.output
    project.conversation("a", stubs={"ask": {"returns": "Hello."}})
    assert project.golden("check", "--update").returncode == 0 and not (project.root / "started").exists()
