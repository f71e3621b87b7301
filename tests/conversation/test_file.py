"""Reading a conversation file and the configuration, and what is said about a bad one."""

import json

import jsonschema
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

from golden import GoldenError, check
from golden.conversation.layout import render
from golden.conversation.reading import read
from golden.conversation.times import seconds
from golden.values import same

pytestmark = pytest.mark.anyio


def turn(text):
    return '{"turns": [{"say": "a"}, {"say": "b", ' + text + "}]}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("[]", "expected an object, got a list"),
        ("{}", "the key 'turns' is missing"),
        ('{"turns": []}', "no turns, so nothing to check"),
        ('{"format": 3, "chapters": []}', "unknown format 3; this golden reads up to format 2. Upgrade golden."),
        ('{"format": true, "turns": [{}]}', "format: expected a whole number, got true or false"),
        ('{"turns": [{}, {}]}', "turn 2 does nothing"),
        ('{"start": "Monday", "turns": [{}]}', "'Monday' is not an ISO time"),
        ('{"script": [], "turns": [{"script": []}]}', "both the file and turn 1 have a script"),
        (turn('"replay": "x"'), "turn 2: unknown key 'replay'. Did you mean 'reply'?"),
        (turn('"Wait": 1'), "turn 2: unknown key 'Wait'. Did you mean 'wait'?"),
        (turn('\n"say": "c"'), "line 2: the key 'say' appears twice in one object. Keep one of them."),
        (turn('"wait": "soon"'), "turn 2: 'soon' is not a duration"),
        (turn('"wait": -1'), "is not a duration"),
        (turn('"note": "NaN",\n"wait": NaN'), "line 2: NaN is not a number"),
        (turn('"wait": 1e999'), "1e999 is not a number"),
        (turn('"script": "hi"'), "turn 2, script: expected a list, got text"),
        (turn('"script": ["a", {"eror": 500}]'), "turn 2, step 2: unknown key 'eror'. Did you mean 'error'?"),
        (
            turn('"script": [{"error": "Ratelimit"}]'),
            "step 1, error: unknown value 'Ratelimit'. Did you mean 'RateLimit'?",
        ),
        (turn('"script": [{"error": 200}]'), "expected a whole number >= 400"),
        (turn('"script": [{}]'), "this step says nothing"),
        (turn('"script": [{"tool": "a", "error": 500}]'), "cannot have both 'tool' and 'error'"),
        (turn('"script": [{"text": "a", "times": 2}]'), "'times' means nothing without 'error'"),
        (turn('"expect": {"matches": "("}'), "turn 2, expect: '(' is not a regular expression"),
        (turn('"expect": {"contains": ""}'), "expected text of length >= 1"),
        (turn('"\\ud800": 1'), "half of a character"),
        (turn(""), "no comma before a closing bracket"),
        (turn("// why"), 'use a "note" key'),
        (turn("\u201cnote\u201d: 1"), "straight double quotes"),
        ('{\n<<<<<<< HEAD\n"name": "a",\n=======\n>>>>>>> b\n}', "line 2: a merge-conflict marker"),
        pytest.param(turn('"note": ' + "[" * 200 + "]" * 200), "nested more than 100 deep", id="deep"),
        pytest.param("[" * 500_000, "nested more than 100 deep", id="absurd"),
        ('{\n"name": "caf\xe9"}'.encode("latin-1"), "line 2: not UTF-8 text. Save the file as UTF-8."),
    ],
)
async def test_a_bad_file_is_named_with_the_place_and_the_remedy(project, text, message):
    path = project.write("bad.json", text if isinstance(text, bytes) else text.encode())
    with pytest.raises(GoldenError) as error:
        await check(path, update=True, bot=lambda text: text)
    assert str(error.value).startswith(f"{path}: ")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('bott = "a:b"', "[tool.golden] unknown key 'bott'. Did you mean 'bot'?"),
        ('paths = "here"', "paths: expected a list, got text"),
        ('timeout = "never"', "'never' is not a duration"),
        ("masks = {id = '('}", "the mask 'id' is not a regular expression"),
        ("bot = ", "not valid TOML"),
        ("", "no bot is configured"),
        ('bot = "shop.bot"', "does not name any code"),
        ('bot = "nowhere:say"', "there is no module 'nowhere'"),
        ('bot = "json:loadz"', "Did you mean 'load"),
    ],
)
async def test_a_bad_configuration(project, table, message):
    project.configure(table)
    with pytest.raises(GoldenError) as error:
        await check(project.conversation("a"))
    assert message in str(error.value)


async def test_a_file_cannot_name_code(project):
    project.configure('bots = {triage = "a:b"}')
    with pytest.raises(GoldenError, match=r"'os:system' is not a name in \[tool.golden.bots\]"):
        await check(project.conversation("a", bot="os:system"))


async def test_each_file_takes_the_nearest_configuration_and_that_projects_modules(project):
    for name in ("one", "two"):
        project.write(f"{name}/pyproject.toml", b'\xef\xbb\xbf[tool.golden]\r\nbot = "bot:say"\r\n')
        project.write(f"{name}/src/bot.py", "from words import WORD\ndef say(text): return WORD")
        project.write(f"{name}/src/words.py", f"WORD = {name!r}")
        project.write(f"{name}/inner/pyproject.toml", "[project]")
        project.conversation({"say": "a", "reply": name}, file=f"{name}/inner/chat.json")
    for name in ("one", "two", "one"):
        assert await check(f"{name}/inner") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [(90, 90), ("90", 90), ("31m", 1860), ("2d 3h", 183600), ("1h30m", 5400), ("1.5 Hours", 5400), ("250ms", 0.25)],
)
def test_durations(text, expected):
    assert seconds(text) == expected


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=10,
)


@given(json_values, json_values)
def test_layout_keeps_every_value(say, reply):
    data = {"note": say, "turns": [{"say": say, "reply": reply}]}
    assert same(json.loads(render(data).encode()), data)


@given(st.sampled_from(["say", "wait", "script", "expect", "with", "sent", "raised"]), json_values)
def test_any_value_is_read_or_refused_cleanly(key, value):
    try:
        file = read("chat.json", json.dumps({"turns": [{"say": "a", key: value}]}).encode())
    except GoldenError as error:
        assert str(error).startswith("chat.json: turn 1")
    else:
        assert len(file.conversation.turns) == 1


def test_the_schema_takes_the_examples_and_refuses_a_typo(project):
    schema = json.loads(project.golden("schema").stdout)
    examples = [path for path in (ROOT / "conversations").rglob("*.json") if path.parent.name != "_prompts"]
    assert examples
    for path in examples:
        jsonschema.validate(json.loads(path.read_bytes()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"turns": [{"say": "a", "replay": "b"}]}, schema)


@given(st.text("0123456789.dhms -+e,\u0663\n") | st.text() | st.floats() | st.integers())
def test_any_duration_or_start_is_read_or_refused_cleanly(value):
    for data in ({"turns": [{"wait": value}]}, {"start": value, "turns": [{}]}):
        try:
            conversation = read("chat.json", json.dumps(data).encode()).conversation
        except GoldenError as error:
            assert str(error).startswith("chat.json: ")
        else:
            assert 0 <= seconds(conversation.turns[0].wait or 0) < 4e9


async def test_a_file_past_the_size_limit_is_refused_unread(project):
    with (path := project.conversation("a")).open("ab") as stream:
        stream.truncate(10**9)
    with pytest.raises(GoldenError, match="larger than 50 MB"):
        await check(path, bot=lambda text: text)
