"""Compares the conversation files with those of a git revision. It runs no bot."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from golden.compare.differences import Difference
from golden.compare.from_file import transcript_from_file
from golden.compare.outcome import Outcome
from golden.compare.revisions import revisions
from golden.compare.rules import has_rules
from golden.config import Config
from golden.config import read as read_config
from golden.conversation.prompts.folder import PromptFolder
from golden.conversation.reading import File, json_files, load, read
from golden.errors import GoldenError
from golden.problems import Fault
from golden.reports.text import relative


def changes_since(rev: str, config: Config) -> Iterator[Outcome]:
    """Yield an outcome for each file that has changed, or cannot be read."""
    top = Path(os.fsdecode(_git(Path.cwd(), "rev-parse", "--show-toplevel").rstrip(b"\n")))
    commit = _commit(top, rev)
    configs = [config, *_old_config(top, commit, config)]
    changed = _git(top, "diff", "--name-only", "--no-renames", "-z", commit, "--")
    untracked = _git(top, "ls-files", "--others", "--exclude-standard", "-z")
    touched = {top / os.fsdecode(name) for name in (changed + untracked).split(b"\0") if name}
    paths = {path for path in touched if any(each.covers(path) for each in configs)}
    if any(path.parent == _real(each.prompt_folder.path) for path in touched for each in configs):
        every_file = filter(None, map(_real, json_files(config)))  # Any of them may use the prompt that changed.
        paths |= {path for path in every_file if path.is_relative_to(top) and config.covers(path)}
    ids, folder = _blob_ids(top, commit), _real(configs[-1].prompt_folder.path)
    contents = _contents(top, {path: id for path, id in ids.items() if path in paths or path.parent == folder})
    old: dict[Path, File] = {}
    for path in sorted(paths & contents.keys()):
        with suppress(GoldenError):  # One that could not be read then is taken as new.
            old[path] = read(path, contents[path], PromptFolder(folder, contents))
    yield from (each for each in _outcomes(sorted(paths & (touched | old.keys())), old) if each.changes or each.error)


def _real(path: Path | None) -> Path | None:
    """Spell a path as git does, with no link among its folders."""
    return path and path.parent.resolve() / path.name


def _outcomes(paths: list[Path], old: dict[Path, File]) -> Iterator[Outcome]:
    removed = {path: old[path] for path in paths if path in old and not path.exists()}
    for path in filter(Path.exists, paths):
        try:
            if reason := (new := load(Path(relative(path)))).prompts_error:
                raise GoldenError(f"{reason}. Record it again: golden check --update", relative(path))
        except GoldenError as error:
            yield Outcome(Path(relative(path)), error=error)
            continue
        outcome = Outcome(path, file=new, transcript=transcript_from_file(new))
        if source := path if path in old else _renamed_from(new, removed):
            removed.pop(source, None)
            moved = [] if source == path else [Difference(None, "renamed", relative(source), relative(path))]
            outcome.earlier = transcript_from_file(old[source])
            outcome.changes = [*moved, *revisions(old[source], new, outcome.earlier, outcome.transcript)]
        else:
            outcome.changes = [Fault("file_added")]
        yield outcome
    for path, gone in removed.items():
        change = Fault("rules_removed" if has_rules(gone.conversation) else "file_removed")
        yield Outcome(path, file=gone, transcript=transcript_from_file(gone), changes=[change])


def _renamed_from(new: File, removed: dict[Path, File]) -> Path | None:
    """Find the removed file with most of the same user messages. git sees no rename until it is staged."""
    says = {repr(turn.say) for turn in new.conversation.turns}

    def likeness(path: Path) -> float:
        others = {repr(turn.say) for turn in removed[path].conversation.turns}
        return len(says & others) / len(says | others)

    return best if (best := max(removed, key=likeness, default=None)) and likeness(best) >= 0.5 else None


def _old_config(top: Path, commit: str, config: Config) -> Iterator[Config]:
    """Yield the configuration as it was then, so that files under its `paths` count too."""
    with suppress(GoldenError, ValueError):
        name = (config.root.resolve() / "pyproject.toml").relative_to(top).as_posix()
        if old := read_config(config.root, _git(top, "cat-file", "blob", f"{commit}:{name}")):
            yield old


def _commit(top: Path, rev: str) -> str:
    if commit := commit_named(rev):
        return commit
    if rev != "HEAD":
        raise GoldenError(f"git knows no revision {rev!r}. Check its name, and that it has been fetched.")
    return _git(top, "hash-object", "-t", "tree", "--stdin").decode().strip()  # No commit yet: the empty tree.


def commit_named(rev: str) -> str | None:
    with suppress(GoldenError):
        return _git(Path.cwd(), "rev-parse", "--verify", "--end-of-options", f"{rev}^{{commit}}").decode().strip()
    return None


def _blob_ids(top: Path, commit: str) -> dict[Path, bytes]:
    listing = (row.partition(b"\t") for row in _git(top, "ls-tree", "-r", "-z", commit).split(b"\0") if row)
    return {top / os.fsdecode(name): about.split()[2] for about, _, name in listing if name.lower().endswith(b".json")}


def _contents(top: Path, ids: dict[Path, bytes]) -> dict[Path, bytes]:
    batch = _git(top, "cat-file", "--batch", stdin=b"".join(id + b"\n" for id in ids.values()))
    found, position = {}, 0
    for path in ids:
        start = batch.index(b"\n", position) + 1
        position = start + int(batch[position:start].split()[2]) + 1
        found[path] = batch[start : position - 1]
    return found


def _git(folder: Path, *args: str, stdin: bytes = b"") -> bytes:
    try:
        return subprocess.run(["git", *args], cwd=folder, input=stdin, capture_output=True, check=True).stdout
    except FileNotFoundError:
        raise GoldenError("golden diff needs git. Install it.") from None
    except subprocess.CalledProcessError as error:
        said = error.stderr.decode(errors="replace").strip()
        raise GoldenError(f"golden diff reads git, which said: {said}") from None
