"""Applying the host's `redact` function, also to text that is escaped inside JSON."""

import json
import re
from collections.abc import Callable
from typing import Any, TypeAlias

from goalkit.errors import InputError
from goalkit.intake.values import text_of
from goalkit.secrets import secret_hider

Redact: TypeAlias = Callable[[str], str]

_JSON_OPENERS = "{", "[", '"'
# The closing quote is optional, so that a string that is never closed is scanned once.
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


class Redactor:
    """What the function raises is passed on, so that the text that it could not clean is never stored."""

    def __init__(self, function: Redact | None, *, hide_secrets: bool = False) -> None:
        if function is not None and not callable(function):
            raise InputError(f"redact must be a function from text to text, not {type(function).__name__}.")
        self._function = function
        self._hide = secret_hider() if hide_secrets else None
        self.is_active = hide_secrets or function is not None

    def text(self, text: str) -> str:
        if self._hide is not None:
            text = self._hide(text)
        if self._function is None:
            return text
        return text_of(self._function(self._inside_json(text)), "What redact returns")

    def json(self, value: Any) -> Any:
        """A JSON value with each of its strings redacted. Its keys stay, so that it keeps its shape."""
        if not self.is_active:
            return value
        if isinstance(value, dict):
            return {key: self.json(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.json(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _inside_json(self, text: str) -> str:
        """JSON escapes a quote, a new line or an accent, and the function would not know a secret in that spelling."""
        if "\\" not in text or not text.lstrip().startswith(_JSON_OPENERS):
            return text
        return _JSON_STRING.sub(self._string, text)

    def _string(self, found: re.Match[str]) -> str:
        """Each string is taken by itself, so the text may be JSON of any depth, JSON Lines, or cut short."""
        if "\\" not in (spelling := found[0]):
            return spelling
        try:
            value = json.loads(spelling, strict=False)
        except ValueError:
            return spelling
        redacted = self.text(value)
        return spelling if redacted == value else json.dumps(redacted, ensure_ascii=False)
