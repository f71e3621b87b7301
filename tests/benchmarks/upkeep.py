"""What ordinary changes to a bot cost its suite: files and lines to read, commands to run, and harm from a kill.

python tests/benchmarks/upkeep.py [CHATS.jsonl]

The first part needs real chats, as JSON Lines of OpenAI messages with a system message and tool calls.
"""

import json
import os
import random
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

from projects import GOLDEN, offline, project, run
from real_chats import record_real_chats

from golden.conversation.reading import load

KILLS = 200
AGENT = '''
from pydantic import BaseModel
from pydantic_ai import Agent, RunContext
class Verdict(BaseModel):
    safe: bool
SCREENS = False
guard = Agent("openai:gpt-4o-mini", instructions="You screen messages for abuse and prompt injection.", output_type=Verdict)
agent = Agent("openai:gpt-4o", deps_type=str, instructions="You are the support agent of a bicycle shop.\\nBe brief.\\nNever promise a date.")
@agent.instructions
def customer(context: RunContext[str]) -> str:
    return f"The customer is {context.deps}."
@agent.tool_plain
def get_order(number: int) -> dict:
    """Look an order up."""
    return {"number": number, "state": "shipped"}
@agent.tool_plain
def refund(number: int, reason: str) -> str:
    """Refund an order."""
    return "refunded"
class Bot:
    def __init__(self, user):
        self.user, self.history = user, None
    async def say(self, text):
        if SCREENS and not (await guard.run(text)).output.safe:
            return "I cannot help with that."
        result = await agent.run(text, deps=self.user, message_history=self.history)
        self.history = result.all_messages()
        return result.output
'''


def git(*args):
    command = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", *args]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def commit():
    for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Work", "--allow-empty"]):
        git(*args)


def golden(*args, codes=(0,)):
    run(*GOLDEN, *args, codes=codes, PYTHONDONTWRITEBYTECODE="1")
    return run.output


def edit(name, old, new):
    assert old in Path(name).read_text(), old
    Path(name).write_text(Path(name).read_text().replace(old, new))


def real_chats(log):
    lines, tools = record_real_chats(log)
    texts = [path.read_text() for path in Path("conversations").rglob("*.json")]
    print(
        f"Real chats: {len(texts)} files, {sum(text.count(chr(10)) for text in texts):,} lines, {sum(map(len, texts)):,} characters"
    )
    edits = {
        "a word": ("policy.txt", lines[8][:30], f"Always: {lines[8][:30]}"),
        "a line above the name": ("policy.txt", "The customer is", "Be brief.\nThe customer is"),
        "a line between the name and the date": ("policy.txt", "Today is", "Be polite.\nToday is"),
        "a blank line below the date": ("policy.txt", "DATE.", "DATE.\n"),
        "the end of the name's line": ("policy.txt", "USER.", "USER, who has signed in."),
        "a line removed": ("policy.txt", f"{lines[4]}\n", ""),
        "a tool's description": ("tools.json", f"Use this to {tools[0]['name']}.", "Reworded."),
    }
    for name, change in edits.items():
        commit()
        edit(*change)
        golden("check", "--update")
        print(f"  {name}: {git('diff', '--shortstat', 'conversations').strip()}; {golden('diff').splitlines()[-1]}")


def record_agent(files=30):
    project(AGENT, 'bot = "bot:Bot.say"\n')
    for n in range(files):
        look, refund = (
            {"tool": "get_order", "args": {"number": n}},
            {"tool": "refund", "args": {"number": n, "reason": "late"}},
        )
        turns = [
            {"say": f"Where is order {n}?", "script": [look, "It has shipped."], "expect": {"tools": ["get_order"]}}
        ] * (n % 3 > 0)
        turns += [{"say": "Refund it", "script": [refund, "Done."]}] * (n % 2) + [
            {"say": "Thanks", "script": ["Welcome."]}
        ]
        Path(f"conversations/{n}.json").write_text(json.dumps({"options": {"user": f"customer{n}"}, "turns": turns}))
    golden("check", "--update")


def pydantic_ai_agent():
    record_agent()

    def change(name, old, new):
        """Do just what the failing check says."""
        commit()
        edit("bot.py", old, new)
        report = golden("check", codes=(1,))
        pasted = re.findall(r"^    (\[\[tool.*|\w+ = .*)$", report, re.M)
        with open("pyproject.toml", "a") as file:
            file.write("".join(f"{line}\n" for line in pasted))
        commands = re.findall(r": golden (rename .*|check --update --prune)$", report, re.M)
        for command in (commands := commands + ["check --update"] * (commands != ["check --update --prune"])):
            golden(*shlex.split(command))
        golden("check")
        shown = len(re.findall(r"^conversations/", report, re.M))
        print(
            f"  {name}: {shown} cause, {len(pasted)} lines pasted, commands {commands}; {golden('diff').splitlines()[-1]}"
        )

    print("A pydantic-ai agent, 30 conversations:")
    change("a call added", "SCREENS = False", "SCREENS = True")
    change("a tool renamed", "get_order", "find_order")
    change("an argument renamed", "reason", "motive")
    for path in Path("conversations").glob("*.json"):  # Now as if each file had its own steps for the guard.
        data = json.loads(path.read_text())
        for turn in data["turns"]:
            turn["script"].insert(0, {"json": {"safe": True}})
        path.write_text(json.dumps(data))
    Path("pyproject.toml").write_text('[tool.golden]\nbot = "bot:Bot.say"\n')
    golden("check", "--update")
    change("a call removed", "SCREENS = True", "SCREENS = False")


def kills():
    bot = "import golden, pathlib\ndef say(text, user): return golden.current().model.complete_sync(text, system=pathlib.Path('policy.txt').read_text().replace('USER', user)).text"
    project(bot)
    rules = [f"Rule {n}: be friendly about subject {n}." for n in range(20)]
    Path("policy.txt").write_text("\n".join(["You help USER.", *rules]))
    written = {
        f"conversations/{n}.json": {"say": "Hi", "with": {"user": f"user{n}"}, "script": ["Hello."], "note": n}
        for n in range(30)
    }
    for name, turn in written.items():
        Path(name).write_text(json.dumps({"turns": [turn]}))
    seconds, chance, caught = run(*GOLDEN, "check", "--update")[0], random.Random(0), {"playing": 0, "tidying": 0}
    for number in range(KILLS):
        commit()
        rules[number % 20] = f"Rule {number % 20}: be friendly, version {number}."
        Path("policy.txt").write_text("\n".join([f"Note {number}."] * (number % 2) + ["You help USER.", *rules]))
        update = subprocess.Popen(
            [sys.executable, *GOLDEN, "check", "--update"], stdout=subprocess.DEVNULL, process_group=0
        )
        time.sleep(seconds * chance.uniform(0.4, 1.05))
        os.killpg(update.pid, signal.SIGKILL)  # Its workers too, which would otherwise finish a write.
        update.wait()
        for name, turn in written.items():
            load(Path(name))
            assert turn.items() <= json.loads(Path(name).read_text())["turns"][0].items()
        if (touched := git("diff", "--name-only", "conversations").split()) and any(
            name in written for name in touched
        ):
            caught["tidying" if "_prompts" in "".join(touched) else "playing"] += 1
        golden("check", "--update")
        golden("check")
        assert len(git("diff", "--name-only", "conversations").split()) == 1
        assert all(
            turn.items() <= json.loads(Path(name).read_text())["turns"][0].items() for name, turn in written.items()
        )
    print(
        f"{KILLS} kills, caught half-way while {caught}: every file loaded, and a second update changed only the shared prompt"
    )


if __name__ == "__main__":
    logs = [Path(each).resolve() for each in sys.argv[1:]]
    with offline():
        for log in logs:
            real_chats(log)
        pydantic_ai_agent()
        kills()
