"""A judge that runs on this machine: a small entailment model.

Such a model is trained on single sentences, and a greeting round one makes it answer "neutral". So each sentence is
scored as well as the whole, and a claim holds if any of them entails it and the whole does not contradict it.
"""

import re
import threading
from functools import cache
from importlib import import_module
from typing import Any

from golden.judge import NoVerdict

MODEL = "cross-encoder/nli-deberta-v3-base"

_PASSAGE = 1200  # Characters that fit the model's 512 tokens, with room for a claim.
_lock = threading.Lock()


def judge(reply: str, claim: str) -> bool:
    sentences = _sentences(reply)
    if not sentences:
        return False
    passages = _passages(sentences)
    with _lock:
        found = _classifier()([{"text": text, "text_pair": claim} for text in passages + sentences], truncation=True)
    labels = [each["label"] for each in found]
    return "entailment" in labels and "contradiction" not in labels[: len(passages)]


def _sentences(reply: str) -> list[str]:
    plain = re.sub(r"^\s*(?:[-*•]|\d+[.)]|#+)\s+|\*\*|`", "", reply, flags=re.MULTILINE)
    sentences = (part.strip() for part in re.split(r"(?<=[.!?])(?<!\b[DM][rs]\.)(?<!Mrs\.)\s+(?=[^a-z])|\n", plain))
    return [sentence[at : at + _PASSAGE] for sentence in sentences for at in range(0, len(sentence), _PASSAGE)]


def _passages(sentences: list[str]) -> list[str]:
    """Join the sentences into as few pieces as the model can take."""
    passages = [sentences[0]]
    for sentence in sentences[1:]:
        if len(passages[-1]) + len(sentence) < _PASSAGE:
            passages[-1] += f" {sentence}"
        else:
            passages.append(sentence)
    return passages


@cache
def _classifier() -> Any:
    try:
        import_module("torch")
        transformers = import_module("transformers")
    except ImportError:
        raise NoVerdict("the local judge is not installed. Install golden with its [judge] extra") from None
    return transformers.pipeline("text-classification", MODEL, device="cpu")
