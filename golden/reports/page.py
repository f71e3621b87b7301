"""A run as one HTML page, with no script and nothing to fetch."""

import json
from importlib.resources import files

import jinja2

from golden.reports.scorecard import COLUMNS
from golden.reports.shortening import count
from golden.reports.styles import marked, word_spans
from golden.reports.summary import causes
from golden.reports.tally import Tally
from golden.reports.text import printable


def render(tally: Tally) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["line"] = lambda step: printable(json.dumps(step, ensure_ascii=False))
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    details = sorted(tally.details, key=lambda each: (each.data["passed"], not each.data["changes"]))
    return template.render(
        tally=tally,
        sections={title: causes(found) for title, found in tally.sections.items()},
        details=details,
        anchors={each.score.path: number for number, each in reversed(list(enumerate(details)))},
        columns=COLUMNS,
        count=count,
        marked=marked,
        word_spans=word_spans,
    )
