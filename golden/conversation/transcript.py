"""What happened in a play, in terms that no provider owns."""

from dataclasses import dataclass, field

from msgspec import UNSET

from golden.problems import Fault
from golden.values import Json, Object

type Message = Object
type Prompt = Object


@dataclass(frozen=True)
class Request:
    """All that the model would see in one call, in the shapes that the file stores."""

    prompt: Prompt
    messages: list[Message]


@dataclass
class Exchange:
    request: Request
    answer: Message | None = None  # The model's answer as a later request would quote it; None if the call failed.
    steps: list[int] = field(default_factory=list)
    """The number in the script of each step that the call took. There are several if an SDK's retry took the next."""
    unmasked: Request | None = field(default=None, compare=False, repr=False)  # For rules alone.


@dataclass
class Unused:
    """What was left of a script and its stubs."""

    steps: dict[int, int] = field(default_factory=dict)  # By each step's number, how many attempts it did meet.
    stubs: dict[str, list[int]] = field(default_factory=dict)  # By each key, the positions of its unused values.


@dataclass
class PlayedTurn:
    exchanges: list[Exchange] = field(default_factory=list)
    called: list[Object] = field(default_factory=list)
    changed: list[Object] = field(default_factory=list)
    timing: Object = field(default_factory=dict)
    reply: Json = UNSET
    unmasked_reply: Json = field(default="", repr=False)
    """For rules alone, which must see a secret in order to forbid it."""
    raised: list[str] = field(default_factory=list)  # The name of the exception's class, then those of its bases.
    logged: list[str] = field(default_factory=list)  # The same, of the logged errors that a `raises` rule allows.
    unmasked_args: dict[int, Json] = field(default_factory=dict, repr=False)  # By each tool's position in the trace.
    unaccounted: list[Object] = field(default_factory=list, repr=False)
    """The model's calls, unmasked, that may or may not have run: the tool is not watched, and no result was sent."""
    skipped: list[str] = field(default_factory=list)
    """Watched tools for which the bot sent a result back, though they had not run."""
    judged: list[Object] = field(default_factory=list)
    scripts: list[list[Json]] = field(default_factory=list)  # Ways to write what a real model answered, shortest first.
    stubs: list[Object] = field(default_factory=list)  # The same, for what real tools and servers gave.
    trace: list[Object] = field(default_factory=list)
    unused: Unused = field(default_factory=Unused)
    seconds: float = 0
    finished: bool = False
    cut_short: bool = False  # A timeout fired on the fake clock while real work may have been in flight.

    def steps(self, name: str) -> list[Object]:
        return [step for step in self.trace if step["name"] == name]


@dataclass
class Transcript:
    turns: list[PlayedTurn] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    watched: dict[str, str] = field(default_factory=dict)
    """Each watched tool's name in the configuration, under that and under its function's."""
    output_tools: set[str] = field(default_factory=set)  # Those through which the model gave structured output.
    unused: Unused = field(default_factory=Unused)  # Of what the file has for all its turns.
