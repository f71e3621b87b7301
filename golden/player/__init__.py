"""Builds the bot, plays the turns, and gives a transcript."""

from golden.player import shortcuts  # noqa: F401  (it registers patches)
