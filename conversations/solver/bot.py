"""An agent that calls a tool until it has an answer, five times at most."""

import json

import openai

MAX_STEPS = 5
MULTIPLY = {
    "type": "function",
    "name": "multiply",
    "parameters": {"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}},
}


def run(call):
    try:
        args = json.loads(call.arguments)
        return str(args["a"] * args["b"])
    except ValueError, KeyError:
        return "Call multiply with the numbers a and b."


def solve(task):
    client, items = openai.OpenAI(), [{"role": "user", "content": task}]
    for _ in range(MAX_STEPS):
        response = client.responses.create(model="gpt-4o-mini", input=items, tools=[MULTIPLY])
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        items += response.output
        items += [{"type": "function_call_output", "call_id": call.call_id, "output": run(call)} for call in calls]
    return f"I gave up after {MAX_STEPS} steps."
