"""Snapshot tests for chatbots and agents."""

from golden.errors import *

# pytest imports this package in every project where it is installed, so the rest waits until it is asked for.
lazy from golden.bots.agent import agent
lazy from golden.checking import check
lazy from golden.judge import means
lazy from golden.player.bot_api import current, span
lazy from golden.providers.answers import Answer
lazy from golden.runner.check_result import Report

__all__ = ["Answer", "GoldenError", "Report", "agent", "check", "current", "means", "span"]
__all__ += ["AuthError", "BadRequest", "ConnectionError", "ContextTooLong", "ModelError", "Overloaded"]
__all__ += ["RateLimit", "ServerError", "Timeout"]
