"""Hides secrets, and text that varies by nature. All that is stored or shown passes through `Masks`."""

import json
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus

from golden.values import Json, fingerprint

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD)($|_(?!.*(FILE|PATH|DIR|UR[LI]|NAME|TYPE|PREFIX|HEADER|LIMIT)$))|WEBHOOK_URL$|_DSN$",
    re.I,
)
_SECRET_FIELDS = {"api_key", "apikey", "apiKey", "access_token", "client_secret", "authorization", "Authorization"}
_KEY_SHAPES = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        sk-(?=[\w-]*[0-9A-Z])[\w-]{20,}                # OpenAI, Anthropic, OpenRouter
      | [sr]k_(?:live|test)_\w{16,}                    # Stripe
      | AIza[\w-]{35,}                                 # Google
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b                    # AWS
      | (?:gh[pousr]|github_pat|gsk|hf)_[A-Za-z0-9_]{30,}  # GitHub, Groq, Hugging Face
      | (?:tvly|pplx|xai)-[\w-]{24,}                   # Tavily, Perplexity, xAI
      | xox[abeprs]-[\w-]{20,}                         # Slack
      | eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,}      # JSON Web Tokens
    )
    | (?P<before>                                      # In a URL: a password, or a parameter that names itself a secret
        ://[^\s/:@]{0,100}:(?=[^\s/@<]{1,200}@)
      | [?&](?i:(?:api|access|app|auth|client|subscription)?[_-]?(?:key|token|secret)|password|appid|sig)=
        (?=[\w%.~+-]{16})
      | ://(?:hooks\.slack\.com/services/\w+/\w+|discord\.com/api/webhooks/\d+)/
      )[^\s/@&"'<>\#]+
    | (?<![0-9])[0-9]{8,10}:AA[\w-]{33}                # Telegram
    | -----BEGIN\ [A-Z\ ]{0,20}PRIVATE\ KEY-----[\w\s+/=\\]*(?:-----END\ [A-Z\ ]{0,20}PRIVATE\ KEY-----)?
    """,
    re.VERBOSE | re.ASCII,
)
_ANY_KEY = re.compile(r"(?<![<\w])[^\s<>]{16,}")
# Looking for these is much quicker than trying the shapes at every position.
_HINTS: tuple[str, ...] = (
    "sk-",
    "k_live",
    "k_test",
    "AIza",
    "AKIA",
    "ASIA",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat",
)
_HINTS += ("gsk_", "hf_", "xox", "tvly-", "pplx-", "xai-", "eyJ", ":AA", "-----BEGIN", "://", *_SECRET_FIELDS)


class Masks:
    """One play's placeholders: `<NAME>` for a variable's value, and `<name1>`, `<name2>` for a pattern's matches."""

    def __init__(self, patterns: Mapping[str, str]) -> None:
        self._patterns = [(name, re.compile(pattern)) for name, pattern in patterns.items()]
        self._literals: dict[str, str] = {}
        self._numbers: dict[str, dict[str, int]] = {}
        self._hidden: dict[str, str] = {}

    def learn(self, environment: Mapping[str, str]) -> None:
        secrets = tuple((name, environment[name]) for name in filter(_is_secret_name, environment))
        self._add(_literals(secrets))

    def replace(self, text: str, placeholder: str) -> None:
        self._add(dict.fromkeys(_as_json(text), placeholder))

    def hide(self, value: Json) -> Json:
        """It may give back the value itself."""
        return self._map(value, self._hide_text) if self._patterns or self._may_have_secrets(value) else value

    def _add(self, literals: dict[str, str]) -> None:
        if not literals.keys() <= self._literals.keys():
            # Longest first, so that a secret which holds another is hidden whole.
            self._literals = dict(sorted((literals | self._literals).items(), key=lambda each: -len(each[0])))
            self._hidden.clear()

    def _may_have_secrets(self, value: Json) -> bool:
        """One look at the whole, to spare most values the walk. Each secret is also known as JSON spells it."""
        return any(map(fingerprint(value).__contains__, (*self._literals, *_HINTS)))

    def hide_secrets(self, value: Json) -> Json:
        """For text that is only shown, where a mask would hide what the reader needs."""
        return self._map(value, self._hide_secrets)

    def _map(self, value: Json, change: Callable[[str], str]) -> Json:
        if isinstance(value, str):
            return change(value)
        if isinstance(value, dict):
            hidden = {change(key): self._map(item, change) for key, item in value.items()}
            for key in () if _SECRET_FIELDS.isdisjoint(hidden) else hidden:
                if key in _SECRET_FIELDS and isinstance(hidden[key], str):
                    hidden[key] = self._number("secret", _ANY_KEY, hidden[key])
            return hidden
        return [self._map(item, change) for item in value] if isinstance(value, list) else value

    def _hide_text(self, original: str) -> str:
        if (text := self._hidden.get(original)) is None:
            text = self._hide_secrets(original)
            for name, pattern in self._patterns:
                text = self._number(name, pattern, text)
            self._hidden[original] = text
        return text

    def _hide_secrets(self, text: str) -> str:
        for literal, placeholder in self._literals.items():
            if literal in text:
                text = text.replace(literal, placeholder)
        return self._number("secret", _KEY_SHAPES, text) if any(map(text.__contains__, _HINTS)) else text

    def _number(self, name: str, pattern: re.Pattern[str], text: str) -> str:
        seen = self._numbers.setdefault(name, {})

        def placeholder(match: re.Match[str]) -> str:
            kept = (match["before"] or "") if pattern is _KEY_SHAPES else ""
            return match[0] and f"{kept}<{name}{seen.setdefault(match[0][len(kept) :], len(seen) + 1)}>"

        return pattern.sub(placeholder, text)


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


@lru_cache(maxsize=32)
def _literals(secrets: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Where two variables have one value, the first by name stands for it."""
    named = sorted(secrets, reverse=True)
    return {spelling: f"<{name}>" for name, value in named for spelling in _spellings(value.strip())}


def _spellings(value: str) -> tuple[str, ...]:
    """How a secret may be written: as it is, in a URL, in JSON, in a `repr`."""
    # A short value or a plain word, such as a test database's "password", might hide plain text on one machine alone.
    if len(value) < 8 or re.fullmatch(r"[a-z_]{8,10}", value):
        return ()
    data = value.encode(errors="surrogateescape")
    forms = (value, quote(data), quote(data, safe=""), quote_plus(data), json.dumps(value)[1:-1], repr(value)[1:-1])
    return tuple(spelling for form in forms for spelling in _as_json(form))


def _as_json(text: str) -> tuple[str, str, str]:
    return text, json.dumps(text)[1:-1], fingerprint(text)[1:-1]
