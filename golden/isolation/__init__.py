"""Keeps a play apart from the real environment, from real files, and from what earlier plays left in modules."""

from golden.isolation import late_work  # noqa: F401  (it registers patches)
