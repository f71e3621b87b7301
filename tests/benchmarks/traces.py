"""The time and memory that importing a trace takes, as the trace grows.

python tests/benchmarks/traces.py

Each chat has eight turns and a 6 kB prompt, in OpenTelemetry's spans. Half of the chats have no session.
"""

import itertools
import json
import random

from projects import GOLDEN, offline, project, run

WORDS = ["order", "refund", "flight", "seat", "bag", "late", "gate", "price", "change", "cancel", "please", "today"]


def text(chance, length, opening=""):
    return [{"type": "text", "content": opening + " ".join(chance.choices(WORDS, k=length))}]


def lines():
    chance = random.Random(1)
    system = text(chance, 1000)
    for chat in itertools.count():
        history = []
        for turn in range(8):
            history.append({"role": "user", "parts": text(chance, 20, f"{chat} ")})
            answer = {"role": "assistant", "parts": text(chance, 50)}
            given = {"system_instructions": system, "input.messages": history, "output.messages": [answer]}
            attributes = {f"gen_ai.{key}": json.dumps(value) for key, value in given.items()}
            attributes |= {"session.id": f"s{chat}"} if chat % 2 else {}
            start = 1_736_000_000 + chat * 5 + turn * 30
            yield json.dumps({"traceId": f"{chat}.{turn}", "start_time": start, "attributes": attributes}) + "\n"
            history.append(answer)


if __name__ == "__main__":
    with offline():
        for size in (50, 199, 201):
            project()
            with open("trace.jsonl", "w") as trace:
                for line in itertools.takewhile(lambda _, size=size: trace.tell() < size * 10**6, lines()):
                    trace.write(line)
            seconds, megabytes = run(*GOLDEN, "import", "trace.jsonl", "--out", "conversations", codes=(0, 2))
            print(f"{size} MB: {seconds:.1f} s, {megabytes:.0f} MB. {run.output.splitlines()[0]}")
