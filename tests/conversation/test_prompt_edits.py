"""A prompt as edits to another, and the choice of what the shared prompts hold."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from golden.conversation.prompts import edits
from golden.conversation.prompts.identity import is_same
from golden.conversation.prompts.sharing import Shared, Use, share

phrases = st.lists(
    st.sampled_from(["be", "kind", " ", " ", ". ", "Ana", "2025-01-06", "你好", "\0", "\r", "x" * 90]), max_size=8
).map("".join)
lines = st.lists(
    phrases | st.sampled_from([{"type": "text"}, {"type": "text", "cache_control": {"a b": 1}}]), max_size=12
)
tools = st.fixed_dictionaries(
    {"name": st.sampled_from(["a", "b", "a b"])},
    optional={
        "description": phrases | st.lists(phrases, min_size=2, max_size=3),
        "parameters": st.sampled_from([{}, {"n": 1}]),
    },
) | st.just({"raw": {"type": "web_search"}})
settings = st.dictionaries(st.sampled_from(["temperature", "user"]), st.sampled_from([1, 1.0, True, None]), min_size=1)
prompts = st.fixed_dictionaries(
    {},
    optional={
        "model": st.sampled_from(["m", "n"]),
        "settings": settings,
        "system": lines,
        "tools": st.lists(tools, min_size=1, max_size=3),
    },
)
RULES = [
    f"Rule {name}: treat every {name} order with the usual care."
    for name in ["first", "second", "third", "fourth", "fifth", "sixth"]
]


@given(prompts, prompts)
def test_edits_give_back_the_prompt_through_json(base, prompt):
    found = edits.edits_from(base, prompt)
    assert found is not None
    assert is_same(edits.apply(base, json.loads(json.dumps(found))), prompt)


def desk(user, rules=RULES, day=6, **more):
    return {"model": "m", "system": [f"You serve {user}.", "", *rules, "", f"Today is 2025-01-{day:02}."], **more}


def test_an_edit_has_only_the_words_that_differ_and_those_that_find_their_place():
    assert edits.edits_from(desk("Ana Lee"), desk("Bob Ray", day=7)) == [
        {"in": "system", "after": "You serve ", "was": "Ana Lee", "now": "Bob Ray"},
        {"in": "system", "after": "Today is ", "was": "2025-01-06", "now": "2025-01-07"},
    ]


def test_a_prompt_of_one_long_line_is_edited_by_the_word():
    base, prompt = (
        {"system": [" ".join(each["system"] * 1 + RULES * 30)]} for each in (desk("Ana"), desk("Bob", day=9))
    )
    assert [edit["now"] for edit in edits.edits_from(base, prompt)] == ["Bob", "2025-01-09"]


def test_a_long_stretch_is_named_by_its_first_and_last_lines():
    (edit,) = edits.edits_from(desk("Ana"), desk("Ana", rules=[]))
    assert (edit["was"], edit["through"]) == ([RULES[0], ""], [RULES[-1], ""])


@pytest.mark.parametrize("rules", [["You serve Ana."], []], ids=["twice", "never"])
def test_an_edit_that_has_no_single_place_is_refused(rules):
    found = edits.edits_from(desk("Ana"), desk("Bob"))
    with pytest.raises(ValueError, match="'You serve Ana', which an edit names, is not there exactly once"):
        edits.apply(desk("Ana" if rules else "Eve", rules), found)


def shared_after(old, versions, *, is_fixed=False):
    shared = Shared("desk", old, is_fixed)
    uses = [Use(number, each, shared) for number, each in enumerate(versions)]
    share(uses, [shared], ["desk"])
    return {use.shared.name: use.shared.prompt for use in uses}


@pytest.mark.parametrize("position", range(len(RULES) + 5))
@pytest.mark.parametrize(
    "users", [["Ana", "Bob", "Eve"], ["Bob", "Eve", "Kim"]], ids=["its first user stays", "has gone"]
)
def test_a_line_added_anywhere_moves_to_the_shared_prompt_and_changes_no_edit(position, users):
    def with_line(prompt):
        return prompt | {"system": [*prompt["system"][:position], "Be brief.", *prompt["system"][position:]]}

    versions = [desk(user, day=day) for day, user in enumerate(users, 7)]
    assert shared_after(desk("Ana"), map(with_line, versions)) == {"desk": with_line(desk("Ana"))}
    for each in versions:
        assert edits.edits_from(with_line(desk("Ana")), with_line(each)) == edits.edits_from(desk("Ana"), each)


def test_a_change_that_one_user_lacks_stays_out_of_the_shared_prompt():
    curt = [*RULES, "Be curt."]
    assert shared_after(desk("Ana"), [desk("Bob", curt), desk("Eve", curt), desk("Kim")]) == {"desk": desk("Ana")}
    assert shared_after(desk("Ana"), [desk("Bob", curt), desk("Eve", curt)], is_fixed=True) == {"desk": desk("Ana")}


def test_a_user_with_wording_of_its_own_does_not_hold_a_change_back():
    def with_last(user, rule):
        return desk(user, [*RULES[:-1], rule])

    new = RULES[-1].replace("usual", "utmost")
    versions = [with_last("Ana", new), with_last("Bob", new), with_last("Eve", "Parlez toujours en bon breton.")]
    assert shared_after(desk("Ana"), versions) == {"desk": with_last("Ana", new)}


def test_agents_that_share_a_preamble_get_a_prompt_each():
    def agent(user, job):
        return desk(
            user, [*RULES, *(f"As {job}, {job} is all that you handle, {word}." for word in ("always", "politely"))]
        )

    versions = [agent(f"user{n}", job) for job in ("billing and refunds", "technical support") for n in range(9)]
    assert list(shared_after(versions[0], versions).values()) == [versions[0], versions[9]]


@pytest.mark.parametrize(
    ("first_line", "name"),
    [
        ("You serve {} at the desk. Be kind.", "you-serve-at-the-desk"),
        ("../Вы: {}", "вы"),
        ("Con {}", "con-2"),
        ("Desk {}", "desk-2"),
    ],
)
def test_a_name_has_the_first_words_that_all_users_have(first_line, name):
    uses = [Use(n, {"system": [first_line.format(user), *RULES]}, None) for n, user in enumerate(["Ana", "Bob"])]
    share(uses, [], ["Desk"])
    assert {use.shared.name for use in uses} == {name}


@given(st.lists(prompts, min_size=1, max_size=6))
def test_sharing_again_changes_nothing(versions):
    uses, shared = [Use(number // 2, each, None) for number, each in enumerate(versions)], []
    share(uses, shared, [])
    before = [(use.shared.name, use.shared.prompt) for use in uses]
    shared = list(dict.fromkeys(use.shared for use in uses))
    share(uses, shared, [each.name for each in shared])
    assert [(use.shared.name, use.shared.prompt) for use in uses] == before
