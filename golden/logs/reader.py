"""Reads any value of a log, by asking each format in turn. To add a format, write its file and put it in `FORMATS`."""

import json
from collections.abc import Iterator
from contextlib import suppress

from golden.logs.formats import (
    anthropic,
    bedrock,
    gemini,
    langchain,
    langfuse,
    langsmith,
    openai_chat,
    openai_responses,
    openinference,
    opentelemetry,
    pydantic_ai,
)
from golden.logs.messages import Message, Part, Role, Span, Text, Uncarried, with_stop
from golden.values import Json, at, parse

FORMATS = [
    pydantic_ai.FORMAT,
    langchain.FORMAT,
    openinference.FORMAT,
    opentelemetry.FORMAT,
    gemini.FORMAT,
    openai_responses.FORMAT,
    openai_chat.FORMAT,
    anthropic.FORMAT,
    bedrock.FORMAT,
    langfuse.FORMAT,
    langsmith.FORMAT,
]

_QUESTIONS = ("messages", "contents", "input", "request")
_ANSWERS = ("choices", "candidates", "generations", "output", "outputs", "response", "message", "completion", "answer")
_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction")


class LogReader:
    def parts(self, content: Json) -> list[Part]:
        found: list[Part] = []
        for each in content if isinstance(content, list) else [content]:
            if isinstance(each, str):
                found.append(Text(each))
            elif each is not None:
                found += self._part(each)
        return found

    def result(self, content: Json) -> Json:
        """Return a tool's result: its text if it is made of text parts, or else as it is."""
        if isinstance(content, list) and content and all(isinstance(each, dict) for each in content):
            with suppress(ValueError):
                parts = self.parts(content)
                plain = [each for each in parts if isinstance(each, Text | Uncarried)]
                if len(plain) == len(parts) and any("text" in each for each in content):
                    return "\n".join(each.text if isinstance(each, Text) else f"({each.kind})" for each in plain)
        return "" if content is None else content

    def messages(self, value: Json, role: Role | None = None) -> list[Message]:
        """Read a message, a list of them, or a request or response that holds some. `role` is that of bare text."""
        match value := _parsed_if_messages(value):
            case None:
                return []
            case str(text) if role:
                return [Message(role, [Text(text)])]
            case ["user" | "assistant" | "system" as said_by, str(text)]:
                return [Message(said_by, [Text(text)])]
            case list():
                return [message for each in value for message in self.messages(each, role)]
            case dict() if (found := self.message(value)) is not None:
                return with_stop(found, value)
            case dict() if keys := [key for key in (*_QUESTIONS, *_ANSWERS) if value.get(key) is not None]:
                return with_stop(list(self._within(value, keys, role)), value)
        raise _unknown("message", value)

    def message(self, value: Json) -> list[Message] | None:
        return next((found for each in FORMATS if (found := each.message(value, self)) is not None), None)

    def span(self, row: Json) -> Span | None:
        return next((found for each in FORMATS if isinstance(row, dict) and (found := each.span(row, self))), None)

    def _part(self, value: Json) -> list[Part]:
        for each in FORMATS:
            if (found := each.part(value, self)) is not None:
                return found
        raise _unknown("part of a message", value)

    def _within(self, holder: Json, keys: list[str], role: Role | None) -> Iterator[Message]:
        """A response may repeat its request, and offer several answers. Only its first answer is read."""
        questions, answers = [key for key in keys if key in _QUESTIONS], [key for key in keys if key in _ANSWERS]
        if role != "assistant" or not answers:
            if system := [holder[key] for key in _SYSTEM if holder.get(key)]:
                yield Message("system", [Text(text) for text in _texts(system)])
            for key in questions[:1]:
                yield from self.messages(holder[key], role or ("user" if key != "messages" else None))
        for key in answers[:1]:
            answer = holder[key]
            while key in ("choices", "candidates", "generations") and isinstance(answer, list) and answer:
                answer = answer[0]
            is_bare = key in ("candidates", "generations") and isinstance(answer, dict) and "message" not in answer
            content = at(answer, "content") or at(answer, "text") if is_bare else answer
            yield from with_stop(self.messages(content, "assistant"), answer)


def unpacked(row: Json) -> list[Json] | None:
    return next((found for each in FORMATS if isinstance(row, dict) and (found := each.rows(row)) is not None), None)


def is_message(value: Json) -> bool:
    try:
        return isinstance(value, dict) and LogReader().message(value) is not None
    except ValueError:
        return True  # It is one, though some part of it is not known.


def _parsed_if_messages(value: Json) -> Json:
    """Parse JSON text that holds messages, as traces have. Other JSON, such as a structured answer, stays text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            first = parsed[0] if isinstance(parsed := parse(value), list) and parsed else parsed
            first = first[0] if isinstance(first, list) and first else first
            holds_messages = isinstance(first, dict) and any(
                isinstance(first.get(key), list | dict) for key in (*_QUESTIONS, *_ANSWERS)
            )
            return parsed if holds_messages or is_message(first) else value
    return value


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts([value.get(key) for key in ("parts", "text", "content")])


def _unknown(what: str, value: Json) -> ValueError:
    return ValueError(f"this {what} is in no format that golden knows: {json.dumps(value, ensure_ascii=False)}")
