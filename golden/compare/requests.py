"""Says how requests differ. A change that is carried on from one request to the next is reported where it starts."""

from collections.abc import Hashable, Iterator

from golden.compare.alignment import hunks
from golden.compare.differences import MESSAGES, Absent, Difference
from golden.conversation.prompts import MAIN, identity, property_orders
from golden.conversation.transcript import Message, Prompt
from golden.values import Json, fingerprint, same

_Change = tuple[str, Json, Json]


class Requests:
    """Compares the requests of one conversation, in order."""

    def __init__(self) -> None:
        self._reported: set[Hashable] = set()

    def prompts(self, turn: int | None, name: str, expected: Prompt, got: Prompt) -> Iterator[Difference]:
        if identity(expected) == identity(got):
            return
        for subject, old, new in list(_prompt_changes(expected, got)) or [("prompt", expected, got)]:
            cause = Difference(turn, subject, old, new).cause
            if self._is_news(cause):
                yield Difference(turn, subject if name == MAIN else f"{subject} of {name!r}", old, new)

    def messages(self, turn: int, call: int, expected: list[Message], got: list[Message]) -> Iterator[Difference]:
        if same(expected, got):
            return
        old_keys, new_keys = [fingerprint(item) for item in expected], [fingerprint(item) for item in got]
        gone: list[Message] = []
        come: list[Message] = []
        for old, new in hunks(old_keys, new_keys):
            pairs = zip(expected[old], got[new], strict=True) if len(expected[old]) == len(got[new]) else ()
            edits = [_text_edit(*pair) for pair in pairs]
            if edits and all(edits):
                yield from (Difference(turn, *edit, call) for edit in edits if edit and self._is_news(edit))
            else:
                gone += [message for message in expected[old] if ("gone", fingerprint(message)) not in self._reported]
                come += [message for message in got[new] if ("come", fingerprint(message)) not in self._reported]
        if gone or come:
            self._reported |= {("gone", fingerprint(m)) for m in gone} | {("come", fingerprint(m)) for m in come}
            yield Difference(turn, MESSAGES, gone, come, call)

    def _is_news(self, key: Hashable) -> bool:
        known = key in self._reported
        self._reported.add(key)
        return not known


def _text_edit(old: Json, new: Json) -> tuple[str, str, str] | None:
    """The change, if two messages differ in their text alone."""
    if not isinstance(old, dict) or old.keys() != new.keys():
        return None
    match [key for key in new if not same(old[key], new[key])]:
        case ["user" | "assistant" | "system" | "developer" | "result" as key]:
            before, after = _text(old[key]), _text(new[key])
            if isinstance(before, str) and isinstance(after, str) and before != after:
                return f"result of {new.get('tool')}" if key == "result" else f"{key} message", before, after
    return None


def _text(content: Json) -> Json:
    is_lines = isinstance(content, list) and all(isinstance(line, str) for line in content)
    return "\n".join(content) if is_lines else content


def _prompt_changes(expected: Prompt, got: Prompt) -> Iterator[_Change]:
    for key in expected | got:
        old, new = expected.get(key), got.get(key)
        if identity([old]) == identity([new]):
            continue
        if key == "tools" and (tools := list(_tool_changes(old or [], new or []))):
            yield from tools
        elif key == "settings" and isinstance(old or {}, dict):
            yield from _changes("setting", old or {}, new or {})
        elif key == "system" and not same(_text(old), _text(new)):
            yield "system text", _or_nothing(_text(old)), _or_nothing(_text(new))
        else:
            yield key, _or_nothing(old), _or_nothing(new)


def _tool_changes(expected: Json, got: list[Json]) -> Iterator[_Change]:
    if not isinstance(expected, list):
        return
    old, new = _by_name(expected), _by_name(got)
    yield from _changes("tool", old, new)
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield "order of the tools", list(old), list(new)


def _by_name(tools: list[Json]) -> dict[str, Json]:
    return {str(tool.get("name", n) if isinstance(tool, dict) else n): tool for n, tool in enumerate(tools, 1)}


def _changes(kind: str, expected: dict[str, Json], got: dict[str, Json]) -> Iterator[_Change]:
    for name in expected | got:
        if name not in expected or name not in got:
            yield f"{kind} {name!r}", expected.get(name, Absent.NOTHING), got.get(name, Absent.NOTHING)
        elif not same(expected[name], got[name]):
            yield f"{kind} {name!r}", expected[name], got[name]
        elif (old := list(property_orders([expected[name]]))) != (new := list(property_orders([got[name]]))):
            yield f"order of properties in {kind} {name!r}", old, new


def _or_nothing(value: Json) -> Json:
    return Absent.NOTHING if value is None else value
