"""Finds a module that read a variable of `env` before golden could set it.

A test that imports the bot does so in the real environment. A play could then record what the real database holds,
or change one on an allowed host. Only the pytest plugin starts early enough to see such reads.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from golden.config import Config
from golden.errors import GoldenError
from golden.frames import callers, is_library, is_test, module_of
from golden.patching import Replacement
from golden.state import active_clock, process

_CREDENTIAL = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.I)
"""Reading a real credential early does no harm, since the guard keeps it off the network and masks hide it."""
_ONLY_PASSING = {"dotenv", "urllib"}  # They go through every variable, and keep none.


@contextmanager
def watching(config: Config) -> Iterator[None]:
    """Note the early reads of a whole run of tests. This is no ordinary patch, since those come and go with plays."""
    env = config.settings.env
    chosen = set(env.items())  # The values that may be read: these, and those that a test sets.
    environ: Any = type(os.environ)
    real = {method: getattr(environ, method) for method in ("__getitem__", "__iter__", "__setitem__")}

    def note(name: str) -> None:
        if name not in process.imports.early_reads and (line := _importing_line(sys._getframe(2))):
            value = None
            with suppress(KeyError):
                value = real["__getitem__"](os.environ, name)
            if (name, value) not in chosen:
                process.imports.early_reads[name] = line

    def get(self: Any, name: Any) -> Any:
        if name in env and not _settings_fields(sys._getframe(1)):
            note(name)
        return real["__getitem__"](self, name)

    def iterate(self: Any) -> Any:
        for field in _settings_fields(sys._getframe(1)):
            for name in env:
                if field.lower() in name.lower():  # It may have a prefix.
                    note(name)
        return real["__iter__"](self)

    def put(self: Any, name: Any, value: Any) -> None:
        if name in env and value != config.dotenv().get(name):
            files = (frame.f_code.co_filename for frame in callers(sys._getframe(1)))
            if is_test(next((file for file in files if not is_library(file)), ""), None):
                chosen.add((name, value))
        real["__setitem__"](self, name, value)

    replacements = [Replacement(environ, *each) for each in zip(real, (get, iterate, put), strict=True)]
    try:
        yield
    finally:
        for replacement in replacements:
            replacement.undo()


def check(config: Config) -> None:
    """Raise GoldenError if the bot may hold a real value in place of the configured one."""
    env = {name: value for name, value in config.settings.env.items() if not _CREDENTIAL.search(name)}
    reads = process.imports.early_reads
    if name := next((name for name in env if name in reads), None):
        raise GoldenError(
            f"{reads[name]} read {name} when a test imported it, before golden could set it, so the bot may use the "
            f"real one. Read it as the bot is built, or give {name} a test value at the top of conftest.py."
        )


def _importing_line(frame: FrameType) -> str | None:
    """Return the line at the top level of a project's module that reads the variable, unless this is in a play."""
    for each in callers(frame):
        if active_clock() or module_of(each).partition(".")[0] in _ONLY_PASSING:
            break
        if each.f_code.co_name == "<module>":
            file = each.f_code.co_filename
            is_the_projects = not (is_library(file) or is_test(file, None) or module_of(each) == "__main__")
            return f"{file}:{each.f_lineno}" if is_the_projects else None
    return None


def _settings_fields(frame: FrameType) -> list[str]:
    """Return the fields and aliases that pydantic-settings is reading, if it is the caller. It copies them all."""
    for each in callers(frame):
        if module_of(each).startswith("pydantic_settings") and (kind := each.f_locals.get("settings_cls")):
            aliases = " ".join(repr(field.validation_alias or "") for field in kind.model_fields.values())
            return [*kind.model_fields, *re.findall(r"'(\w+)'", aliases)]
    return []
