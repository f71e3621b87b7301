"""Google's Agent Development Kit."""

from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from golden.libraries import Library
from golden.values import parse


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
        if not await sessions.get_session(app_name=app_name, **ids):
            await sessions.create_session(app_name=app_name, state=deps, **ids)
        parts = [{"text": say}] if isinstance(say, str) else say if isinstance(say, list) else [say]
        message = import_module("google.genai.types").Content(role="user", parts=parts)
        events = [event async for event in self._runner.run_async(new_message=message, **ids, **options)]
        said = (self._said_in(event) for event in events if event.is_final_response())
        replies = [each for each in said if each is not None]
        return replies[0] if len(replies) == 1 else replies or None

    async def aclose(self) -> None:
        if self._runner:
            await self._runner.close()

    def _said_in(self, event: Any) -> Any:
        parts = [part for part in (event.content and event.content.parts) or () if not part.thought]
        if text := "".join(part.text or "" for part in parts):
            find_agent = getattr(self._runner.agent, "find_agent", lambda name: None)
            if getattr(find_agent(event.author), "output_schema", None):
                with suppress(ValueError):
                    return parse(text)
            return text if event.output is None else event.output
        if results := [result.response for result in event.get_function_responses()]:
            return results[0] if len(results) == 1 else results
        return {"error": event.error_code} if event.error_code else event.output


LIBRARY = Library(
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
