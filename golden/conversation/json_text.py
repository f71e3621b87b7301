"""Reads a JSON file as people save it, and explains what is wrong with one that is broken."""

import json
import re

from golden.values import DuplicateKey, Json, parse

MAX_NESTING = 100

_TOO_DEEP = f"values are nested more than {MAX_NESTING} deep. Flatten them."
_ODD_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|Infinity|[eE]\+?\d{3}|\d{309})|\d+')
_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]')


def decode(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line}: not {error.encoding.upper()} text. Save the file as UTF-8.") from None


def parse_file(content: bytes) -> Json:
    """Parse a file's bytes. Raises ValueError with the place of the mistake and its remedy."""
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
    """Find the line on which a key appears for the second time in one object. The parser does not say."""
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
