"""The exceptions that golden's users meet."""

import builtins

PROGRAMMING_ERRORS = (NameError, AttributeError, TypeError, LookupError, ImportError, AssertionError)
"""These mean a bug in the bot even when a scripted failure led to them, so they are never recorded as its behaviour."""


class GoldenError(Exception):
    """A bad file or set-up. The message names the file, the place and the remedy."""

    def __init__(self, reason: str = "", path: object = None) -> None:
        super().__init__(reason if path is None else f"{path}: {reason}")
        self.reason = reason  # Without the file's name, so that files which fail alike can be reported together.


class ModelError(Exception):
    """A scripted failure, as `golden.current().model` raises it."""

    def __init__(self, message: str = "", *, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class ServerError(ModelError):
    """The provider failed: HTTP 500."""


class RateLimit(ModelError):
    """Too many requests: HTTP 429."""


class Overloaded(ServerError):
    """The provider is too busy: HTTP 503 or 529."""


class Timeout(ModelError, TimeoutError):
    """No answer came in time."""


class ConnectionError(ModelError, builtins.ConnectionError):
    """The provider could not be reached."""


class AuthError(ModelError):
    """The key was refused: HTTP 401."""


class BadRequest(ModelError):
    """The request was refused: HTTP 400."""


class ContextTooLong(BadRequest):
    """The request is longer than the model's context."""
