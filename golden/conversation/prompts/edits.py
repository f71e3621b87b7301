"""Writes one prompt as edits to another.

A prompt is taken apart into named parts: `model`, `system`, `setting NAME`, `tools` (their names, in order),
`tool NAME` and `description of NAME`. Each edit names its part under `in`. It changes some of that part's text
(`text_edits.py`), or gives it a new value with `set`, or has `remove`.
"""

from collections import Counter, defaultdict
from contextlib import suppress

from golden.conversation.prompts.identity import is_same
from golden.conversation.prompts.text_edits import as_lines, as_text, edited, edits_between
from golden.conversation.transcript import Prompt
from golden.values import Json, Object, fingerprint

_SETTING, TOOL, _DESCRIPTION = "setting ", "tool ", "description of "


def parts_of(prompt: Prompt) -> Object:
    parts = dict(prompt)
    if isinstance(prompt.get("settings"), dict):
        parts |= {_SETTING + name: value for name, value in parts.pop("settings").items()}
    if isinstance(tools := prompt.get("tools"), list):
        names = [tool.get("name") if isinstance(tool, dict) else None for tool in tools]
        counts, parts["tools"] = Counter(name for name in names if isinstance(name, str)), []
        for name, tool in zip(names, tools, strict=True):
            is_named = isinstance(name, str) and counts[name] == 1
            parts["tools"].append(name if is_named else tool)
            if is_named:
                parts[f"{TOOL}{name}"] = {key: tool[key] for key in tool if key not in ("name", "description")}
                parts |= {f"{_DESCRIPTION}{name}": tool["description"]} if "description" in tool else {}
    return parts


def assembled(parts: Object) -> Prompt:
    """Put a prompt together again. Raises ValueError if it lists a tool that it does not define."""

    def tool(name: str) -> Object:
        if not isinstance(rest := parts.get(TOOL + name), dict):
            raise ValueError(f"there is no tool {name!r}, which an edit names")
        described = {"description": parts[_DESCRIPTION + name]} if _DESCRIPTION + name in parts else {}
        return {"name": name} | described | rest

    prompt = {name: value for name, value in parts.items() if not name.startswith((_SETTING, TOOL, _DESCRIPTION))}
    if settings := {name.removeprefix(_SETTING): parts[name] for name in sorted(parts) if name.startswith(_SETTING)}:
        prompt["settings"] = settings
    if isinstance(prompt.get("tools"), list):
        prompt["tools"] = [tool(each) if isinstance(each, str) else each for each in prompt["tools"]]
    return {key: prompt[key] for key in ("model", "settings", "system", "tools", *prompt) if key in prompt}


def text_of(name: str, value: Json) -> str | None:
    """Return a part as text, or None if it is not one of those that are made of lines."""
    value = [value] if isinstance(value, str) and name.startswith(_DESCRIPTION) else value
    is_text = isinstance(value, list) and (name in ("system", "tools") or name.startswith(_DESCRIPTION))
    return as_text(value) if is_text else None


def value_of(name: str, text: str) -> Json:
    lines = as_lines(text)
    return lines[0] if len(lines) == 1 and name.startswith(_DESCRIPTION) else lines


def edits_from(base: Prompt, prompt: Prompt) -> list[Object] | None:
    """Return the edits that turn `base` into the prompt, or None if none would give it exactly."""
    old, new = parts_of(base), parts_of(prompt)
    edits: list[Object] = []
    for name in new | old:
        if name not in new:
            is_unlisted = name.startswith(TOOL) or TOOL + name.removeprefix(_DESCRIPTION) in old.keys() - new.keys()
            edits += [] if is_unlisted and " " in name else [{"in": name, "remove": True}]
        elif name not in old or not is_same(old[name], new[name]):
            was, now = text_of(name, old.get(name)), text_of(name, new[name])
            found = [{"set": new[name]}] if was is None or now is None else edits_between(was, now)
            edits += [{"in": name} | edit for edit in found]
    with suppress(ValueError):
        if is_same(apply(base, edits), prompt):
            return edits
    return None


def apply(base: Prompt, edits: Json) -> Prompt:
    """Return the prompt that the edits make of `base`. Raises ValueError if an edit does not fit."""
    if not isinstance(edits, list) or not all(isinstance(e, dict) and isinstance(e.get("in"), str) for e in edits):
        raise ValueError("`edits` is not a list of objects that each have `in`")
    if not edits:
        return base
    parts, in_texts = parts_of(base), defaultdict(list)
    for edit in edits:
        if "set" in edit:
            parts[edit["in"]] = edit["set"]
        elif "remove" in edit:
            parts.pop(edit["in"], None)
        else:
            in_texts[edit["in"]].append(edit)
    for name, found in in_texts.items():
        if (text := text_of(name, parts.get(name))) is None:
            raise ValueError(f"there is no text {name!r}, which an edit names")
        parts[name] = value_of(name, edited(text, found))
    return assembled(parts)


def weight(edits: list[Object]) -> int:
    """Return the length of the edits as JSON, by which ways to store a prompt are compared."""
    return len(fingerprint(edits)) - len("[]")


def is_near(base: Prompt, prompt: Prompt, edits: list[Object]) -> bool:
    """Whether the edits keep at least half of each prompt. The model and settings count only if there is no more."""
    keys = ("system", "tools") if {"system", "tools"} & (base | prompt).keys() else ("model", "settings")
    old, new = (sum(len(fingerprint(each[key])) for key in keys if key in each) for each in (base, prompt))
    counted = (edit for edit in edits if "model" in keys or not edit["in"].startswith(("model", _SETTING)))
    added = sum(len(fingerprint(edit[key])) for edit in counted for key in ("now", "set") if key in edit)
    return 2 * (new - added) >= max(old, new)
