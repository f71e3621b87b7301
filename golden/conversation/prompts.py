"""The file's `prompts`: each distinct model, settings, system text and tool list, stored once under a name.

A prompt that is mostly an earlier one says so with `like`, and holds only the keys that differ: null for one that it
lacks, and slices for the lines and tools that it shares.
"""

from collections.abc import Iterator
from itertools import count

from golden.conversation.slices import Expander, Slicer, is_slice
from golden.conversation.transcript import Prompt
from golden.values import Json, Object, fingerprint, to_bytes

MAIN = "main"

_SLICED = ("system", "tools")
_BASES_TRIED = 8


def identity(value: Json) -> str:
    """Return a fingerprint that includes the order of a schema's properties, which a model follows."""
    key = fingerprint(value)
    return key + fingerprint(list(property_orders(value))) if '"properties":{' in key else key


def is_same(one: Json, other: Json) -> bool:
    """Whether two values have one identity. Nearly always their bytes are equal, which is quicker to check."""
    return to_bytes(one) == to_bytes(other) or identity([one]) == identity([other])


def property_orders(value: Json) -> Iterator[list[str]]:
    if isinstance(value, dict):
        if isinstance(properties := value.get("properties"), dict):
            yield list(properties)
        value = [value[key] for key in sorted(value)]
    for item in value:
        if isinstance(item, dict | list):
            yield from property_orders(item)


def choose_names(used: list[tuple[str, str | None]], recorded: dict[str, Prompt]) -> dict[str, str]:
    """Choose a name for each prompt. `used` has each request's identity, and the file's old name in that place."""
    unchanged = {identity(prompt): name for name, prompt in reversed(recorded.items())}
    names = {key: unchanged[key] for key, _ in used if key in unchanged}
    taken = set(names.values())
    for key, name in used:
        if key not in names and name is not None and name not in taken:
            names[key] = name
            taken.add(name)
    fresh = (name for n in count(1) if (name := MAIN if n == 1 else f"prompt{n}") not in taken)
    for key, _ in used:
        if key not in names:
            names[key] = next(fresh)
    return names


def encode(prompts: dict[str, Prompt]) -> dict[str, Object]:
    stored: dict[str, Object] = {}
    whole: list[str] = []
    names = list(prompts)
    for position, (name, prompt) in enumerate(prompts.items()):
        # Whole prompts come first, so that they win a tie and most variants are one step from what they vary.
        bases = dict.fromkeys(whole[-_BASES_TRIED:] + names[max(position - 2, 0) : position])
        variants = [variant for base in bases if (variant := _variant(prompt, base, prompts[base]))]
        stored[name] = min(variants, key=_weight, default=prompt)
        if not variants:
            whole.append(name)
    return stored


def decode(stored: dict[str, Object]) -> dict[str, Prompt]:
    """Raises ValueError if a `like` or a slice names something that is not there."""
    expander = Expander()
    prompts = {name: prompt for name, prompt in stored.items() if "like" not in prompt}
    for name in stored:
        chain: dict[str, Object] = {}
        while name not in prompts:
            chain[name] = stored[name]
            if not isinstance(base := stored[name]["like"], str) or base not in stored or base in chain:
                raise ValueError(f"prompt {name!r} is like {base!r}, which is not a prompt that it can be built on")
            name = base
        for name, variant in reversed(chain.items()):
            prompts[name] = _apply(variant, prompts[variant["like"]], expander)
    return prompts


def _variant(prompt: Prompt, name: str, base: Prompt) -> Object | None:
    """Write the prompt as changes to `base`, if they share half of its lines and tools, by number or by size."""
    variant: Object = {"like": name}
    for key in prompt | base:
        if is_same(prompt.get(key), base.get(key)):
            continue
        variant[key] = prompt.get(key)
        if key in _SLICED and key in prompt and key in base:
            slicer = Slicer()
            slicer.remember([identity([item]) for item in base[key]])
            keys = [identity([item]) for item in prompt[key]]
            variant[key] = slicer.encode(prompt[key], keys, repeat=lambda key: key == '[""]')
    everything, own = _own_items(prompt), _own_items(variant)
    shares = 2 * len(own) <= len(everything) or 2 * len(fingerprint(own)) <= len(fingerprint(everything))
    return variant if everything and shares else None


def _own_items(prompt: Object) -> list[Json]:
    return [item for key in _SLICED for item in prompt.get(key) or () if item and not is_slice(item)]


def _weight(variant: Object) -> tuple[int, int]:
    return len(_own_items(variant)), len(variant)


def _apply(variant: Object, base: Prompt, expander: Expander) -> Prompt:
    prompt = {key: value for key, value in (base | variant).items() if key != "like" and value is not None}
    for key in _SLICED:
        if isinstance(variant.get(key), list) and isinstance(base.get(key), list):
            prompt[key] = expander.expand(variant[key], [base[key]])
    return prompt
