"""Reads the folder `_mcp`, which has a JSON file for each MCP server whose answers are stored for the whole suite."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from golden.conversation.json_text import parse_file
from golden.conversation.layout import render_value
from golden.conversation.types import FORMAT, Strict
from golden.conversation.validation import validate
from golden.errors import GoldenError
from golden.values import Object, at

NAME = "_mcp"


class StoredServer(Strict, omit_defaults=True):
    format: Literal[2]
    server: str  # Its command or its URL, as the bot gives that.
    answers: dict[str, dict[str, Any]]  # By each request's method and parameters. Calls of tools are not among them.
    source: str = ""  # A digest of the project's code that it runs, if its command names any.

    @property
    def tool_names(self) -> set[str]:
        pages = (answer for key, answer in self.answers.items() if key.startswith("tools/list"))
        return {name for page in pages for name in tool_names(page)}


class ServerFile(NamedTuple):
    path: Path
    content: bytes
    stored: StoredServer

    @property
    def name(self) -> str:
        return f"{NAME}/{self.path.name}"


def tool_names(listing: Object) -> set[str]:
    return {name for tool in listing.get("tools") or () if (name := at(tool, "name"))}


def files_in(folder: Path | None) -> Iterator[ServerFile]:
    for path in sorted(folder.glob("[!.]*.json")) if folder else ():
        try:
            stored = _parse(content := path.read_bytes())
        except (OSError, ValueError) as error:
            remedy = "Or delete it, and store the server again with `golden record --stubs`."
            raise GoldenError(f"{NAME}/{path.name} cannot be read: {str(error).rstrip('.')}. {remedy}") from None
        yield ServerFile(path, content, stored)


def file_for(server: str, files: Iterable[ServerFile]) -> ServerFile | None:
    return next((each for each in files if each.stored.server == server), None)


def with_answers(folder: Path, server: str, source: str, answers: Object) -> tuple[Path, str, bytes | None]:
    """Return a server's file, its text with these answers added, and the bytes that it has now, if it exists."""
    old = file_for(server, files_in(folder))
    name = re.sub(r"\W+", "-", str(at(answers, "initialize", "serverInfo", "name") or "")).strip("-")[:60].lower()
    paths = (folder / f"{name or 'server'}{'' if n == 1 else f'-{n}'}.json" for n in count(1))
    stored = StoredServer(
        FORMAT, server, (old.stored.answers if old and old.stored.source == source else {}) | answers, source
    )
    path = old.path if old else next(path for path in paths if not path.exists())
    return path, render_value(msgspec.to_builtins(stored)), old.content if old else None


@lru_cache(maxsize=32)
def _parse(content: bytes) -> StoredServer:
    return validate(parse_file(content), StoredServer)
