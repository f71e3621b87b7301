"""Finds conversation files and reads them."""

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from golden.config import Config, config_for, is_ignored
from golden.conversation import prompts
from golden.conversation.json_text import parse_file
from golden.conversation.prompts import folder as prompt_folder
from golden.conversation.prompts.folder import NO_FOLDER, PromptFolder
from golden.conversation.transcript import Prompt
from golden.conversation.types import FORMAT, Conversation
from golden.conversation.validation import validate
from golden.errors import GoldenError

MAX_BYTES = 50_000_000


@dataclass(frozen=True)
class File:
    path: Path
    content: bytes
    conversation: Conversation
    on_disk: bytes | None  # What was there when it was read; None if it is new.
    prompts: dict[str, Prompt]
    """The recorded prompts, decoded. If they cannot be, there are none, and `prompts_error` says why."""
    prompts_error: str | None = None
    folder: PromptFolder = NO_FOLDER  # Where its shared prompts are.
    rescripted: Collection[int] = ()  # The turns that were given a new script, which their `sent` says nothing of.


def find(path: Path) -> list[Path]:
    """Return the file itself, or the conversations below a folder. It is an error if there are none."""
    if not path.is_dir():
        if not os.path.lexists(path):
            raise GoldenError("no such file or folder. Check the spelling.", path)
        return [path]
    if not (found := list(_walk(path, is_ignored))):
        raise GoldenError("no conversation files, so nothing to check. Add a *.json, or run `golden init`.", path)
    return found


def json_files(config: Config) -> list[Path]:
    """Return each JSON file under `paths` once, ignored ones too. Shared prompts and MCP servers are left out."""
    paths = (
        each
        for path in config.paths
        if path.exists()
        for each in (_walk(path, lambda name: False) if path.is_dir() else [path])
    )
    found: dict[str, Path] = {}
    for path in sorted(paths, key=lambda path: not config.covers(path)):
        if path.parent not in (config.prompt_folder.path, config.mcp_folder):
            found.setdefault(os.path.realpath(path), path)
    return list(found.values())


def _walk(path: Path, is_skipped: Callable[[str], bool]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise GoldenError(f"{error.filename}: cannot be listed ({error.strerror}). Check its permissions.")

    visited = set()
    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_skipped(name))
        names = sorted(name for name in names if name.lower().endswith(".json") and not is_skipped(name))
        yield from (Path(folder, name) for name in names)


def load(path: Path) -> File:
    if path.parent.name == prompt_folder.NAME:
        raise GoldenError("this is a shared prompt, and not a conversation. Name a conversation, or its folder.", path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise GoldenError(f"larger than {MAX_BYTES // 10**6} MB. Split it into shorter conversations.", path)
        return read(path, path.read_bytes(), config_for(path).prompt_folder)
    except OSError as error:
        raise GoldenError(f"cannot be read ({error.strerror}). Check the path and its permissions.", path) from None


def read(path: Path, content: bytes, folder: PromptFolder = NO_FOLDER) -> File:
    try:
        data = parse_file(content)
        if isinstance(data, dict) and type(version := data.get("format")) is int and version > FORMAT:
            raise ValueError(f"unknown format {version}; this golden reads up to format {FORMAT}. Upgrade golden.")
        conversation = validate(data, Conversation)
    except ValueError as error:
        raise GoldenError(str(error), path) from None
    try:
        decoded = prompts.decode(conversation.prompts or {}, folder.find)
    except ValueError as error:  # An update can still mend the file.
        return File(path, content, conversation, content, {}, str(error), folder)
    return File(path, content, conversation, content, decoded, None, folder)
