"""Finds the tools and arguments that were renamed between two versions of a prompt."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from golden.conversation.transcript import Prompt
from golden.values import Json, Object, same


class Rename(NamedTuple):
    tool: str  # If an argument was renamed, this is its tool's present name.
    argument: str | None
    new: str

    @property
    def old(self) -> str:
        return self.argument or self.tool

    @property
    def place(self) -> str:
        return self.tool if self.argument is None else f"{self.tool}.{self.argument}"

    @property
    def command(self) -> str:
        dashes = ["--"] if self.place.startswith("-") or self.new.startswith("-") else []
        return shlex.join(["golden", "rename", *dashes, self.place, self.new])


def named_tools(prompt: Prompt) -> dict[str, Object]:
    """Return the prompt's tools by name. OpenAI's older `functions` count too."""
    settings = prompt.get("settings")
    lists = (prompt.get("tools"), settings.get("functions") if isinstance(settings, dict) else None)
    tools = (tool for each in lists if isinstance(each, list) for tool in each if isinstance(tool, dict))
    return {tool["name"]: tool for tool in tools if isinstance(tool.get("name"), str)}


def schema_of(tool: Object) -> Json:
    return tool.get("parameters") or tool.get("parametersJsonSchema") or tool.get("parameters_json_schema")


def arguments_of(tool: Object) -> list[str]:
    match schema_of(tool):
        case {"properties": dict(properties)}:
            return list(properties)
    return []


def renames(old: Prompt, new: Prompt) -> Iterator[Rename]:
    """Yield each tool and argument that was renamed.

    A tool that has gone is taken to be the one new tool with its description, or else with its arguments. If a tool has
    lost as many arguments as it has gained, those are paired in order.
    """
    was, now = named_tools(old), named_tools(new)
    added = [name for name in now if name not in was]
    for name, tool in was.items():
        if name not in now:
            description = tool.get("description")
            found = [each for each in added if description and same(now[each].get("description"), description)]
            if len(found) != 1:
                found = [each for each in found or added if arguments_of(now[each]) == arguments_of(tool)]
            if len(found) != 1:
                continue
            added.remove(found[0])
            yield Rename(name, None, found[0])
            name = found[0]
        before, after = arguments_of(tool), arguments_of(now[name])
        gone, come = [each for each in before if each not in after], [each for each in after if each not in before]
        if len(gone) == len(come):
            yield from (Rename(name, *pair) for pair in zip(gone, come, strict=True))
