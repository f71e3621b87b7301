"""Chooses the files that a command works on."""

import os
from contextlib import suppress
from pathlib import Path

from golden.compare.outcome import Outcome
from golden.config import Config, config_for, nearest
from golden.conversation.reading import find, load
from golden.errors import GoldenError
from golden.reports.tally import Tally
from golden.reports.text import relative
from golden.runner.workers import default_count


def project() -> Config:
    if (config := nearest(Path.cwd())) is None:
        raise GoldenError("no pyproject.toml here or above has [tool.golden]. Run `golden init module:Class.method`.")
    return config


def select(paths: tuple[Path, ...], keyword: str | None, tally: Tally) -> list[Path]:
    """Return the chosen files. A bad path goes into the tally, and it is an error to choose nothing."""
    files: dict[str, Path] = {}
    for path in paths or [Path(relative(path)) for path in project().paths]:
        try:
            files.update({os.path.abspath(file): file for file in find(path)})
        except GoldenError as error:
            tally.add(Outcome(path, error=error))
    chosen = [file for file in files.values() if keyword is None or _matches(file, keyword.casefold())]
    if not chosen and not tally.errors:
        reason = f"no conversation's path or name has {keyword!r}" if files else "`paths` in [tool.golden] is empty"
        raise GoldenError(f"nothing to check: {reason}.")
    return chosen


def process_count(jobs: int | None, files: list[Path], plays_of_each: int = 1) -> int:
    """Return how many processes are to play the files: as many as were asked for, or else as many as pay."""
    if jobs:
        return jobs
    try:
        settings = [config_for(file).settings for file in {file.parent: file for file in files}.values()]
    except GoldenError:  # Each file reports it.
        return 1
    return default_count(len(files) * plays_of_each, settings)


def _matches(file: Path, keyword: str) -> bool:
    if keyword in relative(file).casefold():
        return True
    with suppress(GoldenError):
        return keyword in load(file).conversation.name.casefold()
    return True  # Its name cannot be read, so it may be the one that was meant.
