"""Gathers a request's messages as they are read."""

import enum
from collections import Counter
from typing import TypeAlias

from golden.conversation.transcript import Message, Request
from golden.providers.messages import assistant, prompt, with_extra
from golden.values import Json, Object, fingerprint


class Kind(enum.IntEnum):
    THINKING = 1
    SAID = 2
    CALL = 3


Piece: TypeAlias = tuple[Kind, Json]


class History:
    """A request's messages as they are read. It ties each tool result to its call, so that no id need be kept."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._calls: dict[str, tuple[int, int, str]] = {}
        self._unanswered: list[tuple[int, int, str]] = []
        self._rounds = self._results = 0

    def say(self, role: str, said: Json, extra: Object | None = None) -> None:
        self.messages.append(with_extra({role: said}, extra))

    def answer(
        self, said: Json, calls: list[tuple[Json, Object]], thinking: str | None = None, extra: Object | None = None
    ) -> None:
        """`calls` has each call's id, or None in a format without ids, and the call."""
        if calls:
            self._begin_round(calls)
        self.messages.append(assistant(said, [made for _, made in calls], thinking, extra))

    def pieces(self, pieces: list[Piece]) -> None:
        """An answer that comes as a list. Thinking, then content, then calls are one message; other orders, more."""
        runs: list[dict[Kind, list[Json]]] = []
        for kind, value in pieces:
            if not runs or (kind <= max(runs[-1]) and kind is not Kind.CALL):
                runs.append({})
            runs[-1].setdefault(kind, []).append(value)
        for run in runs:
            self.answer(run.get(Kind.SAID, [""])[0], run.get(Kind.CALL, []), run.get(Kind.THINKING, [None])[0])

    def result(self, id: Json, said: Json, extra: Object | None = None, *, name: Json = None) -> None:
        """With no id, it answers the first call of that name that has no result yet.

        A result names its call only when that is not simply the next one of the latest answer.
        """
        self._results += 1
        message: Message = {"tool": None, "id": id}
        by_name = (found for found in self._unanswered if name in (None, found[2]))
        found = next(by_name, None) if id is None else self._calls.get(fingerprint(id))
        if name is not None and (not found or name != found[2]):
            extra = (extra or {}) | {"name": name}
        if found:
            if found in self._unanswered:
                self._unanswered.remove(found)
            round, position, called = found
            message = {"tool": called}
            if round != self._rounds:
                message["back"] = self._rounds - round + 1
            if position != self._results:
                message["call"] = position
        self.messages.append(with_extra(message | {"result": said}, extra))

    def request(self, model: Json, settings: Object, tools: list[Object], system: Json = None) -> Request:
        """Where the format has no place for system text, a leading system or developer message is it."""
        messages, role = self.messages, "system"
        if system is None and messages and list(messages[0]) in (["system"], ["developer"]):
            ((role, system),), messages = messages[0].items(), messages[1:]
        return Request(prompt(model, settings, system, tools) | ({} if role == "system" else {"role": role}), messages)

    def _begin_round(self, calls: list[tuple[Json, Object]]) -> None:
        self._rounds, self._results, self._unanswered = self._rounds + 1, 0, []
        ids = Counter(fingerprint(id) for id, _ in calls)
        for position, (id, made) in enumerate(calls, 1):
            self._unanswered.append(found := (self._rounds, position, made["tool"]))
            if id is not None:
                self._calls[fingerprint(id)] = found
                if ids[fingerprint(id)] > 1:  # An id that does not tell calls apart is a fault worth seeing.
                    made["id"] = id
