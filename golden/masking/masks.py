"""Hides secrets, and text that varies by nature. All that is stored or shown passes through `Masks`."""

import os
import re
from collections.abc import Callable, Mapping

from golden.masking import secrets
from golden.values import Json, fingerprint


class Masks:
    """One play's placeholders: `<NAME>` for a variable's value, and `<name1>`, `<name2>` for a pattern's matches."""

    def __init__(self, patterns: Mapping[str, str]) -> None:
        self._patterns = [(name, re.compile(pattern)) for name, pattern in patterns.items()]
        self._secret_patterns = [(name, pattern) for name, pattern in self._patterns if secrets.is_secret_name(name)]
        self._literals: dict[str, str] = {}
        self._numbers: dict[str, dict[str, int]] = {}
        self._hidden: dict[str, str] = {}

    @classmethod
    def of_environment(cls, patterns: Mapping[str, str] | None = None) -> "Masks":
        """Make masks that know the secrets of the present environment, for text that comes from no play."""
        masks = cls(patterns or {})
        masks.learn(os.environ)
        return masks

    def learn(self, environment: Mapping[str, str]) -> None:
        names = filter(secrets.is_secret_name, environment)
        self._add(secrets.placeholders(tuple((name, environment[name]) for name in names)))

    def replace(self, text: str, placeholder: str) -> None:
        self._add(dict.fromkeys(secrets.as_json(text), placeholder))

    def hide(self, value: Json) -> Json:
        """Apply every mask and hide every secret. If nothing needs hiding, it may return the value itself."""
        return self._map(value, self._hide_text) if self._patterns or self._may_have_secrets(value) else value

    def hide_secrets(self, value: Json) -> Json:
        """Hide secrets alone. This is for text that is only shown, where a mask would hide what the reader needs."""
        return self._map(value, self._hide_secrets)

    def _add(self, literals: dict[str, str]) -> None:
        if not literals.keys() <= self._literals.keys():
            # Longest first, so that a secret which holds another is hidden whole.
            self._literals = dict(sorted((literals | self._literals).items(), key=lambda each: -len(each[0])))
            self._hidden.clear()

    def _may_have_secrets(self, value: Json) -> bool:
        """Search the value's JSON text once, which spares most values a walk through all their strings."""
        text = fingerprint(value)
        return (
            any(map(text.__contains__, self._literals)) or secrets.may_have_shape(text) or secrets.may_have_field(text)
        )

    def _map(self, value: Json, change: Callable[[str], str]) -> Json:
        if isinstance(value, str):
            return change(value)
        if isinstance(value, dict):
            hidden = {change(key): self._map(item, change) for key, item in value.items()}
            for key, item in hidden.items():
                if isinstance(item, str) and secrets.may_have_field(key):
                    named = f'{key}": "'  # As JSON text has it, so that the same patterns serve both.
                    hidden[key] = self._hide_fields(named + item).removeprefix(named)
            return hidden
        return [self._map(item, change) for item in value] if isinstance(value, list) else value

    def _hide_text(self, original: str) -> str:
        if (text := self._hidden.get(original)) is None:
            text = self._hide_secrets(original)
            for name, pattern in self._patterns:
                if not secrets.is_secret_name(name):
                    text = self._number(name, pattern, text)
            self._hidden[original] = text
        return text

    def _hide_secrets(self, text: str) -> str:
        for literal, placeholder in self._literals.items():
            if literal in text:
                text = text.replace(literal, placeholder)
        for name, pattern in self._secret_patterns:
            text = self._number(name, pattern, text)
        if secrets.may_have_shape(text):
            text = self._number("secret", secrets.SHAPES, text)
        return self._hide_fields(text) if secrets.may_have_field(text) else text

    def _hide_fields(self, text: str) -> str:
        for pattern in secrets.FIELDS:
            text = self._number("secret", pattern, text)
        return text

    def _number(self, name: str, pattern: re.Pattern[str], text: str) -> str:
        seen = self._numbers.setdefault(name, {})

        def placeholder(match: re.Match[str]) -> str:
            kept = (match["kept"] or "") if pattern in (secrets.SHAPES, *secrets.FIELDS) else ""
            return match[0] and f"{kept}<{name}{seen.setdefault(match[0][len(kept) :], len(seen) + 1)}>"

        return pattern.sub(placeholder, text)
