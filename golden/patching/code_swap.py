"""Intercepts the calls of a function, whoever holds it.

A tool is imported by name, put in tables and wrapped by decorators long before a play begins, so replacing a name would
miss most calls. What is replaced is the function object's code. The stand-in has the same parameters and is of the same
kind, so frameworks that inspect the function see no change.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from golden.state import process

type Hook = Callable[[FunctionType, dict[str, Any], Callable[[], Any]], Any]
"""Given the function, its arguments by name, and a way to make the real call. For a coroutine function or a generator
it returns what calling one does: an awaitable, or an iterator."""

_PLACEHOLDER = "golden's hook"


class _Interceptor:
    """What the stand-in code calls. It is one of that code's constants, which is how a second watcher finds it."""

    def __init__(self, function: FunctionType, code: CodeType, hook: Hook) -> None:
        self.real_code, self.watchers = code, 0
        self._function, self._hook = function, hook
        self._real = FunctionType(code, function.__globals__, function.__name__, None, function.__closure__)
        self._signature = inspect.signature(self._real)  # With no defaults or annotations, which stay on the function.
        template = _template(str(self._signature), tuple(self._signature.parameters), code.co_freevars, code.co_flags)
        consts = tuple(self if const == _PLACEHOLDER else const for const in template.co_consts)
        names = {name: getattr(code, name) for name in ("co_name", "co_qualname", "co_filename", "co_firstlineno")}
        self.stand_in = template.replace(co_consts=consts, **names)

    def __call__(self, *values: Any) -> Any:
        bound = inspect.BoundArguments(self._signature, dict(zip(self._signature.parameters, values, strict=True)))
        return self._hook(self._function, bound.arguments, lambda: self._real(*bound.args, **bound.kwargs))


_interceptor_for = lru_cache(maxsize=256)(_Interceptor)


@contextmanager
def watched(function: FunctionType, hook: Hook) -> Iterator[None]:
    """Send the function's calls to the hook. Watchers that overlap share the first one's hook."""
    with process.lock:
        found = (const for const in function.__code__.co_consts if isinstance(const, _Interceptor))
        interceptor = next(found, None) or _interceptor_for(function, function.__code__, hook)
        interceptor.watchers += 1
        function.__code__ = interceptor.stand_in
    try:
        yield
    finally:
        with process.lock:
            interceptor.watchers -= 1
            if not interceptor.watchers and function.__code__ is interceptor.stand_in:  # Or the bot has replaced it.
                function.__code__ = interceptor.real_code


def _template(signature: str, parameters: tuple[str, ...], free: tuple[str, ...], flags: int) -> CodeType:
    call = f"_golden_hook({', '.join(parameters)})"
    if flags & inspect.CO_ASYNC_GENERATOR:
        keyword, body = "async def", f"async for _golden_item in {call}: yield _golden_item"
    elif flags & inspect.CO_COROUTINE:
        keyword, body = "async def", f"return await {call}"
    else:
        keyword, body = "def", f"return (yield from {call})" if flags & inspect.CO_GENERATOR else f"return {call}"
    # New code must have as many free variables as the function's closure has cells.
    source = f"""def outer({", ".join(free)}):
        {keyword} inner{signature}:
            if False: [{", ".join(free)}]
            _golden_hook = {_PLACEHOLDER!r}
            {body}
    """
    (outer,) = _functions(compile(source, "<golden>", "exec"))
    (inner,) = _functions(outer)
    return inner


def _functions(code: CodeType) -> list[CodeType]:
    return [const for const in code.co_consts if isinstance(const, CodeType)]
