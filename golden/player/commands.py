"""Records the commands that the project's own code runs. They really run. A library's are not recorded."""

import os
import subprocess
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any
from weakref import ref

from golden.bots.replies import to_json
from golden.clock.bot_time import RealWork
from golden.clock.rebinding import rebind
from golden.clock.workers import UnknownWait
from golden.frames import callers, deciding_frame, is_library, module_of
from golden.masking import secrets
from golden.patching import Function, patch, patched_caller
from golden.player.unseen_models import check_command
from golden.state import active_clock, current_play, next_position, process, scope
from golden.values import Json, Object

_PASSING_ON = ("subprocess.", "os.", "asyncio.", "anyio.", "trio.", "outcome.", "concurrent.", "threading.", "golden.")


@patch("subprocess:Popen.__init__")
def _start(start: Function, child: Any, args: Any, *more: Any, **options: Any) -> None:
    args = args if isinstance(args, str | bytes | os.PathLike) else list(args)  # It may be an iterator.
    entry = _note(args, options, patched_caller())
    start(child, args, *more, **options)
    if entry is not None and (play := current_play()):
        play.commands[child.pid] = command = Command(child, entry)
        play.clock.note_real_work(RealWork(is_awaited=command.has_ended, waits=command.waits))


class Command:
    def __init__(self, child: subprocess.Popen[Any], entry: Object) -> None:
        self._child, self.entry = ref(child), entry
        self.wait = UnknownWait(io=True, position=next_position())

    def has_ended(self) -> bool:
        """Whether the bot has seen it end, or has let go of it."""
        return (child := self._child()) is None or child.returncode is not None

    def waits(self) -> list[UnknownWait]:
        """Only a process that the bot polls is asked, since asking takes the exit code from whoever waits for it."""
        child = self._child()
        return [self.wait] if child and self.wait.is_work and child.poll() is None else []


@patch("subprocess:Popen.poll")
def _poll(poll: Function, child: Any) -> Any:
    if (play := current_play()) and (command := play.commands.get(child.pid)):
        command.wait.is_work |= not is_library(patched_caller().f_code.co_filename)
    return poll(child)


@patch("subprocess:Popen.communicate", "asyncio.subprocess:Process.communicate")
def _communicate(communicate: Function, child: Any, input: Any = None, *args: Any, **options: Any) -> Any:
    if input and (play := current_play()) and (command := play.commands.get(child.pid)):
        command.entry["input"] = _readable(input)
    return communicate(child, input, *args, **options)


@patch("uvloop:Loop.subprocess_exec")
async def _start_in_uvloop(start: Function, loop: Any, protocol: Any, *args: Any, **options: Any) -> Any:
    _note(list(args), options, sys._getframe())
    return await start(loop, protocol, *args, **options)


@patch("uvloop:Loop.subprocess_shell")
async def _start_shell_in_uvloop(start: Function, loop: Any, protocol: Any, cmd: Any, **options: Any) -> Any:
    _note(cmd, options, sys._getframe())
    return await start(loop, protocol, cmd, **options)


def _system(clock: Any, caller: FrameType, system: Function, command: Any) -> Any:
    _note(command, {}, caller)
    return system(command)


rebind("os:system", _system)


def _note(args: Any, options: Object, caller: FrameType) -> Object | None:
    """Record a command, unless a library is running it. Return the entry."""
    play = None if scope.get().in_mcp_transport else current_play()
    check_command(caller)
    if play and active_clock() and play.refuses_commands and not play.recorder.is_muted and _may_act(caller):
        name = _readable(args[0] if isinstance(args, list) and args else args)
        play.recorder.report("command_refused", command=str(name))
        raise PermissionError(f"golden probe refused to run {name}")
    if not (play and active_clock()) or not deciding_frame(callers(caller), _is_another_library):
        return None
    entry = {"command": list(map(_readable, args)) if isinstance(args, list) else _readable(args)}
    if (folder := os.path.abspath(options.get("cwd") or ".")) != process.environment.folder:
        entry["in"] = _readable(folder)
    if changed := chosen_variables(options.get("env") or {}):
        entry["env"] = changed
    if isinstance(source := getattr(options.get("stdin"), "name", None), str):
        entry["input_file"] = source
    if play.recorder.format > 1:
        play.recorder.note_call(entry)
    return entry


def _may_act(caller: FrameType) -> bool:
    """Whether a command might change something. Only those that Python's own modules run are known not to."""
    modules = (module for frame in callers(caller) if _is_another_library(module := module_of(frame)))
    return next(modules, "").partition(".")[0] not in ("platform", "ctypes", "uuid", "multiprocessing")


def chosen_variables(variables: Mapping[Any, Any]) -> dict[str, str]:
    given = {os.fsdecode(name): os.fsdecode(value) for name, value in variables.items()}
    return {name: value for name, value in sorted(given.items()) if _is_the_bots_choice(name, value)}


def _is_the_bots_choice(name: str, value: str) -> bool:
    """Whether a child's variable is not just handed on, and is not a secret or a path that depends on the machine."""
    return os.environ.get(name) != value and not name.endswith("PATH") and secrets.of_variable(name) is secrets.NONE


def _is_another_library(module: str) -> bool:
    return not f"{module}.".startswith(_PASSING_ON)


def _readable(part: Any) -> Json:
    """Return text, or a digest for bytes that are not text."""
    part = os.fspath(part) if isinstance(part, os.PathLike) else part
    try:
        return part.decode() if isinstance(part, bytes) else str(part)
    except UnicodeDecodeError:
        return to_json(part)
