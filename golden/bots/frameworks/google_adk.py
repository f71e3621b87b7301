"""Google's Agent Development Kit."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from golden.libraries import Library
from golden.state import current_play
from golden.values import Object, at, parse
lazy from golden.bots.builder import CannotSay
lazy from golden.bots.replies import to_json

# The names of the function calls by which ADK asks its client for a person's answer.
_CONFIRMATION, _INPUT = "adk_request_confirmation", "adk_request_input"
_YES = ("y", "yes", "true", "confirm")  # These are the words that approve in `adk run`.


class _Conversation:
    """An ADK agent holds no history. That is in the sessions of a runner, and each conversation has a new runner."""

    def __init__(self, keyword: str, root: Any) -> None:
        self._root = {keyword: root}
        self._runner: Any = None

    async def __call__(self, say: Any, deps: Any, options: dict[str, Any]) -> Any:
        if self._runner is None:
            self._runner = import_module("google.adk.runners").InMemoryRunner(**self._root)
        ids = {"user_id": options.pop("user_id", "user"), "session_id": options.pop("session_id", "session")}
        sessions, app_name = self._runner.session_service, self._runner.app_name
        if not (session := await sessions.get_session(app_name=app_name, **ids)):
            session = await sessions.create_session(app_name=app_name, state=deps, **ids)
        message = _message([_answer(call, say) for call in _unanswered(session.events)] or say)
        events = []
        try:
            async for event in self._runner.run_async(new_message=message, **ids, **options):
                events.append(event)
        finally:
            await self._note_artifacts(events, ids)
        replies = [each for event in events for each in self._replies_in(event) if each is not None]
        return replies[0] if len(replies) == 1 else replies or None

    async def aclose(self) -> None:
        if self._runner:
            await self._runner.close()

    async def _note_artifacts(self, events: list[Any], ids: Object) -> None:
        """Record the artifacts that a run saved, since they are kept in a runner that the project cannot read."""
        load = partial(self._runner.artifact_service.load_artifact, app_name=self._runner.app_name, **ids)
        for name, version in sorted({each for event in events for each in event.actions.artifact_delta.items()}):
            if (play := current_play()) and (part := await load(filename=name, version=version)):
                play.recorder.note_call({"artifact": name, "content": to_json(part.model_dump(exclude_none=True))})

    def _replies_in(self, event: Any) -> Iterator[Any]:
        """Yield what the event shows to the user."""
        if event.is_final_response():
            yield self._said_in(event)
            yield from filter(None, map(_attachment, _shown_parts(event)))
            yield from map(_question, _questions_in(event))

    def _said_in(self, event: Any) -> Any:
        if text := "".join(part.text or "" for part in _shown_parts(event)):
            find_agent = getattr(self._runner.agent, "find_agent", lambda name: None)
            if getattr(find_agent(event.author), "output_schema", None):
                with suppress(ValueError):
                    return parse(text)
            return text if event.output is None else event.output
        if results := [result.response for result in event.get_function_responses()]:
            return results[0] if len(results) == 1 else results
        return {"error": event.error_code} if event.error_code else event.output


def _message(say: Any) -> Any:
    """Make the user's message of text, a part or a list of parts."""
    parts = [{"text": say}] if isinstance(say, str) else say if isinstance(say, list) else [say]
    with suppress(ValueError):
        if all(isinstance(part, dict) for part in parts):
            return import_module("google.genai.types").Content(role="user", parts=parts)
    reason = 'an ADK agent takes as `say` text, a part such as {"text": "Hello"}, or a list of parts'
    raise CannotSay("turn_does_not_fit", reason=reason)


def _shown_parts(event: Any) -> list[Any]:
    """Return the event's parts, less the model's thoughts."""
    return [part for part in (event.content and event.content.parts) or () if not part.thought]


def _attachment(part: Any) -> Any:
    """Describe a part that is neither text nor a tool's call or result, such as an image. Otherwise return None."""
    if part.text is None and not part.function_call and not part.function_response:
        return part.model_dump(exclude_none=True, exclude={"thought", "thought_signature"})
    return None


def _questions_in(event: Any) -> list[Any]:
    """Return the calls by which the event asks a person for approval or input."""
    return [call for call in event.get_function_calls() if call.name in (_CONFIRMATION, _INPUT) and not event.partial]


def _unanswered(events: list[Any]) -> list[Any]:
    """Return the questions that a session waits on. Its events say which, even after a run that failed."""
    calls: dict[str, Any] = {}
    for event in events:
        calls |= {call.id: call for call in _questions_in(event)}
        for result in event.get_function_responses():
            calls.pop(result.id, None)
    return list(calls.values())


def _wants_approval(call: Any) -> bool:
    """A tool that is a step of a workflow asks for approval as input, in the shape of a `ToolConfirmation`."""
    return bool(call.name == _CONFIRMATION or at(call.args, "response_schema", "title") == "ToolConfirmation")


def _question(call: Any) -> Object:
    """Describe what a call asks, without the ids that ADK makes up."""
    if call.name == _CONFIRMATION:
        asked, tool = call.args["toolConfirmation"], call.args["originalFunctionCall"]
        text, more = (
            asked.get("hint"),
            {"payload": asked.get("payload"), "tool": tool["name"], "args": tool.get("args")},
        )
    else:
        schema = None if _wants_approval(call) else at(call.args, "response_schema")
        text, more = at(call.args, "message"), {"payload": at(call.args, "payload"), "response_schema": schema}
    return {"question": text} | {key: value for key, value in more.items() if value is not None}


def _answer(call: Any, say: Any) -> Object:
    """Make the part that answers a question. An object is the whole response."""
    if not isinstance(say, dict):
        say = {"confirmed": str(say).strip().lower() in _YES} if _wants_approval(call) else {"result": say}
    elif _wants_approval(call):
        try:
            import_module("google.adk.tools.tool_confirmation").ToolConfirmation.model_validate(say)
        except ValueError:
            reason = (
                'ADK takes as an approval true, false, text, or an object such as {"confirmed": true, "payload": 5}'
            )
            raise CannotSay("turn_does_not_fit", reason=reason) from None
    return {"function_response": {"id": call.id, "name": call.name, "response": say}}


LIBRARY: Library = Library(
    ("google.adk.",),
    contexts=("ReadonlyContext",),
    output_tools="set_model_response",
    agents={
        "BaseAgent": partial(_Conversation, "agent"),
        "Workflow": partial(_Conversation, "node"),
        "App": partial(_Conversation, "app"),
    },
    agent_name="an ADK agent",
)
