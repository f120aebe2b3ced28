"""Hides secrets, and then applies the host's `redact` function, also to text that is escaped as JSON or a repr."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias

from goalkit.errors import InputError
from goalkit.intake.values import text_of
from goalkit.secrets import secret_hider

Redact: TypeAlias = Callable[[str], str]

# A string in JSON, or in a Python repr. The closing quote is optional, so that an unclosed one is scanned once.
_STRING = re.compile(r"""["](?:[^"\\\n]++|\\.)*+"?|(?:(?<!\w)|(?<=\Wb)|(?<=^b))'(?:[^'\\\n]++|\\.)*+'?""")
_REPR = re.compile(r"""(['"])(?:[^\\]|\\[\\'"nrt]|\\x[0-9a-f]{2}|\\u[0-9a-f]{4}|\\U000[0-9a-f]{5})*\1""")

_CALLERS_REDACTOR: ContextVar["Redactor"] = ContextVar("goalkit_redactor")


def redact_before_cut(text: str) -> str:
    """For a verifier that shortens a text: its runtime's `redact` would no longer know a secret that was cut in two."""
    redactor = _CALLERS_REDACTOR.get(None)
    return redactor.text(text) if redactor and redactor.function else text


class Redactor:
    """What the function raises is passed on, so that the text that it could not clean is never stored."""

    def __init__(self, function: Redact | None, *, hide_secrets: bool = False) -> None:
        if function is not None and not callable(function):
            raise InputError(f"redact must be a function from text to text, not {type(function).__name__}.")
        self.function = function
        self._hide = secret_hider() if hide_secrets else None
        self.is_active = hide_secrets or function is not None
        self.text: Redact = self._hide if self._hide and function is None else self._hide_and_redact

    @contextmanager
    def lent_to_callee(self) -> Iterator[None]:
        """Have `redact_before_cut` use this redactor, in the calls that are made within the block."""
        token = _CALLERS_REDACTOR.set(self)
        try:
            yield
        finally:
            with suppress(ValueError):  # a cancelled operation is closed later, in whichever task collects it
                _CALLERS_REDACTOR.reset(token)

    def _hide_and_redact(self, text: str) -> str:
        if self._hide is not None:
            text = self._hide(text)
        if self.function is None:
            return text
        return text_of(self.function(_STRING.sub(self._string, text) if "\\" in text else text), "What redact returns")

    def json(self, value: Any) -> Any:
        """A JSON value with each of its strings redacted. Its keys stay, so that it keeps its shape."""
        if not self.is_active:
            return value
        if isinstance(value, dict):
            return {key: self.json(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.json(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _string(self, found: re.Match[str]) -> str:
        """An escape changes a quote, a new line or an accent, and the function would not know a secret spelled so.

        Each string is taken by itself, so the text may be JSON of any depth, a traceback, or cut short.
        """
        if "\\" not in (spelling := found[0]):
            return spelling
        spell: Callable[[str], str]
        try:
            value, spell = json.loads(spelling, strict=False), partial(json.dumps, ensure_ascii=False)
        except ValueError:
            if not _REPR.fullmatch(spelling):
                return spelling
            value, spell = spelling[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape"), repr
        redacted = self.text(value)
        return spelling if redacted == value else spell(redacted)
