"""Turns chat logs, in OpenAI's or Anthropic's message format, into conversations."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from golden.compare.requests import joined
from golden.conversation import steps
from golden.conversation.json_text import decode, explain_syntax, is_too_deep
from golden.conversation.step_queue import standing_step
from golden.conversation.transcript import Message, Prompt, Request
from golden.conversation.types import Step
from golden.errors import GoldenError
from golden.providers import anthropic, openai_chat
from golden.providers.fit import Demands, misfit
from golden.providers.wire import WireRequest, is_objects
from golden.values import Json, Object, at, parse, strings

MAX_BYTES = 200_000_000

_NO_ANSWER = {"text": "(no answer)", "note": "The log has no answer here. Write one, or record this turn."}
_NOT_TEXT = "In the log, the user also sent something that is not text, such as an image."
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking")


def rows(path: Path) -> Iterator[tuple[str, Json | ValueError]]:
    """Yield the place of each chat in a log, with the chat or the reason why it cannot be read."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"larger than {MAX_BYTES // 10**6} MB. Split it.")
        text = decode(path.read_bytes())
    except (OSError, ValueError) as error:
        raise GoldenError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    whole = _parse(text)
    lines = [(number, line) for number, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()]
    if not isinstance(whole, ValueError):
        is_one = not isinstance(whole, list) or any(isinstance(item, dict) and "role" in item for item in whole)
        yield from ((f"chat {n}", item) for n, item in enumerate([whole] if is_one else whole, 1))
    elif lines and lines[0][1].strip() in ("[", "{"):  # One value over many lines, and a broken one.
        raise GoldenError(f"{path}: {whole}")
    elif lines and all(isinstance(row := _parse(line), dict) and "role" in row for _, line in lines):
        yield "chat 1", [_parse(line) for _, line in lines]
    else:
        yield from ((f"line {number}", _parse(line)) for number, line in lines)


def _parse(text: str) -> Json | ValueError:
    try:
        value = parse(text)
    except json.JSONDecodeError as error:
        return ValueError(explain_syntax(text, error).removeprefix("line 1, " if "\n" not in text else ""))
    except RecursionError:
        return ValueError("it is nested too deep.")
    except ValueError as error:
        return ValueError(f"{error}.")
    return ValueError("it is nested too deep.") if is_too_deep([[[[value]]]]) else value  # As deep as a turn holds it.


@dataclass
class _Turn:
    said: list[str]
    script: list[Json] = field(default_factory=list)
    results: list[tuple[str, list[str], Object]] = field(default_factory=list)
    has_answer: bool = False
    awaits_answer: bool = True
    is_whole: bool = True

    def written(self) -> Object:
        """Messages that the user sent in a row are one turn, since the bot answered them as one."""
        said = {"say": "\n\n".join(self.said)} | ({} if self.is_whole else {"note": _NOT_TEXT})
        stubs = {"stubs": steps.stubs(self.results)} if self.results else {}
        return said | {"script": [*self.script, _NO_ANSWER] if self.awaits_answer else self.script} | stubs


def conversation(row: Json, watched: Mapping[str, str], standing: Sequence[Step] = ()) -> Object:
    """Convert one chat, or raise ValueError. `watched` gives the key of the stub for each tool's name."""
    turns: list[_Turn] = []
    greeting: list[str] = []
    calls: list[Object] = []
    position = 0
    messages, prompt = _messages(row), _prompt(row)
    for number, message in enumerate(messages):
        if "user" in message:
            if not turns or turns[-1].has_answer:
                turns.append(_Turn([]))
            turns[-1].said.append(_text(message["user"]))
            turns[-1].is_whole &= _is_text(message["user"])
        elif "assistant" in message:
            text = _text(message["assistant"])
            made = [(call["tool"], call["args"]) for call in message.get("calls", ())]
            if made:
                calls, position = message["calls"], 0
            if not turns:
                greeting.append(text)
                continue
            extra = message.get("extra", {})
            thinking = joined(message.get("thinking", ""))
            said = text or str(extra.get("refusal", ""))
            step = steps.step(said, made, thinking=thinking, refused="refusal" in extra)
            turns[-1].has_answer = True
            turns[-1].script += _written(step, Request(prompt, messages[:number] if standing else []), standing)
            turns[-1].awaits_answer = bool(made)
        elif "result" in message and turns:
            position += 1
            if message["tool"] is None or "back" in message:
                raise ValueError("a tool's result answers no call of the message before it.")
            if key := watched.get(message["tool"]):
                text, args = _text(message["result"]), calls[message.get("call", position) - 1]["args"]
                stub = {"error": text or "failed"} if message.get("extra", {}).get("is_error") else {"returns": text}
                turns[-1].results.append((key, list(strings(args)), stub))
    if not turns:
        raise ValueError("it has no user message.")
    note = {"note": "In the log, the assistant spoke first: " + " ".join(greeting)} if greeting else {}
    return note | {"turns": [turn.written() for turn in turns]}


def _written(step: Step, request: Request, standing: Sequence[Step]) -> list[Json]:
    """Return the step as a file has it, or nothing if a standing step gives the same answer."""
    given = standing_step(standing, [request.prompt, request.messages])
    if given and steps.says_the_same(given, step, None):
        return []
    has_erred = "tools" in request.prompt and misfit(step, request, Demands()) is not None
    return [steps.written(step.replace(mistake=has_erred), given.when if given else None)]


def _prompt(row: Json) -> Prompt:
    """Return as much of the prompt as the log has: its system text, and its tools if it lists them."""
    logged = row["messages"] if isinstance(row, dict) else row
    system = [each.get("content") for each in logged if each.get("role") in ("system", "developer")]
    prompt = {"system": list(strings([at(row, "system"), system]))}
    if (tools := at(row, "tools")) and is_objects(tools):
        read = anthropic.read if any("input_schema" in tool for tool in tools) else openai_chat.read
        prompt["tools"] = read(WireRequest("", {"model": "", "messages": [], "tools": tools})).prompt["tools"]
    return prompt


def _messages(row: Json) -> list[Message]:
    """Read as a request is, which ties each result to its call even where ids are used twice."""
    logged = row.get("messages") if isinstance(row, dict) else row
    if not isinstance(logged, list) or not all(isinstance(message, dict) for message in logged):
        raise ValueError('it is not a chat. Each needs a list of "messages".')
    contents = (message["content"] for message in logged if isinstance(message.get("content"), list))
    blocks = (block for content in contents for block in content if isinstance(block, dict))
    is_anthropic = any(block.get("type") in _ANTHROPIC_BLOCKS for block in blocks)
    kept = [message for message in logged if message.get("role") not in ("system", "developer")]
    if is_anthropic:  # A logged answer may be the API's whole response.
        kept = [{"role": message.get("role"), "content": message.get("content")} for message in kept]
    read = anthropic.read if is_anthropic else openai_chat.read
    messages = read(WireRequest("", {"model": "", "messages": kept})).messages
    for message in messages:
        if "raw" in message or "function_call" in message.get("extra", ()):
            raise ValueError(
                f"this message is in no format that golden knows: {json.dumps(message.get('raw', message))[:200]}"
            )
    return messages


def _is_text(content: Json) -> bool:
    return not isinstance(content, list) or all(isinstance(each, str) or "text" in each["type"] for each in content)


def _text(content: Json) -> str:
    if isinstance(content, dict):
        return "" if content["raw"] in (None, []) else json.dumps(content["raw"], ensure_ascii=False)
    return content if isinstance(content, str) else "\n".join(line for line in content if isinstance(line, str))
