"""`golden check`."""

import json
import os
import sys
from contextlib import closing, redirect_stdout, suppress
from pathlib import Path

import click

from golden import patching
from golden.blocking import Runner
from golden.checking import examine
from golden.compare.masks import Masks
from golden.compare.outcome import Outcome
from golden.config import config_for, nearest
from golden.conversation.reading import find, load
from golden.errors import GoldenError
from golden.reports.tally import Tally
from golden.reports.text import relative


def run(paths: list[Path], *, update: bool, keyword: str | None, repeat: int, json_file: str | None) -> int:
    if json_file not in (None, "-"):
        _protect(Path(json_file))
    tally = Tally(detailed=json_file is not None)
    files = _select(paths or _configured_paths(), keyword, tally)

    async def check_all() -> None:
        for file in files:
            tally.add(await examine(file, update=update, repeat=repeat, by_command=True))

    # What the bot prints must not end up in the report.
    with closing(Runner()) as runner, redirect_stdout(sys.stderr), patching.installed():
        runner.run(check_all())
    click.echo("\n".join(tally.lines()), err=json_file == "-")
    if json_file is not None:
        try:
            with click.open_file(json_file, "w", encoding="utf-8") as stream:
                stream.write(json.dumps(tally.as_json(), indent=2) + "\n")
        except OSError as error:
            raise GoldenError(f"{json_file}: cannot be written ({error.strerror}). Choose another place.") from None
    return 2 if tally.errors else 1 if tally.problems else 0


def _configured_paths() -> list[Path]:
    if (config := nearest(Path.cwd())) is None:
        raise GoldenError("no pyproject.toml here or above has [tool.golden]. Run `golden init module:Class.method`.")
    return [Path(relative(path)) for path in config.paths]


def _select(paths: list[Path], keyword: str | None, tally: Tally) -> list[Path]:
    files: dict[str, Path] = {}
    for path in paths:
        try:
            files.update({os.path.abspath(file): file for file in find(path)})
        except GoldenError as error:
            tally.add(Outcome(path, Masks({}), error=str(error)))
    chosen = [file for file in files.values() if keyword is None or _matches(file, keyword.casefold())]
    if not chosen and not tally.errors:
        reason = f"no conversation's path or name has {keyword!r}" if files else "`paths` in [tool.golden] is empty"
        raise GoldenError(f"nothing to check: {reason}.")
    return chosen


def _matches(file: Path, keyword: str) -> bool:
    if keyword in relative(file).casefold():
        return True
    with suppress(GoldenError):
        return keyword in load(file).conversation.name.casefold()
    return True  # Its name cannot be read, so it may be the one that was meant.


def _protect(target: Path) -> None:
    """`golden check --json hours.json` is an easy slip, and must not cost the file."""
    if not target.exists() or not target.stat().st_size or not (target.is_file() or target.is_dir()):
        if not config_for(target).covers(target):
            return
    else:
        with suppress(OSError, ValueError, TypeError, RecursionError):
            if "pass_rate" in json.loads(target.read_bytes()):
                return
    raise GoldenError(f"{target}: --json writes its report here, but this is not a report. Name another file.")
