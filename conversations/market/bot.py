"""An agent that searches the web, and reports on the market."""

import openai

from conversations.market.tools import web_search

INSTRUCTIONS = "Sum up the search results for an investor, in one sentence."


def report(question):
    results = web_search(question)
    text = f"Question: {question}\nResults: {results}"
    return openai.OpenAI().responses.create(model="gpt-4o-mini", instructions=INSTRUCTIONS, input=text).output_text
