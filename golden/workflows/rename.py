"""Renames a tool or one of its arguments in what people write: scripts, stubs, rules and the configuration."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import tomlkit

from golden.config import Config
from golden.conversation.prompts.renames import Rename, named_tools
from golden.conversation.reading import File, json_files, load
from golden.conversation.types import MCP, listed
from golden.conversation.writing import in_style_of, replace_file, save, with_edit
from golden.errors import GoldenError
from golden.values import Json, Object, at, suggestion


def rename(config: Config, old: str, new: str) -> list[Path]:
    """Return the files that were written. Every one is read and edited before any is."""
    files, path = list(_conversations(config)), config.root / "pyproject.toml"
    content = path.read_bytes()
    document = tomlkit.parse(content.decode("utf-8-sig").replace("\r\n", "\n"))
    known = {*config.settings.tools, *(call.tool for step in config.settings.steps for call in step.calls(None))}
    names_by_file = [with_edit(file, _tool_names)[1] for file in files]
    known = known.union(*names_by_file)
    tool, _, argument = old.rpartition(".")
    if old not in known and tool not in known:
        raise GoldenError(
            f"no script, stub or rule names the tool {tool or old!r}. {suggestion(tool or old, sorted(known))}"
        )
    wanted = Rename(old, None, new) if old in known else Rename(tool, argument, new.removeprefix(f"{tool}."))
    if not wanted.new or wanted.new == wanted.old or " " in wanted.new:
        raise GoldenError(f"{new!r} is not a new name. Give one word that differs from the old.")
    for file, names in zip(files, names_by_file, strict=True) if not wanted.argument else ():
        offered = map(named_tools, file.prompts.values())
        if any({wanted.old, wanted.new} <= set(each) for each in (names, *offered)):
            raise GoldenError(
                f"it has both {wanted.old!r} and {wanted.new!r}, so nothing was renamed. Choose another name.",
                file.path,
            )
    edited = [found for file in files if (found := _edited(file, wanted))]
    try:
        is_in_settings = _rename_in_settings(at(document, "tool", "golden"), wanted)
    except ValueError as error:
        raise GoldenError(str(error), path) from None
    if not edited and not is_in_settings:
        raise GoldenError(f"no script or rule gives {tool!r} the argument {argument!r}, so there is nothing to rename.")
    for file in edited:
        save(file)
    if is_in_settings:
        replace_file(path, in_style_of(content, tomlkit.dumps(document)), content)
    return [file.path for file in edited] + [path] * is_in_settings


def _conversations(config: Config) -> Iterator[File]:
    """An ignored file is renamed too, if it is a conversation."""
    for path in json_files(config):
        try:
            yield load(path)
        except GoldenError as error:
            if config.covers(path):
                raise GoldenError(f"{error}\nNothing was renamed.") from None


def _edited(file: File, wanted: Rename) -> File | None:
    try:
        new, has_changed = with_edit(file, lambda data: sum(_rename_in(each, wanted) for each in _holders(data)))
    except ValueError as error:
        raise GoldenError(str(error), file.path) from None
    return new if has_changed else None


def _holders(data: Object) -> list[Object]:
    """List the parts of a file that may have a script, stubs or rules: the file itself, and each turn."""
    return [data, *data["turns"]]


def _lists_of_calls(holder: Object) -> Iterator[tuple[list[Json], bool]]:
    """Yield each list whose items may name a tool, and whether a string in it is such a name."""
    steps = holder.get("script") or holder.get("steps") or []
    yield from ((each, False) for each in (steps, *(at(step, "tools") or [] for step in steps)))
    rule = at(holder, "expect", "tools") or []
    yield from ((each, True) for each in (rule.values() if isinstance(rule, dict) else [rule]))


def _tool_names(data: Object) -> set[str]:
    lists = (each for holder in _holders(data) for each in _lists_of_calls(holder))
    names = (
        item if has_names and isinstance(item, str) else at(item, "tool")
        for items, has_names in lists
        for item in items
    )
    stubbed = {key for each in _holders(data) for key in each.get("stubs", ()) if " " not in key}
    return {name for name in names if name} | stubbed


def _rename_in(holder: Object, wanted: Rename) -> int:
    """Rename in a file's, a turn's or the configuration's own keys, and return how often."""
    return sum(_rename_tool_in(holder, each) for each in _spellings(wanted)) + _forbid_new_name(holder, wanted)


def _spellings(wanted: Rename) -> tuple[Rename, Rename]:
    """Return the rename as it is, and as it would be for a tool of an MCP server."""
    return wanted, Rename(MCP + wanted.tool, wanted.argument, wanted.new if wanted.argument else MCP + wanted.new)


def _forbid_new_name(holder: Object, wanted: Rename) -> int:
    """Make a `requests` rule that forbids the old name forbid the new one too, or it could never fail again.

    The old name stays, since the rule is free text and may mean something else by it.
    """
    rule = at(holder, "expect", "requests")
    texts = listed(at(rule, "excludes"))
    renamed = (re.sub(rf"(?<!\w){re.escape(wanted.old)}(?!\w)", lambda _: wanted.new, text) for text in texts)
    if added := [text for text in dict.fromkeys(renamed) if text not in texts]:
        rule["excludes"] = texts + added
    return len(added)


def _rename_tool_in(holder: Object, wanted: Rename) -> int:
    count = 0 if wanted.argument else _rename_key(holder.get("stubs"), wanted)
    for items, has_names in _lists_of_calls(holder):
        for position, item in enumerate(items):
            if wanted.argument:
                count += at(item, "tool") == wanted.tool and _rename_key(item.get("args"), wanted)
            elif has_names and item == wanted.tool:
                items[position], count = wanted.new, count + 1
            elif at(item, "tool") == wanted.tool:
                item["tool"], count = wanted.new, count + 1
    return count


def _rename_in_settings(table: Object, wanted: Rename) -> bool:
    count = _rename_in(table, wanted) + (not wanted.argument and _rename_key(table.get("tools"), wanted))
    for places in (table.get("omit_args", []), at(table, "probe", "read_only") or []):
        for (position, place), each in itertools.product(enumerate(places), _spellings(wanted)):
            if f"{place}.".startswith(f"{each.place}."):
                new = f"{each.tool}.{each.new}" if each.argument else each.new
                places[position], count = new + place.removeprefix(each.place), count + 1
    return bool(count)


def _rename_key(mapping: Json, wanted: Rename) -> bool:
    """Rename a key where it stands. Raises ValueError if that would lose a value."""
    if not isinstance(mapping, dict) or wanted.old not in mapping:
        return False
    if wanted.new in mapping:
        raise ValueError(f"it has both {wanted.old!r} and {wanted.new!r}, so nothing was renamed. Remove one.")
    keys = list(mapping)
    for key in keys[keys.index(wanted.old) :]:
        mapping[wanted.new if key == wanted.old else key] = mapping.pop(key)
    return True
