"""How a URL's stub is matched, and the headers of its response."""

import httpx
import pytest

from golden import GoldenError, check

pytestmark = pytest.mark.anyio


def fetching(listener, path, **options):
    return lambda text: httpx.get(listener.url + path, **options).text


@pytest.mark.parametrize(
    "pattern",
    [
        "*/Port Érin:2?filter[port]=a b&c",
        "*/Port Érin%3A2?filter[port]=a b%26c",
        "*/Port%20%C3%89rin%3A2?filter%5Bport%5D=*",
        "*/Port Érin:2",
        "*/Port Érin%3A2?filter[port]=a%20b%26c",
    ],
)
async def test_a_pattern_matches_however_it_is_spelled(project, listener, pattern):
    bot = fetching(listener, "/Port Érin%3A2", params={"filter[port]": "a b&c"})
    assert await project.replies(bot, "a", stubs={f"GET {pattern}": {"returns": "ok"}}) == ["ok"]


async def test_a_request_that_no_stub_matches_is_named_with_its_query_and_no_secret(project, listener, monkeypatch):
    monkeypatch.setenv("PORTS_API_KEY", "made/up+key=12345")
    bot = fetching(listener, "/ports", params={"name": "Érin", "k": "made/up+key=12345"})
    problems = await project.refused(bot, "a", stubs={"GET */ports?name=Oslo*": {"returns": "ok"}})
    assert "/ports?name=Érin&k=<PORTS_API_KEY>" in problems and "12345" not in problems


@pytest.mark.parametrize("client", ["httpx", "requests", "urllib.request"])
async def test_a_stubs_headers_reach_the_client(project, listener, client):
    module, url = pytest.importorskip(client), listener.url + "/old"

    def say(text):
        if client == "urllib.request":
            return module.urlopen(url).headers["content-type"]
        return module.get(url, **({"follow_redirects": True} if client == "httpx" else {})).headers["content-type"]

    stubs = {
        "GET */old": {"returns": "", "status": 302, "headers": {"Location": "/new"}},
        "GET */new": {"returns": "<p>", "headers": {"Content-Type": "text/html"}},
    }
    assert await project.replies(say, "a", stubs=stubs) == ["text/html"]


@pytest.mark.parametrize("headers", [{"Link": "a\r\nb: c"}, {"Location": "/é"}, {"Content-Length": "1"}])
async def test_a_header_that_no_server_could_send_is_refused(project, headers):
    path = project.conversation("a", stubs={"GET */a": {"returns": "", "headers": headers}})
    with pytest.raises(GoldenError, match=f"the header '{next(iter(headers))}'"):
        await check(path, bot=str)


def test_a_recorded_stub_is_decoded_and_keeps_where_to_go_next(project, provider):
    bot = "import httpx, os\ndef say(text): return httpx.get(os.environ['UP'] + '/Port Érin').headers['link']"
    project.configure(bot=bot)
    project.conversation("a")
    provider.steps, provider.retry_after = [(200, "text/plain", b"ok")], {"Link": "</2>", "Set-Cookie": "a=b"}
    result = project.golden("record", "conversations/chat.json", "--stubs", UP=provider.url)
    assert project.read()["turns"][0].get("stubs") == {
        f"GET {provider.url}/Port Érin": {"returns": "ok", "headers": {"link": "</2>"}}
    }, result.output


def test_no_part_of_a_key_is_in_the_when_of_a_recorded_stub(project, provider):
    bot = """
        import os
        def look(text): return "ok"
        def say(text): return [look(word * 70 + os.environ["OPENAI_API_KEY"]) for word in "ab"]
    """
    project.configure('tools = {look = "bot:look"}', bot)
    project.conversation("a")
    result = project.golden("record", "conversations/chat.json", "--stubs", **provider.env)
    assert result.returncode == 0 and "made-up" not in result.output + str(project.read())
    assert [stub["when"] for stub in project.read()["turns"][0]["stubs"]["look"]] == ["a" * 70, "b" * 70]


@pytest.mark.parametrize("when", ["New York", "New+York", "a@b.co"])
async def test_a_when_matches_a_form_as_people_write_it(project, listener, when):
    def say(text):
        return httpx.post(listener.url, data={"city": "New York", "email": "a@b.co"}).text

    assert await project.replies(say, "a", stubs={"POST *": {"when": when, "returns": "ok"}}) == ["ok"]


@pytest.mark.parametrize(("charset", "text"), [("ISO-8859-1", "héllo"), ("shift_jis", "港"), ("made-up", "héllo")])
def test_a_response_is_recorded_as_text_and_replayed_in_its_charset(project, provider, charset, text):
    bot = "import httpx, os\ndef say(text): return [(got := httpx.get(os.environ['UP'])).text, got.content.hex()]"
    project.configure(bot=bot)
    project.conversation("a")
    body = text.encode(charset.replace("made-up", "utf-8"))
    provider.steps = [(200, f"text/plain; charset={charset}", body)]
    result = project.golden("record", "conversations/chat.json", "--stubs", UP=provider.url)
    assert result.returncode == 0, result.output
    turn = project.read()["turns"][0]
    assert (turn["reply"], turn["stubs"][f"GET {provider.url}"]["returns"]) == ([text, body.hex()], text)
