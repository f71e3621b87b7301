"""A run as one HTML page, with no script and nothing to fetch."""

import json

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from golden.reports.scorecard import COLUMNS
from golden.reports.shortening import count
from golden.reports.styles import marked, word_spans
from golden.reports.summary import causes
from golden.reports.tally import Tally
from golden.reports.text import printable


def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    environment.globals.update(columns=COLUMNS, count=count, marked=marked, word_spans=word_spans)
    environment.filters["line"] = lambda step: printable(json.dumps(step, ensure_ascii=False))
    return environment.get_template(name)


def render(tally: Tally) -> str:
    details = sorted(tally.details, key=lambda each: (each.data["passed"], not each.data["changes"]))
    sections = {title: causes(found) for title, found in tally.sections.items()}
    anchors = {each.score.path: number for number, each in reversed(list(enumerate(details)))}
    return template("page.html").render(tally=tally, sections=sections, details=details, anchors=anchors)
