"""Remembers, for one play, which tools each MCP server has, and which server each session is connected to."""

from typing import Any

from golden.values import Json, Object, at

SERVER_KEY = "golden/server"
"""`servers.py` names the server under this key in the `_meta` of a list of tools, and `calls.py` takes that out again.

Nothing else that is public ties a session to its transport.
"""

type Schemas = dict[str, Json]
"""The output schema of each tool, by the tool's name. It is None for a tool that declares none."""


class Listings:
    def __init__(self) -> None:
        self.server_of: dict[Any, str] = {}  # For each session that has listed its tools.
        self.schemas: dict[str, Schemas] = {}  # For each server that was opened. It is empty until it has been listed.
        self.stored_tools: dict[str, set[str]] = {}  # For each server that the suite has stored.
        self._required: dict[tuple[str, str], list[str]] = {}  # The arguments that each server's tools must be given.
        self._has_more: dict[str, bool] = {}  # Whether the last page that a server gave of its list has a next one.

    def add(self, session: Any, server: str, page: Object) -> None:
        self.server_of[session], self._has_more[server] = server, bool(page.get("nextCursor"))
        tools = page.get("tools", [])
        self._required |= {(server, tool["name"]): at(tool, "inputSchema", "required") or [] for tool in tools}
        self.schemas.setdefault(server, {}).update({tool["name"]: tool.get("outputSchema") for tool in tools})

    def schemas_of(self, session: Any) -> Schemas:
        return self.schemas.get(self.server_of.get(session, ""), {})

    def refusal(self, session: Any, tool: str, arguments: Object) -> str | None:
        """Say why a server would refuse a call, if its list shows that. Types are not checked, as many convert them."""
        server = self.server_of.get(session, "")
        if self.schemas.get(server) and tool not in self.schemas[server] and not self._has_more[server]:
            return "it lists no such tool"
        missing = [name for name in self._required.get((server, tool), ()) if name not in arguments]
        return f"it requires the argument {missing[0]!r}" if missing else None

    def is_ambiguous(self, tool: str) -> bool:
        """Whether several servers may have a tool of this name, so that a call of it must say which one it went to."""
        unlisted = {server for server, schemas in self.schemas.items() if not schemas} - self.stored_tools.keys()
        lists = (*self.schemas.items(), *self.stored_tools.items())
        return len(unlisted | {server for server, names in lists if tool in names}) > 1

    def has_tool(self, tool: str) -> bool:
        return any(tool in schemas for schemas in self.schemas.values())
