"""Claude on Google's Vertex AI. It is Anthropic's Messages, with the model in the path."""

from golden.network.http_messages import HttpResponse
from golden.providers import anthropic, gemini
from golden.providers.answers import Failure
from golden.providers.refusals.gemini import model_of
from golden.providers.side_calls import SideCalls, token_counter
from golden.providers.wire import WireRequest

PATHS: tuple[str, ...] = ("/publishers/anthropic/models/(?!count-tokens:).+:(raw|streamRaw)Predict",)
SIDE_CALLS: SideCalls = {"/models/count-tokens:rawPredict": token_counter("input_tokens")}
NAME, REFUSALS, HAS_TEXT_ARGUMENTS = anthropic.NAME, anthropic.REFUSALS, anthropic.HAS_TEXT_ARGUMENTS
ENVELOPE, INCIDENTAL, SDK, CODES = anthropic.ENVELOPE, anthropic.INCIDENTAL, anthropic.SDK, anthropic.CODES
ERRORS = anthropic.ERRORS | {"AuthError": (401, "Request had invalid authentication credentials.")}
read, streams, demands, body = anthropic.read, anthropic.streams, anthropic.demands, anthropic.body
events, stream, remember, for_real = anthropic.events, anthropic.stream, anthropic.remember, anthropic.for_cloud
assemble, step_of, piece_of = anthropic.assemble, anthropic.step_of, anthropic.piece_of


def recognise(wire: WireRequest) -> WireRequest | None:
    return anthropic.from_cloud(wire, {"model": model_of(wire.path)}, "vertex-2023-10-16")


def fail(failure: Failure) -> HttpResponse:
    """Make an error response. Google itself checks access and quotas, so those errors have Gemini's format."""
    return gemini.fail(failure) if failure.status in (401, 403, 404, 429) else anthropic.fail(failure)
