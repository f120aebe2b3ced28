"""Finds secrets in text, and hides them: those of the environment, and those that their form or name gives away.

A kernel finds the few positions at which a secret could be, and a pattern decides at each. A pattern that fails has
read a bounded stretch of text, and what one hides is not read again, so the time is linear.

A hook imports this package after every tool call. So it imports little, and compiles a pattern only to use it.
"""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import accumulate

from goalkit.secrets.assignments import FLAGS, NAME_PARTS, assigned_secret, flag_value
from goalkit.secrets.environment import secrets_of_variable, spellings
from goalkit.secrets.forms import KEY_OPENING, TOKEN_PREFIXES, connection_secret, connection_secrets, private_key, token
from goalkit.secrets.values import SHORTEST_CHARS, STOCK_VALUES, Found, could_be_secret, pattern
from goalkit_ext.kernels import WordFinder

JUDGE_KEY_VARIABLE = "GOALKIT_JUDGE_KEY"

_COLOUR = r"(?:\x1b|\\{1,4}(?:u001[bB]|x1b|033))(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B)"
_ESCAPED_COLOURS = ("\\u001", "\\x1b", "\\033")
_SHORTEST_URL_PASSWORD_CHARS = 4

# The spellings of the environment's secrets, by their first characters, each with the name of its variable.
_Known = Mapping[str, Mapping[str, str]]


def secret_hider(environment: Mapping[str, str] = os.environ) -> Callable[[str], str]:
    """A function that puts `[hidden NAME]` in the place of each secret. It reads `environment` now."""
    return _hider_for(tuple(environment.items()))


def hide_secrets(text: str) -> str:
    """`text` without its secrets, by this process's environment as it is now."""
    return secret_hider()(text)


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """`environment` without the variables that hold a secret, however short."""
    return {name: value for name, value in environment.items() if not any(secrets_of_variable(name, value))}


def hide_passwords(text: str) -> str:
    """`text` with stars for each password in a URL or a connection string, however plain."""
    return _replaced(
        text, (each for each in connection_secrets(text) if not text.startswith("[hidden", each[0])), "***"
    )


@lru_cache(maxsize=8)
def _hider_for(variables: tuple[tuple[str, str], ...]) -> Callable[[str], str]:
    names = {
        spelling: name
        for name, value in sorted(variables)
        for secret in secrets_of_variable(name, value)
        if len(secret) >= SHORTEST_CHARS and secret.lower() not in STOCK_VALUES
        for spelling in spellings(secret)
    }
    known: dict[str, dict[str, str]] = {}
    for spelling in sorted(names, key=len, reverse=True):  # one secret may begin with another
        known.setdefault(spelling[:SHORTEST_CHARS], {})[spelling] = names[spelling]
    find = WordFinder((*known, *TOKEN_PREFIXES, *FLAGS, *_ESCAPED_COLOURS, KEY_OPENING, "://"), NAME_PARTS).find

    def hide(text: str) -> str:
        positions = find(text)
        if "\x1b" in text or (positions and any(text.startswith(_ESCAPED_COLOURS, at) for at in positions)):
            plain = pattern(_COLOUR).sub("", text)
            return _replaced(text, _with_colours(_secrets_at(find(plain), plain, known), text), "[hidden {}]")
        return _replaced(text, _secrets_at(positions, text, known), "[hidden {}]") if positions else text

    return hide


def _secrets_at(positions: list[int], text: str, known: _Known) -> list[Found]:
    """The environment's secrets come first, so that one which is also found by its form keeps its name."""
    found: list[Found] = []
    for position in positions if known else ():
        for spelling, name in known.get(text[position : position + SHORTEST_CHARS], {}).items():
            if text.startswith(spelling, position):
                found.append((position, position + len(spelling), name))
                break
    hidden_to = 0
    for position in positions:
        if position >= hidden_to and (secret := _secret_at(text, position)):
            found.append(secret)
            hidden_to = secret[1]
    return found


def _secret_at(text: str, position: int) -> Found | None:
    if text[position] not in "=:":
        return token(text, position) or private_key(text, position) or flag_value(text, position)
    if found := connection_secret(text, position):
        return found if could_be_secret(text[found[0] : found[1]], _SHORTEST_URL_PASSWORD_CHARS) else None
    return assigned_secret(text, position)


def _with_colours(secrets: list[Found], text: str) -> Iterator[Found]:
    """Where the secrets lie in `text`, given where they lie once its colour codes are taken out."""
    codes = [*pattern(_COLOUR).finditer(text)] if secrets else []
    shifts = [*accumulate((len(code[0]) for code in codes), initial=0)]
    places = [code.start() - shift for code, shift in zip(codes, shifts, strict=False)]
    for start, end, name in secrets:
        yield start + shifts[bisect_right(places, start)], end + shifts[bisect_left(places, end)], name


def _replaced(text: str, secrets: Iterable[Found], replacement: str) -> str:
    """Secrets that overlap are hidden as one."""
    pieces: list[str] = []
    position = 0
    for start, end, name in sorted(secrets, key=lambda secret: secret[0]):
        if start >= position:
            pieces += text[position:start], replacement.format(name)
        position = max(position, end)
    return "".join([*pieces, text[position:]]) if pieces else text
