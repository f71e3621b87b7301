"""The paths that differ from machine to machine, and so are recorded as placeholders."""

import os
import sys
import sysconfig
import tempfile
from functools import lru_cache
from pathlib import Path

RANDOM = "*"  # At the end of a path, it stands for the eight characters that `tempfile` chooses.


@lru_cache(maxsize=8)
def machine_paths(root: Path) -> dict[str, str]:
    paths = {sysconfig.get_path("stdlib"): "<stdlib>", sysconfig.get_path("purelib"): "<site-packages>"}
    paths |= {sysconfig.get_path("scripts"): "<scripts>"} if sys.prefix != sys.base_prefix else {}
    paths |= {sys.executable: "<python>", os.path.abspath(root): "<project>", os.path.realpath(root): "<project>"}
    paths[os.path.join(tempfile.gettempdir(), f"tmp{RANDOM}")] = "<temporary>"
    return {path: placeholder for path, placeholder in paths.items() if os.path.dirname(path) != path}
