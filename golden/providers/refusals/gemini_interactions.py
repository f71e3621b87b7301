"""What Gemini's Interactions refuses. A request's `input` here is steps, and includes the history that it names."""

from golden.providers.refusals.table import REBUILT, TRIMMED, Found, Table, objects
from golden.providers.wire import WireRequest
from golden.values import Object

TABLE = Table(r"(models/)?gemini-[\w.-]+")
rule = TABLE.rule


def _own_steps(wire: WireRequest) -> list[tuple[str, Object]]:
    """List the steps that the request itself holds."""
    return list(objects(wire.as_sent, "input"))


@rule(
    "result-without-call",
    "Please ensure that function response turn comes immediately after a function call turn.",
    f"{TRIMMED}, or `previous_interaction_id` left out",
    source="googleapis/python-genai#3003",
    everywhere=True,
)
def _(wire: WireRequest) -> Found:
    if not wire.body.get("previous_interaction_id"):  # If it is still there, golden does not have that history.
        ids = [step.get("id") for _, step in objects(wire.body, "input") if step.get("type") == "function_call"]
        results = (each for each in _own_steps(wire) if each[1].get("type") == "function_result")
        yield from (each for each in results if each[1].get("call_id") not in ids)


@rule(
    "thought-signature-dropped",
    "Without a stored history, each `thought` step must be sent back with its signature, ahead of its calls.",
    REBUILT,
    source="https://ai.google.dev/gemini-api/docs/text-generation#stateless-conversations",
)
def _(wire: WireRequest) -> Found:
    calls: list[tuple[str, Object]] = []
    is_signed = False
    for place, step in _own_steps(wire):
        if step.get("type") == "user_input":
            calls, is_signed = [], False
        elif step.get("type") in ("thought", "function_result"):
            is_signed = step["type"] == "thought" and (is_signed or bool(step.get("signature")))
        elif not is_signed and ("after thought", step.get("id")) in wire.memory:
            calls.append((place, step))
    return calls
