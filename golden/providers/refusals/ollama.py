"""What Ollama's chat endpoint refuses, whatever the model. It does not pair calls with results."""

from golden.providers.refusals.table import Found, Table, objects
from golden.providers.wire import WireRequest

TABLE = Table(".*")
rule = TABLE.rule


@rule(
    "arguments-not-an-object",
    "json: cannot unmarshal string into the `arguments` of a tool call",
    "The bot may send the arguments back as JSON text",
    source="aliasrobotics/cai#76",
)
def _(wire: WireRequest) -> Found:
    for place, message in objects(wire.body, "messages"):
        calls = objects(message, "tool_calls", place)
        yield from (each for each in calls if not wire.are_arguments(each[1]["function"].get("arguments") or {}))


@rule(
    "content-not-text",
    "json: cannot unmarshal a message's `content` into a string",
    "Ollama takes no list of parts. Give images in `images`, and a tool's result as text",
    source="ollama/ollama#6451",
)
def _(wire: WireRequest) -> Found:
    return (each for each in objects(wire.body, "messages") if not isinstance(each[1].get("content"), str | None))
