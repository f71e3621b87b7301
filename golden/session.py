"""What the pytest plugin and `check` tell each other. The plugin loads this in every project, so it is kept light."""

import time
from typing import Any

STARTED = time.time() - 0.05  # Files are stamped by a coarser clock, which lags.


class Session:
    def __init__(self) -> None:
        self.update = False
        self.in_test = False
        self.notices: list[Any] = []
        """The `Notice` of each failing report in the present test."""
        self.changes: list[Any] = []
        """An `Entry` for each thing that an update wrote."""
        self.problems: list[Any] = []
        """An `Entry` for each problem in the present test."""
        self.partial: list[str] = []
        """The files that were compared only in part."""


session = Session()
