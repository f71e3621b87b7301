"""JSON results, URLs and forms are stored so that people can read them, and nothing is lost by that."""

import json
from urllib.parse import quote, urlencode

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from order_suite import changed, recorded_suite, run, update

from golden import check
from golden.conversation import json_results
from golden.conversation.layout import render
from golden.player.url_decoding import decoded
from golden.providers.messages import lines

pytestmark = pytest.mark.anyio

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["json", "...", "steps", "é"]), inner),
    max_leaves=8,
)
styles = st.fixed_dictionaries(
    {}, optional={"indent": st.integers(0, 4), "separators": st.just((",", ":")), "ensure_ascii": st.booleans()}
)


@given(
    st.builds(
        lambda value, style, end: json.dumps(value, **style) + end, values, styles, st.sampled_from(["", "", "\n"])
    )
)
def test_a_result_reads_back_as_the_very_same_text(text):
    message = {"tool": "f", "result": lines(text), "extra": {"is_error": True}}
    written = render({"turns": [{"sent": [[json_results.stored(message)]]}]})
    assert json_results.restored(json.loads(written)["turns"][0]["sent"][0][0]) == message


@pytest.mark.parametrize("text", ['{"a": 1, "a": 2}', '{"a": 1.50}', '{"a": NaN}', "[" * 99 + "]" * 99, "[1] or so"])
def test_text_that_would_not_read_back_stays_text(text):
    assert json_results.stored({"tool": "f", "result": text}) == {"tool": "f", "result": text}


def test_a_changed_field_is_one_short_line_and_is_named(project):
    recorded_suite(project, 1)
    project.edit("bot.py", '"depot"', '"van"')
    assert "result of track:\n  place: 'depot' became 'van'\n" in run(project, "check", code=1)
    update(project)
    assert changed(project) == {"c0.json": (1, 1)}
    assert '\n+          "place": "van",\n' in project.git("diff", "conversations")


def test_a_result_that_is_only_spelled_differently_fails(project):
    recorded_suite(project, 1)
    project.edit("bot.py", "[1.5] * 40})", "[1.5] * 40}, indent=2)")
    run(project, "check", code=1)


texts = st.text("a &=+%/?#é\n2", max_size=4)
requests = st.tuples(st.lists(texts, max_size=2), st.lists(st.tuples(texts, texts), max_size=2))


@given(requests, requests)
def test_different_requests_are_never_stored_alike(one, other):
    def stored(segments, fields):
        url = "GET http://h/" + "".join(f"{quote(each, safe='')}/" for each in segments) + f"?{urlencode(fields)}"
        return decoded({"http": url}, str)

    assert (stored(*one) == stored(*other)) == (one == other)
    form = decoded({"http": "POST http://h", "form": urlencode(one[1] or [("a", "")])}, str)["form"]
    pairs = [(name, each) for name, value in form.items() for each in (value if isinstance(value, list) else [value])]
    assert sorted(pairs) == sorted(one[1] or [("a", "")])


async def test_a_url_and_a_form_are_decoded_with_secrets_and_masks_hidden(project):
    project.configure("masks = {time = '\\d\\d:\\d\\d'}")

    def bot(how):
        fields = {"to": "Zürich & Bern", "password": "p@ss w0rd&more", "at": "09:30"}
        return lambda text: httpx.post("https://example.com/a b", params=fields, **{how: fields}).status_code

    data = await project.record(bot("data"), "a", stubs={"POST *": {"returns": ""}})
    url = "POST https://example.com/a b?to=Zürich %26 Bern&password=<secret1>&at=<time1>"
    assert data["turns"][0]["called"] == [
        {"http": url, "form": {"to": "Zürich & Bern", "password": "<secret1>", "at": "<time1>"}}
    ]
    assert await check(project.path, bot=bot("json"))
