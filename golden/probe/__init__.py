"""Looks for bugs that no conversation shows. It is pure: `workflows/probing.py` does the playing.

`baseline.py` keeps what a plain play did. `variations.py` is the table of ways to vary it, and `checks.py` the table of
what must not happen in any play. Both speak of steps and turns, so they serve every provider and every kind of bot.
"""
