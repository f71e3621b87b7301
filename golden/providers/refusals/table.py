"""Defines the table in which each provider lists the requests that it refuses, and helpers for its rules."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from golden.providers.wire import WireRequest
from golden.values import Json, Object

type Found = Iterable[tuple[str, Json]]
"""Each place in a request that breaks a rule, with what is there."""

ODD_REQUEST: tuple[type[Exception], ...] = (AttributeError, LookupError, TypeError, ValueError)
"""A rule may raise these only for a request of a shape that the API does not have, which it then lets through.

golden's own tests empty this, so that a rule which raises for an ordinary request fails them.
"""

TRIMMED = "The history may have been trimmed between a call and its result"
UNANSWERED = "A tool may have failed or been skipped, or the history trimmed, so that its result was never added"
REBUILT = "The bot may build the answer anew. Send it back as it came"
MISNAMED = "Rename the tool, which may have come from an MCP server with a dot or a space in its name"


class Rule(NamedTuple):
    name: str
    error: str  # The gist of the provider's own message.
    cause: str
    source: str
    code: str | None
    everywhere: bool  # Whether compatible servers have it too.
    itemwise: bool  # Whether it judges each message or tool by that and the model alone, so need not see one twice.
    check: Callable[[WireRequest], Found]


class Refusal(NamedTuple):
    rule: Rule
    place: str
    found: Json


class Table:
    def __init__(
        self, own_models: str, model_of: Callable[[WireRequest], Json] = lambda wire: wire.body.get("model")
    ) -> None:
        """`own_models` matches the vendor's models as its own API spells them."""
        self.rules: list[Rule] = []
        self._own_models, self._model_of = re.compile(own_models), model_of

    def rule(
        self,
        name: str,
        error: str,
        cause: str,
        *,
        source: str,
        code: str | None = None,
        everywhere: bool = False,
        itemwise: bool = False,
    ) -> Callable[[Callable[[WireRequest], Found]], None]:
        return lambda check: self.rules.append(Rule(name, error, cause, source, code, everywhere, itemwise, check))

    def is_own(self, wire: WireRequest) -> bool:
        return bool(self._own_models.fullmatch(str(self._model_of(wire))))

    def refusals(self, wire: WireRequest, allowed: Collection[str] = ()) -> Iterator[Refusal]:
        """Yield the first place at which the request breaks each rule.

        An `itemwise` rule is given None in place of each message or tool that was in an accepted request before.
        """
        is_own, is_refused = self.is_own(wire), False
        accepted = wire.memory.setdefault((self, str(self._model_of(wire)), *allowed), {})  # Items, by their ids.
        lists = {key: items for key, items in wire.body.items() if isinstance(items, list)}
        unseen = {key: [None if id(each) in accepted else each for each in items] for key, items in lists.items()}
        new = replace(wire, body=wire.body | unseen)
        for rule in self.rules:
            if (is_own or rule.everywhere) and rule.name not in allowed:
                try:
                    found = next(iter(rule.check(new if rule.itemwise else wire)), None)
                except ODD_REQUEST:
                    continue
                if found:
                    is_refused = True
                    yield Refusal(rule, *found)
        if not is_refused:
            accepted |= {id(each): each for items in unseen.values() for each in items}


def objects(holder: Object, key: str, place: str = "") -> list[tuple[str, Object]]:
    """Return each object of a list, with its place."""
    if not isinstance(items := holder.get(key), list):
        return []
    place = f"{place}.{key}".removeprefix(".")
    return [(f"{place}[{number}]", item) for number, item in enumerate(items) if isinstance(item, dict)]


def schemas(schema: Json, place: str) -> Iterator[tuple[str, Object]]:
    """Yield a JSON Schema and each one within it. A property that is named like a keyword is not taken for one."""
    if isinstance(schema, dict):
        yield place, schema
        yield from schemas(schema.get("items"), f"{place}.items")
        for key in ("properties", "$defs", "definitions"):
            for name, inner in schema[key].items() if isinstance(schema.get(key), dict) else ():
                yield from schemas(inner, f"{place}.{key}.{name}")
        for key in ("anyOf", "oneOf", "allOf"):
            for at, inner in objects(schema, key, place):
                yield from schemas(inner, at)
