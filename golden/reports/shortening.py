"""Counts things and cuts them short, so that no report runs on."""

WHOLE = 600  # Characters up to which a value is shown whole.


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}" if number == 1 else f"{number:,} {thing}s"


def shorten(text: str, most: int = WHOLE) -> str:
    return text if len(text) <= most else f"{text[:most]}... ({len(text) - most:,} more characters)"


def first[T](most: int, lines: list[T], rest: str = "...") -> list[T | str]:
    """Return the first lines, then `rest` if there are more. A `{}` in `rest` stands for how many."""
    return [*lines] if len(lines) <= most else [*lines[:most], rest.format(f"{len(lines) - most:,}")]
