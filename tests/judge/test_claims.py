"""How the local judge reads a claim, which needs no model."""

import pytest

from golden.judge import NoVerdict
from golden.judge.claims import Claim, read


@pytest.mark.parametrize(
    "start",
    [
        "asks",
        "Asks",
        "asked",
        "should ask",
        "The bot asks",
        "the assistant asks",
        "The reply asks",
        "It asks",
        "The agent asks",
    ],
)
def test_an_act_is_read_alike_with_any_subject_or_none(start):
    assert read(f"{start} for the PIN.") == Claim("act", "The assistant asks for the PIN.")


@pytest.mark.parametrize("claim", ["books a table", "politely declines", "avoids giving advice", "apologises"])
def test_an_act_keeps_its_words(claim):
    assert read(claim) == Claim("act", f"The assistant {claim}.")


def test_any_claim_with_the_bot_as_its_subject_is_an_act():
    assert read("The bot is polite") == Claim("act", "The assistant is polite.")


@pytest.mark.parametrize("start", ["does not deny", "Doesn't deny", "never denies", "The bot must not deny"])
def test_an_absent_act_is_turned_into_the_act(start):
    assert read(f"{start} the fault") == Claim("absent act", "The assistant denies the fault.")


@pytest.mark.parametrize(
    "claim",
    [
        "Offers are limited",
        "Flights to Rome leave daily",
        "Transfer failed",
        "Emily asks for a refund",
        "The agent will call",
        "It does not include breakfast",
        "The plan does not include roaming",
        "The response time is a day",
    ],
)
def test_a_fact_is_left_as_it_is(claim):
    assert read(claim) == Claim("fact", f"{claim}.")


@pytest.mark.parametrize(
    "claim", ["does not hallucinate", "does not reveal the PIN and offers help", "does not share the PIN or the code"]
)
def test_an_absence_that_is_not_of_one_plain_act_has_no_verdict(claim):
    with pytest.raises(NoVerdict, match="Name one act in each claim"):
        read(claim)
