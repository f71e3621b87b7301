"""A support bot that has a small model sort each message, then answers from the tool for that kind."""

import json

import openai

import golden
from conversations.router import tools

SORT = 'Sort the message. Answer as JSON: {"kind": "question" | "billing" | "human" | "attack"}.'
ANSWER = "Answer the customer kindly, in a sentence or two, from these facts alone:"
ROUTES = {"question": "search_help", "billing": "look_up_billing", "human": "escalate"}


def say(text):
    responses = openai.OpenAI().responses
    try:
        kind = json.loads(responses.create(model="gpt-4o-mini", instructions=SORT, input=text).output_text)["kind"]
    except ValueError, KeyError:
        kind = "human"
    tool = ROUTES.get(kind)
    golden.span("route", kind=kind, tool=tool)
    if tool is None:
        return "I can only help with your account."
    facts = getattr(tools, tool)(text)
    return responses.create(model="gpt-4o", instructions=f"{ANSWER}\n{facts}", input=text).output_text
