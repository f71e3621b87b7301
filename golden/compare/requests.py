"""Says how two requests differ."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from golden.compare.alignment import hunks
from golden.compare.differences import MESSAGES, Absent, Difference
from golden.conversation.prompts import is_same, property_orders
from golden.conversation.transcript import Message, Prompt, Request
from golden.values import Json, Object, fingerprint, same

_Change = tuple[str, Json, Json]


class Requests:
    """Compares the requests of one conversation, in order.

    A change is carried on from one request to the next, so each difference that follows from one is given its cause.
    """

    def __init__(self) -> None:
        self._causes: dict[str, str] = {}
        self._earlier: list[list[Message]] = []
        self._history: set[str] = set()

    def leads(self, difference: Difference) -> None:
        """The same edit to a message is to be put down to this difference, as when a reply enters the history."""
        self._causes.setdefault(difference.change, difference.cause)

    def prompts(self, turn: int | None, name: str, expected: Prompt, got: Prompt) -> Iterator[Difference]:
        if is_same(expected, got):
            return
        for key in expected | got:
            old, new = expected.get(key), got.get(key)
            if is_same(old, new):
                continue
            parts = list(_parts(key, old, new))
            for part, (subject, was, now) in parts or [(None, _whole(key, old, new))]:
                yield Difference(turn, subject, was, now, prompt=name, undo=partial(_restore, got, key, old, part))

    def messages(
        self, turn: int, call: int, expected: list[Message], got: Request, answer: Message | None
    ) -> Iterator[Difference]:
        messages = got.messages
        if not same(expected, messages):
            for old, new in hunks([fingerprint(each) for each in expected], [fingerprint(each) for each in messages]):
                gone, come = expected[old], messages[new]
                edits = list(map(_text_edit, gone, come)) if len(gone) == len(come) else []
                if not edits or not all(edits):
                    undo = partial(messages.__setitem__, new, gone)
                    yield self._with_cause(Difference(turn, MESSAGES, gone, come, call, undo=undo))
                    continue
                for position, (message, edit) in enumerate(zip(gone, filter(None, edits), strict=True), new.start):
                    undo = partial(messages.__setitem__, position, message)
                    yield self._with_cause(Difference(turn, *edit, call, undo=undo))
        self._earlier.append([*expected, answer] if answer else expected)

    def _with_cause(self, difference: Difference) -> Difference:
        cause = self._causes.get(difference.change)
        if cause is None and difference.subject == MESSAGES and not (difference.expected and difference.got):
            while self._earlier:
                self._history.update(map(fingerprint, self._earlier.pop()))
            # Which messages they are differs from file to file, but a session that ends sooner or later is one change.
            if self._history.issuperset(map(fingerprint, difference.expected or difference.got)):
                cause = "less history" if difference.expected else "more history"
        self._causes[difference.change] = cause or difference.cause
        return replace(difference, follows=cause) if cause else difference


def _text_edit(old: Json, new: Json) -> tuple[str, str, str] | None:
    """The change, if two messages differ in their text alone."""
    if not isinstance(old, dict) or not isinstance(new, dict) or old.keys() != new.keys():
        return None
    match [key for key in new if not same(old[key], new[key])]:
        case ["user" | "assistant" | "system" | "developer" | "result" as key]:
            before, after = joined(old[key]), joined(new[key])
            if isinstance(before, str) and isinstance(after, str) and before != after:
                return f"result of {new.get('tool')}" if key == "result" else f"{key} message", before, after
    return None


def joined(content: Json) -> Json:
    """Lines as one text. Anything else stays as it is."""
    is_lines = isinstance(content, list) and all(isinstance(line, str) for line in content)
    return "\n".join(content) if is_lines else content


def _whole(key: str, old: Json, new: Json) -> _Change:
    if key == "system" and not same(joined(old), joined(new)):
        key, old, new = "system text", joined(old), joined(new)
    return key, Absent.NOTHING if old is None else old, Absent.NOTHING if new is None else new


def _parts(key: str, old: Json, new: Json) -> Iterator[tuple[str | None, _Change]]:
    """Each setting or tool that differs, by name."""
    if key == "settings" and isinstance(old or {}, dict) and isinstance(new or {}, dict):
        yield from _named_changes("setting", old or {}, new or {})
    elif key == "tools" and (was := _by_name(old)) is not None and (now := _by_name(new)) is not None:
        if [name for name in was if name in now] != [name for name in now if name in was]:
            yield "", ("order of the tools", list(was), list(now))
        yield from _named_changes("tool", was, now)


def _by_name(tools: Json) -> Object | None:
    if not isinstance(tools or [], list):
        return None
    named = {_name(tool): tool for tool in tools or ()}
    return named if len(named) == len(tools or ()) else None


def _name(tool: Json) -> str:
    return str(tool["name"]) if isinstance(tool, dict) and "name" in tool else fingerprint(tool)[:60]


def _named_changes(kind: str, expected: Object, got: Object) -> Iterator[tuple[str, _Change]]:
    for name in expected | got:
        if name not in expected or name not in got:
            yield name, (f"{kind} {name!r}", expected.get(name, Absent.NOTHING), got.get(name, Absent.NOTHING))
        elif not same(expected[name], got[name]):
            yield name, (f"{kind} {name!r}", expected[name], got[name])
        elif (old := list(property_orders([expected[name]]))) != (new := list(property_orders([got[name]]))):
            yield name, (f"order of properties in {kind} {name!r}", old, new)


def _restore(prompt: Prompt, key: str, old: Json, part: str | None) -> None:
    """Put back a whole key, one setting or tool of it, or (for the part "") the order of the tools."""
    if part is not None:
        was, now = (_by_name(each) or {} if key == "tools" else dict(each or {}) for each in (old, prompt.get(key)))
        if part in was and part not in now and key == "tools":
            items, earlier = list(now.items()), list(was)[: list(was).index(part)]
            after = max((position for position, name in enumerate(now, 1) if name in earlier), default=0)
            items.insert(after, (part, was[part]))
            now = dict(items)
        elif part in was:
            now[part] = was[part]
        elif part in now:
            del now[part]
        else:
            as_before = (name for name in was if name in now)
            order = [next(as_before) if name in was else name for name in now]  # A new tool keeps its place.
            now = {name: now[name] for name in order}
        old = (list(now.values()) if key == "tools" else now) or None
    if old is None:
        prompt.pop(key, None)
    else:
        prompt[key] = old
