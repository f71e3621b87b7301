"""Decides what the shared prompts hold, and which of them each conversation's prompts are built on. It is pure.

Three things are done in turn, until none changes anything:

1. A shared prompt takes over what its users have changed, if none of them still has the old text.
2. Each prompt is linked to the shared prompt that it is nearest to, or to a new one if it is near to none.
3. Users who all differ from their shared prompt in the same large way get one of their own.

A shared prompt is fixed if one of its users may not be rewritten. Its text then stays, and so do its users.
"""

import ntpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from golden.conversation.prompts import edits
from golden.conversation.prompts.identity import features, is_same, likeness
from golden.conversation.prompts.text_edits import Change, changed, changes
from golden.conversation.transcript import Prompt
from golden.conversation.words import words
from golden.values import Json, Object, fingerprint, strings

_MOST_ROUNDS = 10
_CANDIDATES = 3
_FEW_EDITS = 200  # A prompt whose edits are no longer than this does not look for a nearer shared one.
_FEWEST_LETTERS = 20  # What is shorter is a value, such as a user's name, and not a prompt of another kind.


@dataclass(eq=False)
class Shared:
    name: str  # Empty until a new one is named.
    prompt: Prompt | None  # None if its file is missing or cannot be read.
    is_fixed: bool = False


@dataclass(eq=False)
class Use:
    """One prompt of one conversation."""

    file: int
    prompt: Prompt
    shared: Shared | None

    def edits(self, shared: Shared | None) -> list[Object] | None:
        """Return the edits that give this prompt from a shared one, or None if it is not near to that."""
        if shared is None or shared.prompt is None:
            return None
        found = edits.edits_from(shared.prompt, self.prompt)
        return found if found is not None and edits.is_near(shared.prompt, self.prompt, found) else None


def share(uses: list[Use], shared: list[Shared], reserved: Collection[str]) -> None:
    """Update each use's link, and the list of shared prompts. No new one gets a `reserved` name."""
    for _ in range(_MOST_ROUNDS):
        steps = [_take_over(each, users) for each, users in _users(uses).items() if not each.is_fixed]
        steps.append(_link(uses, shared))
        steps += [_split(each, users, shared) for each, users in _users(uses).items() if not each.is_fixed]
        if not any(steps):
            break
    taken = {name.casefold() for name in reserved}
    for each, users in _users(uses).items():
        if not each.name:
            stem = _first_words([use.prompt for use in users])
            names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
            each.name = next(name for name in names if name not in taken and not ntpath.isreserved(name))
            taken.add(each.name)


def _users(uses: list[Use]) -> dict[Shared, list[Use]]:
    found = defaultdict(list)
    for use in uses:
        if use.shared:
            found[use.shared].append(use)
    return found


def _take_over(shared: Shared, users: list[Use]) -> bool:
    """Rewrite the shared prompt as its nearest user has it, except where the users differ among themselves."""
    versions = [use.prompt for use in users]
    if (old := shared.prompt) is None:
        shared.prompt = versions[0]
        return True
    if any(is_same(old, each) for each in versions):
        return False
    distances = [_distance(old, each) for each in versions]
    nearest, was = edits.parts_of(versions[distances.index(min(distances))]), edits.parts_of(old)
    others = [edits.parts_of(each) for each in versions]
    parts = {name: _agreed(name, was.get(name), nearest.get(name), others) for name in was | nearest}
    tools = {name: value for name, value in (was | nearest).items() if name.startswith(edits.TOOL)}
    new = edits.assembled(tools | {name: value for name, value in parts.items() if value is not None})
    if sum(_distance(new, each) for each in versions) >= sum(distances):
        return False
    shared.prompt = new
    return True


def _agreed(name: str, old: Json, new: Json, versions: list[Object]) -> Json:
    """Return one part of the nearest user's prompt, with the old text back wherever the users do not agree."""
    if is_same(old, new):
        return old
    values = [each.get(name) for each in versions]
    if (was := edits.text_of(name, old)) is None or (now := edits.text_of(name, new)) is None:
        is_common = 2 * sum(is_same(new, each) for each in values) > len(values) or None in (old, new)
        return new if is_common and not any(is_same(old, each) for each in values) else old
    variations = [changes(now, edits.text_of(name, each) or "") for each in values]

    def is_disputed(back: Change) -> bool:
        differing = sum(any(_covers(change, back) for change in each) for each in variations)
        return 2 * differing >= len(variations) or any(back in each for each in variations)

    return edits.value_of(name, changed(now, list(filter(is_disputed, changes(now, was)))))


def _covers(outer: Change, inner: Change) -> bool:
    is_beside = inner.start == inner.end and (outer.start == inner.start) != (outer.end == inner.end)
    return outer.start <= inner.start and inner.end <= outer.end and not is_beside


def _distance(base: Prompt, prompt: Prompt) -> int:
    found = edits.edits_from(base, prompt)
    return edits.weight([prompt] if found is None else found)


def _link(uses: list[Use], shared: list[Shared]) -> bool:
    """Link each use to the nearest shared prompt, or to a new one. Return whether any link changed."""
    before = [use.shared for use in uses]
    known = {each: features(each.prompt) for each in shared if each.prompt is not None}
    for position, use in enumerate(uses):
        current = use.edits(use.shared)
        if current is not None and edits.weight(current) <= _FEW_EDITS:
            continue
        own = features(use.prompt)
        alike = sorted(known, key=lambda each: -likeness(own, known[each]))[:_CANDIDATES]
        near = {each: edits.weight(found) for each in alike if (found := use.edits(each)) is not None}
        best = min(near, key=near.__getitem__, default=None)
        if best and (current is None or 2 * near[best] < edits.weight(current)):
            use.shared = best
        elif current is None and not (use.shared and use.shared.is_fixed):
            previous = uses[position - 1] if position else None
            if previous and previous.file == use.file and use.edits(Shared("", previous.prompt)) is not None:
                use.shared = previous.shared  # It has grown away during the conversation, and is stored as a variant.
            else:
                shared.append(new := Shared("", use.prompt))
                use.shared, known[new] = new, own
    return before != [use.shared for use in uses]


def _split(old: Shared, users: list[Use], shared: list[Shared]) -> bool:
    """Make a new shared prompt, if the words that its users would no longer repeat outweigh it."""
    found = {use: {fingerprint(edit): edit for edit in use.edits(old) or ()} for use in users}
    files = Counter(key for _, key in {(use.file, key) for use in users for key in found[use]})
    for use in users:
        repeated = [(_letters(edit), files[key] - 1) for key, edit in found[use].items() if files[key] > 1]
        saved = sum(letters * others for letters, others in repeated)
        if sum(letters for letters, _ in repeated) >= _FEWEST_LETTERS and saved > _letters(use.prompt):
            assert old.prompt is not None
            moving = [each for each in users if _distance(use.prompt, each.prompt) < _distance(old.prompt, each.prompt)]
            if len(moving) < len(users):
                shared.append(new := Shared("", use.prompt))
                for each in moving:
                    each.shared = new
                return True
    return False


def _letters(value: Object) -> int:
    """Count the letters in a prompt, or in what an edit takes out and puts in."""
    texts = strings([item for key, item in value.items() if key not in ("in", "after", "before")])
    return sum(len(run) for text in texts for run in re.findall(r"[^\W\d]+", text))


def _first_words(prompts: list[Prompt]) -> str:
    """Make a file's name from the first words that all these prompts have, which leaves out a user's name."""

    def opening(prompt: Prompt) -> list[str]:
        lines = [line for line in edits.parts_of(prompt).get("system") or () if isinstance(line, str)]
        texts = [*lines[:20], *strings(edits.parts_of(prompt).get("tools")), str(prompt.get("model", ""))]
        sentences = (re.split(r"[.!?] ", text[:200])[0] for text in texts)
        return next(filter(None, map(words, sentences)), [])

    first, *others = map(opening, prompts)
    common = [re.sub("['.,]", "", word) for word in first if all(word in each for each in others)]
    return "-".join(common[:6])[:40].strip("-") or "prompt"
