"""Google's calls that take no step: embeddings, on its own API and on Vertex, and token counts."""

from golden.providers.answers import count_tokens
from golden.providers.refusals.gemini import model_of
from golden.providers.side_calls import SideCall, SideCalls, embed, embedding_record, token_counter
from golden.providers.wire import WireRequest, flatten, is_objects, without
from golden.values import Object, at, strings


def _embeddings(wire: WireRequest) -> SideCall | None:
    requests = wire.body.get("requests", [wire.body])
    if not requests or not is_objects(requests):
        return None
    contents = [request.get("content") for request in requests]
    texts = ["\n".join(strings(without(each, "role") if isinstance(each, dict) else each)) for each in contents]
    vectors = [{"values": embed(t, r.get("outputDimensionality"), 3072)} for t, r in zip(texts, requests, strict=True)]
    settings = _for_each([without(request, "content", "model") for request in requests])
    response = {"embeddings": vectors} if "requests" in wire.body else {"embedding": vectors[0]}
    return SideCall(response, embedding_record(texts, settings | {"model": model_of(wire.path)}))


def _vertex_embeddings(wire: WireRequest) -> SideCall | None:
    """Any model on Vertex may have this path, so the model's name must say that it embeds."""
    instances, model = wire.body.get("instances", []), model_of(wire.path)
    if "embedding" not in model or not (instances and is_objects(instances) and all("content" in x for x in instances)):
        return None
    texts, size = [each["content"] for each in instances], at(wire.body, "parameters", "outputDimensionality")
    vectors = [embed(text, size, 3072 if "gemini" in model else 768) for text in texts]
    predictions = [
        {"embeddings": {"values": vector, "statistics": {"truncated": False, "token_count": count_tokens(text)}}}
        for text, vector in zip(texts, vectors, strict=True)
    ]
    settings = flatten(without(wire.body, "instances"), "parameters") | {"model": model}
    settings |= _for_each([without(each, "content") for each in instances])
    return SideCall({"predictions": predictions}, embedding_record(texts, settings))


def _for_each(settings: list[Object]) -> Object:
    """Give the settings of several texts once, if they are the same for all."""
    return settings[0] if settings and all(other == settings[0] for other in settings) else {"each": settings}


SIDE_CALLS: SideCalls = {
    ":batchEmbedContents": _embeddings,
    ":embedContent": _embeddings,
    ":predict": _vertex_embeddings,
    ":countTokens": token_counter("totalTokens"),
}
