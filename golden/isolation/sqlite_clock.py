"""Has SQLite read the play's clock, so that `CURRENT_TIMESTAMP` and `datetime('now')` are the same in every play."""

import atexit
import sqlite3
import threading
from contextvars import Context
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from golden.state import active_clock, scope

_TAKING_A_TIME = {"date": 0, "time": 0, "datetime": 0, "julianday": 0, "unixepoch": 0, "strftime": 1}
"""Each function, with the place of the argument that may be 'now', or be left out to mean that."""
_CONSTANTS = {"current_timestamp": "datetime", "current_date": "date", "current_time": "time"}
_lock = threading.Lock()


def use_play_clock(connection: sqlite3.Connection) -> None:
    for name in _TAKING_A_TIME:
        connection.create_function(name, -1, partial(_evaluate, name), deterministic=True)  # An index may use it.
    for name, function in _CONSTANTS.items():
        connection.create_function(name, 0, partial(_evaluate, function))


def _evaluate(name: str, *given: Any) -> Any:
    """Call SQLite's own function on another connection, with the play's time in place of 'now'.

    A file of format 1 was recorded with the real time, so it still gets that.
    """
    args, place, play = list(given), _TAKING_A_TIME[name], scope.get().play
    is_now = len(args) >= place and [str(each).lower() for each in args[place : place + 1]] in ([], ["now"])
    if is_now and active_clock() and play and play.recorder.format > 1:
        args[place : place + 1] = [datetime.now(UTC).replace(tzinfo=None).isoformat(" ", "milliseconds")]
    with _lock:
        return _plain_connection().execute(f"select {name}({', '.join('?' * len(args))})", args).fetchone()[0]


@cache
def _plain_connection() -> sqlite3.Connection:
    connection = sqlite3.Connection(":memory:", check_same_thread=False)
    Context().run(atexit.register, connection.close)  # Outside the play, which would drop the handler.
    return connection
