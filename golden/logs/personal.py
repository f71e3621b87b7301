"""Finds e-mail addresses and card numbers, which people should see before they commit a chat."""

import re
from collections.abc import Iterator

from golden.values import Json, strings

_ADDRESS = re.compile(r"[\w.+-]@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2}")
_DIGITS = re.compile(r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d){9,15}(?![\w-])")


def personal_details(value: Json) -> Iterator[str]:
    text = "\n".join([*strings(value), *map(str, _whole_numbers(value))])
    if _ADDRESS.search(text):
        yield "e-mail addresses"
    if any(_has_check_digit(re.sub(r"\D", "", found)) for found in _DIGITS.findall(text)):
        yield "card numbers"


def _whole_numbers(value: Json) -> Iterator[int]:
    if type(value) is int:
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _whole_numbers(item)


def _has_check_digit(digits: str) -> bool:
    """Whether it passes Luhn's test, as every card's number does."""
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits))) % 10 == 0
