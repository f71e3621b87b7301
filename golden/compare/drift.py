"""Says whether a real model's answer is another decision than the scripted one."""

from contextlib import suppress
from typing import Literal, NamedTuple

from msgspec import UNSET

from golden.conversation.types import Step
from golden.values import Json, as_object, fingerprint, parse

type DriftKind = Literal[
    "other_tools", "other_arguments", "talks", "acts", "other_output", "gives_nothing", "stops_early", "other_meaning"
]


class Decision(NamedTuple):
    """What an answer comes to. It has calls, or else structured output, or else text."""

    calls: list[tuple[str, Json]]
    output: Json
    text: str
    is_blank: bool  # A refusal, or an empty answer.
    stops_early: bool

    @property
    def shown(self) -> Json:
        calls = [{"tool": tool, "args": args} for tool, args in self.calls]
        return calls[0] if len(calls) == 1 else calls or (self.text if self.output is UNSET else self.output)


def decision(step: Step, output_tool: str | None) -> Decision:
    calls = [(call.tool, as_object(call.args)) for call in step.calls(output_tool)]
    output, text = step.json, (step.said or step.refusal or "").strip()
    with suppress(ValueError, RecursionError):
        output = parse(text) if output is UNSET and text.startswith(("{", "[")) else output
    is_blank = step.refusal is not None or not (calls or text or output is not UNSET)
    return Decision(calls, UNSET if calls else output, text, is_blank, step.stop in ("length", "filtered"))


def drift(scripted: Decision, real: Decision) -> DriftKind | Literal["same", "other_words"]:
    """Say how the real decision differs from the scripted one.

    The order of calls made at once does not count. Only a judge can say whether other words have another meaning.
    """
    if real.is_blank:
        return "gives_nothing"
    if real.stops_early:
        return "stops_early"
    if bool(scripted.calls) != bool(real.calls):
        return "acts" if real.calls else "talks"
    if sorted(tool for tool, _ in scripted.calls) != sorted(tool for tool, _ in real.calls):
        return "other_tools"
    if sorted(map(_key, scripted.calls)) != sorted(map(_key, real.calls)):
        return "other_arguments"
    if scripted.output is not UNSET:
        return "same" if real.output is not UNSET and _key(scripted.output) == _key(real.output) else "other_output"
    return "same" if scripted.calls or scripted.text == real.text else "other_words"


def differing_keys(scripted: Decision, real: Decision) -> list[str]:
    """Name the arguments, or the fields of the output, that differ."""
    was, now = ([args for _, args in sorted(each.calls, key=_key)] or [each.output] for each in (scripted, real))
    pairs = zip(was, now, strict=False)
    objects = [(old, new) for old, new in pairs if isinstance(old, dict) and isinstance(new, dict)]
    return sorted(
        {key for old, new in objects for key in old | new if _key(old.get(key, ())) != _key(new.get(key, ()))}
    )


def _key(value: Json) -> str:
    """Return a fingerprint in which 7.0 is 7, since that is no other decision."""

    def plain(item: Json) -> Json:
        if isinstance(item, dict):
            return {key: plain(each) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return list(map(plain, item))
        return int(item) if isinstance(item, float) and item.is_integer() else item

    return fingerprint(plain(value))
