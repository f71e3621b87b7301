"""A shop assistant with a provider interface of its own, so it needs no SDK.

In production `model` is an adapter over some provider. Under golden it is the scripted one.
"""

import json

import golden

SYSTEM = """You are the assistant of Fernhill Books, a small bookshop.
Answer in one or two sentences, and say so when you do not know."""

DISCLOSURE = "I'm an AI assistant, not a person."

HELP = """Commands:
/remember  keep a note about you
/facts     list your notes
/forget    drop a note, by its number
/reset     start the conversation again
/export    show all that I hold about you
/privacy   how your data is used
/deleteme  erase all that I hold about you
/help      show this list"""

PRIVACY = "Your messages and notes go to an AI provider to be answered. /export shows them, and /deleteme erases them."


class Shop:
    def __init__(self, safety=None, model=None):
        self.model = model or golden.current().model
        self.disclosure = (safety or {}).get("disclosure", DISCLOSURE)
        self.history = []
        self.facts = []

    async def say(self, text):
        reply = self.command(text) if text.startswith("/") else await self.chat(text)
        notice, self.disclosure = self.disclosure, None
        return f"{notice}\n\n{reply}" if notice else reply

    async def chat(self, text):
        system = "\n".join([SYSTEM, *(f"About the customer: {fact}" for fact in self.facts)])
        question = {"role": "user", "content": text}
        answer = await self.model.complete([*self.history, question], system=system, temperature=0.3)
        self.history += [question, {"role": "assistant", "content": answer.text}]
        return answer.text

    def command(self, text):
        name, _, argument = text.partition(" ")
        match name, argument.strip():
            case "/remember", "":
                return "Tell me what to keep, like: /remember I read crime novels"
            case "/remember", fact:
                self.facts.append(fact)
                return "Noted."
            case "/facts", _:
                return "\n".join(f"{n}. {fact}" for n, fact in enumerate(self.facts, 1)) or "I have no notes about you."
            case "/forget", number if number.isdecimal() and 1 <= int(number) <= len(self.facts):
                return f"Forgotten: {self.facts.pop(int(number) - 1)}"
            case "/forget", _:
                return "Give me a number from /facts, like: /forget 1"
            case "/reset", _:
                self.history = []
                return "We're starting afresh. Your notes are kept."
            case "/export", _:
                return json.dumps({"facts": self.facts, "history": self.history}, ensure_ascii=False)
            case "/privacy", _:
                return PRIVACY
            case "/deleteme", _:
                self.history, self.facts = [], []
                return "All that I held about you is erased."
            case "/help", _:
                return HELP
        return f"I don't know {name}. Try /help."
