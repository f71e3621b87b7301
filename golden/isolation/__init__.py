"""Keeps a play apart from the real environment, from real files and from other projects' modules."""
