"""Ends an update: moves what the conversations have in common into the shared prompts, and deletes unused ones.

A play writes only its own file, so plays can run in any order and in any process. This then runs once, with no bot.

What must stay true:

- No conversation's prompts change once they are decoded.
- Only the files that were updated are rewritten. A shared prompt that any other file uses stays as it is.
- A shared prompt is deleted only if every JSON file under `paths` was read, and none uses it.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from golden.config import Config, config_for
from golden.conversation import prompts
from golden.conversation.json_text import parse_file
from golden.conversation.layout import render_prompt
from golden.conversation.prompts.folder import NO_FOLDER, PromptFolder
from golden.conversation.prompts.identity import is_same
from golden.conversation.prompts.sharing import Shared, Use, share
from golden.conversation.reading import File, json_files, read
from golden.conversation.types import FORMAT
from golden.conversation.writing import in_style_of, replace_file, save, with_edit
from golden.errors import GoldenError
from golden.values import strings


@dataclass
class Tidied:
    written: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)
    waiting: list[Path] = field(default_factory=list)
    """Files that were not updated, and so keep a change that all the updated ones have out of a shared prompt."""


def tidy(updated: Iterable[Path]) -> Tidied:
    """Tidy each project's shared prompts. `updated` has the files that were recorded, or found to be as recorded."""
    tidied, by_project = Tidied(), dict[Path, list[Path]]()
    for path in filter(Path.exists, updated):
        by_project.setdefault(config_for(path).root, []).append(path)
    for paths in by_project.values():
        _tidy_project(config_for(paths[0]), set(map(os.path.realpath, paths)), tidied)
    return tidied


def _tidy_project(config: Config, chosen: set[str], tidied: Tidied) -> None:
    folder = config.prompt_folder
    if folder.path is None:
        return
    files, others, is_all_read = _read_suite(config, chosen)
    if not files:
        return
    links = [prompts.links_of(file.conversation.prompts or {}) for file in files]
    named = {*folder.names(), *others, *(name for each in links for name in each.values())}
    shared = {name: Shared(name, None, name in others) for name in sorted(named)}
    before: dict[str, bytes | None] = {}
    for name, each in shared.items():
        with suppress(ValueError):
            before[name] = folder.content(name)
            each.prompt = folder.find(name)
    was = {name: each.prompt for name, each in shared.items()}
    uses = [
        {
            name: Use(n, each, shared[link[name]] if link.get(name) in before else None)
            for name, each in file.prompts.items()
        }
        for n, (file, link) in enumerate(zip(files, links, strict=True))
    ]
    every_use = [use for each in uses for use in each.values()]
    share(every_use, list(shared.values()), named)
    used = {use.shared.name: use.shared for use in every_use if use.shared}
    for name, each in used.items():
        if each.prompt is not None and not is_same(each.prompt, was.get(name)):
            content = in_style_of(before.get(name), render_prompt({"format": FORMAT} | each.prompt))
            replace_file(folder.file(name), content, before.get(name))
            tidied.written.append(folder.file(name))
        elif each.is_fixed and _is_held_back(each, every_use):
            tidied.waiting += [path for path in others[name] if path not in tidied.waiting]
    for file, own in zip(files, uses, strict=True):
        _store(file, {name: use.shared.name for name, use in own.items() if use.shared}, folder)
    for name in sorted(shared.keys() - used.keys() - others.keys()) if is_all_read else ():
        if was[name] is not None:  # Whatever else is in the folder may be the user's own.
            _remove(folder.file(name))
            tidied.removed.append(folder.file(name))


def _read_suite(config: Config, chosen: set[str]) -> tuple[list[File], dict[str, list[Path]], bool]:
    """Return the files that may be rewritten, the others that use each shared prompt, and whether all were read."""
    folder, files, is_all_read = config.prompt_folder, [], True
    others: dict[str, list[Path]] = {}
    for path in json_files(config):
        content = None
        with suppress(OSError, GoldenError):
            content = path.read_bytes()
            if os.path.realpath(path) in chosen:
                file = read(path, content, folder)
                if file.conversation.format == FORMAT and not file.prompts_error:
                    if config.covers(path):
                        files.append(file)
                    else:
                        _store(file, {}, NO_FOLDER)
                    continue
        try:
            names = set(_names_in(parse_file(content or b"")))
        except ValueError:
            text = None if content is None else content.replace(b"\0", b"")
            names, is_all_read = {name for name in folder.names() if text is None or name.encode() in text}, False
        for name in sorted(names):
            others.setdefault(name, []).append(path)
    return files, others, is_all_read


def _names_in(data: object) -> Iterator[str]:
    match data:
        case {"prompts": dict(stored)}:
            yield from strings([each.get("shared") for each in stored.values() if isinstance(each, dict)])


def _is_held_back(shared: Shared, uses: list[Use]) -> bool:
    """Whether the shared prompt would have changed, if it had not been fixed."""
    free = Shared(shared.name, shared.prompt)
    own = [Use(use.file, use.prompt, free) for use in uses if use.shared is shared]
    if len({use.file for use in own}) < 2:
        return False
    share(own, [free], ())
    return free.prompt is not shared.prompt


def _store(file: File, links: dict[str, str], folder: PromptFolder) -> None:
    stored = prompts.encode(file.prompts, links, folder.find)
    if not is_same(stored, file.conversation.prompts or {}):
        save(with_edit(file, lambda data: data.update(prompts=stored))[0])


def _remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise GoldenError(f"is not used, but cannot be removed ({error.strerror}). Delete it.", path) from None
    with suppress(OSError):
        path.parent.rmdir()  # Only if that was the last.
