"""What Gemini's generateContent refuses. It takes each key in camel case or with underscores."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from golden.providers.refusals.table import REBUILT, TRIMMED, UNANSWERED, Found, Table, objects, schemas
from golden.providers.wire import WireRequest
from golden.values import Json, Object


def model_of(path: str) -> str:
    return re.sub(r".*?/(?:models/|(?=tunedModels/|endpoints/))", "", path.rpartition(":")[0], count=1)


def signs_calls(wire: WireRequest) -> bool:
    return bool(re.match(r"gemini-[3-9]", model_of(wire.path))) and not wire.is_format_1


TABLE = Table(r"gemini-[\w.-]+", lambda wire: model_of(wire.path))
rule = TABLE.rule


class _Turn(NamedTuple):
    place: str
    content: Object
    calls: list[Object]  # The parts that hold one.
    results: int


_NOTHING = _Turn("", {}, [], 0)


def setting(holder: Object, name: str) -> Json:
    return holder.get(name, holder.get(re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)))


def _turns(wire: WireRequest) -> list[_Turn]:
    """The model's neighbouring contents are one turn, as the chunks of a stream leave them."""
    turns: list[_Turn] = []
    for place, content in objects(wire.body, "contents"):
        parts = [part for _, part in objects(content, "parts")]
        calls = [part for part in parts if part.get("functionCall") or part.get("function_call")]
        results = sum(bool(part.get("functionResponse") or part.get("function_response")) for part in parts)
        if (
            turns
            and content.get("role") == turns[-1].content.get("role") == "model"
            and not (results or turns[-1].results)
        ):
            turns[-1].calls.extend(calls)
        else:
            turns.append(_Turn(place, content, calls, results))
    return turns


def _declarations(wire: WireRequest) -> Iterator[tuple[str, Object]]:
    for place, tool in objects(wire.body, "tools"):
        yield from objects(tool, "functionDeclarations", place)
        yield from objects(tool, "function_declarations", place)


@rule(
    "call-without-result",
    "Please ensure that the number of function response parts is equal to the number of function call parts.",
    f"{UNANSWERED}. All the results must be in one content",
    source="cloudwego/eino-ext#571",
    everywhere=True,
)
def _(wire: WireRequest) -> Found:
    pairs = pairwise([*_turns(wire), _NOTHING])
    return ((turn.place, turn.calls) for turn, after in pairs if turn.calls and len(turn.calls) != after.results)


@rule(
    "result-without-call",
    "Please ensure that function response turn comes immediately after a function call turn.",
    TRIMMED,
    source="langchain-ai/langchain#27799",
    everywhere=True,
)
def _(wire: WireRequest) -> Found:
    pairs = pairwise([_NOTHING, *_turns(wire)])
    return ((turn.place, turn.content) for before, turn in pairs if turn.results and not before.calls)


@rule(
    "call-without-user",
    "Please ensure that function call turn comes immediately after a user turn or after a function response turn.",
    "The history may have been trimmed so that it begins with a call",
    source="google-gemini/gemini-cli#26486",
)
def _(wire: WireRequest) -> Found:
    return ((turn.place, turn.calls) for turn in _turns(wire)[:1] if turn.calls)


@rule(
    "thought-signature-dropped",
    "Function call is missing a thought_signature in functionCall parts.",
    REBUILT,
    source="https://ai.google.dev/gemini-api/docs/thought-signatures",
)
def _(wire: WireRequest) -> Found:
    for turn in reversed(_turns(wire)) if signs_calls(wire) else ():
        has_text = any("text" in part for _, part in objects(turn.content, "parts"))
        if turn.content.get("role") != "model" and (has_text or not turn.results):
            break
        if turn.calls and not setting(turn.calls[0], "thoughtSignature"):
            yield turn.place, turn.calls[0]


@rule(
    "no-messages",
    "contents is not specified.",
    "The history may have been trimmed to nothing",
    source="pydantic_ai/models/google.py",
)
def _(wire: WireRequest) -> Found:
    return [] if wire.body["contents"] else [("contents", [])]


@rule(
    "unknown-role",
    "Please use a valid role: user, model.",
    "Gemini calls the assistant `model`, and takes the system text as a setting",
    source="google/genai/types.py",
)
def _(wire: WireRequest) -> Found:
    others = (turn for turn in _turns(wire) if not turn.results)  # Older clients give results a role of their own.
    return (turn[:2] for turn in others if (turn.content.get("role") or "user").lower() not in ("user", "model"))


@rule(
    "cache-with-settings",
    "CachedContent can not be used with a request that sets system_instruction, tools or tool_config.",
    "Move those into the cache",
    source="pydantic_ai/models/google.py",
)
def _(wire: WireRequest) -> Found:
    keys = ("systemInstruction", "tools", "toolConfig") if setting(wire.body, "cachedContent") else ()
    return ((key, value) for key in keys if (value := setting(wire.body, key)))


@rule(
    "schema-keyword",
    "Invalid JSON payload received. Unknown name in `parameters`: Cannot find field.",
    "`parameters` takes no `additionalProperties`, `$schema` or `const`. Use `parameters_json_schema`",
    source="BerriAI/litellm#14330",
)
def _(wire: WireRequest) -> Found:
    is_vertex = "/publishers/" in wire.path
    unknown = {"$schema", "const"} | (set() if is_vertex else {"additionalProperties", "additional_properties"})
    for place, function in _declarations(wire):
        yield from (
            each for each in schemas(function.get("parameters"), f"{place}.parameters") if each[1].keys() & unknown
        )


@rule(
    "tool-name",
    "Invalid function name. Must start with a letter or an underscore, and have at most 128 of a-z, A-Z, 0-9 and _.:-",
    "Rename the tool",
    source="google/genai/types.py",
)
def _(wire: WireRequest) -> Found:
    named = ((place, function["name"]) for place, function in _declarations(wire))
    return (each for each in named if not re.fullmatch("[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}", each[1]))
