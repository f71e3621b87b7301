"""A bot that passes its conversation, and has bugs on purpose. To see them: golden probe conversations/_ferry"""

import json

lazy import openai

TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object"}}}]
KEPT = 10


def refund(ticket):
    return f"Ticket {ticket} is refunded."


class Ferry:
    def __init__(self):
        self.client, self.history = openai.OpenAI(), []

    def say(self, text):
        messages = [*self.history[-KEPT:], {"role": "user", "content": text}]
        for _ in range(2):
            try:
                return self.answer(list(messages))
            except openai.APIError:
                continue
        return "Sorry, try again later."

    def answer(self, messages):
        while True:
            completion = self.client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS)
            messages.append(message := completion.choices[0].message)
            if not message.tool_calls:
                self.history = messages
                return message.content
            for call in message.tool_calls:
                result = refund(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
