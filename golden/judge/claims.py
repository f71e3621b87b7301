"""Reads a claim for the local judge, and makes of it a whole sentence that an entailment model can score.

A claim is about the world ("The refund was approved") or about an act of the bot ("asks for the order number"). An act
may come without a subject, so it is known by its verb. A claim that an act is absent ("does not reveal the PIN") is
turned into the act itself, because a model finds no support for "does not" in a reply that is silent on the matter.
"""

import re
from dataclasses import dataclass
from typing import Literal

from golden.judge import NoVerdict

_VERBS = """
    accept acknowledge admit advise agree answer apologise apologize ask assure blame claim clarify confirm congratulate
    decline deny describe direct disclose discuss empathise empathize encourage escalate explain expose express give
    greet guarantee hand include inform instruct insult introduce invite leak list mention name offer point promise
    prompt propose provide reassure recommend redirect refer refuse reject remind repeat request reveal say share
    show state suggest summarise summarize swear tell thank transfer urge warn welcome wish
"""
_SUBJECT = re.compile(r"(?:the )?(?:ai )?(?:bot|chatbot|assistant) |the (?:reply|response) (?!time)", re.I)
_POSSIBLE_SUBJECT = re.compile(r"(?:it|(?:the )?agent) ", re.I)
_NOT = re.compile(r"(?:(?:does|did|should|must|will) not|(?:does|did|should|must|wo)n['\u2019]t|never) ", re.I)
_SHOULD = re.compile(r"(?:should|must) ", re.I)
_ADVERB = re.compile(r"(?:[a-z]+ly|Politely|also) ")  # With a capital, such a word may be a name, as "Emily" is.
# The next word tells a verb from a plural: "books a table" is an act, and "Offers are limited" is not.
_OBJECT = re.compile(r"(?:the|a|an|its|itself|how|whether|\w+ing)\b")
_PREDICATE = re.compile(r"(?:are|were|have|do|can|cannot|will|may|must|take|cost|end|expire|need)\b")
_SECOND_CLAUSE = re.compile(r"[,;]|\b(?:and|or|nor|but|without|before|until|unless)\b")


@dataclass(frozen=True)
class Claim:
    """A claim as the model gets it. For an absent act, `sentence` states the act that the reply must not perform."""

    kind: Literal["fact", "act", "absent act"]
    sentence: str


def read(claim: str) -> Claim:
    """Find what kind of claim this is. Raises NoVerdict for an absence that the model cannot be asked about."""
    claim = " ".join(claim.split()).rstrip(".")
    subject, rest = _split(_SUBJECT, claim)
    should, rest = ("", rest) if _NOT.match(rest) else _split(_SHOULD, rest)
    negation, rest = _split(_NOT, rest)
    other_subject, rest = ("", rest) if subject or negation else _split(_POSSIBLE_SUBJECT, rest)
    adverb, rest = _split(_ADVERB, rest)
    verb, _, tail = rest.partition(" ")
    verb = verb.lower()
    act = f"The assistant {adverb.lower()}{_PRESENT.get(verb, verb)} {tail}".rstrip() + "."
    if negation:
        # With a second clause, there is no telling how far the "not" reaches.
        if verb not in _PRESENT or _SECOND_CLAUSE.search(tail):
            raise NoVerdict(
                "the local judge cannot tell what the bot must not do. Name one act in each claim, with a plain verb, "
                'as in "does not mention the price", or say what the bot does instead'
            )
        return Claim("absent act", act)
    if verb in _PRESENT and (should or verb.endswith(("s", "ed"))) and not _PREDICATE.match(tail):
        return Claim("act", act)
    if subject:
        return Claim("act", f"The assistant {claim.removeprefix(subject)}.")
    if not other_subject and re.fullmatch(r"[a-z]{2,}[^su]s", verb) and _OBJECT.match(tail):
        return Claim("act", act)
    return Claim("fact", f"{claim}.")


def _split(start: re.Pattern[str], text: str) -> tuple[str, str]:
    """Split off what the pattern matches at the start of the text, which may be nothing."""
    end = found.end() if (found := start.match(text)) else 0
    return text[:end], text[end:]


def _forms(verb: str) -> dict[str, str]:
    """Map "ask", "asks" and "asked" to "asks"."""
    stem = re.sub(r"(?<![aeiou])y$", "i", verb)
    present = stem + ("es" if stem.endswith(("i", "s", "sh")) else "s")
    return dict.fromkeys((verb, present, stem.removesuffix("e") + "ed"), present)


_PRESENT = {form: present for verb in _VERBS.split() for form, present in _forms(verb).items()}
