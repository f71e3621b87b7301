"""Finds conversation files and reads them."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from golden.conversation import prompts
from golden.conversation.transcript import Prompt
from golden.conversation.types import FORMAT, Conversation
from golden.conversation.validation import validate
from golden.errors import GoldenError
from golden.values import DuplicateKey, Json, parse

MAX_BYTES = 50_000_000
MAX_NESTING = 100

_TOO_DEEP = f"values are nested more than {MAX_NESTING} deep. Flatten them."
_ODD_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|Infinity|[eE]\+?\d{3}|\d{309})|\d+')
_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]')


@dataclass(frozen=True)
class File:
    path: Path
    content: bytes
    conversation: Conversation
    on_disk: bytes | None  # What was there when it was read; None if it is new.
    prompts: dict[str, Prompt]
    """The recorded prompts, decoded. If they cannot be, there are none, and `prompts_error` says why."""
    prompts_error: str | None = None


def is_ignored(name: str) -> bool:
    return name.startswith(("_", "."))


def is_conversation(name: str) -> bool:
    return name.lower().endswith(".json") and not is_ignored(name)


def find(path: Path) -> list[Path]:
    """Return the file itself, or the conversations below a folder. It is an error if there are none."""
    if not path.is_dir():
        if not os.path.lexists(path):
            raise GoldenError("no such file or folder. Check the spelling.", path)
        return [path]

    def refuse(error: OSError) -> None:
        raise GoldenError(f"{error.filename}: cannot be listed ({error.strerror}). Check its permissions.")

    found, visited = [], set()
    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_ignored(name))
        found += [Path(folder, name) for name in sorted(names) if is_conversation(name)]
    if not found:
        raise GoldenError("no conversation files, so nothing to check. Add a *.json, or run `golden init`.", path)
    return found


def load(path: Path) -> File:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise GoldenError(f"larger than {MAX_BYTES // 10**6} MB. Split it into shorter conversations.", path)
        return read(path, path.read_bytes())
    except OSError as error:
        raise GoldenError(f"cannot be read ({error.strerror}). Check the path and its permissions.", path) from None


def read(path: Path, content: bytes) -> File:
    try:
        data = _parse(content)
        if isinstance(data, dict) and type(version := data.get("format")) is int and version > FORMAT:
            raise ValueError(f"unknown format {version}; this golden reads up to format {FORMAT}. Upgrade golden.")
        conversation = validate(data, Conversation)
    except ValueError as error:
        raise GoldenError(str(error), path) from None
    try:
        return File(path, content, conversation, content, prompts.decode(conversation.prompts or {}))
    except ValueError as error:  # An update can still mend the file.
        return File(path, content, conversation, content, {}, str(error))


def decode(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}: not {error.encoding.upper()} text. Save the file as UTF-8.") from None


def _parse(content: bytes) -> Json:
    text = decode(content)
    try:
        data = parse(text)
    except json.JSONDecodeError as error:
        raise ValueError(explain_syntax(text, error)) from None
    except DuplicateKey as error:
        raise ValueError(f"line {_line_of_duplicate(text, error.key)}: {error}. Keep one of them.") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError as error:
        position = next((found.start() for found in _ODD_NUMBER.finditer(text) if found[1]), 0)
        line = text.count("\n", 0, position) + 1
        raise ValueError(f"line {line}: {str(error).partition(':')[0]}. Put it in quotes.") from None
    if is_too_deep(data):
        raise ValueError(_TOO_DEEP)
    return data


def explain_syntax(text: str, error: json.JSONDecodeError) -> str:
    if not text.strip():
        return 'the file is empty. Start with {"turns": [{"say": "Hello"}]}.'
    if marker := re.search(r"^(<{7}|={7}|>{7})", text, re.MULTILINE):
        line = text.count("\n", 0, marker.start()) + 1
        return f"line {line}: a merge-conflict marker. Keep one side, then run `golden check --update`."
    found = text[error.pos : error.pos + 1]
    if found in ("]", "}", ",") and re.search(r",\s*[]}]", text[max(error.pos - 200, 0) : error.pos + 200]):
        remedy = "JSON allows no comma before a closing bracket."
    elif found in ("/", "#"):
        remedy = 'JSON has no comments; use a "note" key.'
    elif found and found in "'\u2018\u2019\u201c\u201d":
        remedy = "JSON needs straight double quotes."
    else:
        remedy = f"Correct it at {found!a}." if found else "The file ends too soon."
    return f"line {error.lineno}, column {error.colno}: not valid JSON ({error.msg.removesuffix(' at')}). {remedy}"


def _line_of_duplicate(text: str, key: str) -> int:
    """The parser's hook is told no position, so look for the key again."""
    seen: list[bool] = []
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            seen.append(False)
        elif token[0] == "}":
            seen.pop()
        elif token[2] and json.loads(token[1]) == key:
            if seen[-1]:
                break
            seen[-1] = True
    return text.count("\n", 0, token.start()) + 1


def is_too_deep(data: Json) -> bool:
    level = [data] if isinstance(data, dict | list) else []
    for _ in range(MAX_NESTING):
        items = (item for value in level for item in (value.values() if type(value) is dict else value))
        if not (level := [item for item in items if type(item) in (dict, list)]):
            return False
    return True
