"""Tracebacks as plain data, with only the frames of the bot's own code."""

import traceback
from collections.abc import Iterator
from typing import Any

from golden.frames import is_golden, is_library

type Traceback = list[list[Any]]
"""For each exception, its frames and its message. A frame is a file, a line number, a function and the line's text."""

_MOST_FRAMES = 12


def of_lines(lines: list[traceback.FrameSummary], message: str = "") -> Traceback:
    return [[[[f.filename, f.lineno or 0, f.name, f.line] for f in lines[-_MOST_FRAMES:]], message]]


def of_error(error: BaseException) -> Traceback:
    """Causes come first, as Python shows them, and each member of a group is included."""
    found = []
    for each in _related(error, set()):
        frames = [frame for frame in traceback.extract_tb(each.__traceback__) if not is_golden(frame.filename)]
        own = [frame for frame in frames if not is_library(frame.filename)]
        if own or each is error or isinstance(error, BaseExceptionGroup):
            lines = own or [frame for frame in frames if not frame.filename.startswith("<")][-3:]
            found += of_lines(lines, "".join(traceback.format_exception_only(each)))
    return found[-5:]


def as_text(found: Traceback) -> str:
    return "".join("".join(traceback.format_list(frames)) + message for frames, message in found).rstrip()


def _related(error: BaseException, seen: set[int]) -> Iterator[BaseException]:
    if id(error) not in seen:
        seen.add(id(error))
        if cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
            yield from _related(cause, seen)
        if isinstance(error, BaseExceptionGroup):
            for member in error.exceptions:
                yield from _related(member, seen)
        yield error
