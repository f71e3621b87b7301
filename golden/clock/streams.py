"""Says which stream of random numbers each task and thread draws from, so that no race decides who gets which.

Tasks on the play's main thread run in the same order every time, so they share the main stream. Each other thread has
its own. So does a task once it has started real work, since it then wakes whenever that ends.
"""

import threading
from collections import Counter
from collections.abc import Callable
from random import Random

from golden.state import Position, scope


class Streams:
    def __init__(self) -> None:
        self.main_threads = {threading.get_ident()}  # Several stand for it under trio, or for a terminal program.
        self._main_task: Position | None = None
        self._of_tasks: dict[Position, str] = {}
        self._of_threads: dict[Position, str] = {}
        self._split = Counter[str]()  # How many streams have been split off from each.
        self._generators: dict[str, Random] = {}

    def note_main_task(self) -> None:
        self.main_threads.add(threading.get_ident())
        self._main_task = scope.get().branch

    def separate_task(self) -> None:
        branch = scope.get().branch
        if threading.get_ident() in self.main_threads and branch != self._main_task and branch not in self._of_tasks:
            self._of_tasks[branch] = self._split_from(f"{self._of_task(branch)} task")

    def name(self, wait_in_order: Callable[[], None]) -> str:
        """Name the caller's stream. Threads are numbered at their first draw, in the order of their starts."""
        branch = scope.get().branch
        if threading.get_ident() in self.main_threads:
            return self._of_task(branch) if self._of_tasks else ""
        if branch not in self._of_threads:
            wait_in_order()
            self._of_threads[branch] = self._split_from(" thread")
        return self._of_threads[branch]

    def generator(self, seed: str) -> Random:
        return self._generators.get(seed) or self._generators.setdefault(seed, Random(seed))

    def _of_task(self, branch: Position) -> str:
        starters = (branch[:length] for length in range(len(branch), 0, -1))
        return next((self._of_tasks[each] for each in starters if each in self._of_tasks), "")

    def _split_from(self, name: str) -> str:
        self._split[name] += 1
        return f"{name} {self._split[name]}"
