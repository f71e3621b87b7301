"""Cohere's SDK. No script answers it, so its requests are known by their header and never leave a replay."""

from golden.libraries import Library

LIBRARY = Library(("cohere.",), user_agent="cohere/", keys=("CO_API_KEY",))
