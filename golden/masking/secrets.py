"""What a secret looks like: by its variable's name, by the field that holds it, or by its own shape."""

import json
import re
from functools import lru_cache
from urllib.parse import quote, quote_plus

from golden.values import fingerprint

_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD)($|_(?!.*(FILE|PATH|DIR|UR[LI]|NAME|TYPE|PREFIX|HEADER|LIMIT)$))|WEBHOOK_URL$|_DSN$",
    re.I,
)

_FIELD = r"""(?i:
    (?:api|access|app|auth|client|private|secret|subscription)[_-]?key
  | (?<!page)(?<!page_)(?<!next)(?<!next_)(?<!continuation)(?<!continuation_)token
  | secret | authorization
)"""
_FIELD_WORDS = ("key", "token", "secret", "authorization", "password", "bearer ", "appid=", "sig=")
_QUOTED = r"""\\*["']?\s*[:=]\s*\\*["']"""
_IN_QUOTES = r"[!#-&(-;=-\[\]-~]"  # Printable ASCII, less quotes, the backslash and a placeholder's "<".
_BARE = r"[\w.~+/=%-]"
_HAS_DIGIT = rf"(?={_BARE}{{0,60}}[0-9])"  # Which a name in a line of code seldom has.
_FILE_NAME = rf"(?:(?:[A-Z]?[a-z]{{1,15}}|[0-9]{{1,8}})(?:[._/-]|(?!{_BARE}))){{2,20}}(?!{_BARE})"

FIELDS = (
    re.compile(
        rf"""(?P<kept>
            {_FIELD} {_QUOTED} (?i:(?:bearer|basic|token|bot|apikey)\ )? (?={_IN_QUOTES}{{16}})
          | (?i:password) {_QUOTED} (?={_IN_QUOTES}{{8}}) (?![A-Za-z]*+(?!{_IN_QUOTES}))
        ) {_IN_QUOTES}+""",
        re.VERBOSE | re.ASCII,
    ),
    re.compile(
        rf"""(?P<kept>
            (?:{_FIELD}= | (?i:bearer)\ ) {_HAS_DIGIT} (?={_BARE}{{16}})
          | (?i:password)= {_HAS_DIGIT} (?={_BARE}{{8}})
          | [?&] (?:[\w-]{{0,20}}{_FIELD} | (?i:password|appid|sig|key(?!={_FILE_NAME})))= (?={_BARE}{{16}})
        ) {_BARE}+""",
        re.VERBOSE | re.ASCII,
    ),
)
"""A value under a name that says it is a secret: in quotes, as in JSON or code; and bare, as in a form or a query."""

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
# Each other shape, under a piece of text that comes with it. What a group named `kept` matches is no secret.
_OTHERS = {
    # In a URL: a password, or the end of a webhook's path.
    "://": r"""(?P<kept>
        ://[^\s/:@]{0,100}:(?=[^\s/@<]{1,200}@)
      | ://(?:hooks\.slack\.com/services/\w+/\w+|discord\.com/api/webhooks/\d+)/
    )[^\s/@&"'<>\#]+""",
    ":AA": r"(?<![0-9])[0-9]{8,10}:AA[\w-]{33}",  # Telegram
    "-----BEGIN": r"-{5}BEGIN[A-Z ]{1,21}PRIVATE\ KEY-{5}[\w\s+/=\\]*(?:-{5}END[A-Z ]{1,21}PRIVATE\ KEY-{5})?",
}
_ANY_KEY = "|".join(f"(?:{prefixes.replace(' ', '|')}){rest}" for prefixes, rest in _KEYS.items())

SHAPES = re.compile("|".join([f"(?<![A-Za-z0-9])(?:{_ANY_KEY})", *_OTHERS.values()]), re.VERBOSE | re.ASCII)
_HINTS = (*" ".join(_KEYS).split(), *_OTHERS)


def may_have_shape(text: str) -> bool:
    """Whether `SHAPES` could match. Looking for fixed text is much quicker than trying the pattern."""
    return any(map(text.__contains__, _HINTS))


def may_have_field(text: str) -> bool:
    return any(map(text.lower().replace("tokens", "").__contains__, _FIELD_WORDS))  # As in most requests' settings.


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return bool(_NAME.search(name))


@lru_cache(maxsize=32)
def placeholders(variables: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Map each spelling of each value to its placeholder. Of two variables with one value, the first by name wins."""
    named = [(name, value.strip()) for name, value in sorted(variables, reverse=True)]
    return {form: f"<{name}>" for name, value in named if not _is_plain(name, value) for form in _spellings(value)}


def as_json(text: str) -> tuple[str, str, str]:
    """Return the text, and how JSON spells it with and without escapes for what is not ASCII."""
    return text, json.dumps(text)[1:-1], fingerprint(text)[1:-1]


def _is_plain(name: str, value: str) -> bool:
    """Whether a value is too ordinary to hide, like a test database's "password" or SORT_KEY's "price_ascending"."""
    if len(value) < 8 or re.fullmatch(r"[a-z_]{8,10}", value):
        return True
    may_be_a_setting = name.upper().endswith("KEY") and not re.search(_FIELD, name, re.VERBOSE)
    return may_be_a_setting and bool(re.fullmatch(r"[a-z]+(_[a-z]+)+", value))


def _spellings(value: str) -> tuple[str, ...]:
    """Return the ways in which a secret may be written: as it is, in a URL, in JSON and in a `repr`."""
    data = value.encode(errors="surrogateescape")
    forms = (value, quote(data), quote(data, safe=""), quote_plus(data), json.dumps(value)[1:-1], repr(value)[1:-1])
    return tuple(spelling for form in forms for spelling in as_json(form))
