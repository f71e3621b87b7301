"""Text in which some parts are marked, so that a terminal or a page can colour them."""

from collections.abc import Iterable, Iterator
from typing import Literal

from golden.alignment import tokens, word_hunks

type Style = Literal["plain", "heading", "quoted", "removed", "added", "removed_words", "added_words", "old", "new"]
"""What a part of a text is.

An "old" and a "new" part are two versions of one value. Their words are compared only when they are coloured.
"removed_words" and "added_words" lie within a line, so as text they are put in brackets.
In all but "plain" and "heading" parts, values are written as literals, so a backslash begins an escape.
"""
type Span = tuple[Style, str]
type Styled = str | tuple[Span, ...]  # Plain tuples, since xdist sends them between processes.

_ANSI = {"heading": "\x1b[1m", "removed": "\x1b[31m", "added": "\x1b[32m"}
_BRACKETS = {"removed_words": "[-{}-]", "added_words": "{{+{}+}}"}


def styled(style: Style, text: str) -> Styled:
    return ((style, text),)


def spans(text: Styled) -> tuple[Span, ...]:
    return (("plain", text),) if isinstance(text, str) else text


def join(separator: str, texts: Iterable[Styled]) -> Styled:
    return tuple(span for text in texts for span in spans(separator) + spans(text))[1:]


def plain(text: Styled) -> str:
    return "".join(part for _, part in _bracketed(spans(text)))


def for_terminal(text: Styled) -> str:
    parts = _bracketed(marked(text))
    return "".join(f"{_ANSI[style]}{part}\x1b[0m" if style in _ANSI else part for style, part in parts if part)


def _bracketed(parts: Iterable[Span]) -> Iterator[tuple[str, str]]:
    for style, part in parts:
        yield style.removesuffix("_words"), _BRACKETS[style].format(part) if part and style in _BRACKETS else part


def marked(text: Styled) -> Iterator[Span]:
    """Yield the text's spans, with "old" and "new" split into plain, removed and added words."""
    versions = dict(spans(text))
    for style, part in spans(text):
        is_version = style in ("old", "new")
        yield from word_spans(versions["old"], versions["new"], style == "new") if is_version else [(style, part)]


def word_spans(old: str, new: str, side: int) -> Iterator[Span]:
    """Yield the old text (side 0) or the new one (side 1), with the words that the other lacks marked."""
    both = tokens(old), tokens(new)
    words, position = both[side], 0
    for hunk in word_hunks(*both):
        yield "plain", "".join(words[position : hunk[side].start])
        yield "added" if side else "removed", "".join(words[hunk[side]])
        position = hunk[side].stop
    yield "plain", "".join(words[position:])
