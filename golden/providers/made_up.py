"""Takes the ids and signatures that golden made up out of a request that is bound for a real provider.

Each provider's `for_real` does what is particular to it. Ids of tool calls are the client's to choose, as long as a
result names its call, so those are replaced here for all.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from golden.providers.wire import WireRequest
from golden.values import Json, Object, digest

if TYPE_CHECKING:
    from golden.providers import Provider

SIGNED = "the request would have to change, and AWS's signature forbids that. Use AWS_BEARER_TOKEN_BEDROCK"
LOST_THINKING = "the provider wants the thinking that it signed earlier in the turn"
_CALL_IDS = ("id", "call_id", "tool_call_id", "tool_use_id", "toolUseId")


class RealBody(NamedTuple):
    body: Object
    obstacle: str | None = None  # Why the real model's answer to it would say nothing of the scripted one.


def note_made_up(wire: WireRequest, body: Object) -> None:
    """Remember each id in an answer that golden made."""
    wire.memory.update({("made up", id): True for id in _ids(body)})


def is_made_up(wire: WireRequest, id: Json) -> bool:
    return isinstance(id, str) and ("made up", id) in wire.memory


def real_body(provider: Provider, wire: WireRequest) -> RealBody:
    """Return the body to send to the real provider, with golden's ids of tool calls replaced.

    The new ids are nine letters and digits, which every provider takes, and are equal for equal histories.

    A request with AWS's signature cannot be changed. Bedrock accepts golden's ids, so such a request has an obstacle
    only if something else in it would have to change.
    """
    found, ids = provider.for_real(wire), dict[str, str]()
    if wire.is_signed:
        return found if found.body == wire.as_sent else RealBody(wire.as_sent, found.obstacle or SIGNED)

    def replaced(value: Json, key: str) -> Json:
        if isinstance(value, dict):
            return {name: replaced(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [replaced(item, "") for item in value]
        is_call_id = key in _CALL_IDS and is_made_up(wire, value)
        return ids.setdefault(value, digest(str(len(ids)))[:9]) if is_call_id else value

    return found._replace(body=replaced(found.body, ""))


def _ids(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in ("id", "call_id", "toolUseId") if isinstance(value.get(key), str))
        value = [item for key, item in value.items() if key not in ("input", "args", "arguments", "tools", "metadata")]
    for item in value if isinstance(value, list) else ():
        yield from _ids(item)
