"""Reads the folder `_prompts`, which has a JSON file for each shared prompt."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from golden.conversation.json_text import parse_file
from golden.conversation.transcript import Prompt
from golden.conversation.types import FORMAT

NAME = "_prompts"

_KEYS = {"format", "model", "settings", "system", "tools", "role"}


@dataclass(frozen=True)
class PromptFolder:
    path: Path | None = None  # None if the project has no folder of conversations.
    contents: Mapping[Path, bytes] | None = None  # The files as an earlier revision had them, in place of the disk.

    def file(self, name: str) -> Path:
        """Raises ValueError for a name that would lead out of the folder."""
        if self.path is None:
            raise ValueError(f"there is no folder in `paths` to hold the shared prompt {name!r}")
        if not re.fullmatch(r"[^./\\:\0][^/\\:\0]{0,99}", name):
            raise ValueError(f"{name!r} is not the name of a shared prompt")
        return self.path / f"{name}.json"

    def content(self, name: str) -> bytes | None:
        path = self.file(name)
        try:
            return path.read_bytes() if self.contents is None else self.contents.get(path)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise ValueError(f"{NAME}/{path.name} cannot be read ({error.strerror})") from None

    def find(self, name: str) -> Prompt:
        """Return a shared prompt, or raise ValueError with the reason why it cannot be read."""
        if (content := self.content(name)) is None:
            raise ValueError(f"the shared prompt {NAME}/{name}.json is missing")
        try:
            return _parse(content)
        except ValueError as error:
            raise ValueError(f"the shared prompt {NAME}/{name}.json is broken: {str(error).rstrip('.')}") from None

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.path.glob("*.json")) if self.path else []


NO_FOLDER = PromptFolder()


@lru_cache(maxsize=64)
def _parse(content: bytes) -> Prompt:
    data = parse_file(content) if content.strip() else None
    if not isinstance(data, dict) or data.get("format") != FORMAT or not data.keys() <= _KEYS:
        raise ValueError("it does not hold a prompt")
    return {key: value for key, value in data.items() if key != "format"}
