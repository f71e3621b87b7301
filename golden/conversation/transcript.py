"""What happened in a play, in terms that no provider owns."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import UNSET

from golden.conversation.types import Step, Stub
from golden.problems import Fault
from golden.tracebacks import Traceback
from golden.values import Json, Object

type Message = Object
type Prompt = Object
type BotKind = Literal["async", "blocking", "threaded", "agent", "program"]
"""A "threaded" bot blocks too, but its project uses threads or a web framework, so may be called twice at once."""


@dataclass(frozen=True)
class Request:
    """All that the model would see in one call, in the shapes that the file stores."""

    prompt: Prompt
    messages: list[Message]


class Outgoing(NamedTuple):
    """A request as it would go to the real provider, with its key."""

    api: str
    url: str
    headers: dict[str, str]
    body: Object
    obstacle: str | None  # Why it should not go, if it should not.
    signed_body: bytes | None = None  # The very bytes to send, if a signature covers them.


class Line(NamedTuple):
    """A line of the user's code."""

    file: str
    number: int
    function: str


@dataclass
class Exchange:
    request: Request
    answer: Message | None = None  # The model's answer as a later request would quote it; None if the call failed.
    steps: list[int] = field(default_factory=list)
    """The number in the script of each step that the call took. There are several if an SDK's retry took the next."""
    unmasked: Request | None = field(default=None, compare=False, repr=False)  # For rules alone.
    outgoing: Outgoing | None = field(default=None, compare=False, repr=False)  # For `golden drift` alone.
    # The rest is for the probe.
    given: list[Step] = field(default_factory=list, compare=False)  # The steps that it took, standing ones too.
    turn: int = field(default=0, compare=False)  # Whose they were, which for overlapping turns may be an earlier one.
    lines: tuple[Line, ...] = field(default=(), compare=False)  # The code that made the call, from the inside out.
    streams: bool = field(default=False, compare=False)
    has_text_arguments: bool = field(default=True, compare=False)
    is_made_up: bool = field(default=False, compare=False)  # Whether the bot may not understand the answer.

    @property
    def line(self) -> Line | None:
        return next(iter(self.lines), None)


class Action(NamedTuple):
    """An entry of `called`, unmasked."""

    entry: Object
    has_failed: bool


class Escape(NamedTuple):
    """An exception that left the bot, or one of its tasks or request handlers."""

    name: str
    is_bug: bool  # Whether it is a programming or parsing error in the project's own code.
    is_parsing: bool
    traceback: Traceback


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
    spare_notes: list[Json] = field(default_factory=list)  # Those of the steps that a new recording left out.
    stubs: list[Object] = field(default_factory=list)  # The same, for what real tools and servers gave.
    trace: list[Object] = field(default_factory=list)
    unused: Unused = field(default_factory=Unused)
    events: list[Exchange | Action] = field(default_factory=list, repr=False)  # In order.
    stubs_taken: list[tuple[str, Stub]] = field(default_factory=list)
    escapes: list[Escape] = field(default_factory=list)
    secrets_shown: list[str] = field(default_factory=list)  # The variables whose values are in the reply.
    pieces: int = 0  # How many the bot yielded.
    is_troubled: bool = False  # Whether a step or a stub went wrong on purpose, or the user hung up.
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
    mcp_answers: dict[tuple[str, str], Object] = field(default_factory=dict)  # By each real server and its source.
    real_tools: set[str] = field(default_factory=set)  # The MCP tools that ran in another process, out of the guard.
    outdated_servers: set[str] = field(default_factory=set)  # The files in `_mcp` older than their server's code.
    omitted_args: list[str] = field(default_factory=list)
    bot_kind: BotKind = "blocking"
    output_tools: set[str] = field(default_factory=set)  # Those through which the model gave structured output.
    unused: Unused = field(default_factory=Unused)  # Of what the file has for all its turns.
