"""Runs a command's plays in this process or on several, and gives their results in order either way.

The processes start before any of the project's code is imported, so each imports it for itself. They share no database
connection, thread or scratch folder, and a play in one is what it would be in a single process.
"""

import multiprocessing
import os
import sys
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import Any
lazy from multiprocessing.connection import Connection, wait

from golden import patching
from golden.config import Settings
from golden.errors import GoldenError
from golden.runner.event_loop import Runner

type Job[T, R] = Callable[[T], Coroutine[Any, Any, R]]
type Surroundings = Callable[[], AbstractContextManager[Any]]

_PLAYS_FOR_EACH = 10  # With fewer, a process does not repay its start.
_MOST_BY_DEFAULT = 8  # Each holds its own copy of the bot's libraries.


def default_count(plays: int, settings: Sequence[Settings]) -> int:
    """Use the cores, unless plays might meet in something real, or a debugger or coverage is watching this process."""
    is_watched = sys.gettrace() or any(map(sys.monitoring.get_tool, range(6)))
    if is_watched or any(each.allow_hosts or each.allow_writes for each in settings):
        return 1
    return max(1, min(os.process_cpu_count() or 1, plays // _PLAYS_FOR_EACH, _MOST_BY_DEFAULT))


class Workers:
    """With a count of 1 there is no other process. `surroundings` is entered wherever the plays are."""

    def __init__(self, count: int, surroundings: Surroundings) -> None:
        self._count, self._surroundings = count, surroundings
        self._connections: list[Any] = []
        self._exits = ExitStack()

    def __enter__(self) -> Workers:
        if self._count == 1:
            self._runner = self._exits.enter_context(runner_in(self._surroundings))
            return self
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        for _ in range(self._count):
            ours, theirs = context.Pipe()
            self._connections.append(ours)
            process = context.Process(target=_serve, args=(theirs, self._connections, self._surroundings))
            with theirs:
                process.start()
            self._exits.callback(process.join)
        return self

    def __exit__(self, *error: object) -> None:
        for connection in self._connections:
            connection.close()  # A worker ends when it finds this, and so never in the middle of a write.
        self._exits.close()

    def map[T, R](self, job: Job[T, R], items: Sequence[T], size: Callable[[T], int] = lambda _: 1) -> Iterator[R]:
        """Yield the job's result for each item. `size` estimates how long an item takes."""
        if not self._connections:
            yield from (self._runner.run(job(item)) for item in items)
            return
        done: dict[int, R] = {}
        try:
            for connection, share in zip(self._connections, _shares([*map(size, items)], self._count), strict=True):
                connection.send((job, [(position, items[position]) for position in share]))
            for position in range(len(items)):
                while position not in done:
                    done.update(each.recv() for each in self._ready())
                if isinstance(result := done.pop(position), BaseException):
                    raise result
                yield result
        except EOFError, ConnectionError:
            raise GoldenError("a process ended in the middle of its plays. To see why, run again with -j 1.") from None

    def _ready(self) -> list[Any]:
        return wait(self._connections)


@contextmanager
def runner_in(surroundings: Surroundings) -> Iterator[Runner]:
    """Give a runner for a command's plays, with the patches installed once for all of them."""
    with closing(Runner()) as runner, surroundings(), patching.installed():
        yield runner


def _shares(sizes: list[int], count: int) -> list[list[int]]:
    """Split the items into `count` shares of about equal total size, and return each share's positions.

    The shares are fixed in advance, so that each run plays the same files in the same process and order.
    """
    shares: list[list[int]] = [[] for _ in range(count)]
    totals = [0] * count
    for position in sorted(range(len(sizes)), key=lambda each: -sizes[each]):
        smallest = totals.index(min(totals))
        shares[smallest].append(position)
        totals[smallest] += sizes[position]
    return [sorted(share) for share in shares]


def _serve(connection: Connection, parents_ends: list[Connection], surroundings: Surroundings) -> None:
    for each in parents_ends:
        each.close()  # Or this process would not see the parent close them, or die.
    with suppress(EOFError, ConnectionError, KeyboardInterrupt), runner_in(surroundings) as runner:
        while True:
            job, items = connection.recv()
            for position, item in items:
                try:
                    result = runner.run(job(item))
                except GoldenError as error:
                    result = error
                connection.send((position, result))
