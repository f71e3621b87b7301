"""The environment variables and working directory of a play.

A process has one environment, so plays that overlap must want the same one; any other waits its turn.
"""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import anyio

from golden.bots.frameworks import LIBRARIES
from golden.config import Config
from golden.frames import callers, module_of
from golden.isolation import cloud_credentials  # noqa: F401  (it registers patches)
from golden.isolation.scratch import Scratch
from golden.masking.masks import Masks
from golden.patching import Function, patch
from golden.state import active_clock, process

DUMMY_KEYS = {name: f"golden-dummy-{name.lower()}" for each in LIBRARIES for name in each.keys}
_OFFLINE = DUMMY_KEYS | {name: value for each in LIBRARIES for name, value in each.offline.items()}
_OFFLINE |= {"NO_PROXY": "*", "no_proxy": "*"}  # A proxy on loopback would carry a request past the socket guard.
_OPTIONAL_KEYS = {name: f"golden-dummy-{name.lower()}" for each in LIBRARIES for name in each.optional_keys}
_QUIET = {name: value for each in LIBRARIES for name, value in each.quiet.items()}
_TERMINAL = {"COLUMNS": "80", "LINES": "24", "TERM": "dumb", "FORCE_COLOR": "", "NO_COLOR": "1"}


@asynccontextmanager
async def environment(
    config: Config, masks: Masks, scratch: Scratch, *, alone: bool, terminal: bool, live: bool
) -> AsyncIterator[None]:
    """Set a play's variables, and teach the masks the real secrets. With `alone`, no other play may overlap it."""
    configured = config.settings.env
    if has_folder := any("{tmp}" in value for value in configured.values()):
        configured = {name: value.replace("{tmp}", scratch.tmp()) for name, value in configured.items()}
        masks.replace(scratch.tmp(), "<tmp>")
    if live:  # A made-up key for replays must not hide the real one.
        real = os.environ.keys() | config.dotenv().keys()
        configured = {k: v for k, v in configured.items() if not (k.upper().endswith(("KEY", "KEY_ID")) and k in real)}
    values = _QUIET | ({} if live else _offline(config)) | (_TERMINAL if terminal else {}) | configured
    async with _entered(values, alone=alone or terminal or has_folder):
        masks.learn({name: value for name, value in process.environment.displaced.items() if value})
        masks.learn_files(config)
        yield


def _offline(config: Config) -> dict[str, str]:
    """Return the variables of a replay. Some depend on what is really set, which an overlapping play may be hiding."""
    with process.lock:
        displaced, dotenv = dict(process.environment.displaced), config.dotenv()

        def is_set(name: str) -> bool:
            return bool(displaced[name] if name in displaced else os.environ.get(name)) or name in dotenv

        values = _OFFLINE | {name: dummy for name, dummy in _OPTIONAL_KEYS.items() if is_set(name)}
        for group in (each.defaults for each in LIBRARIES):
            if not any(is_set(name) or name in config.settings.env for name in group):
                values |= group
        return values


def real_keys() -> AbstractAsyncContextManager[None]:
    """Wait until no replay has its dummy keys in place, and keep it so."""
    return _entered(_QUIET, alone=False)


@asynccontextmanager
async def _entered(values: dict[str, str], alone: bool) -> AsyncIterator[None]:
    while not _join(values, alone):
        await anyio.sleep(0.001)
    try:
        yield
    finally:
        _leave()


def _join(values: dict[str, str], alone: bool) -> bool:
    shared = process.environment
    with process.lock:
        if shared.users and (alone or values != shared.wanted):
            return False
        if not shared.users:
            shared.folder = os.getcwd()
            for name, value in values.items():
                shared.displaced[name] = os.environ.get(name)
                os.environ[name] = value
        shared.users, shared.wanted = shared.users + 1, None if alone else values
        return True


def _leave() -> None:
    shared = process.environment
    with process.lock:
        shared.users -= 1
        if shared.users:
            return
        with suppress(FileNotFoundError):
            os.chdir(shared.folder)  # The bot may have left it, and the files' paths start there.
        earlier, shared.overwritten, shared.displaced = shared.overwritten | shared.displaced, {}, {}
        for name, value in earlier.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@patch("os:_Environ.__setitem__")
def _set_variable(set_variable: Function, environ: Any, name: Any, value: Any) -> None:
    """Ignore a bot's write to a variable that golden set, or `load_dotenv(override=True)` would undo it.

    Any other write is undone after the play, unless an import makes it, which happens only once.
    """
    if not (name in process.environment.displaced and active_clock()):
        process.environment.changes += 1
        if active_clock() and not any(module_of(frame) == "importlib._bootstrap" for frame in callers(sys._getframe())):
            process.environment.overwritten.setdefault(name, environ.get(name))
        set_variable(environ, name, value)
