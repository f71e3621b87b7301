"""Stops the libraries that call a model by a way of their own, in which golden would not see the request."""

from types import FrameType
from typing import Any

from golden.frames import callers, module_of
from golden.patching import Function, patch
from golden.problems import FaultKind
from golden.state import current_play


def check_command(caller: FrameType) -> None:
    """The Claude Agent SDK calls its model from a child process."""
    if any(module_of(frame).startswith("claude_agent_sdk.") for frame in callers(caller)):
        _refuse("model_in_child_process")


# DSPy writes HTTP to its own sockets. These names are private, and if they move the guard still refuses the host.
@patch(
    "dspy._vendor.lm15.transports._sync:StdlibTransport.stream",
    "dspy._vendor.lm15.transports._async:StdlibAsyncTransport.stream",
    optional=True,
)
def _dspy_request(send: Function, *args: Any, **kwargs: Any) -> Any:
    _refuse("model_on_own_sockets")
    return send(*args, **kwargs)


def _refuse(kind: FaultKind) -> None:
    if (play := current_play()) and not play.is_live_run:
        play.recorder.ran_out = True
        play.recorder.report(kind)
        raise PermissionError("golden refused a model call that it cannot see")
