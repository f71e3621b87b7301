"""Makes a conversation of a chat's messages."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from golden.conversation import steps
from golden.conversation.step_queue import standing_step
from golden.conversation.times import as_duration
from golden.conversation.transcript import Prompt, Request
from golden.conversation.types import Step
from golden.logs.messages import Call, Message, Result, Uncarried
from golden.providers import messages as stored
from golden.providers.fit import Demands, misfit
from golden.values import Json, Object, as_object, at, strings

_NO_ANSWER = {"text": "(no answer)", "note": "The log has no answer here. Write one, or record this turn."}
_SHORTEST_WAIT = 10  # Seconds. A shorter gap is the time that the bot took.
_ERRORS = {
    "RateLimit": r"\b429\b|rate.?limit",
    "Timeout": r"time.?out|timed out",
    "ContextTooLong": r"context.(length|window)|too long",
    "Overloaded": r"\b(503|529)\b|overloaded",
    "AuthError": r"\b40[13]\b|authentication",
    "BadRequest": r"\b400\b|bad.?request",
    "ConnectionError": r"connection",
}


@dataclass(frozen=True)
class Project:
    """What an import needs to know of the project that it is for."""

    watched: Mapping[str, str]  # The key of the stub for each tool's name.
    standing: Sequence[Step] = ()
    hide: Callable[[Json], Json] = lambda value: value
    output_tools: str = "$^"  # A pattern for the tools through which frameworks get structured output.


@dataclass
class Imported:
    data: Object
    left_out: list[str]  # The kinds of part that it has no place for.
    unwatched: list[str]  # The tools whose results it has no place for.


@dataclass
class _Turn:
    time: float | None
    said: list[str] = field(default_factory=list)
    script: list[Json] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    results: dict[int, tuple[str, list[str], Object]] = field(default_factory=dict)  # By the `id` of each call.
    left_out: list[str] = field(default_factory=list)
    has_answer: bool = False
    awaits_answer: bool = True

    def written(self, before: _Turn | None) -> Object:
        """Messages that the user sent in a row are one turn, since the bot answered them as one."""
        gap = round(self.time - before.time) if self.time and before and before.time else 0
        keys: Object = (
            {"wait": as_duration(gap if gap < 3600 else round(gap / 60) * 60)} if gap >= _SHORTEST_WAIT else {}
        )
        keys["say"] = "\n\n".join(self.said)
        if self.left_out:
            keys["note"] = (
                f"In the log, this turn also has what is not text: {', '.join(dict.fromkeys(self.left_out))}."
            )
        keys["script"] = [*self.script, _NO_ANSWER] if self.awaits_answer else self.script
        # A log has results as they came in, but stubs are taken in the order of the calls.
        results = [self.results[id(call)] for call in self.calls if id(call) in self.results]
        return keys | ({"stubs": steps.stubs(results)} if results else {})


def conversation(chat: list[Message], project: Project) -> Imported:
    """Raises ValueError if the messages make no conversation."""
    turns: list[_Turn] = []
    greeting, unwatched, system = list[str](), dict[str, None](), list[str]()
    unanswered: list[Call] = []
    caller: _Turn | None = None  # The turn that made those calls.
    for message in joined_pieces(chat):
        if message.role == "system":
            system.append(message.text(between="\n"))
            continue
        for result in (part for part in message.parts if isinstance(part, Result)):
            call = _answered_by(result, unanswered)
            if caller and result.outcome != "not run" and not re.fullmatch(project.output_tools, call.name):
                if key := project.watched.get(call.name):
                    texts = list(strings(project.hide(as_object(call.args))))
                    caller.results[id(call)] = (key, texts, project.hide(_stub(result)))
                else:
                    unwatched[call.name] = None
        left_out = [part.kind for part in message.parts if isinstance(part, Uncarried)]
        if message.role == "user" and any(not isinstance(part, Result) for part in message.parts):
            if not turns or turns[-1].has_answer:
                turns.append(_Turn(message.time))
            turns[-1].said.append(project.hide(message.text(between="\n")))
        elif message.role == "assistant":
            calls = [part for part in message.parts if isinstance(part, Call)]
            if calls and not message.is_aside:
                unanswered, caller = [*calls], turns[-1] if turns else None
            if not turns:
                greeting.append(project.hide(message.text()))
                continue
            turns[-1].calls += calls
            step = _step(message, calls, project)
            turns[-1].script += _written(step, message.request, [*system, *turns[-1].said], project)
            if not message.is_aside:
                turns[-1].has_answer, turns[-1].awaits_answer = True, bool(step.calls(None))
        if turns:
            turns[-1].left_out += left_out
    if not turns:
        raise ValueError("it has no user message.")
    data: Object = {"note": "In the log, the assistant spoke first: " + " ".join(greeting)} if greeting else {}
    if turns[0].time:
        data["start"] = datetime.fromtimestamp(int(turns[0].time), UTC).isoformat().replace("+00:00", "Z")
    data["turns"] = [turn.written(before) for before, turn in zip([None, *turns], turns, strict=False)]
    return Imported(data, list(dict.fromkeys(kind for turn in turns for kind in turn.left_out)), list(unwatched))


def joined_pieces(chat: list[Message]) -> list[Message]:
    """Join the messages that are pieces of one answer."""
    joined: list[Message] = []
    for message in chat:
        last = joined[-1] if joined else None
        if last and last.role == message.role == "assistant" and (last.is_piece or message.is_piece):
            joined[-1] = replace(message, parts=[*last.parts, *message.parts])
        else:
            joined.append(message)
    return joined


def _answered_by(result: Result, unanswered: list[Call]) -> Call:
    """Some logs use an id twice, and some have none. A result is then for the first open call of its tool."""
    by_id = (call for call in unanswered if result.id is not None and call.id == result.id)
    by_name = (call for call in unanswered if None in (result.id, call.id) and result.name in (None, call.name))
    if (call := next(by_id, None) or next(by_name, None)) is None:
        raise ValueError("a tool's result answers no call of the message before it.")
    unanswered[:] = [each for each in unanswered if each is not call]
    return call


def _stub(result: Result) -> Object:
    if result.outcome == "failed":
        return {"error": (result.value if isinstance(result.value, str) else json.dumps(result.value)) or "failed"}
    return {"returns": result.value}


def _step(answer: Message, calls: list[Call], project: Project) -> Step:
    if answer.error:
        name = next(
            (name for name, sign in _ERRORS.items() if re.search(sign, answer.error, re.IGNORECASE)), "ServerError"
        )
        return Step(error=name)  # type: ignore[arg-type]
    said, thinking, refusal = project.hide([answer.text(), answer.text("thinking", "\n\n"), answer.text("refusal")])
    made = [(call.name, project.hide(as_object(call.args))) for call in calls]
    match made:
        case [(name, dict(args))] if re.fullmatch(project.output_tools, name):
            return Step(json=args)
    return steps.step(
        said or refusal, made, thinking=thinking.strip(), stop=answer.stop, refused=bool(refusal and not said)
    )


def _written(step: Step, request: Json, texts: list[str], project: Project) -> list[Json]:
    """Return the step as a file has it, or nothing if a standing step gives the same answer."""
    given = standing_step(project.standing, request if at(request, "asked") is not None else texts)
    if given and steps.says_the_same(given, step, None):
        return []
    prompt = _tools(at(request, "tools")) if step.calls(None) else {}
    has_erred = bool(prompt) and misfit(step, Request(prompt, []), Demands()) is not None
    return [steps.written(step.replace(mistake=has_erred), given.when if given else None)]


def _tools(listed: Json) -> Prompt:
    """Return a prompt with the tools that a log lists, or an empty one if it does not name them all."""
    functions = [at(each, "function") or each for each in listed] if isinstance(listed, list) else []
    if not functions or not all(isinstance(at(each, "name"), str) for each in functions):
        return {}
    return {"tools": [stored.tool({"parameters": each.get("input_schema")} | each) for each in functions]}
