"""The file's `prompts`: each distinct model, settings, system text and tool list, under a name.

A prompt is stored in one of these ways:

- whole;
- `{"shared": NAME, "edits": [...]}`: the shared prompt `_prompts/NAME.json`, with what differs for this conversation;
- `{"like": name, "edits": [...]}`: the same of another prompt in this file;
- `{"shared": NAME, "instead": {...}}`: whole, since that shared prompt is missing or has little in common with it. The
  name is kept so that `sharing.py` can put it there;
- `{"like": name, "system": [slices and lines], ...}`, which is how format 1 wrote a variant.
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import count

from golden.conversation.prompts import edits
from golden.conversation.prompts.identity import MUCH_ALIKE, features, identity, likeness
from golden.conversation.slices import Expander
from golden.conversation.transcript import Prompt
from golden.values import Object

MAIN = "main"

_BASES_TRIED = 8
_LONG_EDITS = 500

type FindShared = Callable[[str], Prompt]
"""Returns the shared prompt of this name, or raises ValueError with the reason why it cannot be read."""


def choose_names(used: list[tuple[Prompt, str | None]], recorded: dict[str, Prompt]) -> list[str]:
    """Choose a name for each request's prompt. `used` also has the file's old name in that place.

    A prompt keeps the name of the recorded one that it equals, or else is most like, or else takes the place of.
    """
    keys = [identity(prompt) for prompt, _ in used]
    unchanged = {identity(prompt): name for name, prompt in reversed(recorded.items())}
    names = {key: unchanged[key] for key in keys if key in unchanged}
    taken = set(names.values())
    free = {name: features(prompt) for name, prompt in recorded.items() if name not in taken}
    for by_likeness in (True, False):
        for key, (prompt, name) in zip(keys, used, strict=True):
            if key not in names and by_likeness:
                own = features(prompt)
                near = (each for each in (name, *list(free)[:_BASES_TRIED]) if each in free)
                name = next((each for each in near if likeness(own, free[each]) > MUCH_ALIKE), None)
            if key not in names and name is not None and name not in taken:
                names[key] = name
                taken.add(name)
                free.pop(name, None)
    fresh = (name for n in count(1) if (name := MAIN if n == 1 else f"prompt{n}") not in taken)
    for key in keys:
        if key not in names:
            names[key] = next(fresh)
    return [names[key] for key in keys]


def encode(prompts: dict[str, Prompt], links: dict[str, str], find_shared: FindShared) -> dict[str, Object]:
    """Store each prompt. `links` gives the name of the shared prompt for those that have one."""
    stored: dict[str, Object] = {}
    roots: list[str] = []
    names = list(prompts)
    for position, (name, prompt) in enumerate(prompts.items()):
        stored[name] = _as_shared(prompt, links[name], find_shared) if name in links else prompt
        size = edits.weight([stored[name]])
        if name not in links or size > _LONG_EDITS:
            # Roots come first, so that they win a tie and most variants are one step from what they vary.
            bases = dict.fromkeys(roots[-_BASES_TRIED:] + names[max(position - 2, 0) : position])
            related = (base for base in bases if name not in links or links.get(base) == links[name])
            variants = [variant for base in related if (variant := _as_variant(prompt, base, prompts[base]))]
            best = min(variants, key=lambda each: edits.weight([each]), default=None)
            if best and (name not in links or 2 * edits.weight([best]) < size):
                stored[name] = best
                continue
        roots.append(name)
    return stored


def decode(stored: dict[str, Object], find_shared: FindShared) -> dict[str, Prompt]:
    """Return each stored prompt whole. Raises ValueError if one is built on something that is not there."""
    expander = Expander()
    prompts = {name: _from_root(each, find_shared) for name, each in stored.items() if "like" not in each}
    for name in stored:
        chain: dict[str, Object] = {}
        while name not in prompts:
            chain[name] = stored[name]
            if not isinstance(base := stored[name]["like"], str) or base not in stored or base in chain:
                raise ValueError(f"prompt {name!r} is like {base!r}, which is not a prompt that it can be built on")
            name = base
        for name, variant in reversed(chain.items()):
            prompts[name] = _from_variant(variant, prompts[variant["like"]], expander)
    return {name: prompts[name] for name in stored}


def links_of(stored: dict[str, Object]) -> dict[str, str]:
    """Return the name of the shared prompt that each prompt is built on, directly or through an earlier one."""
    links: dict[str, str] = {}
    for name, each in stored.items():
        if isinstance(shared := each.get("shared", links.get(str(each.get("like")))), str):
            links[name] = shared
    return links


def _as_shared(prompt: Prompt, name: str, find_shared: FindShared) -> Object:
    with suppress(ValueError):
        base = find_shared(name)
        if (found := edits.edits_from(base, prompt)) is not None and edits.is_near(base, prompt, found):
            return {"shared": name} | ({"edits": found} if found else {})
    return {"shared": name, "instead": prompt}


def _as_variant(prompt: Prompt, name: str, base: Prompt) -> Object | None:
    found = edits.edits_from(base, prompt)
    return {"like": name, "edits": found} if found and edits.is_near(base, prompt, found) else None


def _from_root(stored: Object, find_shared: FindShared) -> Prompt:
    match stored:
        case {"shared": str(), "instead": dict(prompt), **rest} if not rest:
            return prompt
        case {"shared": str(name), **rest} if rest.keys() <= {"edits"}:
            base = find_shared(name)
            try:
                return edits.apply(base, stored.get("edits", []))
            except ValueError as error:
                raise ValueError(f"in the shared prompt {name!r}, {error}") from None
        case {"shared": _}:
            raise ValueError("`shared` takes a name, and has only `edits` or `instead` beside it")
    return stored


def _from_variant(variant: Object, base: Prompt, expander: Expander) -> Prompt:
    own = {key: value for key, value in variant.items() if key not in ("like", "edits")}
    prompt = {key: value for key, value in (base | own).items() if value is not None}
    for key in ("system", "tools"):
        if isinstance(own.get(key), list) and isinstance(base.get(key), list):
            prompt[key] = expander.expand(own[key], [base[key]])
    return edits.apply(prompt, variant.get("edits", []))
