"""Watches and stubs the tools of MCP servers, for any framework that is built on the package `mcp`, 1 or 2.

`calls.py` sees each call as the client's session makes it, whether the server is in this process or not. `servers.py`
stands between the client and a server that is outside it, or in place of one whose answers are stored.
"""

from golden.player.mcp import calls, servers  # noqa: F401  (they register patches)
