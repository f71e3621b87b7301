"""Strands Agents."""

import json
from importlib import import_module
from typing import Any

from golden.libraries import Library
from golden.state import current_play
from golden.values import Object, same
lazy from golden.bots.builder import CannotSay


class _Conversation:
    """A Strands agent holds its own history and state, so they are put back when the conversation ends."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self._before: Any = None
        self._interrupts: list[Any] = []

    async def __call__(self, say: Any, deps: Any, options: dict[str, Any]) -> Any:
        self._before = self._before or self._agent.take_snapshot(preset="session")
        if self._interrupts and not self._is_interrupted():  # A run may take the answers and then fail.
            self._interrupts = []
        answers = [{"interruptResponse": {"interruptId": each.id, "response": say}} for each in self._interrupts]
        if not answers and not _is_prompt(say):
            reason = 'a Strands agent takes as `say` text, or a list of messages or of blocks such as {"text": "Hello"}'
            raise CannotSay("turn_does_not_fit", reason=reason)
        state = self._state()
        try:
            result = await self._agent.invoke_async(answers or say, **{"invocation_state": dict(deps or {})} | options)
        finally:
            _note_changes(state, self._state())
        self._interrupts = list(result.interrupts or ())
        if reasons := [each.reason for each in self._interrupts]:
            return reasons[0] if len(reasons) == 1 else reasons
        return str(result).removesuffix("\n") if result.structured_output is None else result.structured_output

    async def aclose(self) -> None:
        if self._before:
            self._agent.load_snapshot(self._before)

    def _state(self) -> Any:
        """Return the agent's state as strict JSON. Strands takes whatever `json.dumps` does, which includes NaN."""
        return json.loads(json.dumps(self._agent.state.get()), parse_constant=str)

    def _is_interrupted(self) -> bool:
        """Return whether the agent still waits for answers."""
        return bool(self._agent.take_snapshot(include=["interrupt_state"]).data["interrupt_state"]["activated"])


def _is_prompt(say: Any) -> bool:
    """Return whether it has a shape that `invoke_async` takes. Strands itself checks what is inside."""
    if isinstance(say, list):
        keys = {"role", "interruptResponse", *import_module("strands.types.content").ContentBlock.__annotations__}
        return all(isinstance(each, dict) and not keys.isdisjoint(each) for each in say)
    return "checkpointResume" in say if isinstance(say, dict) else isinstance(say, str | None)


def _note_changes(before: Object, now: Object) -> None:
    """Record what a run changed in the agent's state. `[tool.golden.state]` would read it after it is put back."""
    # Each value stays under its key, by which the masks know a secret.
    changed = {key: now[key] for key in sorted(now) if key not in before or not same(before[key], now[key])}
    deleted = sorted(before.keys() - now.keys())
    if (changed or deleted) and (play := current_play()):
        play.recorder.note_call({"state": changed} | ({"deleted": deleted} if deleted else {}))


LIBRARY: Library = Library(
    ("strands.",),
    contexts=("ToolContext", "Agent"),
    agents={"Agent": _Conversation},
    agent_name="a Strands agent",
)
