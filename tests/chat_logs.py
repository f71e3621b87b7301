"""One chat, as OpenAI's and as Anthropic's messages."""

import json


def call(id, number):
    return {"id": id, "type": "function", "function": {"name": "lookup", "arguments": json.dumps({"order": number})}}


OPENAI = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Où sont A1 et B2?"}]},
    {"role": "assistant", "content": "One moment.", "tool_calls": [call("x", "A1"), call("y", "B2")]},
    {"role": "tool", "tool_call_id": "y", "name": "lookup", "content": ""},
    {"role": "tool", "tool_call_id": "x", "name": "lookup", "content": "shipped\ntoday"},
    {"role": "assistant", "content": "A1 is shipped."},
    {"role": "user", "content": "And"},
    {"role": "user", "content": "C3?"},
    {"role": "assistant", "content": None, "tool_calls": [call("x", "C3")]},
    {"role": "tool", "tool_call_id": "x", "content": "lost"},
]
ANTHROPIC = [
    {"role": "user", "content": "Où sont A1 et B2?"},
    {
        "role": "assistant",
        "id": "msg_1",
        "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "abc"},
            {"type": "text", "text": "One moment."},
            *(
                {"type": "tool_use", "id": id, "name": "lookup", "input": {"order": n}}
                for id, n in (("x", "A1"), ("y", "B2"))
            ),
        ],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "y"},
            {"type": "tool_result", "tool_use_id": "x", "content": [{"type": "text", "text": "shipped\ntoday"}]},
        ],
    },
    {"role": "assistant", "content": [{"type": "text", "text": "A1 is shipped."}]},
    {"role": "user", "content": "And\n\nC3?"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "x", "name": "lookup", "input": {"order": "C3"}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "x", "content": "lost"}]},
]
