"""Embeddings, moderation and token counts. These take no step, and depend on the request alone."""

import math
import re
import zlib
from collections.abc import Callable
from typing import NamedTuple

from golden.providers import messages
from golden.providers.answers import count_tokens
from golden.providers.wire import WireRequest, without
from golden.values import Json, Object, fingerprint, strings

_MOST_DIMENSIONS = 16384
_HARMS = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent"),
    *("self-harm", "self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors"),
    *("violence", "violence/graphic"),
)
# Scripts that are written without spaces are taken a character at a time.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")


class SideCall(NamedTuple):
    response: Object
    recorded: Object | None = None  # Its entry in `called`, if what it is asked matters.
    is_verdict: bool = False  # Whether the real service might decide otherwise, so `record --stubs` asks that instead.


type SideCalls = dict[str, Callable[[WireRequest], SideCall | None]]


def embed(given: Json, size: Json, usual: int) -> list[float]:
    """Make a unit vector of hashed words, so that texts which share words lie close."""
    size = size if type(size) is int and 0 < size <= _MOST_DIMENSIONS else usual
    vector = [0.0] * size
    for word in _WORD.findall((given if isinstance(given, str) else fingerprint(given)).casefold()) or [""]:
        vector[zlib.crc32(word.encode(errors="replace")) % size] += 1
    length = math.hypot(*vector)
    return [value and round(value / length, 6) for value in vector]


def input_texts(given: Json) -> list[Json]:
    """List the inputs of a request that has one or several. Each is text, or a list of token numbers."""
    return given if isinstance(given, list) and not any(isinstance(item, int) for item in given) else [given]


def embedding_record(texts: list[Json], settings: Object) -> Object:
    return {"embed": texts} | dict(sorted(messages.digest_blobs(without(settings, "embed")).items()))


def moderate(wire: WireRequest) -> SideCall | None:
    """Find nothing wrong. Each text of a list gets a result, but a list of parts is one input."""
    if (asked := wire.body.get("input")) is None:
        return None
    result = {
        "flagged": False,
        "categories": dict.fromkeys(_HARMS, False),
        "category_scores": dict.fromkeys(_HARMS, 0.0),
        "category_applied_input_types": dict.fromkeys(_HARMS, ("text",)),
    }
    count = len(asked) if isinstance(asked, list) and all(isinstance(each, str) for each in asked) else 1
    response = {"id": "modr-0", "model": wire.body.get("model", "omni-moderation-latest"), "results": [result] * count}
    recorded = messages.digest_blobs({"moderate": asked} | without(wire.body, "input", "moderate"))
    return SideCall(response, recorded, is_verdict=True)


def token_counter(key: str, **more: str) -> Callable[[WireRequest], SideCall]:
    return lambda wire: SideCall({key: count_tokens(list(strings(without(wire.body, "model")))), **more})
