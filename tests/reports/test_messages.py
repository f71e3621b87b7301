"""How a difference reads."""

import pytest

from golden import check

pytestmark = pytest.mark.anyio


@pytest.fixture
def lines(project):
    async def explain(recorded, returned):
        (problem,) = await check(project.conversation({"say": "x", "reply": recorded}), bot=lambda text: returned)
        return [line.strip() for line in problem.splitlines()[1:]]

    return explain


@pytest.mark.parametrize(
    ("recorded", "returned", "names"),
    [
        ("10 kg", "10\xa0kg", "U+0020 SPACE became U+00A0 NO-BREAK SPACE"),
        ("caf\xe9", "cafe\u0301", "U+00E9 LATIN SMALL LETTER E WITH ACUTE became U+0065 LATIN SMALL LETTER E + U+0301"),
        ("pay", "p\u0430y", "U+0061 LATIN SMALL LETTER A became U+0430 CYRILLIC SMALL LETTER A"),
        ("ab", "a\u200bb", "nothing became U+200B ZERO WIDTH SPACE"),
        ("it's Ana's", "it\u2019s Ana\u2019s", "U+0027 APOSTROPHE became U+2019"),
        ({"a": "caf\xe9"}, {"a": "cafe\u0301"}, "U+0301"),
    ],
)
async def test_look_alikes_are_spelled_out(lines, recorded, returned, names):
    assert names in (await lines(recorded, returned))[-1]


async def test_an_ordinary_change_in_any_script_is_three_lines(lines):
    assert await lines("你好", "再见") == ["expected: '你好'", "got:      '再见'"]


async def test_a_long_line_gets_a_word_diff(lines):
    text = "Your order left our warehouse this morning and should reach you on %s, unless the weather turns."
    assert (await lines(text % "Friday", text % "Monday"))[2:] == [
        "changed: '...rning and should reach you on [-Friday-]{+Monday+}, unless the weather turns.'"
    ]


async def test_a_very_long_value_gets_the_diff_alone(lines):
    old = [f"line number {n}" for n in range(100)]
    new = [*old[:10], "line number ten", *old[11:50], *old[51:], "the end"]
    assert await lines("\n".join(old), "\n".join(new)) == [
        "line 11: 'line number [-10-]{+ten+}'",
        "line 51 removed: 'line number 50'",
        "line 100 added: 'the end'",
    ]


async def test_a_huge_change_fits_a_screen(lines):
    old = [f"line {n:040}" for n in range(20_000)]
    new = [line + "!" * (n % 2) for n, line in enumerate(old)]
    assert len(await lines("\n".join(old), "\n".join(new))) == 21


async def test_structures_are_explained_by_path(lines):
    card = {"title": "Your order has been dispatched", "rows": [{"n": 1}, {"n": 2}], "__typename": "Card", "old": 1}
    changed = {"title": card["title"], "rows": [{"n": 1}, {"n": True}], "__typename": "Box"}
    assert sorted(await lines(card, changed)) == [
        "__typename: 'Card' became 'Box'",
        "old: 1 became (nothing)",
        "rows[1].n: 2 became true",
    ]
    cards = [card | {"id": n} for n in range(3)]
    assert await lines(cards, [{"new": 1}, *cards]) == ['[0] added: {"new": 1}']
