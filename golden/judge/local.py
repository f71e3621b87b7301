"""A judge that runs on this machine: an entailment model, which scores how surely one text follows from another.

For a fact, the model reads the reply as it is. For an act of the bot, it reads the reply as a quotation of the bot,
since otherwise it does not know who is speaking. A high score passes, a low one fails, and one between gives no
verdict. The model takes "Anne" for "Anna", so a pass also needs the claim's names to be in the reply.
"""

import difflib
import re
import threading
from functools import cache
from importlib import import_module
from typing import Any

from golden.judge import NoVerdict, claims

MODEL = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"

_FAIL_BELOW = 0.5
_PASS_FROM = 0.97
_PASS_ABSENCE_FROM = 0.995  # An act that the model overlooks would be a wrong pass, so an absence must be surer.
_PASSAGE = 1200  # Characters of English that fit the 512 tokens the model was trained on, with room for a claim.
_WORD = re.compile(r"[\w.+-]+@[\w.-]*\w|\w+")
_REMEDY = "Word the claim closer to the reply, check exact text with `contains` or `excludes`, or set another `judge`"
_lock = threading.Lock()


def judge(reply: str, claim: str) -> bool:
    """Whether the reply conveys the claim. Raises NoVerdict where the model is unsure."""
    read = claims.read(claim)
    scores = [_scores(passage, read) for passage in _passages(reply)]
    entailed = max((each["entailment"] for each in scores), default=0.0)
    is_absence = read.kind == "absent act"
    score, needed = (1 - entailed, _PASS_ABSENCE_FROM) if is_absence else (entailed, _PASS_FROM)
    if score < _FAIL_BELOW or not (is_absence or _has_the_names(reply, read.sentence)):
        return False
    if score < needed:
        raise NoVerdict(f"the local judge is unsure (it scores {score:.3f}, and a pass needs {needed}). {_REMEDY}")
    if read.kind == "fact" and any(each["contradiction"] >= _PASS_FROM for each in scores):
        raise NoVerdict(f"the local judge finds that one part of the reply says so and another denies it. {_REMEDY}")
    return True


def _has_the_names(reply: str, sentence: str) -> bool:
    """Whether each name, code and email address of the claim is in the reply, and not another that looks like it.

    Raises NoVerdict if one is missing with no lookalike, since the reply may have it in another form, as "US" is one.
    """
    claimed, said = _WORD.findall(sentence), _WORD.findall(reply)
    shared = {_plain(word) for word in claimed} & {_plain(word) for word in said}
    others = [_plain(word) for word in said if _is_name(word) and _plain(word) not in shared]
    for place, word in enumerate(claimed):
        if not _is_name(word) or _plain(word) in shared or word in ("The", "There", "They", "This", "You", "Your"):
            continue
        if difflib.get_close_matches(_plain(word), others, cutoff=0.75):
            return False
        if place > 0:  # The first word has a capital whether it is a name or not.
            raise NoVerdict(f"the local judge does not find {word!r} in the reply. {_REMEDY}")
    return True


def _is_name(word: str) -> bool:
    return len(word) > 1 and (word[0].isupper() or "@" in word)


def _plain(word: str) -> str:
    """Drop the case and a plural ending, so that "Mondays" matches "Monday"."""
    return word.casefold().removesuffix("s")


def _passages(reply: str) -> list[str]:
    """Cut a long reply between sentences, into as few pieces as the model can take."""
    passages: list[str] = []
    for sentence in re.split(r"(?<=[.!?\n])(?=\s)", reply.strip()):
        if passages and len(passages[-1]) + len(sentence) <= _PASSAGE:
            passages[-1] += sentence
        else:
            passages += [sentence[at : at + _PASSAGE] for at in range(0, len(sentence), _PASSAGE)]
    return [passage.strip() for passage in passages]


def _scores(passage: str, claim: claims.Claim) -> dict[str, float]:
    premise = passage if claim.kind == "fact" else f'The assistant says to the user: "{passage}"'
    with _lock:
        found = _classifier()({"text": premise, "text_pair": claim.sentence}, top_k=None)
    return {each["label"]: each["score"] for each in found}


@cache
def _classifier() -> Any:
    try:
        import_module("torch")
        transformers = import_module("transformers")
    except ImportError:
        raise NoVerdict("the local judge is not installed. Install golden with its [judge] extra") from None
    classifier = transformers.pipeline("text-classification", MODEL, device="cpu")
    classifier.model.float()  # The weights come in half precision, which is slow on most CPUs.
    return classifier
