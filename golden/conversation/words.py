"""Words, in any script, for the rules that count them."""

import re
import unicodedata
from itertools import groupby

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
# "can" is not in "can't", nor "5" in "3.5".
_JOINER = re.compile(r"(?<=[^\W\d_])'(?=[^\W\d_])|(?<=\d)[.,](?=\d)")


def words(text: str) -> list[str]:
    """Split text into case-folded words. In a script with no spaces, a whole run of letters is one word."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    joiners = {match.start() for match in _JOINER.finditer(text)}

    def kind(numbered: tuple[int, str]) -> str | None:
        position, character = numbered
        # `\w` would leave out the vowel marks of Indic scripts.
        if unicodedata.category(character)[0] in "LMN" or position in joiners:
            return "unspaced" if _UNSPACED.match(character) else "spaced"
        return None

    return ["".join(character for _, character in run) for found, run in groupby(enumerate(text), kind) if found]


def missing(wanted: list[str], text: str) -> list[str]:
    """Return the words that the text lacks. In a script with no spaces, a word may be anywhere in a run."""
    present = set(words(text))
    runs = " ".join(word for word in present if _UNSPACED.match(word))
    return [word for word in wanted if word not in present and not (_UNSPACED.match(word) and word in runs)]


def accuracy(reference: str, text: str) -> float:
    """Return the share of the reference's words in the text. Runs with no spaces count by pairs of characters."""
    wanted = {
        part
        for word in words(reference)
        for part in ([word[n : n + 2] for n in range(len(word) - 1 or 1)] if _UNSPACED.match(word) else [word])
    }
    return (len(wanted) - len(missing(list(wanted), text))) / len(wanted) if wanted else 0.0
