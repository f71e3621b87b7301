"""Text as a page shows it: with no escape codes, and with nothing in it that could hide or reorder other text.

A terminal needs every odd character escaped. A browser can show most of them, and some scripts and emoji need them.
"""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator

from golden.reports.styles import Span, Styled, marked, spans, word_spans

_CODE_AFTER_ESCAPE = r"\[[0-?]*[ -/]*[@-~]"
_TERMINAL_CODE = re.compile(rf"\x1b(?:{_CODE_AFTER_ESCAPE}|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# Controls, lone surrogates, and the characters that set the direction of all that follows.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPE = re.compile(r"\\([\\'nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})")
_ESCAPED_CODE = re.compile(rf"(?<!\\)\\(?:x1b|u001b){_CODE_AFTER_ESCAPE}")
_QUOTED_MESSAGE = re.compile(r"(?<= \()(['\"]).*\1(?=\))")  # In a heading: turn 2 ('Hello').
_SIGNS = {"\\": "\\", "'": "'", "n": "↵", "r": "⟨CR⟩", "t": "⇥"}
_CODE_SIGN = "◇"


def readable(text: str) -> str:
    """Drop a terminal's colours and other codes, and name each character that is not safe to show."""
    if not _UNSAFE.search(text):
        return text
    return _UNSAFE.sub(lambda found: _name(found[0]), _TERMINAL_CODE.sub("", text).replace("\r\n", "\n"))


def without_escaped_codes(literal: str, sign: str = "") -> str:
    """Drop a terminal's codes from JSON or from a Python literal, or put a sign for each."""
    return _ESCAPED_CODE.sub(sign, literal)


def look_alike(one: str, other: str) -> bool:
    """Whether two texts differ only in spacing, in a terminal's codes, or in how their letters are encoded."""
    old, new = (unicodedata.normalize("NFKC", readable(text)).split() for text in (one, other))
    return old == new


def compared(old: str, new: str, side: int) -> Iterator[Span]:
    """Yield the old text (side 0) or the new one (side 1), with the words that the other lacks marked."""
    return _with_visible_changes(word_spans(readable(old), readable(new), side))


def coloured(problem: Styled) -> Iterator[Span]:
    """Yield a problem's parts, each "plain", "heading", "removed" or "added", with its values unescaped.

    A terminal's code may be why a rule failed, so it leaves a sign. If only the codes changed, they are shown.
    """
    parts = spans(problem)
    changed = [part for style, part in parts if style in ("old", "new", "removed_words", "added_words")]
    is_about_codes = len(set(map(without_escaped_codes, changed))) == 1 and len(changed) > 1
    unescaped = tuple((style, _unescaped_part(style, part, is_about_codes)) for style, part in parts)
    return _with_visible_changes(marked(unescaped))


def _unescaped_part(style: str, part: str, keeps_codes: bool) -> str:
    if style == "heading":
        return _QUOTED_MESSAGE.sub(lambda found: _unescaped(without_escaped_codes(found[0])), part)
    if not keeps_codes:
        part = without_escaped_codes(part, "" if style in ("old", "new") else _CODE_SIGN)
    return part if style == "plain" else _unescaped(part)


def _unescaped(literal: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found[1] in _SIGNS:
            return _SIGNS[found[1]]
        number = int(found[1][1:], 16)
        return "⟨ESC⟩" if number == 0x1B else chr(number) if number <= sys.maxunicode else found[0]

    return _ESCAPE.sub(character, literal)


def _with_visible_changes(parts: Iterable[Span]) -> Iterator[Span]:
    """A changed part with nothing in it to see, such as a space of no width, is given by name."""
    for style, part in parts:
        if style in ("removed", "removed_words", "added", "added_words"):
            is_unseen = not any(c.isprintable() and c != " " for c in part)
            named = "".join(c if c == " " else "↵\n" if c == "\n" else _name(c) for c in part) if is_unseen else part
            yield "removed" if style.startswith("removed") else "added", named
        else:
            yield "heading" if style == "heading" else "plain", part


def _name(character: str) -> str:
    return f"⟨U+{ord(character):04X}⟩"
