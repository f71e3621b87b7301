"""Imports the code that a project names."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from golden import tracebacks
from golden.config import is_code_name
from golden.errors import GoldenError
from golden.frames import is_library
from golden.isolation.file_times import real_time
from golden.state import process
from golden.values import suggestion


def is_imported(name: str, root: Path) -> bool:
    module = name.partition(":")[0]
    return root == process.imports.root and module in process.imports.verified and module in sys.modules


def resolve(name: str, root: Path) -> list[Any]:
    """Import `module:a.b`, and return the module, `a` and `b`."""
    if not is_code_name(name):
        raise GoldenError(
            f"{name!r} does not name any code. Write it like 'shop.bot:Bot.say', or 'chat.py' for a program."
        )
    module, _, path = name.partition(":")
    found = [sys.modules[module] if is_imported(name, root) else _import(module, root)]
    for attribute in path.split("."):
        if not hasattr(found[-1], attribute):
            known = [each for each in dir(found[-1]) if not each.startswith("__" if attribute[:1] == "_" else "_")]
            raise GoldenError(f"{name!r} names {attribute!r}, which is not there. {suggestion(attribute, known)}")
        found.append(getattr(found[-1], attribute))
    return found


@contextmanager
def forgetting_modules(root: Path) -> Iterator[None]:
    """Forget the project's modules that are imported meanwhile, so that a program starts as in a new process."""
    folders, before = _put_first(root), set(sys.modules)
    try:
        yield
    finally:
        _note_imported(added := set(sys.modules) - before, root, folders)
        for name in added:
            origin = getattr(sys.modules.get(name), "__file__", None) or ""
            if process.imports.modules.pop(name, None) or (origin.startswith(str(root)) and not is_library(origin)):
                sys.modules.pop(name, None)


def _import(name: str, root: Path) -> ModuleType:
    folders = _put_first(root)
    top = name.partition(".")[0]
    ours, loaded = PathFinder.find_spec(top, folders), getattr(sys.modules.get(top), "__file__", None)
    if ours and ours.origin and loaded and not (os.path.exists(loaded) and os.path.samefile(ours.origin, loaded)):
        raise GoldenError(f"{top!r} is already imported from {loaded}, and hides {ours.origin}. Rename one of them.")
    before = set(sys.modules)
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise GoldenError(f"there is no module {name!r} in {root} or its src/. Correct the name.") from None
        detail = tracebacks.as_text(tracebacks.of_error(error))
        raise GoldenError(f"importing {name!r} failed. Mend it, and check again.\n{detail}") from None
    finally:
        _note_imported(set(sys.modules) - before, root, folders)
    process.imports.verified.add(name)
    return module


def _put_first(root: Path) -> list[str]:
    """Put a project first on the path, and forget another project's modules that have the same names as its own."""
    folders = [str(folder) for folder in (root, root / "src") if folder.is_dir()]
    sys.path[:] = folders + [entry for entry in sys.path if entry not in folders]
    importlib.invalidate_caches()
    if root != process.imports.root:
        process.imports.root = root
        process.imports.verified.clear()
        for name, project in list(process.imports.modules.items()):
            if project != root and PathFinder.find_spec(name.partition(".")[0], folders):
                del process.imports.modules[name]
                if str(getattr(sys.modules.get(name), "__file__", None) or project).startswith(str(project)):
                    sys.modules.pop(name, None)
    return folders


def _note_imported(names: set[str], root: Path, folders: list[str]) -> None:
    """Note which of these newly imported modules are the project's, and drop their bytecode if it may be stale."""
    own = {top for top in {name.partition(".")[0] for name in names} if PathFinder.find_spec(top, folders)}
    for name in names:
        spec = getattr(sys.modules.get(name), "__spec__", None) if name.partition(".")[0] in own else None
        if spec is None:
            continue
        process.imports.modules[name] = root
        # Python trusts its compiled copy while the source keeps its size and its second. A tool that edits one word and
        # checks again within that second would be testing the old bot.
        with suppress(OSError):
            if spec.cached and real_time() - os.path.getmtime(spec.origin) < 2:
                os.unlink(spec.cached)
