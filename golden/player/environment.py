"""The environment variables of a play.

A process has one environment, so plays that overlap must want the same one; any other waits its turn.
"""

import atexit
import os
import shutil
import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

import anyio

from golden.compare.masks import Masks

_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY", "AZURE_OPENAI_API_KEY")
_DEFAULTS = {
    **{name: f"golden-dummy-{name.lower()}" for name in _KEYS},
    # A proxy on loopback would carry a request past the socket guard.
    **dict.fromkeys(("NO_PROXY", "no_proxy"), "*"),
    # The frameworks' own uploads and downloads. A dummy key would otherwise turn the first of them on.
    **dict.fromkeys(("OPENAI_AGENTS_DISABLE_TRACING", "PYDANTIC_AI_NO_BANNER", "PYDANTIC_AI_NO_VERSION_CHECK"), "1"),
    **dict.fromkeys(
        ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"), "false"
    ),
    **dict.fromkeys(("LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"), "True"),
}

_lock = threading.Lock()
_plays = 0
_wanted: dict[str, str] | None = None
_displaced: dict[str, str | None] = {}


@asynccontextmanager
async def environment(configured: dict[str, str], masks: Masks, *, alone: bool) -> AsyncIterator[None]:
    has_folder = any("{tmp}" in value for value in configured.values())
    while not _join(configured, has_folder, alone or has_folder):
        await anyio.sleep(0.001)
    try:
        masks.learn({name: value for name, value in _displaced.items() if value})
        if has_folder:
            masks.replace(_folder(), "<tmp>")
        yield
    finally:
        _leave()


def _join(configured: dict[str, str], has_folder: bool, alone: bool) -> bool:
    global _plays, _wanted
    with _lock:
        if _plays and (alone or configured != _wanted):
            return False
        if not _plays:
            if has_folder:
                shutil.rmtree(_folder(), ignore_errors=True)
                os.mkdir(_folder())
            values = _DEFAULTS | {k: v.replace("{tmp}", _folder()) if has_folder else v for k, v in configured.items()}
            _displaced.update({name: os.environ.get(name) for name in values})
            os.environ.update(values)
        _plays, _wanted = _plays + 1, None if alone else configured
        return True


def _leave() -> None:
    global _plays
    with _lock:
        _plays -= 1
        while not _plays and _displaced:
            name, value = _displaced.popitem()
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@cache
def _folder() -> str:
    """The same path for every play, since a bot may read it just once, when it is imported."""
    parent = os.path.realpath(tempfile.mkdtemp(prefix="golden-"))
    atexit.register(shutil.rmtree, parent, ignore_errors=True)
    return os.path.join(parent, "tmp")
