"""Decides what happens to each HTTP request and connection that a play makes. Knows nothing of models."""

from golden.network import aiohttp_client, certificates, guard, httpx_client, other_protocols, urllib_clients  # noqa: F401  (they register patches)
