"""Finds a programming error that the bot or its framework caught, and logged with its traceback."""

import logging
import sys
import traceback
from typing import Any

from golden.errors import PROGRAMMING_ERRORS
from golden.frames import is_library, module_of
from golden.patching import Function, patch, patched_caller
from golden.player.escapes import was_caught_by_a_server
from golden.state import current_play, scope


def _note(error: object) -> None:
    """Note the programming errors in a logged exception and in its causes, such as that of a `RetryError`.

    A `LookupError` that is a cause is passed over, since one is often wrapped on purpose.
    """
    if not isinstance(error, BaseException):
        return
    if not isinstance(cause := error.__cause__, LookupError) and cause is not error:
        _note(cause)
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            _note(member)
    elif isinstance(error, (*PROGRAMMING_ERRORS, ZeroDivisionError)) and scope.get().play and (play := current_play()):
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
        # A handler with the wrong parameters fails before any of its own code runs.
        if not all(map(is_library, files)) or (isinstance(error, TypeError) and "argument" in str(error)):
            play.errors.note_logged(error)


@patch("logging:Logger.handle")
def _handle(handle: Function, logger: logging.Logger, record: logging.LogRecord) -> None:
    """Look at warnings and errors only. Whether a lower level is logged depends on the machine's settings."""
    if record.levelno >= logging.WARNING:
        if isinstance(record.exc_info, tuple):
            _note(error := record.exc_info[1])
            if error and was_caught_by_a_server(error) and scope.get().play and (play := current_play()):
                play.errors.note_escape(error)
        elif sys.exception() and "Traceback (most recent call last)" in f"{record.msg} {record.args}":
            _note(sys.exception())
    handle(logger, record)


@patch("traceback:print_exception")  # `print_exc` and structlog call it.
def _print_exception(print_exception: Function, error: Any, /, *args: Any, **options: Any) -> None:
    if module_of(patched_caller()) != "logging":
        _note(args[0] if args else options.get("value", error))
    print_exception(error, *args, **options)


@patch("rich.traceback:Traceback.extract", optional=True)  # Streamlit logs with it, if it is installed.
def _extract(extract: Function, *args: Any, **options: Any) -> Any:
    for value in (*args, *options.values()):
        _note(value)
    return extract(*args, **options)


# Private, since loguru has no hook that the bot's own `logger.remove()` would leave in place.
@patch("loguru._better_exceptions:ExceptionFormatter.format_exception", optional=True)
def _format_exception(format_exception: Function, formatter: Any, kind: Any, error: Any, *args: Any, **kw: Any) -> Any:
    _note(error)
    return format_exception(formatter, kind, error, *args, **kw)


@patch("starlette.middleware.errors:ServerErrorMiddleware.__call__", optional=True)
async def _serve(serve: Function, *args: Any, **options: Any) -> None:
    """Starlette answers 500 and raises the error again, which a test client may then drop without a word."""
    try:
        await serve(*args, **options)
    except Exception as error:
        _note(error)
        if play := current_play():
            play.errors.note_escape(error)
        raise
