"""The table that says what a secret is: by the name of its variable, field or header, or by its own shape.

A sure secret may differ from machine to machine, so nothing of it is compared. A guess might be an ordinary value, so
it is compared by a short digest.
"""

import base64
import enum
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from golden.values import Json, Object, digest, fingerprint


class Certainty(enum.Enum):
    NONE = enum.auto()
    GUESS = enum.auto()
    SURE = enum.auto()


NONE, GUESS, SURE = Certainty

_STRONG = (
    r"(api|access|app|auth|client|private|secret|subscription|signing|encryption|master|consumer|licen[cs]e)_?keys?"
)
_SETTING = r"file|path|dir|ur[li]|link|name|type|prefix|header|limit|model|endpoint|host|region|ttl|template|algorithm"
_NAMES = (
    # How a name ends, in lower case with underscores; then what it means for a variable, and for a field.
    (
        r"(page|next|continuation)_?token|(?<![a-z])(sort|cache|partition|idempotency|routing)_?key|^old_?pwd",
        NONE,
        NONE,
    ),
    (r"password|passwd|passphrase|_pwd?|account_key|shared_access_(key|signature)", SURE, SURE),
    (r"^pwd", NONE, SURE),  # The working directory, or a connection string's password.
    (
        rf"{_STRONG}|token|secrets?|authorization|authentication|(?<![a-z])(cookies?|credentials?|creds)|_(pass|pat)",
        SURE,
        GUESS,
    ),
    (r"(?<![a-z])(keys?|auth|salt|signature)|_(dsn|tokens)|webhook_url|conn(ection)?_str(ing)?", SURE, NONE),
    (rf"_({_SETTING})", NONE, NONE),
    (rf"({_STRONG}|(access|auth|bot)_token|client_secret)_.*", SURE, NONE),
    (r"key|(?<![a-z])(key|token|secret|password)_.*", GUESS, NONE),
)
_QUALIFIER = re.compile(r"(_(prod|production|stag(e|ing)|dev|test|live|local|old|new|base|id|b64|base64|v?\d+))+$")
_IN_A_QUERY = ("key", "appid", "sig", "auth", "pass", "pw")  # Only there do these name a secret.

# The prefixes of each kind of key, and what follows them.
_KEYS = {
    "sk-": r"(?=[\w-]{0,100}[0-9A-Z])[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter
    "sk_live_ sk_test_ rk_live_ rk_test_": r"\w{16,}",  # Stripe
    "AIza": r"[\w-]{35,}",  # Google
    "AKIA ASIA": r"[A-Z0-9]{16}\b",  # AWS
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ gsk_ hf_": r"\w{30,}",  # GitHub, Groq, Hugging Face
    "tvly- pplx- xai-": r"[\w-]{24,}",  # Tavily, Perplexity, xAI
    "xox": r"[abeprs]-[\w-]{20,}",  # Slack
    "eyJ": r"[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,}",  # JSON Web Tokens
}
_ANY_KEY = "|".join(f"(?:{prefixes.replace(' ', '|')}){rest}" for prefixes, rest in _KEYS.items())
_BARE = r"[\w.~+/=%-]"
_HAS_DIGIT = rf"(?={_BARE}{{0,60}}[0-9])"  # A secret usually has a digit, and a name in code seldom does.
_PEM = r"[A-Z ]{1,21}PRIVATE\ KEY(?:\ BLOCK)?-{5}"
# A password may hold @ or /. It ends at the last @ before a host with a path, and does not begin like a port.
_URL_PASSWORD = r"""(?!\d+[/?\#])[^\s"'<>@]{1,200}(?:@(?![\w-]*[.:][\w.:-]*/|localhost)[^\s"'<>@?,]{0,200}){0,9}(?=@)"""
_SHAPES = (
    # Text that comes with it, in lower case; a pattern whose group is the secret; and how certain that is.
    (("://",), rf"://[^\s/:@\[]{{0,100}}:({_URL_PASSWORD})", SURE),
    (("://",), r"://((?=[\w-]{0,60}[0-9])[\w-]{20,200})@", GUESS),  # A token in place of a user.
    (("-u",), r"""(?<!\S)(?:-u|--user)[ =]["']?[^\s:]{1,100}:(?!//)([^\s"'<]+)""", SURE),  # As curl takes a login.
    (("bearer ",), rf"(?i:bearer)\ ({_HAS_DIGIT}{_BARE}{{16,}})", SURE),
    (("basic ",), r"Basic\ ([A-Za-z0-9+/]{8,}={0,2})", SURE),
    (tuple(" ".join(_KEYS).lower().split()), f"(?<![A-Za-z0-9])({_ANY_KEY})", GUESS),
    (("://",), r"://(?:hooks\.slack\.com/services/\w+/\w+|discord\.com/api/webhooks/\d+)/([\w-]+)", GUESS),
    ((":aa",), r"(?<![0-9])([0-9]{8,10}:AA[\w-]{33})", GUESS),  # Telegram
    (
        ("-----begin",),
        rf"(-{{5}}BEGIN{_PEM}(?:(?:Proc-Type|DEK-Info):[\w, -]+|[\w\s+/=\\])*+(?:-{{5}}END{_PEM})?)",
        GUESS,
    ),
)
_COMPILED = [(hints, re.compile(pattern, re.VERBOSE | re.ASCII), each) for hints, pattern, each in _SHAPES]
# A text is searched only if it has a hint, so each field that `_NAMES` calls a secret needs one, in every spelling.
_FIELD_HINTS = (
    *("key", "token", "secret", "auth", "pass", "pw", "-u", "cookie", "cred", "appid=", "sig="),
    *("_pat", 'pat"', "pat\\", "pat=", "pat:", "access_signature", "access-signature", "accesssignature"),
)
_HINTS = (*_FIELD_HINTS, *dict.fromkeys(hint for hints, _, _ in _SHAPES for hint in hints))

# The name before a value: in a command; in JSON, code, YAML or Markdown; in XML; or in a multipart form.
_FIELD = re.compile(
    r"""(?<![\w-]) (?:
        (?P<option> --[\w-]{1,80}+ ) [ ]+
      | (?P<name> (?i:api[ ]key | [\w-]{1,80}+) ) (?:
            (?:\\*["'] | \*\*)? (?: [ \t]*[:=](?:\*\*[ ])?[ \t]*`? | \s*[:=]\s*(?=\\*["']) )
          | (?P<whole> >(?=[^<]{1,200}</) | "\r\n\r\n ) | >
        )
    ) (?P<quote> \\*["'] )?""",
    re.VERBOSE | re.ASCII,
)
_SCHEME = re.compile(r"(bearer|basic|token|bot|apikey) ", re.IGNORECASE)
_QUOTED = re.compile(r"[!#-&(-;=-\[\]-~]+")  # Printable ASCII, less quotes, the backslash and a placeholder's "<".
_QUOTED_PHRASE = re.compile(r"(?!\s)[^\"'\\<\r\n]+")
_UNQUOTED = re.compile(f"{_BARE}+", re.ASCII)
_UNQUOTED_PASSWORD = re.compile(r"""(?!<)(?:(?!</|[;&,][\w ]{1,40}=|[;,.)]+(?:\s|$))[!#-&(-\[\]-_a-~])+""")
_FILE_NAME = re.compile(r"(?:(?:[A-Z]?[a-z]{1,15}|[0-9]{1,8})(?:[._/-]|$)){2,20}")
_WORD = re.compile(r"[A-Za-z][a-z_]{,9}|[A-Za-z][a-z]{6,11}(ment|tion|sion|ing|[ae]nce|ator|ity|able|ical|ness|ive)")


class Found(NamedTuple):
    start: int
    end: int
    certainty: Certainty


def may_be_in(text: str) -> bool:
    """Whether `find` could find anything. Looking for fixed text is much quicker than trying the patterns."""
    # Most requests have a setting such as `max_tokens`, which is no hint. The "s" stays, for `tokenSecret`.
    return any(map(text.lower().replace("tokens", "s").__contains__, _HINTS))


def find(text: str, field: str = "") -> list[Found]:
    """Find the secrets in a text, which may be the value of a field. Those that overlap become one."""
    found = [*_in_field(field, text, 0, is_quoted=True)] if field else []
    if field in ("-u", "--user") and (login := re.fullmatch("[^:]+:(?!//)([^<]+)", text)):
        found.append(Found(*login.span(1), SURE))
    if may_be_in(text):
        found += _in_text(text)
    merged: list[Found] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end, each.certainty is not SURE)):
        if merged and each.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(each.end, merged[-1].end))
        else:
            merged.append(each)
    return merged


def field_of(key: str, holder: Object, outer: str) -> str:
    """Return the name that an object's value goes by, which is usually its key.

    In `{"name": ..., "value": ...}` the value goes by that name. A `sha256` goes by the name of its holder.
    """
    beside = holder.get("name", holder.get("key")) if key.lower() == "value" else None
    return beside if isinstance(beside, str) else outer if key == "sha256" else key


def field_at(place: int, items: list[Json], outer: str) -> str:
    """Return the name that a list's item goes by: the option or header before it, or else the list's own."""
    if outer == "auth" and place == 1:  # A user and a password.
        return "password"
    before = items[place - 1] if place else None
    if isinstance(before, str) and (
        before.startswith("-") or (len(items) == 2 and re.fullmatch(r"[A-Z][\w-]+", before))
    ):
        return before
    return outer


def names_field(name: str) -> bool:
    return _meanings(name)[1] is not NONE


def of_variable(name: str) -> Certainty:
    """Say what a name means for a variable, a header or a mask."""
    return _meanings(name)[0]


def short_digest(text: str) -> str:
    """Return 16 bits of a digest, which is too few to recover a value from. It has no digits for a mask to match."""
    return digest(text)[:4].translate(str.maketrans("0123456789", "ghjkmnpqrs"))


@lru_cache(maxsize=32)
def placeholders(variables: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Map each spelling of each secret value to its placeholder. Of two variables with one value, the first wins.

    A variable whose name means nothing is from a file of secrets, and is a guess if its value looks random.
    """
    found: dict[str, str] = {}
    for name, value in sorted(variables, key=lambda each: (of_variable(each[0]) is not SURE, each), reverse=True):
        value, certainty = value.strip(), of_variable(name)
        if not _is_plain(name, value) and (certainty is not NONE or _random_parts(value)):
            parts = _random_parts(value) if re.search("(?i)(s|cookie)$", name) else []  # It may be a list.
            for part in (*parts, value):
                placeholder = f"<{name}>" if certainty is SURE else f"<{name}:{short_digest(part)}>"
                found |= dict.fromkeys(_spellings(part), placeholder)
    return found


def json_spellings(text: str) -> tuple[str, str, str]:
    """Return the text, and how JSON spells it with and without escapes for what is not ASCII."""
    return text, json.dumps(text)[1:-1], fingerprint(text)[1:-1]


@lru_cache(maxsize=4096)
def _meanings(name: str) -> tuple[Certainty, Certainty]:
    """Say how surely a name stands for a secret: first as that of a variable, and then as that of a field."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).lower()
    for ending, as_variable, as_field in _NAMES:
        if re.search(f"(?:{ending})$", words):
            return as_variable, as_field
        if re.search(f"(?:{ending})$", _QUALIFIER.sub("", words)):  # As a field, `token_id` is no token.
            return as_variable, NONE if words.endswith("_id") else as_field
    return NONE, NONE


@lru_cache(maxsize=4096)
def _is_ordinary(name: str) -> bool:
    return _meanings(name) == (NONE, NONE) and name.lower() not in _IN_A_QUERY


@lru_cache(maxsize=64)  # Each conversation of a suite sends the same long prompts.
def _in_text(text: str) -> tuple[Found, ...]:
    """Find the secrets that a text gives away by their shape, or by the name before them."""
    found = [*_by_shape(text)]
    for match in _FIELD.finditer(text):
        name = match["option"] or match["name"]
        if not _is_ordinary(name):
            before = text[match.start() - 1 : match.start()]
            found += _in_field(name, text, match.end(), is_quoted=bool(match["quote"] or match["whole"]), before=before)
    return tuple(found)


def _by_shape(text: str) -> Iterator[Found]:
    lowered = text.lower()
    for hints, pattern, certainty in _COMPILED:
        for match in pattern.finditer(text) if any(map(lowered.__contains__, hints)) else ():
            if not match[0].startswith("Basic ") or _is_login(match[1]):
                yield Found(*match.span(1), certainty)


def _is_login(encoded: str) -> bool:
    with suppress(ValueError):
        return ":" in (login := base64.b64decode(encoded).decode()) and login.isprintable()
    return False


def _in_field(name: str, text: str, start: int, *, is_quoted: bool, before: str = "") -> Iterator[Found]:
    """Yield the value that begins at `start`, if it is a secret. `before` is the character before the name."""
    as_variable, certainty = _meanings(name)
    is_in_query = before in ("?", "&")
    is_a_variable = as_variable is SURE and name.endswith(("_KEY", "_KEYS"))  # As in a line of a .env file.
    if certainty is NONE and not (is_a_variable or (is_in_query and name.lower() in _IN_A_QUERY)):
        return
    if (scheme := _SCHEME.match(text, start)) and (value := _UNQUOTED.match(text, scheme.end())):
        certainty, is_secret = SURE, len(value[0]) >= 8 and not _WORD.fullmatch(value[0])
    elif certainty is SURE and is_quoted:
        value = _QUOTED_PHRASE.match(text, start)
        is_secret = bool(value and _is_password(value[0], may_be_prose=False))
        if value and not (name.lower().endswith("phrase") or _QUOTED.fullmatch(value[0])):
            certainty = GUESS  # Several words may as well be a label or a message.
    elif certainty is SURE:
        value, is_assigned = _UNQUOTED_PASSWORD.match(text, start), text[start - 1 : start] == "="
        is_in_settings = is_assigned and before == ";"  # A connection string.
        is_in_form = is_assigned and (is_in_query or not (before or " " in text))
        is_secret = bool(value and (is_in_settings or _is_password(value[0], may_be_prose=not is_in_form)))
    else:
        certainty, value = GUESS, (_QUOTED if is_quoted else _UNQUOTED).match(text, start)
        found = value[0] if value else ""
        is_no_name = not _FILE_NAME.fullmatch(found) if is_in_query else bool(re.search("[0-9]", found))
        is_secret = len(found) >= (8 if name.upper().endswith(("PASS", "PW")) else 16) and (is_quoted or is_no_name)
    if value and is_secret:
        yield Found(*value.span(), certainty)


def _is_password(value: str, *, may_be_prose: bool) -> bool:
    """Whether it is one, and not a label, a link, a path, or the rest of a sentence or a line of code."""
    if len(value) < 8 or (value.isalpha() and _WORD.fullmatch(value)) or re.match(r"\W*https?://|(/[a-z]+){2}", value):
        return False
    return not may_be_prose or bool(re.search(r"[0-9]|[!@#%^$]\w|([A-Z][a-z]{1,2}){3}", value))


def _is_plain(name: str, value: str) -> bool:
    """Whether a value is too ordinary to hide, like a test database's "password" or GROUP_KEY's "price_ascending"."""
    if len(value) < 8 or _WORD.fullmatch(value):
        return True
    return _meanings(name)[1] is NONE and bool(re.fullmatch(r"[a-z]+(_[a-z]+)+", value))


def _random_parts(value: str) -> list[str]:
    parts = re.findall(r"[\w+/.~-]{12,}={0,2}(?![\w+/.~=-])", value, re.ASCII)
    return [part for part in parts if re.search(r"(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{10}", part[:200])]


def _spellings(value: str) -> tuple[str, ...]:
    """Return the ways in which a secret may be written: as it is, in a URL, in JSON and in a `repr`."""
    data = value.encode(errors="surrogateescape")
    forms = (value, quote(data), quote(data, safe=""), quote_plus(data), json.dumps(value)[1:-1], repr(value)[1:-1])
    return tuple(spelling for form in forms for spelling in json_spellings(form))
