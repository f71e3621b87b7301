"""A bot that uses what format 2 stores differently: JSON results, a URL, a form, and the time in its prompt."""

import asyncio
import json
from datetime import datetime

import httpx
import openai

RULES = [f"Rule {n}: mind the terms of fare class {n}." for n in range(8)]
TOOLS = [{"type": "function", "function": {"name": "book", "parameters": {"type": "object"}}}]


def book(city):
    fare = httpx.get("https://fares.example.com/search", params={"to": city, "on": "6 Jan"}).json()
    httpx.post("https://fares.example.com/hold", data={"to": city, "for": "A & B"})
    return fare | {"city": city}


class Bot:
    def __init__(self):
        self.chat, self.history = openai.AsyncOpenAI().chat.completions, []

    async def ask(self, system, messages, **settings):
        messages = [{"role": "system", "content": system}, *messages]
        return (await self.chat.create(model="gpt-4o", messages=messages, **settings)).choices[0].message

    async def say(self, text):
        self.history.append({"role": "user", "content": text})
        await asyncio.gather(*(self.ask(system, self.history[-1:]) for system in ("Name the mood.", "Name the topic.")))
        system = "\n".join([*RULES, f"It is {datetime.now():%H:%M}."])
        while True:
            try:
                self.history.append(answer := await self.ask(system, self.history, tools=TOOLS))
            except openai.APIError:
                return "Sorry."
            if not answer.tool_calls:
                return answer.content
            for call in answer.tool_calls:
                result = json.dumps(book(**json.loads(call.function.arguments)))
                self.history.append({"role": "tool", "tool_call_id": call.id, "content": result})
