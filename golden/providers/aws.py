"""What Bedrock's APIs share: the model in the path, errors, side calls, and what golden knows about boto3."""

import base64
import os
import re
from contextlib import suppress

from golden.libraries import Library
from golden.network.http_messages import HttpResponse
from golden.providers.answers import Failure, count_tokens
from golden.providers.side_calls import SideCall, SideCalls, embed, embedding_record
from golden.providers.wire import WireRequest, without
from golden.values import Object, as_object, at, strings, to_bytes

ERRORS = {
    "AuthError": (403, "You don't have access to the model with the specified model ID."),
    "ContextTooLong": (400, "Input is too long for requested model."),
    "Overloaded": (503, "Bedrock is unable to process your request."),
    "RateLimit": (429, "Too many requests, please wait before trying again."),
}
CODES = {
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}


def model_of(path: str) -> str:
    """Return the model's id, which has slashes in it if it is an ARN."""
    return path.partition("/model/")[2].rpartition("/")[0]


def fail(failure: Failure) -> HttpResponse:
    headers = {"content-type": "application/json", "x-amzn-errortype": _exception(failure)}
    return HttpResponse(failure.status, headers, [to_bytes({"message": failure.message})])


def error_event(failure: Failure) -> Object:
    """Make the event with which a stream breaks off. There, an exception's name begins with a small letter."""
    name = _exception(failure)
    return {"error": {"type": name[0].lower() + name[1:], "message": failure.message}}


def _exception(failure: Failure) -> str:
    return CODES.get(failure.status, "InternalServerException" if failure.status >= 500 else "ValidationException")


def _count_tokens(wire: WireRequest) -> SideCall | None:
    if not model_of(wire.path) or not (asked := wire.body.get("input")):
        return None
    with suppress(TypeError, ValueError):
        asked = as_object(base64.b64decode(at(asked, "invokeModel", "body")).decode())
    return SideCall({"inputTokens": count_tokens(list(strings(asked)))})


def _embeddings(wire: WireRequest) -> SideCall | None:
    """Answer Titan's and Cohere's embeddings of text, as floats."""
    model = model_of(wire.path)
    kinds = wire.body.get("embeddingTypes") or wire.body.get("embedding_types")
    if "embed" not in model or kinds not in (None, ["float"]):
        return None
    match wire.body:
        case {"inputText": str(text)}:
            size = wire.body.get("dimensions") or at(wire.body, "embeddingConfig", "outputEmbeddingLength")
            texts, vector = [text], embed(text, size, 1536 if re.search("text-v1|g1-text", model) else 1024)
            response: Object = {"embedding": vector, "embeddingsByType": {"float": vector}}
            response |= {"inputTextTokenCount": count_tokens(text)}
        case {"texts": list(texts)}:
            vectors = [
                embed(each, wire.body.get("output_dimension"), 1536 if "-v4" in model else 1024) for each in texts
            ]
            by_type = bool(kinds) or "-v4" in model
            response = {"id": "0", "texts": texts, "embeddings": {"float": vectors} if by_type else vectors}
            response["response_type"] = "embeddings_by_type" if by_type else "embeddings_floats"
        case _:
            return None
    return SideCall(response, embedding_record(texts, without(wire.body, "inputText", "texts") | {"model": model}))


SIDE_CALLS: SideCalls = {"/count-tokens": _count_tokens, "/invoke": _embeddings}
SDK = Library(
    ("boto3.", "botocore."),
    model_paths=r"/model/.+/(invoke|converse|count-tokens)[\w-]*$",  # Its user agent is the same for all of AWS.
    attempt_header="amz-sdk-request",
    answer_headers={"x-amzn-requestid": "00000000-0000-4000-8000-000000000000"},
    keys=("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    optional_keys=("AWS_BEARER_TOKEN_BEDROCK", "AWS_SESSION_TOKEN"),
    offline=dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), os.devnull)
    | {"AWS_EC2_METADATA_DISABLED": "true"},
    defaults=dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), "us-east-1"),
)
