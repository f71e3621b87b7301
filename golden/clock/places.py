"""An order for things that happen side by side, which does not depend on who was quicker.

Each task, thread and pool job is a line of work that was started from another. A place is the path of such starts, and
a count along the last line, so it follows the program's structure: steps in sequence keep their order, and steps in
parallel take the order in which they were started.
"""

from collections.abc import Iterator
from contextvars import Context, ContextVar, copy_context
from itertools import count

_line: ContextVar[tuple[tuple[int, ...], Iterator[int]] | None] = ContextVar("golden.line", default=None)


def next_place() -> tuple[int, ...]:
    line = _line.get()
    return (*line[0], next(line[1])) if line else ()


def fork(context: Context | None = None) -> Context:
    """The context for a new line of work: this one's copy, unless another is given."""
    context = copy_context() if context is None else context
    # A task that starts its own successor would otherwise make the path grow for ever.
    context.run(_line.set, (next_place()[:50], count()))
    return context
