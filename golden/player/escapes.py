"""Says whether an exception that left the bot is a bug in the project's code."""

import dis
import traceback
from collections.abc import Iterator
from types import FrameType

from golden import tracebacks
from golden.bots.frameworks import LIBRARY_MODULES
from golden.conversation.transcript import Escape
from golden.errors import PROGRAMMING_ERRORS
from golden.frames import is_golden, is_library, module_of

_BUGS = (*PROGRAMMING_ERRORS, ArithmeticError, RecursionError, StopIteration, ValueError)  # Parsers raise the last.


def escape_of(error: BaseException) -> Escape:
    bug = next(filter(_is_own_bug, _members(error)), None)
    found = bug or error
    return Escape(
        type(found).__name__, bug is not None, isinstance(found, ValueError | LookupError), tracebacks.of_error(found)
    )


def was_caught_by_a_server(error: BaseException) -> bool:
    """Whether a library caught it on its way out of the bot, as Flask does. An agent framework does not count."""
    frame = error.__traceback__.tb_frame if error.__traceback__ else None
    return bool(frame and is_library(frame.f_code.co_filename) and not _is_in_sdk_or_framework(frame))


def _is_in_sdk_or_framework(frame: FrameType) -> bool:
    return f"{module_of(frame)}.".startswith(LIBRARY_MODULES)


def _members(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        yield from (member for each in error.exceptions for member in _members(each))
    else:
        yield error.__cause__ if isinstance(error.__cause__, StopIteration) else error  # A coroutine wraps that one.


def _is_own_bug(error: BaseException) -> bool:
    """Whether it is the project's bug. It is not if an SDK, a framework or the project's own `raise` raised it."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    own = [position for position, frame in enumerate(frames) if not is_library(frame.f_code.co_filename)]
    if not own or not isinstance(error, _BUGS):
        return False
    if below := frames[own[-1] + 1 :]:
        return not is_golden(below[-1].f_code.co_filename) and not any(map(_is_in_sdk_or_framework, below))
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    is_raise = last is not None and last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    return isinstance(error, AssertionError) or not is_raise
