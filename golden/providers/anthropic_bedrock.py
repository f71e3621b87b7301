"""Claude through Bedrock's InvokeModel. It is Anthropic's Messages, with Bedrock's errors and streams."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from golden.network.http_messages import HttpResponse
from golden.providers import anthropic, aws, aws_frames
from golden.providers.answers import Answer, Failure
from golden.providers.made_up import RealBody
from golden.providers.wire import WireRequest, without
from golden.values import Object

PATHS: tuple[str, ...] = ("/model/.+/invoke", "/model/.+/invoke-with-response-stream")
NAME, REFUSALS, HAS_TEXT_ARGUMENTS = anthropic.NAME, anthropic.REFUSALS, anthropic.HAS_TEXT_ARGUMENTS
ENVELOPE, INCIDENTAL = anthropic.ENVELOPE, anthropic.INCIDENTAL
SDK, SIDE_CALLS, ERRORS, CODES, fail = aws.SDK, aws.SIDE_CALLS, aws.ERRORS, aws.CODES, aws.fail
read, streams, demands, body = anthropic.read, anthropic.streams, anthropic.demands, anthropic.body
remember, assemble, step_of, piece_of = anthropic.remember, anthropic.assemble, anthropic.step_of, anthropic.piece_of


def recognise(wire: WireRequest) -> WireRequest | None:
    """Other vendors' models have the same path, and some have `messages` too."""
    model = aws.model_of(wire.path)
    if "anthropic_version" not in wire.body and "anthropic." not in model:
        return None
    return anthropic.from_cloud(wire, {"model": model, "stream": wire.path.endswith("-stream")}, "bedrock-2023-05-31")


def for_real(wire: WireRequest) -> RealBody:
    """Return the request for the real Bedrock, without the `stream` that `recognise` added from the path."""
    found = anthropic.for_cloud(wire)
    return found if "stream" in wire.as_sent else found._replace(body=without(found.body, "stream"))


def events(wire: WireRequest, body: Object, answer: Answer, breaks: Failure | None) -> Iterator[Object]:
    counts = {
        "inputTokenCount": body["usage"].get("input_tokens"),
        "outputTokenCount": body["usage"].get("output_tokens"),
    }
    metrics = {"amazon-bedrock-invocationMetrics": counts | {"invocationLatency": 300, "firstByteLatency": 100}}
    for event in anthropic.events(wire, body, answer, breaks):
        if breaks and event["type"] == "error":
            yield aws.error_event(breaks)
        else:
            yield event | metrics if event["type"] == "message_stop" else event


def stream(wire: WireRequest, events: Iterable[Object]) -> HttpResponse:
    response = aws_frames.response(event if "error" in event else aws_frames.as_chunk(event) for event in events)
    return replace(response, headers={**response.headers, "x-amzn-bedrock-content-type": "application/json"})
