"""Whether bots with parallel tools play the same every time, while every core is busy.

python tests/benchmarks/flakes.py
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from projects import GOLDEN, offline, project, run

PLAYS = 200
TOOLS = '''
import asyncio, hashlib, os, random, time, uuid
def work():
    hashlib.pbkdf2_hmac("sha256", b"x", b"y", 1 + 60 * os.urandom(1)[0])
def reserve(item: str) -> str:
    """Reserve an item."""
    work()
    ticket = uuid.uuid4()
    time.sleep(random.randint(1, 5))
    work()
    return f"{item} {ticket} {random.random()}"
async def price(item: str) -> str:
    """Price an item."""
    await asyncio.to_thread(work)
    return f"{item} {uuid.uuid4()} {random.random()}"
'''
BOTS = {
    "LangGraph": """
from langchain.agents import create_agent
say = create_agent("openai:gpt-4o-mini", [reserve, price])
""",
    "pydantic-ai": """
from pydantic_ai import Agent
say = Agent("openai:gpt-4o-mini", tools=[reserve, price])
""",
    "a thread pool": """
import json, openai
from concurrent.futures import ThreadPoolExecutor
def use(call):
    result = globals()[call.function.name](**json.loads(call.function.arguments))
    result = result if isinstance(result, str) else asyncio.run(result)
    return {"role": "tool", "tool_call_id": call.id, "content": result}
def say(text):
    chat, messages = openai.OpenAI().chat.completions, [{"role": "user", "content": text}]
    messages.append(chat.create(model="m", messages=messages).choices[0].message)
    with ThreadPoolExecutor(4) as pool:
        messages += pool.map(use, messages[-1].tool_calls)
    return chat.create(model="m", messages=messages).choices[0].message
""",
}
CALLS = [{"tool": tool, "args": {"item": item}} for item in ("shirt", "shoes", "hat") for tool in ("reserve", "price")]


def failures(bot):
    project(TOOLS + bot, 'bot = "bot:say"\ntools = {reserve = "bot:reserve", price = "bot:price"}')
    first = Path("conversations/0.json")
    first.write_text(json.dumps({"turns": [{"say": "All three", "script": [{"tools": CALLS}, "Done."]}]}))
    run(*GOLDEN, "check", "--update")
    for number in range(1, PLAYS):
        Path(f"conversations/{number}.json").write_bytes(first.read_bytes())
    run(*GOLDEN, "check", codes=(0, 1))
    return run.output[-3000:].strip()


if __name__ == "__main__":
    load = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
    try:
        with offline():
            for name, bot in BOTS.items():
                print(f"{name}: {failures(bot)}", flush=True)
    finally:
        for process in load:
            process.kill()
