"""Accepts some of a play's changes and not others, by putting what was recorded back in place of the rest."""

from collections.abc import Collection
from copy import deepcopy

from msgspec import UNSET

from golden.compare.differences import Undo
from golden.compare.requests import tools_by_name
from golden.compare.snapshot import every_difference
from golden.conversation.reading import File
from golden.conversation.transcript import PlayedTurn, Prompt, Transcript
from golden.problems import Stale
from golden.values import Json


def accept(file: File, transcript: Transcript, causes: Collection[str]) -> Transcript | None:
    """Return a transcript that differs from the file by these causes alone, or None if they cannot be parted."""
    merged = deepcopy(transcript)
    for each in reversed(every_difference(file, merged)):  # From the last, so that positions in lists still hold.
        if each.kind == "new_name":  # It only heads the differences that follow from it.
            continue
        if isinstance(each, Stale) or each.is_new or each.undo is None or file.conversation.format is UNSET:
            return None
        if each.cause not in causes:
            played = merged.turns[each.turn - 1] if each.turn else next(turn for turn in merged.turns if turn.exchanges)
            _restore(played, each.undo)
    return merged


def _restore(played: PlayedTurn, undo: Undo) -> None:
    if undo.call is None:
        setattr(played, str(undo.at), undo.value)
    elif isinstance(undo.at, slice):
        played.exchanges[undo.call - 1].request.messages[undo.at] = undo.value
    else:
        _restore_prompt(played.exchanges[undo.call - 1].request.prompt, undo.at, undo.value, undo.part)


def _restore_prompt(prompt: Prompt, key: str, old: Json, part: str | None) -> None:
    """Put the recorded value back under a key of a prompt. With a `part`, only that setting or tool is put back.

    A part that neither side has stands for the order of the tools.
    """
    if part is not None:
        by_name = tools_by_name if key == "tools" else dict
        was, now = (by_name(each or {}) or {} for each in (old, prompt.get(key)))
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
