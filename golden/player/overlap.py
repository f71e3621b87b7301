"""Says several turns at once: each while the one before waits for its first model answer.

Such turns are recorded as one. The last of them has the requests and the calls of all, the others only their replies.
"""

from collections.abc import Awaitable, Callable

import anyio

from golden.clock.timeline import Driver
from golden.conversation.types import Turn
from golden.player.scripted_model import ScriptedModel
from golden.state import scoped

_POLL = 0.05  # Fake seconds. A bot may wait a while before it calls the model, to gather messages.
_MOST_POLLS = 1200


async def say_together[T](
    turns: dict[int, Turn],
    say: Callable[[Turn], Awaitable[T]],
    join: Callable[[Turn], None],
    model: ScriptedModel,
    driver: Driver,
) -> list[T]:
    """`turns` are by their numbers. `join` adds a turn to the one that is being recorded. `say` must not raise."""
    results: dict[int, T] = {}

    async def say_one(number: int) -> None:
        with scoped(turn=number):
            results[number] = await say(turns[number])

    async with anyio.create_task_group() as group:
        for number in turns:
            model.holds_next_answer = number + 1 in turns
            group.start_soon(say_one, number)
            if number + 1 in turns:
                for poll in range(_MOST_POLLS):
                    await driver.wait_until_idle(_POLL if poll else 0)
                    if number in results or not model.holds_next_answer:
                        break
                join(turns[number + 1])
    return [results[number] for number in turns]
