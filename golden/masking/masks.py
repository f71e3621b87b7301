"""Hides secrets, and text that varies by nature. All that is stored or shown passes through `Masks`."""

import os
import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from golden.config import Config
from golden.masking import secrets
from golden.masking.paths import RANDOM
from golden.masking.secrets import NONE, SURE
from golden.values import Json, fingerprint


class Masks:
    """One play's placeholders.

    They are `<NAME>` for a variable's value, `<name1>` and `<name2>` for a pattern's matches, `<secret1>` for any other
    sure secret, and `<secret:digest>` for a guess.
    """

    def __init__(self, patterns: Mapping[str, str]) -> None:
        compiled = {name: re.compile(pattern) for name, pattern in patterns.items()}
        self._patterns = {name: each for name, each in compiled.items() if secrets.of_variable(name) is NONE}
        self._secret_patterns = {name: each for name, each in compiled.items() if name not in self._patterns}
        self._literals: dict[str, str] = {}
        self._paths: dict[str, str] = {}
        self._numbers: dict[str, dict[str, int]] = {}
        self._hidden: dict[tuple[str, str], str] = {}
        self._hidden_parts: dict[int, tuple[Json, Json]] = {}  # By the id of each part, which is kept alive here.

    @classmethod
    def of_environment(cls, config: Config | None = None) -> Masks:
        """Make masks that know the secrets of the present environment and of a project, for use outside a play."""
        masks = cls(config.settings.masks if config else {})
        masks.learn(os.environ)
        if config:
            masks.learn_files(config)
        return masks

    def learn_files(self, config: Config) -> None:
        self.learn(config.dotenv())
        self.learn(config.streamlit_secrets(), whatever_their_names=True)

    def learn(self, variables: Mapping[str, str], *, whatever_their_names: bool = False) -> None:
        names = [name for name in variables if whatever_their_names or secrets.of_variable(name) is not NONE]
        self._add(secrets.placeholders(tuple((name, variables[name]) for name in names)))

    def replace(self, text: str, placeholder: str) -> None:
        self._add(dict.fromkeys(secrets.json_spellings(text), placeholder))

    def replace_paths(self, placeholders: Mapping[str, str], *, unless_in: str) -> None:
        """Mask these paths, wherever one is whole or begins a longer one. Messages for people keep them."""
        spelled = _spelled(tuple(placeholders.items()))
        self._paths = {
            path: name for path, name in spelled if not (path in unless_in and _whole(path).search(unless_in))
        }

    def hide(self, value: Json) -> Json:
        """Apply every mask and hide every secret. If nothing needs hiding, it may return the value itself."""
        if not (self._patterns or self._secret_patterns):
            # One search of the value's JSON text spares most values a walk through all their strings.
            text = fingerprint(value)
            if not (any(map(text.__contains__, self._literals)) or self._has_path(text) or secrets.may_be_in(text)):
                return value
        return _map(value, self._hide_text)

    def hide_part(self, part: Json) -> Json:
        """Do as `hide` does, for a part of a request that never changes.

        The result is kept, so a part that comes again, or an object in a list that does, is not masked again.
        """
        if isinstance(part, str):
            return self._hide_text(part, "")
        items = part if isinstance(part, list) and all(isinstance(item, dict) for item in part) else [part]
        ids = list(map(id, items))
        if new := [item for key, item in zip(ids, items, strict=True) if key not in self._hidden_parts]:
            for item, hidden in zip(new, self.hide(new), strict=True):
                self._hidden_parts[id(item)] = item, item if hidden == item else hidden
        found = [self._hidden_parts[key][1] for key in ids]
        return found if items is part else found[0]

    def hide_secrets(self, value: Json) -> Json:
        """Hide secrets alone. This is for text that is only shown, where a mask would hide what the reader needs."""
        return _map(value, self._hide_secrets)

    def variables_in(self, value: Json) -> list[str]:
        """Return the names of the variables that surely hold a secret, and whose values are in this one."""
        text = fingerprint(value) if value else ""
        names = (placeholder[1:-1] for literal, placeholder in self._literals.items() if literal in text)
        return list(dict.fromkeys(name for name in names if ":" not in name and secrets.of_variable(name) is SURE))

    def _add(self, literals: dict[str, str]) -> None:
        if not literals.keys() <= self._literals.keys():
            # Longest first, so that a secret which holds another is hidden whole.
            self._literals = dict(sorted((literals | self._literals).items(), key=lambda each: -len(each[0])))
            self._hidden.clear()
            self._hidden_parts.clear()

    def _has_path(self, text: str) -> bool:
        return any(path.removesuffix(RANDOM) in text for path in self._paths)

    def _hide_text(self, original: str, field: str) -> str:
        if (text := self._hidden.get((original, field))) is None:
            text = self._hidden[original, field] = self._mask(self._hide_secrets(original, field))
        return text

    def _mask(self, text: str) -> str:
        text = self._number_matches(self._patterns, text)
        for path, placeholder in self._paths.items():
            if (fixed := path.removesuffix(RANDOM)) in text:
                text = _whole(fixed, fixed != path).sub(placeholder, text)
        return text

    def _hide_secrets(self, text: str, field: str) -> str:
        for literal, placeholder in self._literals.items():
            if literal in text:
                text = text.replace(literal, placeholder)
        text, parts, position = self._number_matches(self._secret_patterns, text), [], 0
        for start, end, certainty in secrets.find(text, field):
            parts.append(text[position:start])
            if certainty is SURE:
                parts.append(self._number("secret", text[start:end]))
            else:  # The text is masked first, so that a part which varies does not change the digest.
                parts.append(f"<secret:{secrets.short_digest(self._mask(text[start:end]))}>")
            position = end
        return "".join(parts) + text[position:]

    def _number_matches(self, patterns: dict[str, re.Pattern[str]], text: str) -> str:
        for name, pattern in patterns.items():
            text = pattern.sub(lambda match, name=name: match[0] and self._number(name, match[0]), text)  # type: ignore[misc]
        return text

    def _number(self, name: str, text: str) -> str:
        seen = self._numbers.setdefault(name, {})
        return f"<{name}{seen.setdefault(text, len(seen) + 1)}>"


@lru_cache(maxsize=8)
def _spelled(placeholders: tuple[tuple[str, str], ...]) -> list[tuple[str, str]]:
    """List each way to spell each path, longest first, since one may lie inside another."""
    forms = {form: name for path, name in placeholders for form in secrets.json_spellings(path)}
    return sorted(forms.items(), key=lambda each: -len(each[0]))


def _whole(path: str, has_random_end: bool = False) -> re.Pattern[str]:
    end = "[a-z0-9_]{8}" if has_random_end else r"(?![\w-]|\.\w)"
    return re.compile(rf"(?:(?<![\w./~>])|(?<=file://)|(?<=\\n)){re.escape(path)}{end}")


def _map(value: Json, change: Callable[[str, str], str], field: str = "") -> Json:
    """Change each string, given the name of the field that it is the value of."""
    if isinstance(value, str):
        return change(value, field)
    if isinstance(value, dict):
        return {change(key, ""): _map(item, change, secrets.field_of(key, value, field)) for key, item in value.items()}
    if isinstance(value, list):
        return [_map(item, change, secrets.field_at(place, value, field)) for place, item in enumerate(value)]
    return value
