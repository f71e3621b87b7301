"""Decides what happens to each HTTP request and connection that a play makes. Knows nothing of models."""

from golden.network import certificates, guard, httpx_clients  # noqa: F401  (they register patches)
