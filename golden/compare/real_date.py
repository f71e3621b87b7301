"""Finds today's real date in a recording, which would pass today and fail tomorrow."""

import re
import time
from datetime import date

import time_machine

from golden.conversation.json_text import decode
from golden.conversation.reading import File
from golden.state import STARTED, STARTED_LOCALLY

_MONTHS = "January February March April May June July August September October November December"


def new_real_date(old: File, new: File) -> str | None:
    """Return today's date as the new file spells it, unless the old one has it in some spelling or starts on it."""
    hatch = time_machine.escape_hatch
    now = hatch.time.time() if hatch.is_travelling() else time.time()
    text = decode(new.content)
    for day in {date(*moment[:3]) for moment in (STARTED_LOCALLY, time.gmtime(STARTED), time.gmtime(now))}:
        pattern = _spellings(day)
        found = pattern.search(text)
        if found and not pattern.search(f"{old.conversation.start} {decode(old.content)} {old.prompts}"):
            return found[0]
    return None


def _spellings(day: date) -> re.Pattern[str]:
    name = _MONTHS.split()[day.month - 1]
    year, month, number = day.year, f"0?{day.month}", f"0?{day.day}"
    word, ordinal = rf"(?:{name}|{name[:3]}\.?)", f"{number}(?:st|nd|rd|th)?"
    forms = (
        rf"{year}[-/.年]{month}[-/.月]{number}",
        rf"(?:{month}/{number}|{number}[-/.]{month})[-/.]{year}",
        rf"(?:{word} +{ordinal}|{ordinal}[ -](?:of )?{word}),?[ -](?:[\d:]+ )?{year}",
    )
    return re.compile(rf"(?<!\d)(?:{'|'.join(forms)})(?!\d)", re.IGNORECASE)
