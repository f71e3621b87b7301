"""Stops code that never gives the clock a chance to: an endless computation, or a call that blocks for good.

It takes SIGALRM, so it works on the main thread of POSIX systems, and stands aside when someone else, such as
pytest-timeout, has that signal.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from golden.clock.timeline import Halted, active
from golden.frames import own_line, thread_frames
from golden.patching import while_installed


def _ring(signum: int, frame: FrameType | None) -> None:
    if clock := active():
        clock.check_deadline()
        if clock.stall and own_line(thread_frames(threading.get_ident())):
            raise Halted


@while_installed
@contextmanager
def _alarm() -> Iterator[None]:
    free = (signal.SIG_DFL, _ring)
    if not hasattr(signal, "setitimer") or not _on_main_thread() or signal.getsignal(signal.SIGALRM) not in free:
        yield
        return
    signal.signal(signal.SIGALRM, _ring)
    signal.setitimer(signal.ITIMER_REAL, 1, 1)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGALRM) is _ring:
            signal.setitimer(signal.ITIMER_REAL, 0)
            if _on_main_thread():
                signal.signal(signal.SIGALRM, signal.SIG_DFL)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
