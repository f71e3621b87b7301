"""Clients that no script answers give a problem with a remedy, even where their host is allowed."""

import pytest

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("call", "path"),
    [
        ('chat(model="command", messages=[{"role": "user", "content": text}])', "/v2/chat"),
        ('embed(model="embed", texts=[text], input_type="search_query")', "/v2/embed"),
        ('rerank(model="rerank", query=text, documents=["a"])', "/v2/rerank"),
    ],
)
async def test_cohere_is_a_problem_until_it_is_stubbed(project, dev_server, call, path):
    pytest.importorskip("cohere")
    bot = f"import cohere\ndef say(text): return cohere.ClientV2(base_url={dev_server.url!r}).{call}.id"
    project.configure(f'allow_hosts = ["127.0.0.1:{dev_server.port}"]', bot)
    assert f'Stub it as "POST *{path}"' in await project.refused(None, "a")
    assert await project.replies(None, "a", stubs={f"POST *{path}": {"returns": {"id": "x"}}}) == ["x"]
    assert dev_server.connections == 0


@pytest.mark.parametrize("call", ["model(text)", "await model.acall(text)"])
def test_dspy_is_a_problem_whose_remedy_works(project, dev_server, call):
    pytest.importorskip("dspy")
    pytest.importorskip("litellm")
    bot = f"""
        import dspy
        async def say(text):
            model = dspy.LM("openai/gpt-4o-mini", api_base={dev_server.url!r})
            return {call}
    """
    project.configure(f'allow_hosts = ["127.0.0.1:{dev_server.port}"]', bot)
    project.conversation({"say": "a", "script": ["Hello"]})
    home = {"HOME": str(project.root)}
    assert 'engine="litellm", cache=False' in project.golden("check", "--update", **home).output
    project.edit("bot.py", "api_base", 'engine="litellm", cache=False, api_base')
    result = project.golden("check", "--update", **home)
    assert result.returncode == 0, result.output
    assert project.read()["turns"][0]["reply"] == ["Hello"] and dev_server.connections == 0


async def test_an_update_shows_the_reply_of_a_bot_that_caught_an_error_before_its_model_call(project):
    problems = await project.refused(lambda text: "Error: KeyError", {"say": "a", "script": ["b"]})
    assert "Error: KeyError" in problems and "never used" in problems
