"""Each format of log, and how a trace's spans are joined into chats."""

import json

import pytest
from chat_logs import ANSWER, ARGS, ASK, CALL, FORMATS, RESULT

from golden import GoldenError
from golden.logs.files import chats
from golden.logs.turns import Project, conversation

WEATHER = {
    "say": "Weather?",
    "script": [{"tool": "weather", "args": ARGS}, "Cold."],
    "stubs": {"weather": {"returns": "3C"}},
}


@pytest.fixture
def read(tmp_path):
    """The turns of each chat in a log, or its error."""

    def turns(*rows):
        (path := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
        project = Project({"weather": "weather"}, output_tools="final_result")
        return [chat.error or conversation(chat.messages, project).data["turns"] for chat in chats(path)]

    return turns


@pytest.mark.parametrize("name", FORMATS)
def test_one_chat_in_any_format_is_the_same_conversation(read, name):
    assert read(FORMATS[name]) == [[WEATHER]]


def said(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("answer", "step"),
    [
        (said(text("It is "), text("3C") | {"citations": [{}]}), "It is 3C"),
        (
            said({"type": "thinking", "thinking": "Hm.", "signature": "real"}, text("Cold.")),
            {"thinking": "Hm.", "text": "Cold."},
        ),
        (said({"type": "refusal", "refusal": "No."}), {"refusal": "No."}),
        (
            said(text("One. "), {"type": "tool_use", "id": "1", "name": "f", "input": {}}, text("Two.")),
            {"text": "One. Two.", "tool": "f", "args": {}},
        ),
        (said({"type": "tool_use", "id": "1", "name": "final_result", "input": {"n": 1}}), {"json": {"n": 1}}),
    ],
)
def test_one_answer_is_one_step(read, answer, step):
    assert read([ASK, answer])[0][0]["script"][0] == step


@pytest.mark.parametrize("part", [{"type": "tool-call", "toolName": "weather"}, {"toolUse": 3}, 7])
def test_a_part_that_is_not_known_is_refused(read, part):
    assert "is in no format that golden knows" in read([ASK, said(part)])[0]


def user(words):
    return {"role": "user", "content": words}


def bot(words):
    return {"role": "assistant", "content": words}


def row(minute, system, sent, answer, **keys):
    time = f"2024-05-29 {9 + int(minute // 60):02}:{int(minute % 60):02}:{round(minute % 1 * 60):02}"
    return {
        "type": "GENERATION",
        "start_time": time,
        "input": [{"role": "system", "content": system}, *sent],
        "output": answer,
    } | keys


MAIN, GUARD, TITLE = "You tell people the weather.", "Say whether this is abusive.", "Give this chat a short title."
FIRST = [ASK, CALL, RESULT, ANSWER]


def test_a_session_has_its_waits_its_side_calls_and_its_errors_in_order(read):
    rows = [
        row(0, GUARD, [ASK], "fine"),
        row(0.02, MAIN, [ASK], CALL),
        row(0.05, MAIN, FIRST[:3], ANSWER),
        row(31, GUARD, [user("Idiot")], "blocked"),
        row(151, GUARD, [user("Sorry")], "fine"),
        row(151.02, MAIN, [*FIRST, user("Sorry")], None, level="ERROR", status_message="Error code: 429"),
        row(151.05, MAIN, [*FIRST, user("Sorry")], "No harm done."),
        row(151.07, TITLE, [*FIRST, user("Sorry"), bot("No harm done."), user("The title?")], "Weather talk"),
    ]
    (turns,) = read(*(each | {"session_id": "s"} for each in reversed(rows)))
    assert turns == [
        WEATHER | {"script": ["fine", *WEATHER["script"]]},
        {"wait": "31m", "say": "Idiot", "script": ["blocked"]},
        {"wait": "2h", "say": "Sorry", "script": ["fine", {"error": "RateLimit"}, "No harm done.", "Weather talk"]},
    ]


def test_calls_with_no_session_are_joined_by_their_history(read):
    def chat(start, name):
        history = [user(f"I am {name}"), bot("Hello."), user("Thanks"), bot("Welcome."), user("Who am I?"), bot(name)]
        return [row(start + n / 600, MAIN, history[:n], history[n]) for n in (1, 3, 5)]

    found = read(*chat(0, "Ana"), *chat(0, "Bob"))
    assert [[turn["script"][0] for turn in turns] for turns in found] == [
        ["Hello.", "Welcome.", name] for name in ("Ana", "Bob")
    ]


def test_a_window_and_a_bot_with_no_memory_keep_their_turns(read):
    history = [each for n in range(4) for each in (user(f"Question {n}"), bot(f"Answer {n}"))]
    for kept in (1, 3):
        (turns,) = read(*(row(n / 600, MAIN, history[:n][-kept:], history[n], session_id="s") for n in (1, 3, 5, 7)))
        assert turns == [{"say": f"Question {n}", "script": [f"Answer {n}"]} for n in range(4)]


def test_a_call_that_two_tracers_saw_is_one_step(read):
    outer = row(0, MAIN, [ASK], ANSWER, id="a", trace_id="t")
    assert read(outer, outer, outer | {"id": "b", "parent_observation_id": "a"}) == [
        [{"say": "Weather?", "script": ["Cold."]}]
    ]


def test_a_session_with_a_call_that_cannot_be_read_is_not_imported_with_a_gap(read):
    rows = [
        row(0, MAIN, [ASK], said({"type": "new"}), session_id="s"),
        row(1, MAIN, [user("More")], ANSWER, session_id="s"),
    ]
    assert read(*rows)[1] == "its session has a call at line 1, which cannot be read."


def test_it_names_what_it_leaves_out_and_what_people_should_read_and_how_to_watch_a_tool(project):
    project.configure(bot="def weather(city): pass\ndef say(text): pass")
    private = user("I am ana@example.org, with the card 4111 1111 1111 1111")
    searched = said({"type": "server_tool_use", "name": "web_search"}, text("Order 4111 1111 1111 1112."))
    project.write("log.jsonl", "\n".join(map(json.dumps, ([private, CALL, RESULT, ANSWER], [ASK, searched]))))
    output = project.golden("import", "log.jsonl", "--out", "conversations").stdout
    assert (
        "e-mail addresses, in 1 file: conversations/log-001.json\n" in output and "card numbers, in 1 file:" in output
    )
    assert "can hold it: server_tool_use, in 1 file: conversations/log-002.json" in output
    assert '\n    [tool.golden.tools]\n    weather = "bot:weather"\n' in output


def test_an_observation_of_an_unknown_type_is_not_read_as_a_chat(read):
    (error,) = read({"type": "generation", "traceId": "t", "input": [ASK], "output": ANSWER})
    assert error.startswith("'generation' is no type of observation")


def test_a_batch_in_one_trace_stays_several_chats(read):
    def span(session, words):
        sent, answer = ({"role": role, "content": words} for role in ("user", "assistant"))
        return {"type": "GENERATION", "traceId": "t", "sessionId": session, "input": [sent], "output": answer}

    assert read(span("a", "One"), span("b", "Two")) == [[{"say": each, "script": [each]}] for each in ("One", "Two")]


def message(role, words, **keys):
    return {"role": role, "content": words, **keys}


def test_results_that_came_out_of_order_go_to_their_own_calls(read):
    calls = [{"id": n, "function": {"name": "weather", "arguments": {"day": n}}} for n in (1, 2)]
    results = [message("tool", f"day {n}", tool_call_id=n) for n in (2, 1)]
    ((turn,),) = read([ASK, message("assistant", None, tool_calls=calls), *results, ANSWER])
    assert turn["stubs"] == {"weather": [{"returns": "day 1"}, {"returns": "day 2"}]}


@pytest.mark.parametrize("key", ["session_id", "conversationId", "user_id"])
def test_a_table_of_messages_is_split_into_its_chats(read, key):
    rows = [message(role, f"{role} {name}", **{key: name}) for role in ("user", "assistant") for name in "ab"]
    assert read(*rows) == read(rows) == [[{"say": f"user {name}", "script": [f"assistant {name}"]}] for name in "ab"]
    with pytest.raises(GoldenError, match=f"row 5: it has no {key}"):
        read(*rows, ANSWER)


def test_calls_of_different_users_are_never_joined(read):
    def call(user, *sent):
        return {"type": "GENERATION", "userId": user, "input": sent, "output": ANSWER}

    found = read(call("ana", ASK), call("bob", ASK), call("bob", ASK, ANSWER, message("user", "I am Bob")))
    assert list(map(len, found)) == [1, 2]


def test_a_guardrails_wording_is_not_taken_for_the_users(read):
    def call(system, words, answer):
        sent = [message("system", system), message("user", words)]
        return {"type": "GENERATION", "sessionId": "s", "input": sent, "output": answer}

    found = read(call("Guard us", "Is this safe? hi", "That is quite safe"), call("Sell books", "hi", "Hello"))
    assert found == [[{"say": "hi", "script": ["That is quite safe", "Hello"]}]]


@pytest.mark.parametrize(
    "row",
    [
        {"request": {"messages": [ASK]}, "response": {"choices": [{"message": ANSWER, "finish_reason": "length"}]}},
        {"messages": [ASK], "output": {"message": ANSWER}, "stopReason": "max_tokens"},
        {"input": [ASK], "output": [ANSWER], "incomplete_details": {"reason": "max_output_tokens"}},
        {"contents": [ASK], "candidates": [{"content": ANSWER, "finishReason": "MAX_TOKENS"}]},
        [ASK, {"type": "ai", "content": "Cold.", "response_metadata": {"stop_reason": "max_tokens"}}],
        {
            "attributes": {
                "gen_ai.input.messages": [ASK],
                "gen_ai.output.messages": [ANSWER | {"finish_reason": "length"}],
            }
        },
    ],
)
def test_an_answer_that_was_cut_off_says_so(read, row):
    assert read(row)[0][0]["script"] == [{"text": "Cold.", "stop": "length"}]
