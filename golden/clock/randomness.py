"""Seeded `random` and `uuid4`. `secrets` and `os.urandom` stay real.

SDKs draw for retry jitter and run ids, more or less often from one release to the next. Each has streams of its own, so
that it never shifts the bot's.
"""

import random
import sys
from functools import partial
from types import FrameType
from typing import Any

from golden.clock import call_order
from golden.clock.rebinding import rebind
from golden.clock.timeline import Clock
from golden.frames import callers, module_of
from golden.patching import Function, Proxy, substitute
from golden.state import active_clock

# Besides the SDKs and frameworks that the clock is told of, these have streams of their own.
_OTHER_LIBRARIES = {"aiohttp", "backoff", "httpx", "httpx2", "stamina", "tenacity", "urllib3"}
_OTHER_LIBRARIES |= {"langsmith", "logfire", "opentelemetry", "pydantic_graph"}


def _stream(clock: Clock, caller: FrameType, purpose: str) -> random.Random:
    names = (module_of(frame).partition(".")[0] for frame in callers(caller))
    package = next((name for name in names if name not in ("random", "uuid")), "")
    is_sdk = f"{package}.".startswith(clock.libraries)
    seed = f"{purpose} {package if is_sdk or package in _OTHER_LIBRARIES else 'bot'}"
    if clock.importing:
        return clock.streams.generator(f"{seed} import")
    return clock.streams.generator(seed if is_sdk or clock.real else seed + clock.streams.name(call_order.wait))


def _draw(name: str, clock: Clock, caller: FrameType, real: Function, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(_stream(clock, caller, "random"), name)(*args, **kwargs)


def _seed(clock: Clock, caller: FrameType, real: Function, a: Any = None, version: int = 2) -> None:
    if a is not None:  # None asks for entropy, and the stream is random enough.
        _stream(clock, caller, "random").seed(a, version)


rebind("random:seed", _seed)
for _name in ("random", "getrandbits", "gauss", "getstate", "setstate"):
    _rebound = rebind(f"random:{_name}", partial(_draw, _name))
    if _name in ("random", "getrandbits"):
        # `choice`, `uniform` and the rest are methods of the private `_inst`, and draw through these two.
        substitute(f"random:_inst.{_name}", partial(lambda rebound, real: rebound, _rebound))


class _SeededOs(Proxy):
    """The `os` that the uuid module sees."""

    def urandom(self, size: int) -> Any:
        clock = active_clock()
        return _stream(clock, sys._getframe(1), "uuid").randbytes(size) if clock else self._real.urandom(size)


class _SteadyScheduler(Proxy):
    """Trio shuffles the tasks that are ready, with this private generator. On a clock they keep their order."""

    def shuffle(self, batch: list[Any]) -> None:
        if active_clock():
            batch.reverse()  # It is run from its end.
        else:
            self._real.shuffle(batch)


substitute("uuid:os", _SeededOs)
# These matter only when the play itself runs under trio, whose driver requires them. With the second, trio sorts the
# tasks by age before it shuffles them.
substitute("trio:_core._run._r", _SteadyScheduler, optional=True)
substitute("trio:_core._run._ALLOW_DETERMINISTIC_SCHEDULING", lambda _: True, optional=True)
