"""Hands out a conversation's stubs, and knows which were never used."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import cast
from urllib.parse import unquote, unquote_plus

from golden.conversation.types import ERROR_NAMES, Stub, Stubs, is_url_stub
from golden.player.recorder import Recorder
from golden.player.url_decoding import readable_url
from golden.problems import Fault
from golden.providers.answers import failure
from golden.values import Object, fingerprint, strings


@dataclass
class _Supply:
    """The values of one key. A single value answers any number of calls, and a list one call each."""

    value: Stub | list[Stub]
    used: set[int] = field(default_factory=set)

    def take(self, arguments: str) -> Stub | None:
        for number, stub in enumerate(self.value if isinstance(self.value, list) else [self.value]):
            is_free = number not in self.used or not isinstance(self.value, list)
            if is_free and (stub.when is None or stub.when in arguments):
                self.used.add(number)
                return stub
        return None


class Stubber:
    def __init__(self, recorder: Recorder, shared: Stubs, of_file: Stubs) -> None:
        self._recorder = recorder
        self._shared, self._of_file, self._of_turn = _supplies(shared), _supplies(of_file), _supplies({})
        self.has_failed = self._live = False
        self._unmatched: str | None = None
        self.keeping = False  # Whether what real tools and servers give is being kept as stubs.

    def begin_turn(self, stubs: Stubs, *, keeping: bool, live: bool) -> None:
        self._of_turn = _supplies(stubs)
        self.keeping, self._live = keeping, live
        self.has_failed = False

    def join_turn(self, stubs: Stubs) -> None:
        self._of_turn |= _supplies(stubs)

    def key_for(self, method: str, url: str) -> str | None:
        """Find the first key that matches a request. A pattern with no query matches whatever the request's is."""
        for key in (key for supplies in self._levels() for key in supplies if is_url_stub(key)):
            wanted, pattern = key.split(None, 1)
            compared = url if "?" in pattern else url.partition("?")[0]
            if wanted.upper() in ("*", method) and _matches(pattern, compared):
                return key
        return None

    def note_unmatched(self, method: str, url: str) -> None:
        """Remember a request that nothing answered, since an unused stub may have been meant for it."""
        self._unmatched = f"{method} {url}"

    def keys(self) -> list[str]:
        return [key for supplies in self._levels() for key in supplies]

    def has(self, key: str) -> bool:
        return any(key in supplies for supplies in self._levels())

    def is_shared(self, key: str) -> bool:
        return next((supplies for supplies in self._levels() if key in supplies), None) is self._shared

    def take_for_tool(self, entry: Object) -> Stub:
        """Answer a call of a tool. A stub's `when` is looked for in its arguments, as text and as JSON."""
        return self.take(entry["tool"], "\n".join([*strings(entry["args"]), fingerprint(entry["args"])]), entry)

    def take(self, key: str, arguments: str, entry: Object) -> Stub:
        """Answer the call that `entry` describes. If nothing is left, that is a problem, and it gives an error."""
        with self._recorder.lock:
            supply = next(supplies[key] for supplies in self._levels() if key in supplies)
            stub = supply.take(arguments)
        if stub is None and self._live:  # A real or improvising model words its calls as it likes, and makes as many.
            values = supply.value[::-1] if isinstance(supply.value, list) else [supply.value]
            stub = next((each for each in values if each.when and each.when in arguments), values[0])
        if stub is None:
            self._recorder.ran_out = True
            self._recorder.report("stub_ran_out", stub=key)
            return Stub(error="BadRequest")
        self._recorder.turn.stubs_taken.append((key, stub))
        if stub.error is not None or (stub.status or 0) >= 400:
            self.has_failed = True
            self._recorder.failed_calls.append(entry)
        return stub

    def unused(self, turn: int | None) -> Iterator[Fault]:
        """Yield a fault for each of this turn's stubs that was not used up, or, for no turn, each of the file's."""
        if self._live:
            return
        for key, supply in (self._of_turn if turn else self._of_file).items():
            values = range(len(supply.value) if isinstance(supply.value, list) else 1)
            if left := [position for position in values if position not in supply.used]:
                (self._recorder.turn if turn else self._recorder.transcript).unused.stubs[key] = left
            unmatched = self._unmatched if is_url_stub(key) else None
            facts = {"stub": key, "unmatched": unmatched and readable_url(self._recorder.hide_secrets(unmatched))}
            if not supply.used:
                yield Fault("stub_unused", turn, facts)
            elif left:
                yield Fault("stub_partly_used", turn, facts | {"left": len(left)})

    def _levels(self) -> list[dict[str, _Supply]]:
        return [self._shared] if self._recorder.is_muted else [self._of_turn, self._of_file, self._shared]


def exception_for(error: str | int) -> Exception:
    """Make what a function's stub raises: one of golden's errors, a class that it names, or a RuntimeError."""
    if isinstance(error, int) or error in ERROR_NAMES:
        return failure(error).exception()
    module, _, name = error.rpartition(".")
    kind = getattr(sys.modules.get(module or "builtins"), name, None)  # A file is data, so it imports nothing.
    if isinstance(kind, type) and issubclass(kind, Exception) and not issubclass(kind, UnicodeError | ExceptionGroup):
        with suppress(TypeError):
            return kind("raised by a stub")
        # It wants arguments that a stub cannot give, so a subclass that does without them stands in.
        plain = {"__init__": Exception.__init__, "__str__": Exception.__str__}
        return cast(Exception, type(name, (kind,), plain)("raised by a stub"))
    return RuntimeError(error)


def _supplies(stubs: Stubs) -> dict[str, _Supply]:
    return {key: _Supply(value) for key, value in stubs.items()}


def _matches(pattern: str, url: str) -> bool:
    """A pattern may spell the URL as it is sent, as `called` records it, or wholly decoded."""
    address, mark, query = url.partition("?")
    spellings = (url, readable_url(url), unquote(address) + mark + unquote_plus(query))
    return any(_glob(each).fullmatch(spelling) for each in (pattern, readable_url(pattern)) for spelling in spellings)


@lru_cache(maxsize=256)
def _glob(pattern: str) -> re.Pattern[str]:
    """Compile a pattern for URLs, in which only `*` is special and a closing slash makes no difference."""
    return re.compile(".*".join(map(re.escape, pattern.rstrip("/").split("*"))) + "/?")
