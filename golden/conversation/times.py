"""Durations and instants, as people write them."""

import re
from datetime import UTC, datetime

DEFAULT_START = "2025-01-06T09:00:00Z"

_LONGEST = 100 * 365 * 86400
_UNITS = {
    name: size
    for names, size in {
        "ms millisecond milliseconds": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86400,
        "w week weeks": 7 * 86400,
    }.items()
    for name in names.split()
}
_AMOUNT = r"([0-9]+(?:\.[0-9]+)?)"
_TERM = re.compile(rf"{_AMOUNT}\s*([a-z]+)\s*")


def seconds(duration: float | str) -> float:
    """Return the length in seconds of a duration such as `90`, `"31m"` or `"2d 3h"`."""
    total = _add_up(duration.strip().lower()) if isinstance(duration, str) else duration
    if total is None or not 0 <= total <= _LONGEST:
        raise ValueError(f'{duration!r} is not a duration of 0 to 100 years. Write seconds, or like "31m" or "2d 3h"')
    return total


def as_duration(total: int) -> str:
    """Write whole seconds like `"2d 3h"`."""
    terms = []
    for unit in "dhms":
        amount, total = divmod(total, int(_UNITS[unit]))
        terms += [f"{amount}{unit}"] if amount else []
    return " ".join(terms)


def instant(text: str) -> datetime:
    """Read an ISO time, which is in UTC unless it says otherwise."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(f'{text!r} is not an ISO time. Write it like "{DEFAULT_START}"') from None
    if not 1970 <= moment.year <= 2150:
        raise ValueError(f"{text!r} is out of the clock's range. Choose a year from 1970 to 2150")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _add_up(text: str) -> float | None:
    if re.fullmatch(_AMOUNT, text):
        return float(text)
    total, position = 0.0, 0
    while (term := _TERM.match(text, position)) and term[2] in _UNITS:
        total += float(term[1]) * _UNITS[term[2]]
        position = term.end()
    return total if text and position == len(text) else None
