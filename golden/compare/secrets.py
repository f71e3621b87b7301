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

FIELDS = {"api_key", "apikey", "apiKey", "access_token", "client_secret", "authorization", "Authorization"}
IN_FIELD = re.compile(r"(?<![<\w])[^\s<>]{16,}")

# The prefixes of each kind of key, and what follows them.
_KEYS = {
    "sk-": r"(?=[\w-]*[0-9A-Z])[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter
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
    # In a URL: a password, a parameter that names itself a secret, or the end of a webhook's path.
    "://": r"""(?P<kept>
        ://[^\s/:@]{0,100}:(?=[^\s/@<]{1,200}@)
      | [?&](?i:(?:api|access|app|auth|client|subscription)?[_-]?(?:key|token|secret)|password|appid|sig)=
        (?=[\w%.~+-]{16})
      | ://(?:hooks\.slack\.com/services/\w+/\w+|discord\.com/api/webhooks/\d+)/
    )[^\s/@&"'<>\#]+""",
    ":AA": r"(?<![0-9])[0-9]{8,10}:AA[\w-]{33}",  # Telegram
    "-----BEGIN": r"-{5}BEGIN[A-Z ]{1,21}PRIVATE\ KEY-{5}[\w\s+/=\\]*(?:-{5}END[A-Z ]{1,21}PRIVATE\ KEY-{5})?",
}
_ANY_KEY = "|".join(f"(?:{prefixes.replace(' ', '|')}){rest}" for prefixes, rest in _KEYS.items())

SHAPES = re.compile("|".join([f"(?<![A-Za-z0-9])(?:{_ANY_KEY})", *_OTHERS.values()]), re.VERBOSE | re.ASCII)
HINTS = (*" ".join(_KEYS).split(), *_OTHERS, *FIELDS)
"""Looking for these is much quicker than trying the shapes at every position."""


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return bool(_NAME.search(name))


@lru_cache(maxsize=32)
def placeholders(variables: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """For each spelling of each value. Where two variables have one value, the first by name stands for it."""
    named = sorted(variables, reverse=True)
    return {spelling: f"<{name}>" for name, value in named for spelling in _spellings(value.strip())}


def as_json(text: str) -> tuple[str, str, str]:
    """The text, and how JSON spells it with and without escapes for what is not ASCII."""
    return text, json.dumps(text)[1:-1], fingerprint(text)[1:-1]


def _spellings(value: str) -> tuple[str, ...]:
    """How a secret may be written: as it is, in a URL, in JSON, in a `repr`."""
    # A short value or a plain word, such as a test database's "password", might hide plain text on one machine alone.
    if len(value) < 8 or re.fullmatch(r"[a-z_]{8,10}", value):
        return ()
    data = value.encode(errors="surrogateescape")
    forms = (value, quote(data), quote(data, safe=""), quote_plus(data), json.dumps(value)[1:-1], repr(value)[1:-1])
    return tuple(spelling for form in forms for spelling in as_json(form))
