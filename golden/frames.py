"""Finds the user's own code in a stack, among the frames of libraries."""

import dis
import linecache
import os
import re
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise, takewhile
from queue import SimpleQueue
from traceback import FrameSummary
from types import CodeType, FrameType
from typing import Any

_GOLDEN = os.path.dirname(__file__) + os.sep
_LOOPS = {"asyncio.base_events", "asyncio.runners", "trio._core._run"}
_LOOPS |= {"golden.clock.asyncio.driver", "golden.player.play"}
# A frame of one of these is where a task begins. `base_events` is left out, since a task also calls the loop's methods.
_TASK_RUNNERS = _LOOPS - {"asyncio.base_events"} | {"asyncio.events"}
_TEST_PATH = re.compile(r"(^|[\\/])(tests?[\\/]|(test_[^\\/]*|[^\\/]*_test|tests?|conftest)\.py$)")
_STANDARD = sysconfig.get_path("stdlib") + os.sep


def is_golden(filename: str) -> bool:
    return filename.startswith(_GOLDEN)


def is_library(filename: str) -> bool:
    return filename.startswith((_GOLDEN, _STANDARD, "<")) or "site-packages" in filename or "dist-packages" in filename


def is_library_class(kind: type) -> bool:
    return is_library(getattr(sys.modules.get(kind.__module__), "__dict__", {}).get("__file__") or "<built in>")


def is_test(filename: str, root: object) -> bool:
    """Whether a file is a test, or lies in a folder of tests. The folders above the project's root do not count."""
    below = filename.removeprefix(f"{root}{os.sep}")
    return bool(_TEST_PATH.search(os.path.basename(filename) if below == filename else below))


def is_project_code(filename: str, root: object) -> bool:
    return filename.startswith(os.path.join(str(root), "")) and not is_library(filename) and not is_test(filename, root)


def module_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__") or ""


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def thread_frames(thread: object) -> list[FrameType]:
    """Return a thread's frames, from the innermost out to an event loop. Whoever runs the loop is not in the play."""
    frames = callers(sys._current_frames().get(thread))  # type: ignore[call-overload]
    return list(takewhile(lambda frame: module_of(frame) not in _LOOPS, frames))


def awaiting_frames(coroutine: Any) -> list[FrameType]:
    """Return the frames of a suspended coroutine and of those that it awaits, innermost first."""
    frames = []
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        frames.append(frame)
        coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)
    return frames[::-1]


def own_line(frames: list[FrameType]) -> FrameSummary | None:
    """Return the line of the first of these frames that is in the user's code."""
    for frame in frames:
        if not is_library(frame.f_code.co_filename):
            return FrameSummary(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)
    return None


def deciding_frame(frames: Iterable[FrameType], is_other: Callable[[str], bool]) -> FrameType | bool:
    """Return the innermost frame of the user's code, or False if it calls through one of the other modules.

    If the task or thread has neither, return True.
    """
    for frame in frames:
        if not is_library(frame.f_code.co_filename):
            return frame
        if (module := module_of(frame)) in _TASK_RUNNERS:
            break
        if is_other(module):
            return False
    return True


def lock_wait(thread: object) -> object | None:
    """Return where a thread is, if it is entering a `with` block of native code, or seems to wait for a lock."""
    frame = sys._current_frames().get(thread)  # type: ignore[call-overload]
    if frame is None or is_golden(frame.f_code.co_filename):
        return None
    is_locking = frame.f_lasti in _entering_offsets(frame.f_code) or ".acquire(" in source_line(frame)
    return (id(frame), frame.f_lasti) if is_locking or awaits_simple_queue(frame) else None


def awaits_simple_queue(frame: FrameType) -> bool:
    """Whether the frame seems to be waiting on an empty `SimpleQueue`, which is native code."""
    held = frame.f_locals.values() if ".get(" in source_line(frame) else ()
    queues = [value for value in held if type(value) is SimpleQueue]
    return bool(queues) and all(queue.empty() for queue in queues)


@lru_cache(maxsize=1024)
def _entering_offsets(code: CodeType) -> set[int]:
    """Return the offset of each instruction that calls `__enter__`."""
    steps = pairwise(dis.get_instructions(code))
    return {now.offset for last, now in steps if last.argrepr == "__enter__"}


def source_line(frame: FrameType) -> str:
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0)
