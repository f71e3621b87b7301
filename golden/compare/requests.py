"""Says how two requests differ."""

from collections.abc import Iterator
from dataclasses import replace

from golden.alignment import hunks
from golden.compare.differences import Absent, Difference, DifferenceKind, Undo
from golden.conversation.prompts.identity import is_same, property_orders
from golden.conversation.transcript import Message, Prompt, Request
from golden.values import Json, Object, fingerprint, same

_Change = tuple[DifferenceKind, Json, Json, str]
"""The kind of a difference, what was expected, what was got, and its name."""


class Requests:
    """Compares the requests of one conversation, in order.

    A change is carried on from one request to the next, so each difference that follows from one is given its cause.
    """

    def __init__(self) -> None:
        self._causes: dict[str, str] = {}
        self._earlier: list[list[Message]] = []
        self._history: set[str] = set()

    def note_cause(self, difference: Difference) -> None:
        """Blame this difference for the same edit in any later message, as when a reply enters the history."""
        self._causes.setdefault(difference.change, difference.cause)

    def prompts(self, turn: int | None, call: int, name: str, expected: Prompt, got: Prompt) -> Iterator[Difference]:
        if is_same(expected, got):
            return
        for key in expected | got:
            old, new = expected.get(key), got.get(key)
            if is_same(old, new):
                continue
            for part, change in list(_parts(key, old, new)) or [(None, _whole(key, old, new))]:
                yield Difference(turn, *change, prompt=name, undo=Undo(old, key, call, part))

    def messages(
        self, turn: int, call: int, expected: list[Message], got: Request, answer: Message | None
    ) -> Iterator[Difference]:
        messages = got.messages
        if not same(expected, messages):
            for old, new in hunks([fingerprint(each) for each in expected], [fingerprint(each) for each in messages]):
                gone, come = expected[old], messages[new]
                edits = list(map(_text_edit, gone, come, strict=True)) if len(gone) == len(come) else []
                if not edits or not all(edits):
                    undo = Undo(gone, new, call)
                    yield self._with_cause(Difference(turn, "messages", gone, come, call=call, undo=undo))
                    continue
                for position, (message, edit) in enumerate(zip(gone, filter(None, edits), strict=True), new.start):
                    undo = Undo([message], slice(position, position + 1), call)
                    yield self._with_cause(Difference(turn, *edit, call=call, undo=undo))
        self._earlier.append([*expected, answer] if answer else expected)

    def _with_cause(self, difference: Difference) -> Difference:
        cause = self._causes.get(difference.change)
        if cause is None and difference.kind == "messages" and not (difference.expected and difference.got):
            while self._earlier:
                self._history.update(map(fingerprint, self._earlier.pop()))
            # Which messages they are differs from file to file, but a session that ends sooner or later is one change.
            if self._history.issuperset(map(fingerprint, difference.expected or difference.got)):
                cause = "less history" if difference.expected else "more history"
        self._causes[difference.change] = cause or difference.cause
        return replace(difference, follows=cause) if cause else difference


def _text_edit(old: Json, new: Json) -> _Change | None:
    """Return the change between two messages, if they differ in their text alone."""
    if not isinstance(old, dict) or not isinstance(new, dict) or old.keys() != new.keys():
        return None
    match [key for key in new if not same(old[key], new[key])]:
        case ["user" | "assistant" | "system" | "developer" | "result" as key]:
            before, after = joined(old[key]), joined(new[key])
            if isinstance(before, str) and isinstance(after, str) and before != after:
                if key == "result":
                    return "tool_result", before, after, str(new.get("tool"))
                return "message_text", before, after, key
    return None


def joined(content: Json) -> Json:
    """Join a list of lines into one text. Any other value is returned as it is."""
    is_lines = isinstance(content, list) and all(isinstance(line, str) for line in content)
    return "\n".join(content) if is_lines else content


def _whole(key: str, old: Json, new: Json) -> _Change:
    is_text = key == "system" and not same(joined(old), joined(new))
    old, new = (Absent.NOTHING if side is None else joined(side) if is_text else side for side in (old, new))
    return "system_text" if is_text else "prompt_key", old, new, key


def _parts(key: str, old: Json, new: Json) -> Iterator[tuple[str | None, _Change]]:
    """Yield each setting or tool that differs, with its name."""
    if key == "settings" and isinstance(old or {}, dict) and isinstance(new or {}, dict):
        yield from _named_changes("setting", "setting_properties", old or {}, new or {})
    elif key == "tools" and (was := tools_by_name(old)) is not None and (now := tools_by_name(new)) is not None:
        if [name for name in was if name in now] != [name for name in now if name in was]:
            yield "", ("order_of_tools", list(was), list(now), "")
        yield from _named_changes("tool", "tool_properties", was, now)


def tools_by_name(tools: Json) -> Object | None:
    if not isinstance(tools or [], list):
        return None
    named = {_name(tool): tool for tool in tools or ()}
    return named if len(named) == len(tools or ()) else None


def _name(tool: Json) -> str:
    return str(tool["name"]) if isinstance(tool, dict) and "name" in tool else fingerprint(tool)[:60]


def _named_changes(
    changed: DifferenceKind, reordered: DifferenceKind, expected: Object, got: Object
) -> Iterator[tuple[str, _Change]]:
    for name in expected | got:
        if name not in expected or name not in got or not same(expected[name], got[name]):
            yield name, (changed, expected.get(name, Absent.NOTHING), got.get(name, Absent.NOTHING), name)
        elif (old := list(property_orders([expected[name]]))) != (new := list(property_orders([got[name]]))):
            yield name, (reordered, old, new, name)
