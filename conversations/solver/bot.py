"""An agent that calls a tool until it has an answer, five times at most."""

import json

import openai

MAX_STEPS = 5
MULTIPLY = {
    "type": "function",
    "name": "multiply",
    "parameters": {"type": "object", "properties": {"a": {"type": "number"}, "b": {"type": "number"}}},
}


def solve(task):
    client, items = openai.OpenAI(), [{"role": "user", "content": task}]
    for _ in range(MAX_STEPS):
        response = client.responses.create(model="gpt-4o-mini", input=items, tools=[MULTIPLY])
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        items += response.output
        for call in calls:
            args = json.loads(call.arguments)
            items.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": str(args["a"] * args["b"])}
            )
    return f"I gave up after {MAX_STEPS} steps."
