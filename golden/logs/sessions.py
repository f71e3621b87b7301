"""Joins the model calls of a trace into chats.

Calls belong together if they have one session or one trace. With no session, they also do if one goes on from the
history and the answer of another. Within a chat, the main calls are those of the longest run in which each is sent the
answer before. The others are side calls, such as a guardrail's, and each becomes a step where it came in time.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from golden.conversation.prompts.identity import MUCH_ALIKE, Features, likeness, word_pairs
from golden.logs.messages import Call, Message, Result, Span
from golden.logs.turns import joined_pieces
from golden.values import as_object, fingerprint

type _Row = tuple[str, Span]


_MOST_CANDIDATES = 200


class _Open(NamedTuple):
    """A chat with no session, which a later call may go on from."""

    group: list[_Row]
    history: set[int]  # A hash of each message that its latest call was sent, and of the answer.


class _Run(NamedTuple):
    """Calls of which each is sent the answer of the one before."""

    length: int
    last: Span
    before: _Run | None


def sessions(rows: list[_Row]) -> list[list[_Row]]:
    """Group the model calls, each group in order of time."""
    of_trace = {str(span.trace): str(span.session) for _, span in rows if span.trace and span.session}
    groups: dict[tuple[str, str], list[_Row]] = {}
    users = {str(span.trace): span.user for _, span in rows if span.trace and span.user}
    open_chats: dict[str, dict[str, list[_Open]]] = {}  # By user, and then by their latest answer.
    calls = list(_distinct_calls(rows))
    parents = _parent_sessions([span for _, span in calls if span.trace and span.session])
    for place, span in calls:
        session = span.session or of_trace.get(str(span.trace))
        session = parents.get(str(session), session)
        key = ("session", str(session)) if session else ("trace", str(span.trace or place))
        group = groups.setdefault(key, [])
        if not session:
            by_answer = open_chats.setdefault(str(span.user or users.get(str(span.trace))), {})
            if (earlier := _continued_by(span, by_answer)) is not None and earlier is not group:
                earlier += group
                group.clear()
                groups[key] = group = earlier
            for answer in span.output[-1:]:
                by_answer.setdefault(_key(answer), []).append(_Open(group, _hashes([*(span.input or ()), answer])))
        group.append((place, span))
    distinct = {id(group): group for group in groups.values() if group}
    return [sorted(group, key=lambda row: row[1].time or 0) for group in distinct.values()]


def _parent_sessions(spans: list[Span]) -> dict[str, str]:
    """Map the session of each sub-agent, which pydantic-ai gives one of its own, to its parent's session.

    A sub-agent's session lies within one trace. If two sessions of a trace have like prompts, they are taken for
    different people's, as in a batch, and none of that trace's is joined.
    """
    traces, first_calls = dict[str, set[str]](), dict[str, dict[str, Span]]()
    for span in spans:
        traces.setdefault(str(span.session), set()).add(str(span.trace))
        first_calls.setdefault(str(span.trace), {}).setdefault(str(span.session), span)
    parents: dict[str, str] = {}
    for here in first_calls.values():
        kinds = [_kind(span) for span in here.values()]
        if not any(_is_among(kind, kinds[:number]) for number, kind in enumerate(kinds)):
            main = max(here, key=lambda session: len(traces[session]))
            parents |= {session: main for session in here if len(traces[session]) == 1}
    return parents


def _distinct_calls(rows: list[_Row]) -> Iterator[_Row]:
    """Yield each model call once. Exports may overlap, and a call inside another is one that two tracers saw."""
    calls = {(str(span.trace), str(span.id or place)): (place, span) for place, span in rows if span.input is not None}
    for place, span in sorted(calls.values(), key=lambda row: row[1].time or 0):
        if (str(span.trace), str(span.parent)) not in calls:
            yield place, replace(span, input=joined_pieces(span.input or []), output=joined_pieces(span.output))


def _continued_by(span: Span, by_answer: dict[str, list[_Open]]) -> list[_Row] | None:
    """Find the chat that has all of this call's history. A bot may send only the end of it."""
    sent = span.input or []
    end = max((number for number, each in enumerate(sent, 1) if each.role == "assistant"), default=0)
    candidates, history = by_answer.get(_key(sent[end - 1]), []) if end else [], _hashes(sent[:end])
    fitting = [each for each in candidates[-_MOST_CANDIDATES:] if history <= each.history and each.group]
    if not (found := min(fitting, key=lambda each: len(each.history), default=None)):
        return None
    if span.output and _system(span) == _system(found.group[-1][1]) and len(fitting) > 1:
        candidates[:] = [each for each in candidates if each is not found]  # Two people said the same so far.
    return found.group


def _hashes(messages: list[Message]) -> set[int]:
    return {hash(_key(each)) for each in messages if each.role != "system" and not _is_results(each)}


def chat_of(spans: list[Span], remarks: list[str]) -> list[Message]:
    """Return the messages of one session, each once. `remarks` gets what a person should know of it."""
    main = _main_calls(spans)
    traces = {str(span.trace) for span in spans if id(span) in main}
    if any(span.trace and str(span.trace) not in traces for span in spans):
        remarks.append("a trace has side calls alone, so a turn that a guardrail stopped may be missing")
    chat: list[Message] = []
    asides: list[Span] = []
    earlier: Span | None = None
    opening_kinds: list[Features] = []  # Kinds of side call that get the user's words before the main call.
    for span in spans:
        if id(span) not in main:
            asides.append(span)
            continue
        new = _new_messages(span, earlier, chat, remarks)
        said = _last_words(new)
        before = [each for each in asides if said and (not earlier or _is_before(each, span, earlier, said))]
        opening_kinds += [_kind(each) for each in before if _last_words(each.input or []) == said]
        after = [each for each in asides if not any(each is other for other in before)]
        chat += _asides(after, opening_kinds, chat)
        chat += [replace(each, time=(before or [span])[0].time if each is new[-1] else None) for each in new]
        chat += [_answer(each, is_aside=True) for each in before]
        chat.append(_answer(span, is_aside=False))
        asides, earlier = [], span
    return chat + list(_asides(asides, opening_kinds, chat))


def _main_calls(spans: list[Span]) -> set[int]:
    """Return the ids of the calls of each kind in the longest run. A closing call of a new kind is a side call."""
    runs, by_answer = list[_Run](), dict[str, _Run]()
    for span in spans:
        answers = (_key(each) for each in reversed(span.input or []) if each.role == "assistant")
        before = by_answer.get(next(answers, ""))
        runs.append(_Run(before.length + 1 if before else 1, span, before))
        by_answer |= {_key(each): runs[-1] for each in span.output[-1:]}
    longest = runs[max(range(len(runs)), key=lambda n: _weight(runs[n], spans[max(n - 2, 0) : n + 3]))]
    kinds, run = dict[Features, None](), longest.before
    while run:
        kinds[_kind(run.last)], run = None, run.before
    if not kinds or any(map(_is_results, (longest.last.input or [])[-1:])):
        kinds[_kind(longest.last)] = None
    return {id(span) for span in spans if _is_among(_kind(span), list(kinds))}


def _weight(run: _Run, nearby: list[Span]) -> tuple[int, ...]:
    """Rank a run by how likely it is to be the main one.

    Length counts most. Then come having a history, having tools, being sent the words that a nearby call only quotes,
    and a long answer.
    """
    words, others = _last_words(run.last.input or []), [_last_words(each.input or []) for each in nearby]
    is_quoted = any(words and words != other and words in other for other in others)
    has_history = any(each.role == "assistant" for each in run.last.input or ())
    return run.length, has_history, bool(run.last.tools), is_quoted, sum(len(each.text()) for each in run.last.output)


def _new_messages(span: Span, earlier: Span | None, chat: list[Message], remarks: list[str]) -> list[Message]:
    """Return what a main call was sent that the chat does not have yet."""
    sent = [each for each in span.input or () if each.role != "system"]
    if earlier is None:
        return sent
    if not earlier.output and list(map(_key, sent[-1:])) == list(map(_key, (earlier.input or [])[-1:])):
        return []  # It is tried again.
    answers = [n for n, each in enumerate(sent, 1) if each.role == "assistant"]
    latest = next(
        (_key(each) for each in reversed(chat) if each.role == "assistant" and each.parts and not each.is_aside), None
    )
    start = next((n for n in reversed(answers) if _key(sent[n - 1]) == latest), None)
    if start is None and answers:
        remarks.append(
            "the bot sent a history that its earlier calls do not explain, so only its last messages were read"
        )
    new = sent[start if start is not None else max(answers, default=0) :]
    unanswered = list(map(_key, (earlier.input or [])[-1:])) if not earlier.output else []
    return new[1:] if new[1:] and list(map(_key, new[:1])) == unanswered else new


def _is_before(aside: Span, span: Span, earlier: Span, said: str) -> bool:
    """Whether a side call between two turns belongs to the later."""
    if aside.trace and (aside.trace == span.trace) != (aside.trace == earlier.trace):
        return bool(aside.trace == span.trace)
    is_nearer = (
        span.time is None
        or aside.time is None
        or earlier.time is None
        or span.time - aside.time <= aside.time - earlier.time
    )
    texts = "\n".join(each.text() for each in aside.input or () if each.role != "assistant")
    has_earlier = _last_words(earlier.input or []) in texts or any(
        each.text() and each.text() in texts for each in earlier.output
    )
    return said in texts and (is_nearer or not has_earlier)


def _asides(spans: list[Span], opening_kinds: list[Features], chat: list[Message]) -> Iterator[Message]:
    """Yield the answers of side calls that no main call follows.

    A call of one of the `opening_kinds` with new words is a turn that it stopped, as a guardrail does. So the user's
    message is yielded too, and the call's answer is that turn's.
    """
    known = {_last_words(chat), *(each.text() for each in chat[-2:])}
    for span in spans:
        if _is_among(_kind(span), opening_kinds) and _last_words(span.input or []) not in known:
            yield replace((span.input or [])[-1], time=span.time)
            yield _answer(span, is_aside=False)
        else:
            yield _answer(span, is_aside=True)


def _answer(span: Span, *, is_aside: bool) -> Message:
    request = {"system": _system(span), "tools": span.tools, "asked": _last_words(span.input or [])}
    answers = [each for each in span.output if each.role == "assistant"]
    if not answers and not span.error:
        raise ValueError("one of its model calls has neither an answer nor an error. Export it with its output.")
    return Message(
        "assistant",
        answers[-1].parts if answers else [],
        error=None if answers else span.error,
        stop=answers[-1].stop if answers else None,
        is_aside=is_aside,
        request=request,
    )


def _is_results(message: Message) -> bool:
    return any(isinstance(part, Result) for part in message.parts)


def _last_words(messages: list[Message]) -> str:
    return next((text for each in reversed(messages) if each.role == "user" and (text := each.text(between="\n"))), "")


def _system(span: Span) -> str:
    return "\n".join(each.text(between="\n") for each in span.input or () if each.role == "system" and each.parts)


def _kind(span: Span) -> Features:
    """Return what tells one kind of call from another: the pairs of words in its system text."""
    return _features(_system(span))


@lru_cache(maxsize=256)
def _features(system: str) -> Features:
    return word_pairs(system) or frozenset([("(none)",)])


def _is_among(kind: Features, kinds: list[Features]) -> bool:
    return any(kind is each or likeness(kind, each) > MUCH_ALIKE for each in kinds)


def _key(message: Message) -> str:
    """Return a key that an answer shares with its copy in a later request's history."""
    calls = [[part.name, as_object(part.args or {})] for part in message.parts if isinstance(part, Call)]
    return fingerprint([message.text().strip(), calls, [part.id for part in message.parts if isinstance(part, Result)]])
