"""A run as Markdown, for a pull-request comment or a job summary. All of the user's text is inside code fences."""

import re

from golden.reports.scorecard import table
from golden.reports.shortening import count
from golden.reports.styles import plain
from golden.reports.summary import causes
from golden.reports.tally import Tally

MOST_BYTES = 60_000  # GitHub takes 65,536 characters in a comment.


def render(tally: Tally) -> str:
    parts = ["## golden", tally.headline if tally.is_diff else f"`{tally.headline}`"]
    parts += filter(None, [tally.token_change, *(fenced(each) for each in tally.notices if tally.own_headline)])
    if tally.scores:
        parts.append(fenced("\n".join(table(tally.scores))))
    room, left_out = MOST_BYTES - len("".join(parts).encode()), 0
    for title, found in tally.sections.items():
        parts.append(f"### {title}")
        for cause in causes(found):
            block = f"**{count(len(cause.files), 'file')}**\n\n{fenced(plain(cause.text))}"
            room -= len(block.encode()) + 2
            if room >= 0:
                parts.append(block)
            else:
                left_out += 1
    if left_out:
        parts.append(f"{count(left_out, 'more cause')} would not fit. `--html` has them all.")
    return "\n\n".join(parts) + "\n"


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
