"""`golden import`."""

import json

import pytest
from chat_logs import ANTHROPIC, OPENAI

LOOP = """
    import json, openai
    def lookup(**args): raise AssertionError("not stubbed")
    def say():
        chat, history = openai.OpenAI().chat.completions, []
        def turn(text):
            history.append({"role": "user", "content": text})
            while True:
                history.append(message := chat.create(model="m", messages=history, tools=[{"type": "function", "function": {"name": "lookup"}}]).choices[0].message)
                if not message.tool_calls: return message
                for call in message.tool_calls:
                    result = globals()[call.function.name](**json.loads(call.function.arguments))
                    history.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return turn
"""


TURNS = [
    {
        "say": "Où sont A1 et B2?",
        "script": [
            {"text": "One moment.", "tools": [{"tool": "lookup", "args": {"order": n}} for n in ("A1", "B2")]},
            "A1 is shipped.",
        ],
        "stubs": {"lookup": [{"when": "A1", "returns": "shipped\ntoday"}, {"when": "B2", "returns": ""}]},
    },
    {
        "say": "And\n\nC3?",
        "script": [
            {"tool": "lookup", "args": {"order": "C3"}},
            {"text": "(no answer)", "note": "The log has no answer here. Write one, or record this turn."},
        ],
        "stubs": {"lookup": {"returns": "lost"}},
    },
]
ROW = json.dumps({"messages": OPENAI}, ensure_ascii=False)
LOGS = {
    "JSON Lines": f"{ROW}\n{ROW}\n".encode(),
    "BOM, CRLF and blank lines": f"\r\n{ROW}\r\n\r\n{ROW}".encode("utf-8-sig"),
    "CR": f"{ROW}\r{ROW}\r".encode(),
    "UTF-16": f"{ROW}\r\n{ROW}\r\n".encode("utf-16"),
    "a JSON list": json.dumps([{"messages": OPENAI}, OPENAI], indent=2).encode(),
    "one chat": json.dumps(OPENAI, indent=2).encode(),
    "a message to a line": "\n".join(map(json.dumps, OPENAI)).encode(),
    "Anthropic": json.dumps({"system": "Be brief.", "messages": ANTHROPIC}).encode(),
}


@pytest.fixture
def run(project):
    project.configure('tools = {lookup = "bot:lookup"}', LOOP)

    def import_log(content):
        project.write("my log.jsonl", content)
        return project.golden("import", "my log.jsonl", "--out", "conversations")

    return import_log


@pytest.mark.parametrize("log", LOGS)
def test_logs_as_people_have_them(project, run, log):
    assert run(LOGS[log]).returncode == 0
    turns = project.read("conversations/my-log-001.json")["turns"]
    assert (turns[0]["script"][0].pop("thinking", None), turns) == ("Hm." if log == "Anthropic" else None, TURNS)


def test_an_imported_chat_records_and_passes_and_is_never_overwritten(project, run):
    run(LOGS["JSON Lines"])
    assert project.golden("check", "--update").returncode == 0
    project.commit()
    result = run(LOGS["JSON Lines"])
    assert (result.returncode, result.stderr.count("is there already")) == (2, 2)
    assert (project.git("status", "--short"), project.golden("check").returncode) == ("", 0)


def test_a_bad_row_is_named_by_its_line_and_the_others_are_kept(project, run):
    bad = [
        "{oops",
        '{"text": "hi"}',
        '{"messages": []}',
        "[" * 100_000,
        json.dumps({"messages": [{"role": "human", "content": "a"}]}),
    ]
    bad.append(json.dumps([OPENAI[1], OPENAI[3]]))
    escaping = json.dumps(
        {"id": "../../x", "name": "../x", "messages": [{"role": "user", "content": "key sk-" + "Ab1" * 12}]}
    )
    result = run("\n".join([ROW, *bad, escaping]).encode())
    assert (result.returncode, "Traceback" in result.output) == (2, False)
    assert [line.split(":")[0] for line in result.stderr.splitlines()] == [
        f"my log.jsonl, line {n}" for n in range(2, 8)
    ]
    assert sorted(path.name for path in project.root.rglob("*.json")) == ["my-log-001.json", "my-log-008.json"]
    assert project.read("conversations/my-log-008.json")["turns"][0]["say"] == "key <secret:deag>"


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "no chat"), (b"[]", "no chat"), (b'[\n{"a": 1},\n]', "line"), (b"\xff\xe9\xe9", "UTF-8")],
)
def test_a_log_that_cannot_be_read(run, content, message):
    result = run(content)
    assert (result.returncode, message in result.stderr) == (2, True)


def test_real_chats_import_record_and_pass(project, samples):
    log = samples / "airline-chats.jsonl"
    chats = [json.loads(line)["messages"] for line in log.read_text("utf-8").splitlines()]
    names = {made["function"]["name"] for chat in chats for message in chat for made in message.get("tool_calls") or ()}
    tools = "".join(f"\n    def {name}(**args): raise AssertionError('not stubbed')" for name in names)
    project.configure("[tool.golden.tools]\n" + "\n".join(f'{name} = "bot:{name}"' for name in names), LOOP + tools)
    project.edit("bot.py", '{"name": "lookup"}}', f'{{"name": name}}}} for name in {sorted(names)}')
    for args in (["import", str(log), "--out", "conversations"], ["check", "--update"], ["check"]):
        result = project.golden(*args)
        assert result.returncode == 0, result.output
    assert f"total={len(chats)} passed={len(chats)}" in result.stdout
    for number, chat in enumerate(chats, 1):
        turns = project.read(f"conversations/airline-chats-{number:03}.json")["turns"]
        logged = [
            message["content"] for message in chat if message["role"] == "assistant" and not message.get("tool_calls")
        ]
        assert [turn["reply"] for turn in turns if turn["reply"] != "(no answer)"] == logged


def test_an_image_is_left_out_with_a_note(project):
    parts = [
        {"type": "text", "text": "What is it?"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}},
    ]
    project.write("log.json", json.dumps([{"role": "user", "content": parts}]))
    assert project.golden("import", "log.json", "--out", "conversations").returncode == 0
    (turn,) = project.read("conversations/log-001.json")["turns"]
    assert (turn["say"], "not text" in turn["note"]) == ("What is it?", True)


def test_no_part_of_a_key_is_shown_where_a_long_row_is_cut(project):
    project.configure()
    project.write("log.jsonl", json.dumps({"text": "made-up-live-key-1" * 100}))
    result = project.golden("import", "log.jsonl", "--out", "conversations", OPENAI_API_KEY="made-up-live-key-1")
    assert result.returncode == 2 and "<OPENAI_API_KEY>" in result.output and "made" not in result.output
