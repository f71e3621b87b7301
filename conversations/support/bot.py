"""A support bot on the official OpenAI SDK. It knows nothing of golden."""

import asyncio
import json
import time

import openai

SYSTEM = """You are the support assistant for Acme Outdoor.
Be friendly and brief."""

HELP = "Ask me about an order, a return or a product."
SESSION_SECONDS = 30 * 60
MAX_ROUNDS = 5

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "lookup_order",
            "description": "Look up an order.",
            "parameters": {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]},
        },
    }
]


def lookup_order(order_id):
    return {"1234": "shipped, due Friday", "5678": "being packed"}.get(order_id, "no such order")


def run(call):
    try:
        return lookup_order(**json.loads(call.function.arguments))
    except ValueError, TypeError:
        return "Call lookup_order with an order_id."


class Support:
    def __init__(self, client=None):
        self.client = client or openai.AsyncOpenAI(max_retries=2)
        self.history = []
        self.last_seen = time.time()
        self.lock = asyncio.Lock()

    async def say(self, text):
        if time.time() - self.last_seen > SESSION_SECONDS:
            self.history = []
        self.last_seen = time.time()
        if text == "/help":
            return HELP
        try:
            async with self.lock:
                return await self.answer([*self.history, {"role": "user", "content": text}])
        except openai.APIError:
            return "Sorry, I'm having trouble right now."

    async def answer(self, messages):
        for _ in range(MAX_ROUNDS):
            completion = await self.client.chat.completions.create(
                model="gpt-4o-mini",
                temperature=0.2,
                messages=[{"role": "system", "content": SYSTEM}, *messages],
                tools=TOOLS,
            )
            message = completion.choices[0].message
            messages.append(message.model_dump(exclude_none=True))
            if not message.tool_calls:
                self.history = messages
                return message.content
            for call in message.tool_calls:
                messages.append({"role": "tool", "tool_call_id": call.id, "content": run(call)})
        return "Let me find a colleague to help you."
