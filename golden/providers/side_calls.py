"""Embeddings and token counts. They take no step, and get answers that depend on the request alone."""

import base64
import math
import re
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass

from golden.providers import gemini, messages
from golden.providers.answers import count_tokens
from golden.providers.wire import Wire, is_objects, without
from golden.values import Json, Object, fingerprint, strings

_MOST_DIMENSIONS = 16384
# Scripts that are written without spaces are taken a character at a time.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")


@dataclass(frozen=True)
class SideCall:
    response: Object
    embedded: Object | None = None
    """What to record, for an embedding."""


def serves(path: str) -> bool:
    return path.endswith(tuple(_ANSWERS))


def answer(wire: Wire) -> SideCall | None:
    return next(respond(wire) for suffix, respond in _ANSWERS.items() if wire.path.endswith(suffix))


def embed(given: Json, size: Json, usual: int) -> list[float]:
    """A unit vector of hashed words, so that texts which share words lie close."""
    size = size if type(size) is int and 0 < size <= _MOST_DIMENSIONS else usual
    vector = [0.0] * size
    for word in _WORD.findall((given if isinstance(given, str) else fingerprint(given)).casefold()) or [""]:
        vector[zlib.crc32(word.encode(errors="replace")) % size] += 1
    length = math.hypot(*vector)
    return [value and round(value / length, 6) for value in vector]


def _inputs(given: Json) -> list[Json]:
    """One text, several, or either as lists of token numbers."""
    return given if isinstance(given, list) and not any(isinstance(item, int) for item in given) else [given]


def _embedded(texts: list[Json], settings: Object) -> Object:
    return {"embed": texts} | dict(sorted(messages.digest_blobs(without(settings, "embed")).items()))


def _openai_embeddings(wire: Wire) -> SideCall | None:
    body = wire.body
    if "input" not in body or "model" not in body:
        return None
    texts, data = _inputs(body["input"]), []
    for index, text in enumerate(texts):
        vector: Json = embed(text, body.get("dimensions"), 3072 if "large" in str(body["model"]) else 1536)
        if body.get("encoding_format") == "base64":
            vector = base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), count_tokens(texts))
    response = {"object": "list", "model": body["model"], "data": data, "usage": usage}
    return SideCall(response, _embedded(texts, without(body, "input", "encoding_format")))


def _ollama_embed(wire: Wire) -> SideCall | None:
    body = wire.body
    if "input" not in body or "model" not in body:
        return None
    texts = _inputs(body["input"])
    vectors = [embed(text, body.get("dimensions"), 768) for text in texts]
    return SideCall({"model": body["model"], "embeddings": vectors}, _embedded(texts, without(body, "input")))


def _ollama_embeddings(wire: Wire) -> SideCall | None:
    if "prompt" not in wire.body:
        return _openai_embeddings(wire)
    text = wire.body["prompt"]
    return SideCall({"embedding": embed(text, None, 768)}, _embedded([text], without(wire.body, "prompt")))


def _gemini_embeddings(wire: Wire) -> SideCall | None:
    requests = wire.body.get("requests", [wire.body])
    if not requests or not is_objects(requests):
        return None
    contents = [request.get("content") for request in requests]
    texts = [
        "\n".join(strings(without(content, "role") if isinstance(content, dict) else content)) for content in contents
    ]
    vectors = [{"values": embed(t, r.get("outputDimensionality"), 3072)} for t, r in zip(texts, requests, strict=True)]
    each = [without(request, "content", "model") for request in requests]
    settings = each[0] if all(other == each[0] for other in each) else {"each": each}
    response = {"embeddings": vectors} if "requests" in wire.body else {"embedding": vectors[0]}
    return SideCall(response, _embedded(texts, settings | {"model": gemini.model_of(wire.path)}))


def _tokens(key: str, **more: str) -> Callable[[Wire], SideCall]:
    return lambda wire: SideCall({key: count_tokens(list(strings(without(wire.body, "model")))), **more})


_ANSWERS: dict[str, Callable[[Wire], SideCall | None]] = {
    "/api/embed": _ollama_embed,
    "/api/embeddings": _ollama_embeddings,
    "/embeddings": _openai_embeddings,
    ":batchEmbedContents": _gemini_embeddings,
    ":embedContent": _gemini_embeddings,
    "/responses/input_tokens": _tokens("input_tokens", object="response.input_tokens"),
    "/messages/count_tokens": _tokens("input_tokens"),
    ":countTokens": _tokens("totalTokens"),
}
