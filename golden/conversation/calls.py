"""Tells a bot's model calls apart by what they ask, so that a step follows its call when others are added."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from golden.conversation.prompts.identity import MUCH_ALIKE, Features, features, likeness, word_pairs
from golden.conversation.transcript import Message, Prompt, Request
from golden.values import Json, same, strings

_BREAK = r"<[\w:]+>|\S*\d\S*|[.!?:]\s|[.!?:]$|[\n\u3002]"  # A placeholder, a number, or the end of a sentence.
_SHORTEST_LABEL, _LONGEST_LABEL = 12, 60


@dataclass(eq=False)
class Outline:
    """What tells one model call from another."""

    prompt: Prompt
    last_message: Message | None
    say: Json  # What the user said in its turn.

    @classmethod
    def of(cls, request: Request, say: Json) -> Outline:
        return cls(request.prompt, request.messages[-1] if request.messages else None, say)

    @cached_property
    def question(self) -> list[str] | None:
        """The lines of the last message, if that is a user's."""
        is_users = isinstance(self.last_message, dict) and "user" in self.last_message
        return list(strings(self.last_message["user"])) if self.last_message and is_users else None

    @cached_property
    def template(self) -> str | None:
        """The last message without the user's words. For a call with no system text, these are its instructions."""
        text = "\n".join(self.question or ())
        if "system" in self.prompt or not isinstance(self.say, str) or not self.say or self.say not in text:
            return None
        template, found = re.subn(rf"(?<![A-Za-z]){re.escape(self.say)}(?![A-Za-z])", "\n", text)
        return template if found else None

    @cached_property
    def _features(self) -> Features:
        return features(self.prompt)

    def likeness(self, other: Outline) -> float:
        if self.template is None or other.template is None:
            return likeness(self._features, other._features)
        return likeness(*(each._features | word_pairs(each.template or "") for each in (self, other)))

    def is_like(self, other: Outline) -> bool:
        return self.asks_the_same(other) or self.likeness(other) > MUCH_ALIKE

    def is_same_kind(self, other: Outline) -> bool:
        """Whether their prompts differ at most in numbers, such as the time."""
        return self.asks_the_same(other) or self.likeness(other) == 1

    def asks_the_same(self, other: Outline) -> bool:
        """Whether both have the same prompt and question. This is the usual case, and is quick to check."""
        return self.prompt == other.prompt and self.question == other.question

    def texts(self) -> list[str]:
        tools = self.prompt.get("tools")
        names = [tool.get("name") for tool in tools if isinstance(tool, dict)] if isinstance(tools, list) else []
        system = [line for line in self.prompt.get("system") or () if isinstance(line, str)]
        return [*system, *strings([self.template or self.question, names, self.prompt.get("model")])]

    def label(self, others: Iterable[Outline], own_words: Iterable[str]) -> str:
        """Choose text that is in this request, is in none of the others, and is likely the same in every conversation.

        It serves as the call's name, and as the `when` of a step for it. `own_words` are the conversation's own.
        """
        elsewhere = "\n".join(dict.fromkeys(text for each in others for text in each.texts()))
        own = sorted({word for word in own_words if len(word) > 2}, key=len, reverse=True)
        breaks = re.compile("|".join([*(rf"(?<!\w){re.escape(word)}(?!\w)" for word in own), _BREAK]))
        texts = self.texts()
        phrases = [
            phrase
            for text in texts[:200] + texts[200:][-50:]
            for part in breaks.split(text)
            for phrase in _openings(part)
        ]
        unique = [phrase for phrase in (*phrases, *texts[-1:]) if phrase not in elsewhere]
        long_enough = [each for each in unique if len(each) >= _SHORTEST_LABEL]
        return next(iter(long_enough or unique or phrases), "")


def _openings(text: str) -> Iterator[str]:
    """Yield the start of a text: first up to a word that may be someone's name, and then more of it."""
    text = text.strip()
    if len(text) > _LONGEST_LABEL:
        text = text[:_LONGEST_LABEL].rpartition(" ")[0] or text[:_LONGEST_LABEL]
    yield from filter(None, (re.split(r" [A-Z][a-z]", text)[0].strip(" ,;"), text))


def closest(call: Outline, candidates: list[Outline]) -> Outline:
    """Choose among calls whose prompts are equally like this one's.

    The first with the same question is chosen, or else the first of all.
    """
    if call.question is not None and candidates[0].question is not None:
        return next((each for each in candidates if same(each.question, call.question)), candidates[0])
    return candidates[0]


def pair_up(old: list[Outline], new: list[Outline], *, is_complete: bool = True) -> list[int | None]:
    """For each old call, return the position of the new one that it became, if any.

    Calls that are like no other are paired in order, if as many are left on each side and `new` is complete.
    """
    if len(old) == len(new) and all(map(Outline.asks_the_same, old, new, strict=True)):
        return list(range(len(old)))
    scores = [[call.likeness(each) for each in old] for call in new]
    paired: dict[Outline, int] = {}
    for position in sorted(range(len(new)), key=lambda position: -max(scores[position], default=0)):
        free = {each: score for each, score in zip(old, scores[position], strict=True) if each not in paired}
        if (best := max(free.values(), default=0)) > MUCH_ALIKE:
            paired[closest(new[position], [each for each in free if free[each] == best])] = position
    if len(old) == len(new) and is_complete:
        left = sorted(set(range(len(new))) - set(paired.values()))
        paired |= zip([each for each in old if each not in paired], left, strict=True)
    return [paired.get(each) for each in old]
