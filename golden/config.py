"""Reads the settings in `[tool.golden]`. Besides `bot=`, they are the only place where code is named."""

import io
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, get_args

from msgspec import field
lazy from dotenv import dotenv_values

from golden.conversation import mcp_servers
from golden.conversation.prompts import folder as prompts
from golden.conversation.times import seconds
from golden.conversation.types import MCP, Duration, FindingKind, Step, Strict, Stubs, check_stubs
from golden.conversation.validation import validate
from golden.errors import GoldenError
from golden.state import HOME
from golden.values import suggestion


def is_ignored(name: str) -> bool:
    return name.startswith(("_", "."))


def is_conversation(name: str) -> bool:
    return name.lower().endswith(".json") and not is_ignored(name)


def is_code_name(text: str) -> bool:
    """Whether it is like `module:name`, and so is no path."""
    return bool(re.fullmatch(r"[\w.]+:[\w.]+", text))


class ModelJudge(Strict):
    model: str
    base_url: str | None = None
    api_key_env: str | None = None


class ProbeSettings(Strict):
    user: str | None = None
    read_only: list[str] = []
    ignore: list[str] = []

    def __post_init__(self) -> None:
        for kind in (entry.partition(":")[0] for entry in self.ignore):
            if kind not in (known := list(get_args(FindingKind.__value__))):
                raise ValueError(
                    f"{kind!r} in 'ignore' is not a kind of finding. {suggestion(kind, known).rstrip('.')}"
                )


class Settings(Strict):
    bot: str | None = None
    bots: dict[str, str] = {}
    paths: list[str] | None = None
    allow_hosts: list[str] = []
    allow_writes: list[str] = []
    allow_requests: list[str] = []
    keep: list[str] = []
    judge: str | ModelJudge | None = None
    timeout: Duration = 30
    grace: Duration = 1
    clock: Literal["fake", "real"] = "fake"
    tools: dict[str, str] = {}
    steps: list[Step] = []
    stubs: Stubs = {}
    masks: dict[str, str] = {}
    env: dict[str, str] = {}
    state: dict[str, str] = {}
    omit_args: list[str] = []
    probe: ProbeSettings = field(default_factory=ProbeSettings)

    def __post_init__(self) -> None:
        check_stubs(self.stubs)
        for number, step in enumerate(self.steps, 1):
            if step.when is None:
                raise ValueError(f"standing step {number} has no 'when'. Give it text that its call's request has")
            if step.times is not None:
                raise ValueError(f"standing step {number} has 'times', but answers every call. Remove it")
        for key in ("timeout", "grace"):
            if not seconds(getattr(self, key)):
                raise ValueError(f"{key!r} cannot be zero. Give it some time")
        for entry in self.allow_hosts:
            if url := re.match(r"\w+://(?:[^/]*@)?([^/?#]*)", entry):
                raise ValueError(f"'allow_hosts' takes hosts, not URLs. Write {url[1] or entry[url.end() :]!r}")
        for name in self.keep:
            if not is_code_name(name):
                raise ValueError(f"{name!r} in 'keep' names no variable. Write it like 'shop.bot:_model'")
        for place in self.omit_args:
            if not place.startswith((MCP, *(f"{tool}." for tool in self.tools))):
                raise ValueError(
                    f"{place!r} in 'omit_args' names no argument of a watched tool. Write it like 'TOOL.ARG'"
                )
        given = ["{tmp}" + value.partition("{tmp}")[2] for value in self.env.values() if "{tmp}" in value]
        given += re.findall(r"""\{tmp\}[^\s"']*""", " ".join([self.bot or "", *self.bots.values()]))
        for name, source in self.state.items():
            if "{tmp}" in source and not any(path.startswith(source) or source.startswith(path) for path in given):
                raise ValueError(
                    f"the state {name!r} is at {source!r}, which neither 'env' nor a program's arguments give the bot. "
                    "Make them agree"
                )
        for name, pattern in self.masks.items():
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"the mask {name!r} is not a regular expression ({error}). Correct it") from None


@dataclass(frozen=True)
class Config:
    root: Path
    settings: Settings
    has_table: bool = True

    @property
    def paths(self) -> list[Path]:
        paths = ["conversations"] if self.settings.paths is None else self.settings.paths
        return [self.root / path for path in paths]

    @cached_property
    def prompt_folder(self) -> prompts.PromptFolder:
        folders = (path for path in self.paths if path.suffix.lower() != ".json")
        return prompts.PromptFolder(next((path / prompts.NAME for path in folders), None))

    @property
    def mcp_folder(self) -> Path | None:
        return self.prompt_folder.path and self.prompt_folder.path.with_name(mcp_servers.NAME)

    def bot_named(self, name: str | None) -> str:
        """Return where the bot with this name is defined, or the default bot if there is no name."""
        if name is None and self.settings.bot is None:
            raise GoldenError("no bot is configured. Run `golden init module:Class.method`, or pass `bot=` to check.")
        if name is not None and name not in self.settings.bots:
            remedy = suggestion(name, list(self.settings.bots))
            raise GoldenError(f"the bot {name!r} is not a name in [tool.golden.bots]. {remedy}")
        return str(self.settings.bot) if name is None else self.settings.bots[name]

    def dotenv(self) -> dict[str, str]:
        """Read the project's .env files, from which a bot may take its secrets without setting any variable."""
        found: dict[str, str] = {}
        for name in (".env", ".env.local"):
            if os.path.isfile(path := os.path.join(self.root, name)):
                found |= _parse_dotenv(Path(path).read_bytes())
        return found

    def streamlit_secrets(self) -> dict[str, str]:
        """Read the texts in the project's and the user's secrets.toml. A file that Streamlit cannot read has none."""
        found: dict[str, str] = {}
        for folder in (HOME, self.root):
            with suppress(OSError, ValueError), open(os.path.join(folder, ".streamlit/secrets.toml"), "rb") as file:
                found |= _texts(tomllib.loads(file.read().decode("utf-8-sig")), "")
        return found

    def covers(self, file: Path) -> bool:
        """Whether a file is one of those under `paths`, by its own name or by the one that it links to."""
        for spell in (Path.absolute, Path.resolve):
            for path in map(spell, self.paths):
                if (spelled := spell(file)).is_relative_to(path):
                    below = spelled.relative_to(path).parts
                    if not below or (is_conversation(file.name) and not any(map(is_ignored, below))):
                        return True
        return False


def _texts(value: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield name.removeprefix("."), value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, f"{name}.{key}")


@lru_cache(maxsize=8)
def _parse_dotenv(content: bytes) -> dict[str, str]:
    values = dotenv_values(stream=io.StringIO(content.decode("utf-8-sig", "replace")), interpolate=False)
    return {name: value for name, value in values.items() if value}


def nearest(folder: Path) -> Config | None:
    """Return the configuration in this folder or the closest one above it."""
    for root in (folder, *folder.parents):
        try:
            with open(os.path.join(root, "pyproject.toml"), "rb", buffering=0) as stream:
                content = stream.read()
        except FileNotFoundError, NotADirectoryError:
            continue
        except OSError as error:
            raise GoldenError(f"{error.filename}: cannot be read ({error.strerror}). Check its permissions.") from None
        if config := read(root, content):
            return config
    return None


def config_for(file: Path) -> Config:
    folder = Path(os.path.dirname(os.path.abspath(file)))
    return nearest(folder) or nearest(Path.cwd()) or Config(Path.cwd(), Settings(), has_table=False)


@lru_cache(maxsize=64)
def read(root: Path, content: bytes) -> Config | None:
    path = root / "pyproject.toml"
    try:
        tables = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise GoldenError(f"{path}: not UTF-8 text, which TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise GoldenError(f"{path}: not valid TOML: {error}. Correct it.") from None
    match tables:
        case {"tool": {"golden": table}}:
            pass
        case {"tools": {"golden": _}} | {"golden": _} | {"tool": {"golden-conversations": _}}:
            raise GoldenError(f"{path}: golden's table is misnamed, so it would be ignored. Name it [tool.golden].")
        case _:
            return None
    try:
        return Config(root, validate(table, Settings))
    except ValueError as error:
        raise GoldenError(f"{path}: [tool.golden] {error}") from None
