"""Intercepts the calls of a function, whoever holds it.

A tool is imported by name, put in tables and wrapped by decorators long before a play begins, so replacing a name would
miss most calls. What is replaced is the function object's code. The stand-in has the same parameters and is of the same
kind, so frameworks that inspect the function see no change.
"""

import inspect
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, TypeAlias

Hook: TypeAlias = Callable[[FunctionType, dict[str, Any], Callable[[], Any]], Any]
"""Given the function, its arguments by name, and a way to make the real call. For a coroutine function or a generator
it returns what calling one does: an awaitable, or an iterator."""

_lock = threading.Lock()
_watchers: Counter[FunctionType] = Counter()
_real_code: dict[FunctionType, CodeType] = {}
_PLACEHOLDER = "golden's hook"


@contextmanager
def watched(function: FunctionType, hook: Hook) -> Iterator[None]:
    """Overlapping watchers share the first one's hook."""
    with _lock:
        _watchers[function] += 1
        if function not in _real_code:
            _real_code[function] = function.__code__
            function.__code__ = _stand_in(function, function.__code__, hook)
    try:
        yield
    finally:
        with _lock:
            _watchers[function] -= 1
            if not _watchers[function]:
                del _watchers[function]
                function.__code__ = _real_code.pop(function)


@lru_cache(maxsize=256)
def _stand_in(function: FunctionType, code: CodeType, hook: Hook) -> CodeType:
    real = FunctionType(code, function.__globals__, function.__name__, None, function.__closure__)
    bare = inspect.signature(real)  # With no defaults or annotations, which stay on the function.

    def intercept(*values: Any) -> Any:
        bound = inspect.BoundArguments(bare, dict(zip(bare.parameters, values, strict=True)))
        return hook(function, bound.arguments, lambda: real(*bound.args, **bound.kwargs))

    template = _template(str(bare), tuple(bare.parameters), code.co_freevars, code.co_flags)
    return template.replace(
        co_consts=tuple(intercept if const == _PLACEHOLDER else const for const in template.co_consts),
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_filename=code.co_filename,
        co_firstlineno=code.co_firstlineno,
    )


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
