"""Keeps what a real answer has beyond its step, and serves a step with that put back.

A step's `raw` holds, under the name of the API, one of two things. An object maps paths in golden's own unstreamed
answer to the real values there, and null removes one. A list is the real response whole: its body, or each event.
"""

import re
from collections.abc import Collection, Iterator
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from golden.conversation.steps import content_of
from golden.conversation.types import Step
from golden.network.http_messages import HttpResponse
from golden.providers.answers import Answer, Failure
from golden.providers.made_up import note_made_up
from golden.providers.wire import SIGNATURE, WireRequest, json_response, without
from golden.values import Json, Object, as_object, same

if TYPE_CHECKING:
    from golden.providers import Provider

_BOOKKEEPING = ("id", "call_id", "index", "signature", "thoughtSignature", "encrypted_content")
"""These keys differ in every answer, so they are not recorded. A provider adds its own in `INCIDENTAL`."""


class DoesNotFit(Exception):
    """The step, or the request, has changed since its `raw` was recorded."""


def respond(provider: Provider, wire: WireRequest, answer: Answer, breaks: Failure | None) -> HttpResponse:
    """Make the response for an answer, with its step's `raw` put in. Raises DoesNotFit if that cannot be done."""
    body, events = provider.body(wire, answer), None
    note_made_up(wire, body)
    if answer.step and (raw := (answer.step.raw or {}).get(provider.NAME)):
        try:
            body = provider.assemble(deepcopy(raw)) if isinstance(raw, list) else _patched(body, raw)
            fits = same(content_of(provider.step_of(body)), content_of(answer.step))
        except LookupError, TypeError, AttributeError, ValueError, StopIteration:
            fits = False
        if not fits:
            raise DoesNotFit
        events = raw if isinstance(raw, list) and len(raw) > 1 else None
    provider.remember(wire, body)
    wire.memory.update({("arguments", call.args): True for call in answer.tool_calls if isinstance(call.args, str)})
    if not provider.streams(wire):
        return json_response(body)
    return provider.stream(wire, events or provider.events(wire, body, answer, breaks))


def versions(
    provider: Provider, wire: WireRequest, answer: Answer, documents: list[Json], *, in_pieces: bool
) -> list[Step]:
    """List ways to write a real answer, the shortest first. Each later one keeps more of what few bots read.

    Without `in_pieces`, none has the answer split into tokens or events, where a secret in it could not be found.
    """
    assert answer.step
    step, made, real = answer.step, provider.body(wire, answer), provider.assemble(deepcopy(documents))

    def with_changes(envelope: Collection[str], ignored: Object) -> Step:
        found = _changes(without(made, *envelope), without(real, *envelope), "", dict.fromkeys(_BOOKKEEPING) | ignored)
        changes = {path: value for path, value in found if in_pieces or "logprobs" not in path}
        return step.replace(raw={provider.NAME: changes} if changes else None)

    counted = with_changes(provider.ENVELOPE, {} if step.stop else provider.INCIDENTAL)  # They may say why it stopped.
    pieces = [piece for each in documents if (piece := provider.piece_of(each))]
    is_split = in_pieces and provider.streams(wire) and pieces and "".join(pieces) == step.text
    split = counted.replace(chunks=pieces) if is_split else counted
    labelled = with_changes((), {})
    whole = split.replace(raw={provider.NAME: documents}) if in_pieces else split
    return [counted.replace(usage=None), counted, split.replace(usage=None), split, labelled, whole]


def _changes(made: Json, real: Json, path: str, ignored: Object) -> Iterator[tuple[str, Json]]:
    if isinstance(made, dict) and isinstance(real, dict):
        for key in real | made:
            if key not in ignored or ignored[key] not in (None, real.get(key)):
                step = key.replace("~", "~0").replace("/", "~1")  # As in a JSON Pointer.
                yield from _changes(made.get(key), real.get(key), f"{path}/{step}", ignored)
    elif isinstance(made, list) and isinstance(real, list):
        own, other = ([each for each in enumerate(side) if not _is_blank(each[1], ignored)] for side in (made, real))
        if [_kind(item) for _, item in own] != [_kind(item) for _, item in other]:
            yield path, real
            return
        for (number, one), (_, item) in zip(own, other, strict=True):
            yield from _changes(one, item, f"{path}/{number}", ignored)
    elif path.endswith("/arguments") and same(as_object(made), as_object(real or "{}")):
        return
    elif not same(made, real) and not (_is_blank(made, ignored) and _is_blank(real, ignored)):
        yield path, real


def _kind(item: Json) -> Json:
    """Return what sort of item it is. Gemini's parts have no `type`, and are known by their keys."""
    if not isinstance(item, dict) or "message" in item or "function" in item or "finishReason" in item:
        return None
    return item.get("type") or sorted(item.keys() - set(_BOOKKEEPING))


def _is_blank(value: Json, ignored: Collection[str]) -> bool:
    """Whether it says nothing, as a reasoning item with no summary does, or thinking that golden made up."""
    if isinstance(value, dict) and value.get("signature") == SIGNATURE:
        return True
    if isinstance(value, dict):
        labels = ("type", "status") if value.get("type") in ("reasoning", "thinking", "thought", "text") else ()
        return all(_is_blank(item, ignored) for item in without(value, *ignored, *labels).values())
    return all(_is_blank(item, ignored) for item in value) if isinstance(value, list) else value in (None, "")


def _patched(body: Object, changes: Object) -> Object:
    body = deepcopy(body)
    for path, value in changes.items():
        *parents, last = (re.sub("~[01]", lambda found: "~/"[found[0] == "~1"], step) for step in path.split("/")[1:])
        holder: Json = body
        for step in parents:
            holder = holder[int(step) if isinstance(holder, list) else step]
        if value is None and isinstance(holder, dict):
            holder.pop(last, None)
        else:
            holder[int(last) if isinstance(holder, list) else last] = deepcopy(value)
    return body


def with_own_wording(provider: Provider, wire: WireRequest, failure: Failure) -> Failure:
    """Give a scripted error the status and the words that this provider has for it. Format 1 had golden's own."""
    if wire.is_format_1:
        return failure
    if failure.by_name and (own := provider.ERRORS.get(failure.name)):
        return replace(failure, status=own[0], message=own[1])
    return replace(failure, code=failure.code or provider.CODES.get(failure.status))
