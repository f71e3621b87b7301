"""A run as one HTML page that fetches nothing.

This module arranges a tally as the views that `templates/page.html` shows. The page's one script filters the
conversations and opens the one that a link points into. Only that script may run, by its hash in the page's policy.
"""

import base64
import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import resources
from typing import Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from golden.reports.chat import Chat, FileChange
from golden.reports.page_text import coloured, compared, readable, without_escaped_codes
from golden.reports.scorecard import COLUMNS
from golden.reports.shortening import count
from golden.reports.styles import Styled
from golden.reports.summary import Entry, causes
from golden.reports.tally import Details, Tally

type State = FileChange | Literal["failed", "unreadable", "changed", "updated", "passed"]

_ORDER: tuple[State, ...] = ("failed", "unreadable", "deleted", "new", "renamed", "changed", "updated", "passed")


@dataclass(frozen=True)
class ConversationView:
    id: str
    path: str
    state: State
    cells: list[str]  # Its row of the scorecard.
    chat: Chat
    trace: str
    entries: list[Entry]  # Its problems and changes, which mark their turns.
    wavering: list[Entry]  # Those of them in which a live model wavers. The chat does not have these.

    def anchor(self, turn: int | None) -> str:
        """Return the id of a turn, or for None that of the problems which belong to no turn."""
        return f"{self.id}:turn-{turn}" if turn else f"{self.id}:file"

    @property
    def marked_turns(self) -> set[int | None]:
        return {entry.turn for entry in self.entries}


class Place(NamedTuple):
    """Where a cause shows in one conversation."""

    conversation: ConversationView
    turns: list[int | None]


class CauseView(NamedTuple):
    text: Styled
    places: list[Place]


def render(tally: Tally) -> str:
    conversations = list(_conversations(tally))
    sections = {title: list(_causes(found, conversations)) for title, found in tally.sections.items()}
    script = resources.files(__package__).joinpath("templates/page.js").read_text("utf-8")
    return template("page.html").render(
        tally=tally,
        sections=sections,
        conversations=sorted(conversations, key=lambda each: _ORDER.index(each.state)),
        states=_states(tally, conversations),
        columns=COLUMNS if tally.has_scorecard and not tally.is_diff else {},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def template(name: str) -> Template:
    """Load a template. Every text that it shows is made readable, and then escaped."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=lambda value: readable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    environment.globals.update(count=count, coloured=coloured, compared=compared, readable=readable)
    return environment.get_template(name)


def _conversations(tally: Tally) -> Iterator[ConversationView]:
    seen = Counter[str]()
    for each in tally.details:
        path = each.score.path
        # An id comes from the path, so that a link still holds when the page is written again.
        slug = re.sub(r"[^A-Za-z0-9]+", "-", path.removesuffix(".json"))
        seen[slug] += 1
        steps = [] if tally.is_diff else each.data["trace"]
        wavering = [entry for entry in tally.wavering if entry.path == path]
        yield ConversationView(
            id=f"c-{slug}" if seen[slug] == 1 else f"c-{slug}~{seen[slug]}",
            path=path,
            state=_state(each, tally.is_diff),
            cells=each.score.cells,
            chat=each.chat,
            trace=without_escaped_codes("\n".join(json.dumps(step, ensure_ascii=False) for step in steps)),
            entries=each.entries + wavering,
            wavering=wavering,
        )


def _state(details: Details, is_diff: bool) -> State:
    if not details.data["passed"]:
        return "unreadable" if is_diff else "failed"
    if is_diff:
        return details.chat.file_change or "changed"
    return "updated" if details.data["changes"] else "passed"


def _states(tally: Tally, conversations: list[ConversationView]) -> dict[State, int]:
    """Count the conversations in each state that the filter offers."""
    counts = Counter(each.state for each in conversations)
    always = () if tally.is_diff else ("failed", "passed")
    return {state: counts[state] for state in _ORDER if counts[state] or state in always}


def _causes(found: list[Entry], conversations: list[ConversationView]) -> Iterator[CauseView]:
    of_section = set(found)
    places: dict[str, dict[str, Place]] = defaultdict(dict)  # By the cause, and then by the conversation's id.
    for each in conversations:
        for entry in filter(of_section.__contains__, each.entries):
            turns = places[entry.cause].setdefault(each.id, Place(each, [])).turns
            turns += [] if entry.turn in turns else [entry.turn]
    for cause in causes(found):
        yield CauseView(cause.example.text, list(places[cause.example.cause].values()))
