"""Snapshot tests for chatbots and agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from golden.errors import *

if TYPE_CHECKING:
    from golden.bots.agent import agent
    from golden.checking import check
    from golden.judge import means
    from golden.player.bot_api import current, span
    from golden.providers.answers import Answer
    from golden.runner.check_result import Report

__all__ = ["Answer", "GoldenError", "Report", "agent", "check", "current", "means", "span"]
__all__ += ["AuthError", "BadRequest", "ConnectionError", "ContextTooLong", "ModelError", "Overloaded"]
__all__ += ["RateLimit", "ServerError", "Timeout"]

# pytest imports this package in every project where it is installed, so the rest waits until it is asked for.
_LAZY = {"Answer": "providers.answers", "Report": "runner.check_result", "agent": "bots.agent", "check": "checking"}
_LAZY |= {"current": "player.bot_api", "means": "judge", "span": "player.bot_api"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'golden' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"golden.{_LAZY[name]}"), name)
        return value
