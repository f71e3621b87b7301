"""Says which MCP server a transport is for, and which version of the project's code that server runs."""

import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from golden.masking.masks import Masks
from golden.masking.paths import machine_paths
from golden.network.allowed_hosts import is_chosen_by_system
from golden.player.commands import chosen_variables
from golden.player.mcp import server_code
from golden.values import digest

if TYPE_CHECKING:
    from golden.player.play import Play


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
    """Return a digest of the project's code that a server runs, or "" if there is none to be found."""
    if isinstance(target, str):
        return ""
    pythonpath = (target.env or {}).get("PYTHONPATH", "")
    files = server_code.files_of([target.command, *target.args], target.cwd or ".", play.config.root, pythonpath)
    return digest("".join(files.values()))[:16] if files else ""
