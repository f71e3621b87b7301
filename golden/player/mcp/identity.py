"""Says which MCP server a transport is for, and which version of the project's code that server runs."""

import os
import re
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from golden.frames import is_project_code
from golden.masking.masks import Masks
from golden.masking.paths import machine_paths
from golden.network.allowed_hosts import is_chosen_by_system
from golden.player.commands import chosen_variables
from golden.values import digest

if TYPE_CHECKING:
    from golden.player.play import Play

_CODE = (".py", ".js", ".mjs", ".cjs", ".ts")
_MODULE_PLACES = ("{}.py", "{}/__main__.py", "src/{}.py", "src/{}/__main__.py")  # What `python -m` may run.


def describe(play: Play, target: Any) -> str:
    """Name a server by its URL, or by its command and variables, in words that are the same on every machine."""
    if isinstance(target, str):
        url = urlsplit(target)
        is_chosen = url.port and is_chosen_by_system(url.hostname or "", url.port)
        text = target.replace(f":{url.port}", ":<port>", 1) if is_chosen else target
    else:
        program = re.sub(r"(?<=^python)[\d.]*(\.exe)?$", "", os.path.basename(target.command))
        variables = [f"{name}={value}" for name, value in chosen_variables(target.env or {}).items()]
        text = " ".join([*variables, program, *target.args, *([f"(in {target.cwd})"] if target.cwd else [])])
    masks = Masks.of_environment(play.config)
    masks.replace_paths(machine_paths(play.config.root) | {play.project.scratch.tmp(): "<tmp>"}, unless_in="")
    return str(masks.hide(text))


def source_digest(play: Play, target: Any) -> str:
    """Return a digest of the project's code that a server's command names, or "" if there is none to be found."""
    words = [] if isinstance(target, str) else [target.command, *target.args]
    names = [name.replace(".", "/") for flag, name in pairwise(words) if flag == "-m"]
    modules = [place.format(name) for name in names for place in _MODULE_PLACES]
    paths = [os.path.abspath(os.path.join(target.cwd or ".", word)) for word in words + modules if word.endswith(_CODE)]
    own = [path for path in paths if is_project_code(path, play.config.root) and os.path.isfile(path)]
    return digest("".join(Path(path).read_text("utf-8-sig", "replace") for path in own))[:16] if own else ""
