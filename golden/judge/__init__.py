"""Decides whether a reply conveys a claim. With no judge or no usable verdict there is no answer, never a guess."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import anyio.to_thread

from golden.errors import GoldenError

Judge: TypeAlias = Callable[[str, str], Any]
"""Takes a reply and a claim, and gives True or False, at once or when awaited."""


class NoVerdict(GoldenError):
    """As opposed to a verdict against the reply."""


async def ask(judge: Judge, reply: str, claim: str) -> bool:
    try:
        verdict = await anyio.to_thread.run_sync(judge, reply, claim)
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
    except NoVerdict:
        raise
    except (Exception, SystemExit) as error:
        raise NoVerdict(f"the judge raised {type(error).__name__}: {error}") from error
    if not isinstance(verdict, bool):
        raise NoVerdict(f"the judge returned {verdict!r}, where it must return True or False")
    return verdict
