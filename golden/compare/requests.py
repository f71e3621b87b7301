"""Says how two requests differ."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from golden.alignment import hunks
from golden.compare.causes import CACHING, call_cause, follows_from, rename_cause, without_caching
from golden.compare.differences import Absent, Difference, DifferenceKind, Undo
from golden.conversation import prompts, sent
from golden.conversation.calls import Outline, pair_up
from golden.conversation.json_results import as_json
from golden.conversation.prompts.identity import is_same, property_orders
from golden.conversation.prompts.renames import Rename, named_tools, renames
from golden.conversation.reading import File
from golden.conversation.ties import Ties, ties_of
from golden.conversation.transcript import Exchange, Message, PlayedTurn, Prompt, Request
from golden.values import Json, Object, fingerprint, same

_REWRITTEN = 0.3  # A system text that is less like the old one than this is a new text, and not an edit.
_SHORT = 100  # One of up to this many characters always counts as an edit.

_Change = tuple[DifferenceKind, Json, Json, str]
"""The kind of a difference, what was expected, what was got, and its name."""


class Pairing(NamedTuple):
    old: list[Outline]
    new: list[Outline]
    positions: list[int | None]  # For each recorded request, that of the played one which it became.
    answers: list[Message | None]  # And the answer to that one.


class Requests:
    """Compares the requests of one conversation, in order.

    A change is carried on from one request to the next, so each difference that follows from one is given its cause.
    """

    def __init__(self, file: File) -> None:
        self._file = file
        self.renames: list[Rename] = []
        self._causes: dict[str, str] = {}
        self._earlier: list[list[Message]] = []
        self._history: set[str] = set()

    def note_cause(self, difference: Difference) -> None:
        """Blame this difference for the same edit in any later message, as when a reply enters the history."""
        self._causes.setdefault(difference.change, difference.cause)

    def pair(self, recorded: sent.Sent, played: PlayedTurn, say: Json) -> Pairing:
        """Pair a turn's recorded requests with those that were played. With no recorded prompts, it goes by order."""
        heads, known = list(map(sent.head, recorded)), self._file.prompts
        old = [Outline(known.get(each.prompt, {}), each.last_message, say) for each in heads]
        new = [Outline.of(each.request, say) for each in played.exchanges]
        if all(each.prompt in known for each in heads):
            positions = pair_up(old, new, is_complete=played.finished)
        else:
            positions = [position if position < len(new) else None for position in range(len(old))]
        answers = [sent.UNKNOWN_ANSWER if each is None else played.exchanges[each].answer for each in positions]
        return Pairing(old, new, positions, answers)

    def of_turn(
        self, turn: int, expected: list[sent.Recorded], played: PlayedTurn, pairing: Pairing
    ) -> Iterator[Difference]:
        if played.finished:
            yield from self._calls(turn, expected, played.exchanges, pairing)
        for old, position in zip(expected, pairing.positions, strict=True):
            if position is not None:
                new, call = played.exchanges[position], position + 1
                if old.prompt in self._file.prompts:
                    yield from self.prompts(turn, call, old.prompt, self._file.prompts[old.prompt], new.request.prompt)
                yield from self.messages(turn, call, old.messages, new.request, new.answer)

    @cached_property
    def _ties(self) -> Ties:
        return ties_of(self._file)

    def _calls(
        self, turn: int, expected: list[sent.Recorded], got: list[Exchange], pairing: Pairing
    ) -> Iterator[Difference]:
        """Report calls of a kind that has come or gone, any other change in their number, and a change of order."""
        old, new, positions, _ = pairing
        if positions == list(range(len(new))):
            return
        as_recorded = [
            Exchange(Request(call.prompt, each.messages), sent.UNKNOWN_ANSWER) if position is None else got[position]
            for call, each, position in zip(old, expected, positions, strict=True)
        ]
        undo = Undo(as_recorded, "exchanges")
        still = [call for call, at in zip(old, positions, strict=True) if at is not None]
        became = [new[at] for at in positions if at is not None]
        removed = [call for call in old if call.prompt and not any(map(call.is_same_kind, still))]
        added = [call for call in new if self._file.prompts and not any(map(call.is_same_kind, became))]
        for label in dict.fromkeys(self._ties.label(call, turn) for call in removed):
            yield Difference(turn, "call_removed", None, None, label, follows=call_cause("removed", label), undo=undo)
        for label, call in {self._ties.label(call, turn): call for call in added}.items():
            yield Difference(
                turn, "call_added", None, call.prompt, label, follows=call_cause("added", label), undo=undo
            )
        if len(old) - len(removed) != len(new) - len(added):
            yield Difference(turn, "call_count", len(old), len(new), undo=undo)
        if (kept := [each for each in positions if each is not None]) != sorted(kept):
            names = [call.label((each for each in new if each is not call), ()) for call in new]
            was, now = ([names[position] for position in order] for order in (kept, sorted(kept)))
            yield Difference(turn, "call_order", was, now, follows="call order", undo=undo)

    def prompts(self, turn: int | None, call: int, name: str, expected: Prompt, got: Prompt) -> Iterator[Difference]:
        if is_same(expected, got):
            return
        found = list(renames(expected, got))
        self.renames += [each for each in found if each not in self.renames]
        for each in found:
            yield Difference(turn, "new_name", each.old, each.new, each.place, prompt=name, follows=rename_cause(each))
        was, now = named_tools(expected), named_tools(got)
        moved = (
            each for each in found if not each.argument and follows_from(found, each, was[each.tool], now[each.new])
        )
        causes = {tool: rename_cause(each) for each in moved for tool in (each.tool, each.new)}
        for key in expected | got:
            old, new = expected.get(key), got.get(key)
            if is_same(old, new):
                continue
            if key == "system":
                yield from self._system(turn, name, expected, got, Undo(old, key, call))
                continue
            for part, change in list(_parts(key, old, new)) or [(None, _whole(key, old, new))]:
                follows = causes.get(part or "") if key == "tools" else None
                yield Difference(turn, *change, prompt=name, follows=follows, undo=Undo(old, key, call, part))

    def _system(self, turn: int | None, name: str, expected: Prompt, got: Prompt, undo: Undo) -> Iterator[Difference]:
        """Compare the system text apart from its cache markers.

        A shared prompt's text that was wholly replaced is one cause in all files, whatever details each fills in.
        """
        old, new = expected.get("system"), got.get("system")
        was, now = (joined(without_caching(side)) for side in (old, new))
        if not (isinstance(was, str) and isinstance(now, str)) or was == now:
            yield Difference(turn, *_whole("system", old, new), prompt=name, undo=undo)
            return
        markers = [
            [each for each in side if isinstance(each, dict)] if isinstance(side, list) else [] for side in (old, new)
        ]
        if not same(*markers):
            yield Difference(
                turn, "prompt_key", markers[0], markers[1], "system", prompt=name, follows=CACHING, undo=undo
            )
        before, after = (Outline({"system": text.split("\n")}, None, None) for text in (was, now))
        shared = prompts.links_of(self._file.conversation.prompts or {}).get(name)
        is_rewritten = shared and len(now) > _SHORT and before.likeness(after) < _REWRITTEN
        follows = f"{shared} became {after.label((), self._ties.own_words)}" if is_rewritten else None
        yield Difference(turn, "system_text", was, now, "system", prompt=name, follows=follows, undo=undo)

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
        """Give a difference the cause of an earlier one that made the same change, or of a change of history."""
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
                    if (was := as_json(before)) and (now := as_json(after)) and not same(was, now):
                        before, after = was, now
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
