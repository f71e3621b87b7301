"""Writes steps and stubs as a person would have."""

import msgspec

from golden.conversation.types import Step
from golden.values import Json, Object, as_object

_LONGEST_WHEN = 80


def step(
    text: str,
    calls: list[tuple[str, Json]],
    *,
    thinking: str = "",
    cut_off: bool = False,
    refused: bool = False,
    usage: tuple[Json, Json] = (None, None),
) -> Step:
    """Make the step for an answer that a real model gave. `calls` has each tool's name and arguments."""
    tools = [{"tool": name, "args": {} if args is None else as_object(args)} for name, args in calls]
    said = {"refusal": text} if refused and not tools else {"text": text} if text or not tools else {}
    fields: Object = said | (tools[0] if len(tools) == 1 else {"tools": tools or None})
    fields |= {"thinking": thinking or None, "stop": "length" if cut_off else None}
    if usage != (None, None):
        fields["usage"] = {"input": usage[0] or 0, "output": usage[1] or 0}
    return msgspec.convert(fields, Step)


def written(step: Step, when: str | None = None) -> Json:
    """Return a step as a file has it. Its usage is left out, since that differs in each recording."""
    fields = {key: getattr(step, key) for key in ("thinking", "text", "refusal", "tool", "args", "tools", "stop")}
    fields = {key: msgspec.to_builtins(value) for key, value in ({"when": when} | fields).items() if value is not None}
    return fields["text"] if list(fields) == ["text"] else fields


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
    """Choose a `when` for each call: a line of its texts that is in no other call's."""
    joined = ["\n".join(texts) for texts in calls]

    def own(number: int) -> str | None:
        others = "\n".join(joined[:number] + joined[number + 1 :])
        lines = (line[:_LONGEST_WHEN] for text in calls[number] for line in text.split("\n"))
        return next((line for line in lines if line.strip() and line not in others), None) if others else None

    return [own(number) for number in range(len(calls))]
