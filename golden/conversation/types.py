"""What a conversation file may hold. Validation and the JSON Schema both come from these types.

Recorded keys are typed loosely on purpose: a stale recording is a difference that update mends, not a bad file.
"""

import json
import re
from typing import Annotated, Any, Final, Literal, get_args

from msgspec import UNSET, Meta, Struct, UnsetType, field, structs

from golden.conversation.times import DEFAULT_START, instant, seconds
from golden.conversation.words import words
from golden.values import suggestion

FORMAT: Final = 2
MCP: Final = "mcp:"  # How the name of an MCP server's tool begins, in `stubs` and in `called`.
_CALLED_KEYS_SINCE_2 = {"after_model_calls", "self", "headers", "command", "printed", "attempts", "form"}

type Duration = float | str
type Count = Annotated[int, Meta(ge=0)]
type Text = Annotated[str, Meta(min_length=1)]
type Texts = Text | Annotated[list[Text], Meta(min_length=1)]
type ErrorName = Literal[
    "ServerError", "RateLimit", "Overloaded", "Timeout", "ConnectionError", "AuthError", "BadRequest", "ContextTooLong"
]
ERROR_NAMES = get_args(ErrorName.__value__)
type Error = ErrorName | Annotated[int, Meta(ge=400, le=599)]
type StopReason = Literal["end_turn", "tool_use", "length", "refusal", "filtered", "pause"]
type FindingKind = Literal[
    "crash", "refused-request", "no-recovery", "repeated-action", "endless-loop", "secret-shown", "crossed-users",
    "lost-message", "cut-off-unnoticed", "unbounded-history", "cache-missed", "tool-never-called",
]  # fmt: skip


def listed(texts: Texts | None) -> list[str]:
    return [texts] if isinstance(texts, str) else texts or []


class Strict(Struct, forbid_unknown_fields=True):
    pass


class Usage(Strict, omit_defaults=True):
    """Tokens that a call took in and gave out."""

    input: Count = 0
    output: Count = 0
    cached: Count = 0  # The part of `input` that was read from the provider's cache.

    def __post_init__(self) -> None:
        if self.cached > self.input:
            raise ValueError("'cached' is a part of 'input', and cannot be more. Raise 'input'")


class ToolStep(Strict):
    """One of several tool calls made at once."""

    tool: Text
    args: dict[str, Any] | str = {}


class Step(Strict, omit_defaults=True):
    """One answer of the model, or one failure."""

    text: str | UnsetType | None = UNSET  # On its own, null is an answer with no content.
    tool: Text | None = None
    args: dict[str, Any] | str | None = None
    tools: Annotated[list[ToolStep], Meta(min_length=1)] | None = None
    json: Any = UNSET
    refusal: str | None = None
    thinking: str | None = None
    stop: Literal["length", "filtered", "pause"] | None = None
    usage: Usage | None = None
    chunks: Annotated[int, Meta(ge=1)] | list[str] | None = None
    error: Error | None = None
    times: Annotated[int, Meta(ge=1)] | Literal["always"] | None = None
    retry_after: Duration | None = None
    latency: Duration = 0
    when: Text | None = None
    mistake: bool = False  # The model errs on purpose, so the step need not fit its request.
    raw: dict[str, dict[str, Any] | list[Any]] | None = None
    allow_requests: list[Text] | None = None
    note: Any = None

    @property
    def said(self) -> str | None:
        return None if self.text is UNSET else self.text

    @property
    def is_fault(self) -> bool:
        """Whether it goes wrong on purpose: it fails, errs, refuses, stops early, says nothing, or calls for ever."""
        calls = self.calls(None)
        is_broken = self.mistake or any(isinstance(call.args, str) for call in calls) or bool(calls and self.times)
        is_empty = not (self.said or calls) and self.json is UNSET
        return is_broken or is_empty or (self.error, self.refusal, self.stop) != (None, None, None)

    def calls(self, output_tool: str | None) -> list[ToolStep]:
        """Return the tool calls that it makes. Its `json` is one, if the request asks for that through a tool."""
        if self.json is not UNSET and output_tool:
            return [ToolStep(output_tool, self.json if isinstance(self.json, dict) else json.dumps(self.json))]
        return self.tools or ([ToolStep(self.tool, {} if self.args is None else self.args)] if self.tool else [])

    def replace(self, **changes: Any) -> Step:
        return structs.replace(self, **changes)

    def __post_init__(self) -> None:
        if self.said is None and isinstance(self.chunks, list):
            self.text = "".join(self.chunks)
        kinds = [key for key in ("tool", "tools", "refusal", "error") if getattr(self, key) is not None]
        if self.json is not UNSET:
            kinds.append("json")
        if self.said is not None and not {"tool", "tools", "error"} & set(kinds):
            kinds.append("text")
        if not kinds and self.text is UNSET and self.stop is None:
            raise ValueError("this step says nothing. Give it one of: text, tool, tools, json, refusal, error")
        if len(kinds) > 1:
            raise ValueError(f"a step cannot have both {kinds[0]!r} and {kinds[1]!r}. Make them two steps")
        for key, needs in (("args", "tool"), ("retry_after", "error")):
            if getattr(self, key) is not None and getattr(self, needs) is None:
                raise ValueError(f"{key!r} means nothing without {needs!r}. Add the one or remove the other")
        if isinstance(self.times, int) and self.error is None:
            raise ValueError(
                "a number of 'times' means nothing without 'error'. Write the step that often, or \"always\""
            )
        if isinstance(self.chunks, list) and "".join(self.chunks) != self.text:
            raise ValueError("the chunks do not add up to the text. Remove 'text', or make them agree")
        seconds(self.latency)
        seconds(self.retry_after or 0)


type Script = list[str | Step]


class Stub(Strict, omit_defaults=True):
    """A canned result for a watched tool or an outside HTTP request."""

    returns: Any = UNSET
    error: Text | Annotated[int, Meta(ge=400, le=599)] | None = None
    status: Annotated[int, Meta(ge=200, le=599)] | None = None
    headers: dict[str, str] | None = None
    latency: Duration = 0
    when: Text | None = None
    note: Any = None

    def __post_init__(self) -> None:
        if (self.returns is UNSET) == (self.error is None):
            raise ValueError("a stub has either 'returns' or 'error'. Give it one of them")
        if self.error is not None and self.status is not None:
            raise ValueError("a stub cannot have both 'error' and 'status'. Make the status the error")
        for name, value in (self.headers or {}).items():
            if not re.fullmatch(r"[\w-]+: [ -~]*", f"{name}: {value}", re.ASCII):
                raise ValueError(f"the header {name!r} is not one line of ASCII. Percent-encode the rest")
            if name.lower() in ("content-length", "content-encoding", "transfer-encoding"):
                raise ValueError(f"the header {name!r} follows from the body. Remove it")
        seconds(self.latency)


type Stubs = dict[str, Stub | Annotated[list[Stub], Meta(min_length=1)]]


def is_url_stub(key: str) -> bool:
    return " " in key


def check_stubs(stubs: Stubs) -> None:
    for key, value in stubs.items():
        if not re.fullmatch(r"[^\s/]+|mcp:\S+|([A-Za-z]+|\*) +(https?://|\*).*(?<!\s)", key):
            raise ValueError(f"the stub {key!r} names no tool or request. Write a request like 'GET https://host/*'")
        for stub in value if isinstance(value, list) else [value]:
            if is_url_stub(key) and isinstance(stub.error, str) and stub.error not in ERROR_NAMES:
                remedy = suggestion(stub.error, list(ERROR_NAMES)).rstrip(".")
                raise ValueError(f"the stub {key!r} has the unknown error {stub.error!r}. {remedy}")
            if not is_url_stub(key) and (stub.status or stub.headers):
                field = "status" if stub.status else "headers"
                raise ValueError(f"the stub {key!r} is for a function, which has no {field!r}. Remove it")


class ExpectedCall(Strict):
    """A call of this tool, with at least these arguments."""

    tool: Text
    args: dict[str, Any] = {}


type ExpectedCalls = list[Text | ExpectedCall]


class RequestRule(Strict):
    """Text that the model must, and must not, be sent."""

    contains: Texts | None = None
    excludes: Texts | None = None

    def __post_init__(self) -> None:
        if not self.contains and not self.excludes:
            raise ValueError("this checks nothing. Give 'contains' or 'excludes'")


class ToolRule(Strict):
    """Tools that must, and must not, be among those used."""

    includes: ExpectedCalls = []
    excludes: ExpectedCalls = []

    def __post_init__(self) -> None:
        if not self.includes and not self.excludes:
            raise ValueError("this checks nothing. Give 'includes' or 'excludes', or write [] for no tools at all")


class Rules(Strict):
    """What must be true of a turn. Update writes nothing while a rule fails."""

    contains: Texts | None = None
    excludes: Texts | None = None
    matches: Texts | None = None
    keywords: Texts | None = None
    like: Text | None = None
    min_accuracy: Annotated[float, Meta(gt=0, le=1)] | None = None
    means: Texts | None = None
    tools: ExpectedCalls | ToolRule | None = None
    requests: RequestRule | None = None
    never: FindingKind | Annotated[list[FindingKind], Meta(min_length=1)] | None = None
    stop: StopReason | None = None
    raises: Text | None = None
    max_seconds: Annotated[float, Meta(ge=0)] | None = None
    max_calls: Count | None = None
    max_tokens: Count | None = None

    def __post_init__(self) -> None:
        if self.min_accuracy is not None and self.like is None:
            raise ValueError("'min_accuracy' means nothing without 'like'. Add the one or remove the other")
        for text in (*listed(self.keywords), *listed(self.like), *listed(self.means)):
            if not words(text):
                raise ValueError(f"{text!r} has no words, so it checks nothing. For symbols, use 'contains'")
        for pattern in listed(self.matches):
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise ValueError(f"{pattern!r} is not a regular expression ({error}). Correct it") from None


class Turn(Strict):
    """What the user does, and what the bot did about it."""

    say: Any = UNSET
    with_: dict[str, Any] = field(default={}, name="with")
    wait: Duration | None = None
    script: Script | None = None
    stubs: Stubs = {}
    overlap: bool = False
    hang_up: Count | None = None
    expect: Rules | None = None
    note: Any = None
    sent: list[list[Any]] | UnsetType = UNSET
    called: list[Any] | UnsetType = UNSET
    changed: list[Any] | UnsetType = UNSET
    timing: dict[str, Any] | UnsetType = UNSET
    reply: Any = UNSET
    raised: str | UnsetType = UNSET
    judged: list[Any] | UnsetType = UNSET

    def __post_init__(self) -> None:
        seconds(self.wait if self.wait is not None else 0)
        check_stubs(self.stubs)
        for key, is_given in (("with", self.with_), ("overlap", self.overlap), ("hang_up", self.hang_up is not None)):
            if is_given and self.say is UNSET:
                raise ValueError(f"{key!r} means nothing without 'say'. Add the one or remove the other")
        if self.overlap and self.wait is not None:
            raise ValueError("a turn cannot have both 'overlap' and 'wait'. Remove one of them")


class Conversation(Strict):
    """A conversation that golden plays through a bot."""

    turns: list[Turn]
    schema: str = field(default="", name="$schema")
    format: Literal[1, 2] | UnsetType = UNSET
    name: str = ""
    note: Any = None
    bot: str | None = None
    options: dict[str, Any] = {}
    start: str = DEFAULT_START
    script: Script | None = None
    stubs: Stubs = {}
    expect: Rules | None = None
    prompts: dict[str, dict[str, Any]] | UnsetType = UNSET

    def __post_init__(self) -> None:
        instant(self.start)
        check_stubs(self.stubs)
        if not self.turns:
            raise ValueError('there are no turns, so nothing to check. Add one, such as {"say": "Hello"}')
        for number, turn in enumerate(self.turns, 1):
            if self.script is not None and turn.script is not None:
                raise ValueError(f"both the file and turn {number} have a script. Keep one list, or one per turn")
            if number > 1 and turn.say is UNSET and turn.wait is None:
                raise ValueError(f"turn {number} does nothing. Give it a 'say' or a 'wait'")
            if turn.overlap and (number == 1 or self.turns[number - 2].say is UNSET):
                raise ValueError(f"turn {number} has 'overlap', but nothing is said just before it. Remove that")

    @property
    def played_format(self) -> int:
        """A file with no `format` is played as format 1 if its `called` was typed with only that format's keys."""
        if self.format is not UNSET:
            return self.format
        called = [entry for turn in self.turns for entry in turn.called or () if isinstance(entry, dict)]
        has_new_keys = any(entry.keys() & _CALLED_KEYS_SINCE_2 for entry in called)
        has_new_keys |= any(turn.changed is not UNSET or turn.timing is not UNSET for turn in self.turns)
        return FORMAT if has_new_keys or all(turn.called is UNSET for turn in self.turns) else 1


def nevers(conversation: Conversation) -> list[FindingKind]:
    """Return the kinds of finding that the conversation's rules forbid."""
    rules = (conversation.expect, *(turn.expect for turn in conversation.turns))
    given = (each.never for each in rules if each and each.never)
    return list(dict.fromkeys(kind for each in given for kind in ([each] if isinstance(each, str) else each)))
