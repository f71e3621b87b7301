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


# One short chat in each other format, typed from the formats' own documents.
ARGS = {"city": "Tromsø"}
ASK, ANSWER = {"role": "user", "content": "Weather?"}, {"role": "assistant", "content": "Cold."}
CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "1", "type": "function", "function": {"name": "weather", "arguments": json.dumps(ARGS)}}],
}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "3C"}
CALLS = [([ASK], CALL), ([ASK, CALL, RESULT], ANSWER)]
PARTS = [
    {"role": "user", "parts": [{"type": "text", "content": "Weather?"}]},
    {"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "name": "weather", "arguments": ARGS}]},
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": "3C"}]},
    {"role": "assistant", "parts": [{"type": "text", "content": "Cold."}]},
]
LANGCHAIN = [
    ("Human", {"content": "Weather?"}),
    (
        "AI",
        {
            "content": [{"type": "tool_use", "id": "1", "name": "weather", "input": ARGS}],
            "tool_calls": [{"id": "1", "name": "weather", "args": ARGS}],
        },
    ),
    ("Tool", {"content": "3C", "tool_call_id": "1"}),
    ("AI", {"content": "Cold."}),
]
DUMPED = [
    {"lc": 1, "type": "constructor", "id": ["langchain", f"{kind}Message"], "kwargs": fields}
    for kind, fields in LANGCHAIN
]


def dotted(message):
    calls = [
        {
            f"tool_call.{key}": value
            for key, value in (("id", "1"), ("function.name", "weather"), ("function.arguments", json.dumps(ARGS)))
        }
    ]
    return {f"message.{key}": calls if key == "tool_calls" else value for key, value in message.items()}


FORMATS = {
    "an answer under another key": {"messages": [ASK, CALL, RESULT], "response": {"choices": [{"message": ANSWER}, {"message": CALL}]}},
    "legacy functions": [ASK, {"role": "assistant", "function_call": CALL["tool_calls"][0]["function"]}, {"role": "function", "name": "weather", "content": "3C"}, ANSWER],
    "Responses": {
        "input": [ASK, {"type": "reasoning", "summary": []}, {"type": "function_call", "call_id": "1", "name": "weather", "arguments": json.dumps(ARGS)}, {"type": "function_call_output", "call_id": "1", "output": "3C"}],
        "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text} for text in ("Co", "ld.")]}],
    },
    "Gemini": {"contents": [
        {"role": "user", "parts": [{"text": "Weather?"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "weather", "args": ARGS}, "thoughtSignature": "x", "text": None}]},
        {"role": "user", "parts": [{"function_response": {"name": "weather", "response": {"result": "3C"}}}]},
        *({"role": "model", "parts": [{"text": text}]} for text in ("Co", "ld.")),
    ]},
    "Ollama": [ASK, {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "weather", "arguments": ARGS}}]}, {"role": "tool", "tool_name": "weather", "content": "3C"}, ANSWER],
    "Bedrock": {"system": [{"text": "Be brief."}], "output": {"message": {"role": "assistant", "content": [{"text": "Cold."}]}}, "messages": [
        {"role": "user", "content": [{"text": "Weather?"}, {"cachePoint": {"type": "default"}}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "weather", "input": ARGS}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "3C"}]}}]},
    ]},
    "LangChain": [{"type": kind.lower(), "data": fields} for kind, fields in LANGCHAIN],
    "pydantic-ai": [
        {"kind": kind, "parts": parts} for kind, parts in [
            ("request", [{"part_kind": "system-prompt", "content": "Be brief."}, {"part_kind": "user-prompt", "content": "Weather?"}]),
            ("response", [{"part_kind": "tool-call", "tool_name": "weather", "args": json.dumps(ARGS), "tool_call_id": "1"}]),
            ("request", [{"part_kind": "tool-return", "tool_name": "weather", "content": "3C", "tool_call_id": "1"}]),
            ("response", [{"part_kind": "text", "content": "Cold."}]),
        ]
    ],
    "OpenTelemetry": [{"attributes": {"gen_ai.input.messages": json.dumps(PARTS[:n]), "gen_ai.output.messages": PARTS[n : n + 1]}} for n in (1, 3)],
    "Phoenix": [{"span_kind": "LLM", "attributes.llm.input_messages": list(map(dotted, sent)), "attributes.llm.output_messages": [dotted(answer)]} for sent, answer in CALLS],
    "Langfuse": {"trace": {"id": "t", "sessionId": "s"}, "observations": [{"type": "SPAN"}, *({"type": "GENERATION", "input": json.dumps(sent), "output": answer} for sent, answer in CALLS)]},
    "LangSmith": {"run_type": "chain", "trace_id": "t", "child_runs": [
        {"run_type": "llm", "trace_id": "t", "inputs": {"messages": [DUMPED[:n]]}, "outputs": {"generations": [[{"text": "", "message": DUMPED[n]}]]}} for n in (1, 3)
    ]},
}  # fmt: skip
