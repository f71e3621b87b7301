"""What pytest loads. It is installed as the top-level module `golden_pytest_entry`.

"golden" is a common name for a folder of test data or a helper module. pytest loads plugins in every project, and must
not take that name from one that has its own.
"""

import os
import sys
from importlib.util import find_spec


def _is_ours() -> bool:
    spec = find_spec("golden")
    folders = (spec and spec.submodule_search_locations) or ()
    return any(os.path.isfile(os.path.join(folder, "pytest_plugin", "run_hooks.py")) for folder in folders)


if _is_ours():
    _was_imported = "golden" in sys.modules
    from golden.pytest_plugin import *

    if not _was_imported:
        del sys.modules["golden"]  # Whoever imports that name next finds whichever is first on the path by then.
