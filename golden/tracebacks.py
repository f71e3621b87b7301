"""Shows where the bot's own code was, without the frames of libraries or of golden."""

import traceback
from collections.abc import Iterator

from golden.frames import is_golden, is_library

_MOST_FRAMES = 12


def format_lines(lines: list[traceback.FrameSummary]) -> str:
    return "".join(traceback.format_list([(f.filename, f.lineno or 0, f.name, f.line) for f in lines[-_MOST_FRAMES:]]))


def format_error(error: BaseException) -> str:
    """Each cause first, as Python shows them, and each member of a group."""
    shown = []
    for each in _related(error, set()):
        frames = [frame for frame in traceback.extract_tb(each.__traceback__) if not is_golden(frame.filename)]
        own = [frame for frame in frames if not is_library(frame.filename)]
        if own or each is error or isinstance(error, BaseExceptionGroup):
            lines = own or [frame for frame in frames if not frame.filename.startswith("<")][-3:]
            shown.append(format_lines(lines) + "".join(traceback.format_exception_only(each)))
    return "".join(shown[-5:]).rstrip()


def members(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from members(member)
    else:
        yield error


def _related(error: BaseException, seen: set[int]) -> Iterator[BaseException]:
    if id(error) not in seen:
        seen.add(id(error))
        if cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
            yield from _related(cause, seen)
        if isinstance(error, BaseExceptionGroup):
            for member in error.exceptions:
                yield from _related(member, seen)
        yield error
