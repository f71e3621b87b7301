"""Repeats plays in other processes, each with its own hash seed, which decides the order of a set of strings."""

import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context

from golden.checking import play_again
from golden.cli.output import playing
from golden.conversation.reading import File
from golden.conversation.transcript import Transcript
from golden.errors import GoldenError

_SEEDS = {2: 1, 4: 2, 5: 3, 6: 4, 7: 5, 8: 6}
"""The hash seed for each play's number. Other plays run in this process, to show what earlier ones left behind."""


class OtherSeeds:
    """Each process is started when it is first needed, and then serves every file."""

    def __init__(self) -> None:
        self._processes: dict[int, ProcessPoolExecutor] = {}

    async def play_again(self, file: File, bot: object, number: int) -> Transcript:
        if (seed := _SEEDS.get(number)) is None:
            return await play_again(file, bot, number)
        if seed not in self._processes:
            self._processes[seed] = ProcessPoolExecutor(1, get_context("spawn"))
        earlier, os.environ["PYTHONHASHSEED"] = os.environ.get("PYTHONHASHSEED"), str(seed)
        try:
            return self._processes[seed].submit(_play, file, bot, number).result()
        except BrokenProcessPool:
            del self._processes[seed]
            raise GoldenError(f"play {number} ended its process, with PYTHONHASHSEED={seed}.", file.path) from None
        finally:
            del os.environ["PYTHONHASHSEED"]
            os.environ.update({} if earlier is None else {"PYTHONHASHSEED": earlier})

    def close(self) -> None:
        for process in self._processes.values():
            process.shutdown()


def _play(file: File, bot: object, number: int) -> Transcript:
    return playing(play_again(file, bot, number))
