"""Finds an action that had succeeded, and that the bot did again because it started over."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from golden.conversation.transcript import Action, Exchange, PlayedTurn
from golden.values import Object, fingerprint

_IDEMPOTENCY_KEY = re.compile(r'"([\w-]*(idempoten|dedup)[\w-]*|key|request_id)":', re.IGNORECASE)
_HARMLESS = ("GET ", "HEAD ", "OPTIONS ")


def repeated_actions(played: PlayedTurn, watched: Mapping[str, str], read_only: Collection[str]) -> list[str]:
    """Return the names of those actions. One that is sent again with the same idempotency key is none."""
    asked, harmless = _asked_for(played, watched), {watched.get(name, name) for name in read_only}
    runs, seen, repeated = Counter[str](), dict[str, int](), dict[str, None]()
    for troubles, entry in _successes(played):
        name, key = entry.get("tool") or str(entry.get("http", "")).partition("?")[0], fingerprint(entry)
        if not name or name in harmless or name.startswith(_HARMLESS) or (key in seen and _IDEMPOTENCY_KEY.search(key)):
            continue
        runs[name] += 1
        if troubles and (runs[name] > asked[name] if name in asked else seen.get(key, troubles) < troubles):
            repeated[name] = None
        seen.setdefault(key, troubles)
    return list(repeated)


def _asked_for(played: PlayedTurn, watched: Mapping[str, str]) -> Counter[str]:
    """Count the model's calls of each tool, less those that it made again because it was not told of the first."""
    asked, earlier = Counter[str](), list[str]()
    for exchange in played.exchanges:
        calls = (exchange.answer or {}).get("calls", ())
        known = {_key(call) for message in exchange.request.messages for call in message.get("calls", ())}
        asked.update(
            watched.get(call["tool"], call["tool"])
            for call in calls
            if _key(call) in known or _key(call) not in earlier
        )
        earlier += map(_key, calls)
    return asked


def _key(call: Object) -> str:
    return fingerprint([call["tool"], call["args"]])


def _successes(played: PlayedTurn) -> Iterator[tuple[int, Object]]:
    """Yield each action that succeeded, with how many things had gone wrong by then.

    A tool is taken to have failed if a request fails before the next tool or model call, since it may have made it.
    """
    troubles = 0
    for position, event in enumerate(played.events):
        if isinstance(event, Exchange):
            troubles += any(step.is_fault for step in event.given)
        elif event.has_failed:
            troubles += 1
        elif "tool" not in event.entry or not _is_followed_by_failure(played.events[position + 1 :]):
            yield troubles, event.entry


def _is_followed_by_failure(events: list[Exchange | Action]) -> bool:
    for event in events:
        if isinstance(event, Exchange) or "tool" in event.entry:
            return False
        if event.has_failed:
            return True
    return False
