"""Keeps a play apart from the real environment, from real files, and from what earlier plays left in modules."""
