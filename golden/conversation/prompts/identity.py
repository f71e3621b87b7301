"""Says whether two prompts are the same, and how alike they are if not."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from golden.conversation.transcript import Prompt
from golden.values import Json, fingerprint, strings, to_bytes

MUCH_ALIKE = 0.6

# Numbers are left out, since the time and the date do not make another prompt. Some scripts have no spaces.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\d\u0e00-\u0eff\u3040-\u9fff]+")

type Features = frozenset[tuple[str, ...]]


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


def features(prompt: Prompt) -> Features:
    """Return what tells a prompt from others: its model, its tools' names, and each pair of words in its texts."""
    tools = [each for each in prompt["tools"] if isinstance(each, dict)] if type(prompt.get("tools")) is list else []
    texts = strings([prompt.get("system"), [tool.get("description") for tool in tools]])
    names = [("(model)", str(prompt.get("model"))), *(("(tool)", str(tool.get("name"))) for tool in tools)]
    return frozenset(names).union(*map(word_pairs, texts))


@lru_cache(maxsize=4096)
def word_pairs(text: str) -> Features:
    words = _WORD.findall(text)
    return frozenset(pairwise(words) if words[1:] else [(word,) for word in words])


def likeness(one: Features, other: Features) -> float:
    """Return the share of their features that two prompts have in common, from 0 to 1."""
    return 2 * len(one & other) / (len(one) + len(other))
