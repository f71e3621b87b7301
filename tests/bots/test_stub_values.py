"""A stub's JSON, as the type that its tool returns."""

from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from golden.bots.stub_values import convert


class Found(BaseModel):
    name: str


class Missing(BaseModel):
    reason: str


@dataclass
class Paid:
    amount: int


@dataclass
class Declined:
    code: str


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        ({"reason": "gone"}, Found | Missing, Missing(reason="gone")),
        ({"name": "Ana"}, Found | Missing | None, Found(name="Ana")),
        ([{"name": "Ana"}], list[Found] | Missing, [Found(name="Ana")]),
        ({"code": "x"}, Paid | Declined, Declined("x")),
        ({"amount": 1}, Paid, Paid(1)),
    ],
)
def test_a_value_becomes_the_member_of_a_union_that_it_fits(value, kind, expected):
    assert convert(value, kind) == expected


@pytest.mark.parametrize(("kind", "reason"), [(Found | Missing, "Missing.reason"), (Paid | Declined, "amount.*code")])
def test_a_value_that_fits_no_member_says_why(kind, reason):
    with pytest.raises(ValueError, match=reason):
        convert({"other": 1}, kind)
