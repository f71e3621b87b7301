"""Decides what happens to each HTTP request and connection that a play makes. Start with `exchange.py`."""

from golden.network import certificates, guard, native_clients  # noqa: F401  (they register patches)
from golden.network.clients import aiohttp, httpx, urllib, urllib3, websockets  # noqa: F401
