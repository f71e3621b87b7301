"""Builds the bot, plays the turns, and gives a transcript."""
