"""Finds the project's code that an MCP server runs, without running any: the file in its command, and its imports."""

import ast
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

from golden.frames import is_project_code

_SCRIPT = re.compile(r"(.+\.(?:py|[mc]?js|ts))(?::\w+)?")  # `fastmcp run` and `mcp run` take FILE:OBJECT.


def files_of(command: Sequence[str], cwd: str | Path, root: Path, pythonpath: str) -> dict[str, str]:
    """Return each file's text by its path, in order. There are none if the command names no file of the project's.

    A server may change its own `sys.path`, so a module is looked for in more folders than Python would try. A file too
    many costs only a start of the server when it is edited.
    """
    folders = {
        os.path.abspath(os.path.join(cwd, each)) for each in ("", "src", str(root), *pythonpath.split(os.pathsep))
    }
    folders |= {each.path for each in os.scandir(root) if each.is_dir() and each.name.isidentifier()}
    scripts = [os.path.abspath(os.path.join(cwd, found[1])) for found in map(_SCRIPT.fullmatch, command) if found]
    modules = [name for flag, name in pairwise(command) if flag == "-m"]
    places = (os.path.join(folder, *name.split(".")) for name in modules for folder in folders)
    mains = [place + end for place in places for end in (".py", f"{os.sep}__main__.py")]
    waiting = [path for path in scripts + mains if os.path.isfile(path) and is_project_code(path, root)]
    if not waiting:
        return {}
    folders |= {str(each) for script in scripts for each in Path(script).parents if each.is_relative_to(root)}
    names_in, files = cache(_names_in), dict[str, str]()
    waiting += (path for name in modules for folder in folders for path in _imported(name, folder, names_in))
    while waiting:
        if (path := waiting.pop()) not in files and is_project_code(path, root):
            files[path] = Path(path).read_text("utf-8-sig", "replace")
            for level, name in _imports(files[path]):
                for folder in [os.path.normpath(path + "/.." * level)] if level else folders:
                    waiting += _imported(name, folder, names_in)
    return dict(sorted(files.items()))


def _names_in(folder: str) -> set[str]:
    with suppress(OSError):
        return set(os.listdir(folder))
    return set()


def _imported(name: str, folder: str, names_in: Callable[[str], set[str]]) -> Iterator[str]:
    """Yield the files that importing a dotted name from a folder would run.

    Like Python, it reads the folders' listings. To ask whether a path exists would ignore case on macOS.
    """
    for part in name.split("."):
        if f"{part}.py" in names_in(folder):
            yield f"{folder}{os.sep}{part}.py"
        if part not in names_in(folder):
            return
        folder += os.sep + part
        if "__init__.py" in names_in(folder):
            yield f"{folder}{os.sep}__init__.py"


@lru_cache(maxsize=1024)
def _imports(source: str) -> set[tuple[int, str]]:
    """Return each dotted name that the source imports, after the number of dots in front of it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # It is in another language, or the server will say so itself.
        return set()
    plain = {(0, each.name) for node in nodes if isinstance(node, ast.Import) for each in node.names}
    return plain | {
        (node.level, f"{node.module}.{each.name}" if node.module else each.name)
        for node in nodes
        if isinstance(node, ast.ImportFrom)
        for each in node.names
    }
