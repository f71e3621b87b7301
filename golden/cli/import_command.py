"""`golden import`."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from golden.bots.frameworks import OUTPUT_TOOLS
from golden.config import Config, config_for
from golden.conversation.writing import draft, save
from golden.errors import GoldenError
from golden.frames import is_test
from golden.logs.files import chats
from golden.logs.personal import personal_details
from golden.logs.turns import Project, conversation
from golden.masking.masks import Masks
from golden.reports.shortening import count, first
from golden.reports.text import relative, safe

_MOST_SHOWN = 20
_LONGEST_ERROR = 300  # An error is cut after its secrets are hidden, since half of one would not be recognised.


def run(log: Path, *, out: Path, bot: str | None) -> int:
    config = config_for(out / "new.json")
    project = _project(config)
    stem = re.sub(r"\W+", "-", log.stem).strip("-_") or "chat"  # Nothing inside the log has a say in a path.
    written, refused, unwatched, remarks = 0, list[str](), dict[str, None](), dict[str, list[str]]()
    for number, chat in enumerate(chats(log), 1):
        path = out / f"{stem}-{number:03}.json"
        try:
            if chat.error:
                raise ValueError(chat.error)
            if os.path.lexists(path):
                raise ValueError(f"{path} is there already, and was left as it is.")
            imported = conversation(chat.messages, project)
            keys = {"name": f"{log.name}, {chat.place}"} | ({} if bot is None else {"bot": bot})
            save(draft(path, keys | imported.data))
        except (ValueError, GoldenError) as error:
            refused.append(f"{log}, {chat.place}: {project.hide(str(error))[:_LONGEST_ERROR]}")
            continue
        written, unwatched = written + 1, unwatched | dict.fromkeys(imported.unwatched)
        found = [f"Left out, since no step or turn can hold it: {kind}" for kind in imported.left_out]
        found += [f"Note that {remark}" for remark in dict.fromkeys(chat.remarks)]
        found += [f"Read before you commit, since there are {kind}" for kind in personal_details(imported.data)]
        for remark in found:
            remarks.setdefault(remark, []).append(relative(path))
    for message in first(_MOST_SHOWN, refused, "And {} more."):
        click.echo(safe(message), err=True)
    if not written and not refused:
        raise GoldenError(f"{log}: there is no chat in it.")
    left_out = f", and left out {len(refused):,}" if refused else ""
    click.echo(safe(f"Imported {count(written, 'conversation')} into {out}{left_out}."))
    for remark, names in remarks.items():
        click.echo(safe(f"{remark}, in {count(len(names), 'file')}: {', '.join(first(3, names))}"))
    for line in _how_to_watch(list(unwatched), config):
        click.echo(safe(line))
    if written:
        where = "" if config.covers(out / "new.json") else f" {shlex.quote(relative(out))}"
        click.echo(safe(f"Next, record what the bot does with them: golden check --update{where}"))
    return 2 if refused else 0


def _project(config: Config) -> Project:
    """A model may know a tool by its function's name rather than by the configuration's."""
    tools, masks = config.settings.tools, Masks.of_environment(config)
    watched = {re.split(r"[:.]", code)[-1]: name for name, code in tools.items()} | {name: name for name in tools}
    return Project(watched, config.settings.steps, masks.hide_secrets, OUTPUT_TOOLS)


def _how_to_watch(tools: list[str], config: Config) -> Iterator[str]:
    if not tools:
        return
    yield "The log has results of tools that are not watched, so those will really run."
    yield "To keep the results as stubs, add this to pyproject.toml, delete these files, and import again:\n"
    yield "    # under [tool.golden.tools]" if config.settings.tools else "    [tool.golden.tools]"
    homes = dict(_functions(config.root, tools))
    for name in tools:
        key = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name)
        code = json.dumps(f"{homes.get(name, 'MODULE')}:{name}")
        yield f"    {key} = {code}" if name in homes else f"    {key} = {code}  # Name its function."
    yield ""


def _functions(root: Path, names: list[str]) -> Iterator[tuple[str, str]]:
    """Find the module of the project that defines a function of each name."""
    pattern = re.compile(rf"^(?:async )?def ({'|'.join(map(re.escape, names))})\(", re.MULTILINE)
    for folder, folders, files in root.walk():
        folders[:] = sorted(
            name
            for name in folders
            if name.isidentifier() and not (folder / name / "pyvenv.cfg").exists() and name != "node_modules"
        )
        for path in (folder / name for name in sorted(files) if name.endswith(".py")):
            parts = path.relative_to(root).with_suffix("").parts
            module = ".".join(parts).removeprefix("src.").removesuffix(".__init__")
            with suppress(OSError):
                found = [] if is_test(str(path), root) else pattern.findall(path.read_text(errors="replace"))
                yield from ((name, module) for name in found)
