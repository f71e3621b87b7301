"""`golden drift`, against a provider on loopback."""

import json
import re
import sys
import threading
import time

import msgspec
import pytest
from order_suite import STANDING, changed, recorded_suite, run, snapshot, update

from golden.compare import drift as decisions
from golden.conversation.types import Step

BOTS = {
    "openai": """
        import openai
        def say():
            last = [None]
            def turn(text):
                items = text
                while True:
                    answer = openai.OpenAI().responses.create(model="gpt-5", input=items, previous_response_id=last[0], tools=[{"type": "function", "name": "track"}])
                    last[0] = answer.id
                    if not (items := [{"type": "function_call_output", "call_id": each.call_id, "output": "depot"} for each in answer.output if each.type == "function_call"]):
                        return answer.output_text
            return turn
    """,
    "anthropic": """
        import anthropic
        def say():
            history = []
            def turn(text):
                content = text
                while content:
                    history.append({"role": "user", "content": content})
                    with anthropic.Anthropic().messages.stream(model="claude-sonnet-4-5", max_tokens=2000, thinking={"type": "enabled", "budget_tokens": 1024}, messages=history, tools=[{"name": "track", "input_schema": {"type": "object"}}]) as stream:
                        answer = stream.get_final_message()
                    history.append({"role": "assistant", "content": answer.content})
                    content = [{"type": "tool_result", "tool_use_id": each.id, "content": "depot"} for each in answer.content if each.type == "tool_use"]
                return answer.content[-1].text
            return turn
    """,
    "google.genai": """
        import google.genai
        def track(number: int) -> str: return "depot"
        def say():
            client = google.genai.Client()
            chat = client.chats.create(model="gemini-3-flash-preview", config={"tools": [track]})
            return lambda text, client=client: chat.send_message(text).text
    """,
}
MADE_UP = re.compile(r'"((call|resp|msg|rs|fc_call)_\d{1,2}|Z29sZGVu|golden)"')  # The provider's own ids begin at 700.
TURNS = [
    {"say": f"Where is {n}?", "script": [{"tool": "track", "args": {"number": n}}, "At the depot."]} for n in (1, 2)
]


def deciding(changes=()):
    """A model that tracks the parcel it is asked about, and then says where it is. It refuses what it did not issue."""

    def answer(body):
        sent = json.dumps(body.get("input") or body.get("contents") or body["messages"])
        if MADE_UP.search(json.dumps(body)):
            return 400
        if "abusive" in sent:
            return "fine"
        if body.get("previous_response_id") and "function_call_output" in sent:
            return "At the depot."
        number, rest = re.findall(r"Where is (\d+)\?((?:(?!Where is).)*)", sent)[-1]
        if "Thanks" in rest or re.search("depot", rest):
            return "Welcome." if "Thanks" in rest else "At the depot."
        return dict(changes).get(int(number), {"tool": "track", "args": {"number": int(number)}})

    return answer


def drift(project, provider, *args, code, **env):
    result = project.golden("drift", "--json", "drift.json", *args, PYTHONDONTWRITEBYTECODE="1", **provider.env | env)
    assert result.returncode == code, result.output
    return project.read("drift.json") | {"output": result.output}


@pytest.mark.parametrize("package", BOTS)
def test_each_provider_is_asked_with_nothing_made_up_through_a_429_and_a_lost_connection(project, provider, package):
    pytest.importorskip(package)
    project.configure(bot=BOTS[package])
    project.conversation(*TURNS)
    update(project)
    troubles, decide = [429, None], deciding({2: {"tool": "track", "args": {"number": 3}}})
    provider.steps = lambda body: troubles.pop() if troubles else decide(body)
    found = drift(project, provider, code=1)
    assert (found["calls"], found["drifted"], found["failed"]) == (4, 1, 0), found["output"]
    assert found["not_compared"] == (2 if package == "anthropic" else 0)
    assert "turn 2 ('Where is 2?'):\n  in model call 1, the real model now gives other arguments" in found["output"]
    result = project.golden("record", "conversations/chat.json", "--turn", "2", **provider.env)
    assert result.returncode == 0, result.output
    assert project.read()["turns"][1]["script"][0]["args"] == {"number": 3}


def test_it_gives_the_cost_first_and_sends_each_request_once_and_side_by_side(project, provider):
    recorded_suite(project, 3, guard=True)
    provider.steps = lambda body: time.sleep(0.05) or ("fine" if "abusive" in str(body) else deciding()(body))
    before, found = snapshot(project), drift(project, provider, "--html", "r.html", "--markdown", "r.md", code=0)
    assert (found["calls"], len(provider.requests), snapshot(project)) == (15, 13, before)
    assert (
        re.search(r"Asking the real model: 13 calls, of about [\d,]+ tokens", found["output"])
        and provider.most_at_once > 1
    )
    assert all("calls=15 drifted=0" in (project.root / name).read_text() for name in ("r.html", "r.md"))
    drift(project, provider, "-k", "c0", "--model", "other", code=0)
    assert {body["model"] for _, _, body in provider.requests[13:]} == {"other"}


def test_one_change_of_mind_is_one_cause_and_only_its_conversations_are_recorded_again(project, provider):
    recorded_suite(project)
    for n in (1, 3):
        data = project.read(name := f"conversations/c{n}.json")
        first, second = data["turns"]
        first["expect"], first["script"][0]["note"], first["script"][1] = (
            {"max_calls": 2},
            "Looks it up",
            {"text": "At the depot.", "note": "Spare"},
        )
        second["script"] = [{"text": "Welcome.", "latency": "20s"}]
        second["script"].insert(0, {"error": "RateLimit", "times": 1, "note": "Busy"})
        project.write(name, json.dumps(data))
    update(project)
    project.commit()
    provider.steps = deciding({1: "Have a voucher.", 3: "Have a voucher."})
    found = drift(project, provider, code=1)
    assert [each["drifted"] for each in found["conversations"]] == [0, 1, 0, 1] and found["output"].count(
        "talks where it acted"
    ) == 1
    drift(project, provider, "--record", code=0)
    assert list(changed(project)) == ["c1.json", "c3.json"]
    first, second = project.read("conversations/c1.json")["turns"]
    assert (first["script"], first["note"], first["expect"]) == (
        [{"text": "Have a voucher.", "note": "Looks it up"}],
        "Spare",
        {"max_calls": 2},
    )
    assert second["script"] == [
        {"error": "RateLimit", "times": 1, "note": "Busy"},
        {"text": "Welcome.", "latency": "20s"},
    ]
    run(project, "check")
    drift(project, provider, code=0)


def test_a_recording_keeps_the_steps_before_the_call_that_drifted_and_drops_unused_stubs(project, provider):
    recorded_suite(project, 1, guard=True)
    project.write("pyproject.toml", (project.root / "pyproject.toml").read_text() + STANDING)
    project.edit(
        "conversations/c0.json",
        '"expect": {"tools": ["track"]}',
        '"stubs": {"GET https://parcels.example.com/*": {"returns": ""}}',
    )
    project.edit(
        "bot.py",
        "                is_known =",
        "                __import__('httpx').get('https://parcels.example.com/')\n                is_known =",
    )
    update(project)
    provider.steps = deciding({0: "Have a voucher."})
    assert "removed: " in drift(project, provider, "--record", code=0)["output"]
    first = project.read("conversations/c0.json")["turns"][0]
    assert (first["script"], "stubs" in first) == (
        [{"text": "fine", "when": "whether the message is abusive"}, "Have a voucher."],
        False,
    )


def test_a_model_that_wavers_has_not_drifted(project, provider):
    recorded_suite(project, 1)
    minds, lock = [{}, {0: "Have a voucher."}, {}], threading.Lock()

    def answer(body):
        with lock:
            return deciding(minds.pop() if len(body["messages"]) == 2 else {})(body)

    provider.steps = answer
    found = drift(project, provider, "--repeat", "3", code=0)
    assert (found["drifted"], found["wavering"]) == (0, 1) and "wavers: in 1 of 3 answers it talks" in found["output"]


@pytest.mark.parametrize(
    ("judge", "figures"), [("", (0, 1)), ('judge = "judge:strict"', (1, 0)), ('judge = "judge:lenient"', (0, 0))]
)
def test_other_words_are_for_the_judge_and_a_fault_on_purpose_is_not_sent(project, provider, judge, figures):
    project.write("judge.py", "def strict(reply, claim): return False\ndef lenient(reply, claim): return True")
    project.configure(
        judge,
        "import openai\ndef say(text): return openai.OpenAI().responses.create(model='m', input=text).output_text",
    )
    project.conversation(
        {"say": "a", "script": ["Hello."]}, {"say": "b", "script": [{"text": "Cut", "stop": "length"}]}
    )
    provider.steps = ["Hi."]
    found = drift(project, provider, code=figures[0])
    assert (found["drifted"], found["not_compared"] - 1) == figures and len(provider.requests) == 1


def test_a_failure_or_a_missing_key_is_never_no_drift(project, provider):
    recorded_suite(project, 2)
    provider.steps = lambda body: 401
    found = drift(project, provider, "--concurrency", "1", code=2)
    assert (found["failed"], len(provider.requests)) == (6, 1) and "made-up-live-key" not in json.dumps(found)
    env = {name: value for name, value in provider.env.items() if name != "OPENAI_API_KEY"}
    result = project.run("env", "-u", "OPENAI_API_KEY", sys.executable, "-m", "golden", "drift", **env)
    assert result.returncode == 2 and "OPENAI_API_KEY" in result.output


def test_retry_after_is_honoured(project, provider):
    recorded_suite(project, 1)
    times, provider.retry_after = [], {"retry-after": "1"}
    provider.steps = lambda body: times.append(time.monotonic()) or (429 if len(times) == 1 else deciding()(body))
    drift(project, provider, "--concurrency", "1", code=0)
    assert times[1] - times[0] >= 1


def test_record_takes_a_folder_and_asks_only_for_what_lacks_a_script(project, provider):
    recorded_suite(project, 1)
    project.edit(
        "bot.py", "        if any(ask", "        if text == '/help':\n            return 'Ask me.'\n        if any(ask"
    )
    project.conversation("/help", file="conversations/help.json")
    project.conversation("Where is 5?")
    provider.steps = deciding()
    output = project.golden("record", "conversations", **provider.env).output
    assert project.read()["turns"][0]["reply"] == "At the depot." and len(provider.requests) == 2
    assert "help.json. It replays offline: golden check\nThe bot made no model call" in output
    assert "nothing to record" in project.golden("record", "conversations", **provider.env).output


@pytest.mark.parametrize("bot", ["import missing", "def say(): raise OSError('no index')"])
def test_record_loads_the_bot_before_it_asks_for_a_line(project, provider, bot):
    project.configure(bot=bot)
    result = project.golden("record", "conversations/new.json", stdin="Hello\n", **provider.env)
    assert (
        result.returncode
        and "you:" not in result.output
        and ("missing" in result.output or "no index" in result.output)
    )


def calling(*numbers, tool="track"):
    return {"tools": [{"tool": tool, "args": {"number": number}} for number in numbers]}


@pytest.mark.parametrize(
    ("scripted", "real", "kind"),
    [
        (calling(1, 2), calling(2.0, 1), "same"),
        (calling(1), calling(True), "other_arguments"),
        (calling(1), calling(1, 1), "other_tools"),
        (calling(1), calling(1, tool="refund"), "other_tools"),
        ({"text": "Hi."}, calling(1), "acts"),
        ({"text": "Hi."}, {"text": " "}, "gives_nothing"),
        ({"text": "Hi."}, {"refusal": "No."}, "gives_nothing"),
        ({"json": {"a": 1, "b": 2}}, {"text": '{"b": 2, "a": 1}'}, "same"),
        ({"text": "Hi."}, {"text": "Hi.", "stop": "length"}, "stops_early"),
        ({"json": {"a": 1}}, {"text": "One."}, "other_output"),
    ],
)
def test_what_counts_as_another_decision(scripted, real, kind):
    assert (
        decisions.drift(*(decisions.decision(msgspec.convert(each, Step), None) for each in (scripted, real))) == kind
    )


def test_no_part_of_a_key_is_shown_where_a_long_error_is_cut(project, provider):
    recorded_suite(project, 1)
    provider.steps = lambda body: (400, "text/plain", b"made-up-live-key-1" * 100)
    assert "made" not in json.dumps(drift(project, provider, code=2))


def test_a_failure_behind_a_router_is_a_failure(project, provider):
    recorded_suite(project, 1)
    choice = {"message": {"role": "assistant", "content": "At the"}, "finish_reason": "error"}
    provider.steps = lambda body: (200, "application/json", json.dumps({"choices": [choice]}).encode())
    assert drift(project, provider, code=2)["failed"] == 3
