"""A program that reads standard input, run afresh as `__main__` on a thread. A turn is a line in, and what it prints.

`sys.argv` and `__main__` belong to the whole process, so such a play overlaps with no other.
"""

import io
import json
import os
import queue
import re
import runpy
import shlex
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType
from typing import Any

from golden.bots.builder import Bot, Builder, CannotSay, Delivery
from golden.clock.timeline import Clock
from golden.clock.watchdog import Halted
from golden.clock.workers import Worker
from golden.errors import GoldenError
from golden.state import scope
from golden.values import Json, Object


def is_program(bot: object) -> bool:
    return isinstance(bot, str) and bool(re.match(r"""\s*(-m\s|["']?[^\n]*?\.py["']?(\s|$))""", bot))


def program_output() -> Any:
    """Return the standard output of the program that the calling code is part of, or None if it is part of none."""
    return getattr(sys.stdin, "program_output", None)


async def build(bot: Any, owner: Any, builder: Builder) -> Bot | None:
    if not isinstance(bot, Program):
        return None

    async def say(said: Json, extra: Object, delivery: Delivery) -> Any:
        if delivery.overlaps or delivery.hang_up is not None:
            raise CannotSay("cannot_overlap" if delivery.overlaps else "nothing_to_hang_up_on")
        if extra:
            raise CannotSay("program_given_keywords")
        return await builder.call(bot.say, said)

    if builder.options:
        raise GoldenError("a program takes no `options`. Put its arguments after its name in [tool.golden].")
    await builder.enter(bot.running())
    return Bot(say, bot.printed)


class Program:
    def __init__(
        self,
        command: str,
        root: Path,
        tmp: str,
        clock: Clock,
        on_exit: Callable[[], None],
        on_print: Callable[[], None],
    ) -> None:
        self._clock, self._on_exit, self._on_print = clock, on_exit, on_print
        self._module, argv = _parse(command, root)
        self._argv = [each.replace("{tmp}", tmp) for each in argv]
        self._typed: queue.Queue[bytes] = queue.Queue()
        self._stopped: queue.Queue[BaseException | None] = queue.Queue()
        self._printed = bytearray()
        self._prompt: re.Pattern[str] | None = None
        self._has_ended = self._is_stopping = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Blocks until the program first asks for input, and on the way out until it has ended."""
        saved = sys.argv, sys.stdin, sys.stdout, sys.path[:]
        sys.argv, sys.stdin, sys.stdout = self._argv, *self._streams()
        sys.path[:0] = [] if self._module else [os.path.dirname(self._argv[0])]
        try:
            self._thread.start()
            self._wait()
            yield
        finally:
            self._is_stopping = True
            self._typed.put(b"")
            with suppress(Halted):
                self._thread.join(60)
            sys.argv, sys.stdin, sys.stdout, sys.path[:] = saved
        if not self._stopped.empty():
            self._wait()

    def defines(self, function: FunctionType) -> bool:
        if self._module and function.__module__ in (self._module, f"{self._module}.__main__"):
            return not hasattr(sys.modules[function.__module__], "__path__")
        return not self._module and Path(function.__code__.co_filename) == Path(self._argv[0])

    def say(self, line: Any) -> str:
        if self._has_ended:
            raise CannotSay("program_ended")
        self._typed.put(f"{line if isinstance(line, str) else json.dumps(line)}\n".encode(errors="replace"))
        self._wait()
        return self.printed()

    def printed(self) -> str:
        """Return what it has printed since it was last asked, less its prompt and the line ends before that.

        The prompt is what stood on the last line when it first asked, give or take a number. Any other is kept, since
        it may be a question.
        """
        text = self._printed.decode(errors="replace")
        self._printed.clear()
        if self._prompt is None:
            first = "" if self._has_ended else text.rpartition("\n")[2]
            self._prompt = re.compile(re.sub(r"\d+", r"\\d+", re.escape(first)) + r"\Z")
        before, newline, last = text.rpartition("\n")
        return (before + newline + self._prompt.sub("", last, count=1)).rstrip("\n")

    def _streams(self) -> tuple[Any, Any]:
        stdin = io.TextIOWrapper(io.BufferedReader(_Pipe(self)), "utf-8")
        stdout = io.TextIOWrapper(_Pipe(self), "utf-8", "backslashreplace", newline="", write_through=True)  # type: ignore[type-var]
        vars(stdin)["program_output"] = stdout
        return _SharedStream(self._clock, stdin, sys.stdin), _SharedStream(self._clock, stdout, sys.stdout)

    def _wait(self) -> None:
        if error := self._stopped.get():
            raise error

    def _read(self) -> bytes:
        """Wait for the next line. At the end it raises, since many loops would take end of file for a message."""
        if not self._is_stopping:
            self._stopped.put(None)
            if line := self._typed.get():
                return line
        raise Halted

    def _run(self) -> None:
        error = None
        self._clock.streams.note_main_task()
        with self._clock.workers.running(Worker()):
            try:
                if self._module:
                    runpy.run_module(self._module, run_name="__main__", alter_sys=True)
                else:
                    runpy.run_path(self._argv[0], run_name="__main__")
            except BaseException as raised:
                is_clean = isinstance(raised, Halted) or (isinstance(raised, SystemExit) and not raised.code)
                error = None if is_clean else raised
            if not error and not self._is_stopping:
                self._on_exit()
            self._has_ended = True
            self._stopped.put(error)


class _Pipe(io.RawIOBase):
    """The program's end of its standard input and output."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._unread = b""

    def readable(self) -> bool:
        return True

    writable = readable

    def readinto(self, buffer: Any) -> int:
        data = self._unread or self._program._read()
        size = min(len(buffer), len(data))
        buffer[:size], self._unread = data[:size], data[size:]
        return size

    def write(self, data: Any) -> int:
        self._program._printed += data
        self._program._on_print()
        return len(data)


class _SharedStream:
    """Stands in for `sys.stdin` or `sys.stdout`. It is the program's for code on its clock, and real for any other."""

    def __init__(self, clock: Clock, own: Any, real: Any) -> None:
        self._clock, self._own, self._real = clock, own, real

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._own if scope.get().clock is self._clock else self._real, attribute)

    def __iter__(self) -> Any:
        return self.__getattr__("__iter__")()

    def __next__(self) -> Any:
        return self.__getattr__("__next__")()


def _parse(command: str, root: Path) -> tuple[str | None, list[str]]:
    """Return the module, if it is run with -m, and `sys.argv`."""
    try:
        first, *rest = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
        if first == "-m" and rest and find_spec(rest[0]):
            return rest[0], rest
    except (ValueError, ImportError) as error:
        raise GoldenError(f"the program {command!r} cannot be run ({error}). Correct it.") from None
    if first == "-m" or not (root / first).is_file():
        raise GoldenError(f"the program {command!r} is not in {root}. Correct its name.")
    return None, [str(root / first), *rest]
