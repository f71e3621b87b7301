"""`{tmp}`: a folder that each play finds as the bot's import left it, which is usually empty."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

from golden.state import process


@cache
def folder() -> str:
    """Return the folder's path. It is the same for every play, since a bot may read it just once."""
    path = os.path.realpath(tempfile.mkdtemp(prefix="golden-"))
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path


def keep(project: Path) -> None:
    """Remember what the import put into the folder, since a bot that creates its tables then does so only once."""
    paths = sorted(Path(folder()).rglob("*"))
    process.imports.scratch_files[project] = {path: None if path.is_dir() else path.read_bytes() for path in paths}


def reset(project: Path) -> None:
    kept = process.imports.scratch_files.get(project, {})
    for path in sorted(Path(folder()).rglob("*"), reverse=True):
        if path in kept:
            continue
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
        else:
            path.unlink()
    for path, content in kept.items():
        if content is None:
            path.mkdir(exist_ok=True)
        else:
            path.write_bytes(content)  # In place, for the sake of a connection that the import opened.
