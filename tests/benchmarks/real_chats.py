"""A project that replays real support chats, given as JSON Lines of OpenAI messages with a system message and tool calls."""

import json
from itertools import cycle, product
from pathlib import Path
from random import Random

from projects import GOLDEN, project, run

REPLAYING = """
import datetime, json, pathlib, openai
POLICY = pathlib.Path("policy.txt").read_text()
TOOLS = json.loads(pathlib.Path("tools.json").read_text())
RESULTS = json.loads(pathlib.Path("results.json").read_text())
class Bot:
    def __init__(self, user, client=None):
        self.user, self.history, self.results, self.client = user, [], iter(RESULTS[user]), client or openai.OpenAI()
    def say(self, text):
        system = {"role": "system", "content": POLICY.replace("USER", self.user).replace("DATE", str(datetime.date.today()))}
        self.history.append({"role": "user", "content": text})
        while True:
            answer = self.client.chat.completions.create(model="gpt-4o", tools=TOOLS, messages=[system, *self.history]).choices[0].message
            self.history.append(answer)
            if not answer.tool_calls:
                return answer.content
            self.history += [{"role": "tool", "tool_call_id": call.id, "content": next(self.results, "")} for call in answer.tool_calls]
"""


def made_up_chats(log):
    """Write 30 chats of the size of real ones: a prompt of 6 kB, 13 tools, and about twelve model calls in each."""
    draw = Random(0)
    words = [
        "the",
        "a",
        "your",
        "flight",
        "booking",
        "refund",
        "seat",
        "bag",
        "policy",
        "must",
        "please",
        "change",
        "cancel",
        "member",
        "fare",
        "date",
        "I",
        "can",
        "for",
    ]

    def text(length):
        return " ".join(draw.choices(words, k=length)).capitalize() + "."

    prompt, chats = "\n".join(f"- {text(17)}" for _ in range(68)), []
    for _ in range(30):
        messages = [{"role": "system", "content": prompt}]
        for _ in range(draw.randint(3, 10)):
            messages.append({"role": "user", "content": text(22)})
            for _ in range(draw.choice([0, 0, 1, 1, 2])):
                id, arguments = f"c{len(messages)}", {"booking": f"B{draw.randrange(9999)}", "seats": 2, "why": text(4)}
                call = {"name": f"tool_{draw.randrange(13)}", "arguments": json.dumps(arguments)}
                result = [
                    {"flight": f"F{draw.randrange(999)}", "price": draw.randrange(900), "note": text(9)}
                    for _ in range(7)
                ]
                messages.append({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": call}]})
                messages.append({"role": "tool", "tool_call_id": id, "content": json.dumps({"flights": result})})
            messages.append({"role": "assistant", "content": "\n\n".join([text(40), text(25)])})
        chats.append(json.dumps({"messages": messages}))
    log.write_text("\n".join(chats))
    return log


def schema_of(value, name=None):
    """Describe a value as a tool's author would."""
    kinds = {dict: "object", list: "array", str: "string", int: "integer", float: "number"}
    schema = {"type": kinds[type(value)]} | ({"description": f"The {name}."} if name else {})
    if isinstance(value, dict):
        return schema | {"properties": {key: schema_of(item, key) for key, item in value.items()}}
    return schema | ({"items": schema_of(value[0])} if isinstance(value, list) and value else {})


def record_real_chats(log, files=None):
    """Make the project and record it, using each chat again until there are enough. Return the prompt's lines and the tools."""
    project(REPLAYING, 'bot = "bot:Bot.say"')
    chats = [json.loads(line)["messages"] for line in log.read_text().splitlines()]
    lines = chats[0][0]["content"].split("\n")
    Path("policy.txt").write_text("\n".join([*lines[:2], "The customer is USER.", "Today is DATE.", *lines[2:]]))
    calls = [call["function"] for chat in chats for message in chat for call in message.get("tool_calls") or ()]
    arguments = {}
    for call in calls:
        arguments.setdefault(call["name"], {}).update(json.loads(call["arguments"]))
    tools = [
        {"name": name, "description": f"Use this to {name}.", "parameters": schema_of(keys)}
        for name, keys in arguments.items()
    ]
    Path("tools.json").write_text(json.dumps([{"type": "function", "function": tool} for tool in tools]))
    names = product(("Mia", "Omar", "Sofia", "Yusuf", "Ivan", "Noah"), ("Li", "Davis", "Kim", "Rossi", "Garcia"))
    users = [" ".join(name) for name in names][: len(chats)]
    results = ([message["content"] for message in chat if message["role"] == "tool"] for chat in chats)
    Path("results.json").write_text(json.dumps(dict(zip(users, results, strict=False))))
    run(*GOLDEN, "import", log, "--out", "imported")
    imported = list(zip(users, sorted(Path("imported").iterdir()), strict=False))
    for number, (user, path) in zip(range(files or len(imported)), cycle(imported), strict=False):
        keys = {"options": {"user": user}, "start": f"2024-05-{number % 31 + 1:02}"}
        Path(f"conversations/{number:03}.json").write_text(json.dumps(keys | json.loads(path.read_text())))
    run(*GOLDEN, "check", "--update", PYTHONDONTWRITEBYTECODE="1")
    return lines, tools
