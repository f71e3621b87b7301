"""Finds the differences that are only consequences of another, and gives them its cause.

A renamed tool changes its definition, its results and its calls. Turning caching off changes the system text, the tools
and a message of each request. An added call moves the numbers of the later ones. Each is one change to read.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from golden.compare.differences import Absent, Difference
from golden.conversation.prompts.renames import Rename
from golden.conversation.pruning import Pruned
from golden.problems import Stale
from golden.values import Json, fingerprint, same

CACHING = "prompt caching"

_CACHE_KEYS = ("cache_control", "cachePoint", "prompt_cache_key", "prompt_cache_retention", "prompt_cache_options")
_HEADLINES = ("call_removed", "call_added", "new_name")  # A report shows the first difference of each cause.


def call_cause(change: Literal["added", "removed"], label: str) -> str:
    return f"call {change}: {label}"


def rename_cause(rename: Rename) -> str:
    return f"renamed: {fingerprint(rename)}"


def with_causes(found: list[Difference], renames: list[Rename]) -> list[Difference]:
    """Give each difference that follows from another that one's cause, and put those that lead first."""
    calls = {each.turn: each.cause for each in found if each.kind in ("call_added", "call_removed")}

    def cause(each: Difference) -> str | None:
        if each.kind in ("reply", "raised", "judged", *_HEADLINES):
            return None
        if each.turn in calls and _is_renumbered(each):
            return calls[each.turn]
        if calls and each.kind == "written_key" and each.name == "script" and _is_only_longer_or_shorter(each):
            return calls.get(each.turn or next(iter(calls)))
        if each.kind == "setting" and each.name in _CACHE_KEYS:
            return CACHING
        if isinstance(each.expected, Absent) or isinstance(each.got, Absent):
            return None
        if each.is_in_request and _agree(without_caching, each.expected, each.got):
            return CACHING
        return next(
            (rename_cause(rename) for rename in renames if follows_from(renames, rename, each.expected, each.got)), None
        )

    linked = [replace(each, follows=follows) if (follows := cause(each)) else each for each in found]
    return sorted(linked, key=lambda each: each.kind not in _HEADLINES)


def with_pruned(found: list[Difference | Stale], pruned: list[Pruned]) -> list[Difference | Stale]:
    """Add what was pruned. Steps go with the call that was removed from their turn, and are shown as its example."""
    calls = {each.turn: each.cause for each in found if each.kind == "call_removed"}
    removed = []
    for turn, key, values in pruned:
        cause = calls.get(turn or next(iter(calls), None)) if key == "script" else None
        removed.append(Difference(turn, "pruned", values, Absent.NOTHING, key, follows=cause))
    shown = {(each.turn, each.cause) for each in removed}
    return [*removed, *(each for each in found if (each.turn, each.cause) not in shown)]


def follows_from(renames: list[Rename], rename: Rename, old: Json, new: Json) -> bool:
    """Whether two values differ by this rename, and otherwise only by the others."""

    def without_names(value: Json, chosen: list[Rename]) -> Json:
        names = sorted({name for each in chosen for name in (each.old, each.new)}, key=len, reverse=True)
        final = {spell(each.old): spell(each.new) for each in chosen for spell in (_as_title, str)}
        spellings = "|".join(re.escape(spell(name)) for name in names for spell in (str, _as_title))
        pattern = re.compile(rf"(?<![^\W_])(?:{spellings})(?![^\W_])" if names else "$^")
        return _map_texts(value, lambda text: pattern.sub(lambda match: final.get(match[0], match[0]), text))

    others = [each for each in renames if (each.old, each.new) != (rename.old, rename.new)]
    return _agree(lambda value: without_names(value, renames), old, new) and not _agree(
        lambda value: without_names(value, others), old, new
    )


def _as_title(name: str) -> str:
    """Spell a name as pydantic does in a schema's `title`."""
    return name.replace("_", " ").title()


def _agree(simplify: Callable[[Json], Json], old: Json, new: Json) -> bool:
    return not same(old, new) and same(simplify(old), simplify(new))


def _map_texts(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {change(key): _map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def without_caching(value: Json) -> Json:
    """Take out the cache markers, and the parts that were opened only to hold one."""
    if isinstance(value, dict):
        rest = {key: without_caching(item) for key, item in value.items() if key not in _CACHE_KEYS}
        return {key: item for key, item in rest.items() if (key, item) != ("extra", {})}
    if isinstance(value, list):
        items = list(map(without_caching, value))
        items = items[1:] if items[:1] == [{"type": "text"}] else items
        return "\n".join(items) if items and all(isinstance(item, str) for item in items) else items
    return value


def _is_renumbered(difference: Difference) -> bool:
    """Whether `called` or `timing` differs only in how it counts the model's calls."""

    def uncounted(value: Json) -> Json:
        if isinstance(value, dict):
            return [[re.sub(r"^request \d+", "request", name), time] for name, time in value.items()]
        counts = ("after_model_calls", "failed_model_call")
        return [
            {key: each[key] for key in each if key not in counts} if isinstance(each, dict) else each for each in value
        ]

    return difference.kind in ("called", "timing") and _agree(uncounted, difference.expected, difference.got)


def _is_only_longer_or_shorter(difference: Difference) -> bool:
    shorter, longer = sorted((difference.expected or [], difference.got or []), key=len)
    remaining = iter(map(fingerprint, longer))
    return all(fingerprint(step) in remaining for step in shorter)
