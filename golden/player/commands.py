"""Records the commands that the project's own code runs. They really run. Those of a library are its own affair."""

import os
import re
import subprocess
import sys
import tempfile
from types import FrameType
from typing import Any
from weakref import ref

from golden.bots.replies import to_json
from golden.clock.bot_time import RealWork
from golden.clock.rebinding import rebind
from golden.clock.workers import UnknownWait
from golden.frames import callers, deciding_frame, is_library
from golden.patching import Function, patch, patched_caller
from golden.state import active_clock, current_play, next_position
from golden.values import Json, Object

_PASSING_ON = ("subprocess.", "os.", "asyncio.", "anyio.", "trio.", "outcome.", "concurrent.", "threading.", "golden.")


@patch("subprocess:Popen.__init__")
def _start(start: Function, process: Any, args: Any, *more: Any, **options: Any) -> None:
    args = args if isinstance(args, str | bytes | os.PathLike) else list(args)  # It may be an iterator.
    entry = _note(args, options.get("cwd"), patched_caller())
    start(process, args, *more, **options)
    if entry is not None and (play := current_play()):
        play.commands[process] = command = Command(process, entry)
        play.clock.note_real_work(RealWork(is_awaited=command.has_ended, waits=command.waits))


class Command:
    def __init__(self, process: "subprocess.Popen[Any]", entry: Object) -> None:
        self._process, self.entry = ref(process), entry
        self.wait = UnknownWait(io=True, position=next_position())

    def has_ended(self) -> bool:
        """Whether the bot has seen it end, or has let go of it."""
        return (process := self._process()) is None or process.returncode is not None

    def waits(self) -> list[UnknownWait]:
        """Only a process that the bot polls is asked, since asking takes the exit code from whoever waits for it."""
        process = self._process()
        return [self.wait] if process and self.wait.is_work and process.poll() is None else []


@patch("subprocess:Popen.poll")
def _poll(poll: Function, process: Any) -> Any:
    if (play := current_play()) and (command := play.commands.get(process)):
        command.wait.is_work |= not is_library(patched_caller().f_code.co_filename)
    return poll(process)


@patch("subprocess:Popen.communicate")
def _communicate(communicate: Function, process: Any, input: Any = None, timeout: Any = None) -> Any:
    if input and (play := current_play()) and (command := play.commands.get(process)):
        command.entry["input"] = _readable(input)
    return communicate(process, input, timeout)


@patch("uvloop:Loop.subprocess_exec")
async def _start_in_uvloop(start: Function, loop: Any, protocol: Any, *args: Any, **options: Any) -> Any:
    _note(list(args), options.get("cwd"), sys._getframe())
    return await start(loop, protocol, *args, **options)


@patch("uvloop:Loop.subprocess_shell")
async def _start_shell_in_uvloop(start: Function, loop: Any, protocol: Any, cmd: Any, **options: Any) -> Any:
    _note(cmd, options.get("cwd"), sys._getframe())
    return await start(loop, protocol, cmd, **options)


def _system(clock: Any, caller: FrameType, system: Function, command: Any) -> Any:
    _note(command, None, caller)
    return system(command)


rebind("os:system", _system)


def _note(args: Any, folder: Any, caller: FrameType) -> Object | None:
    """Record a command, unless a library is running it. Return the entry."""
    play = current_play()
    if not (play and active_clock()) or not deciding_frame(callers(caller), _is_another_library):
        return None
    entry = {"command": list(map(_readable, args)) if isinstance(args, list) else _readable(args)}
    entry |= {} if folder is None else {"in": _readable(folder)}
    if play.recorder.format > 1:
        play.recorder.note_call(entry)
    return entry


def _is_another_library(module: str) -> bool:
    return not f"{module}.".startswith(_PASSING_ON)


def _readable(part: Any) -> Json:
    """Return text, without the random part of a temporary file's name. Bytes that are not text become a digest."""
    part = os.fspath(part) if isinstance(part, os.PathLike) else part
    try:
        text = part.decode() if isinstance(part, bytes) else str(part)
    except UnicodeDecodeError:
        return to_json(part)
    return re.sub(re.escape(os.path.join(tempfile.gettempdir(), "tmp")) + "[a-z0-9_]{8}", "<temporary>", text)
