"""Writes steps and stubs as a person would have."""

import re

import msgspec

from golden.conversation.types import Step
from golden.values import Json, Object, as_object, same

_LONGEST_WHEN = 80
_LINE_END_OR_SECRET = re.compile(r"\n|<[\w:]+>")  # A call has the secret itself, so a `when` cannot have its name.
_ORDER = (
    "when",
    "thinking",
    "text",
    "chunks",
    "refusal",
    "tool",
    "args",
    "tools",
    "mistake",
    "stop",
    "usage",
    "allow_requests",
    "raw",
)


def step(
    text: str | None,
    calls: list[tuple[str, Json]],
    *,
    thinking: str = "",
    stop: str | None = None,
    refused: bool = False,
    usage: tuple[Json, Json, Json] = (None, None, None),
) -> Step:
    """Make the step for an answer that a real model gave. `usage` is its input, output and cached tokens."""
    tools = [{"tool": name, "args": {} if args in (None, "") else as_object(args)} for name, args in calls]
    said = {"refusal": text or ""} if refused and not tools else {"text": text} if text or not tools else {}
    fields: Object = said | (tools[0] if len(tools) == 1 else {"tools": tools or None})
    fields |= {"thinking": thinking or None, "stop": stop}
    if any(counts := [count or 0 for count in usage]):
        fields["usage"] = {"input": counts[0], "output": counts[1], "cached": min(counts[2], counts[0])}
    return msgspec.convert(fields, Step)


def content_of(step: Step) -> Json:
    """Return all that a step says, apart from how it is delivered."""
    return msgspec.to_builtins(
        [step.said or "", step.refusal, step.thinking, step.tool, step.args, step.tools, step.stop]
    )


def says_the_same(one: Step, other: Step, output_tool: str | None) -> bool:
    """Whether two steps give the bot the same answer. JSON is the same as text that spells it."""

    def meaning(step: Step) -> Json:
        calls = step.calls(output_tool)
        said = as_object(step.said or "") if step.json is msgspec.UNSET else "" if calls else step.json
        return msgspec.to_builtins([said, calls, step.refusal, step.stop, step.error])

    return same(meaning(one), meaning(other))


def written(step: Step, when: str | None = None) -> Json:
    """Return a step as a file has it."""
    given = msgspec.to_builtins(step) | ({"when": when} if when else {})
    if isinstance(step.chunks, list):
        del given["text"]  # They add up to it.
    fields = {key: given[key] for key in (*_ORDER, *given) if key in given}
    return fields["text"] if list(fields) == ["text"] and step.said is not None else fields


def stubs(results: list[tuple[str, list[str], Object]]) -> Object:
    """Make a turn's `stubs` from the calls in order, given the key, argument texts and result of each."""
    by_key: dict[str, list[tuple[list[str], Object]]] = {}
    for key, texts, stub in results:
        by_key.setdefault(key, []).append((texts, stub))
    found: Object = {}
    for key, calls in by_key.items():
        whens = distinguish([texts for texts, _ in calls])
        values = [({"when": when} if when else {}) | stub for when, (_, stub) in zip(whens, calls, strict=True)]
        found[key] = values if values[1:] else values[0]
    return found


def distinguish(calls: list[list[str]]) -> list[str | None]:
    """Choose a `when` for each call: a line of its texts that is in no other call's.

    Secrets must be hidden already, since a long line is cut, and a part of a secret is not known for one.
    """
    joined = ["\n".join(texts) for texts in calls]

    def own(number: int) -> str | None:
        others = "\n".join(joined[:number] + joined[number + 1 :])
        lines = (line[:_LONGEST_WHEN] for text in calls[number] for line in _LINE_END_OR_SECRET.split(text))
        return next((line for line in lines if line.strip() and line not in others), None) if others else None

    return [own(number) for number in range(len(calls))]
