"""Decides what happens to each HTTP request and connection that a play makes. Knows nothing of models."""

from golden.network import (  # noqa: F401  (they register patches)
    aiohttp_client,
    certificates,
    guard,
    httpx_clients,
    other_protocols,
    shortcuts,
    urllib_clients,
)
