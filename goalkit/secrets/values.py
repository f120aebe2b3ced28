"""Tells a value that could be a secret from a placeholder, a path or a word."""

import re
from functools import cache

# The start and the end of a secret in a text, and what to call it.
Found = tuple[int, int, str]

# Shorter values, such as "true" or "1234", are too common in honest text to hide.
SHORTEST_CHARS = 8
# These guard nothing, and hiding them would garble an objective that is about them.
STOCK_VALUES = frozenset(
    {"postgres", "password", "passwd", "pass", "secret", "changeme", "localhost", "disabled", "undefined", "required"}
)
_PATH = r"(?:/[a-z0-9_.-]+){2}|/(?:Users|Volumes)/|~/|\.\.?/|[A-Z]:\\"
_PLACEHOLDER = (
    r"\A(?:[\[<(%:]|\$[{(A-Z]|\$\w+\Z|\{\{|0x\w{1,16}\Z)|\{\w*[}:.\[]|%[s(]|\.\.\.|…|\*\*\*|[xX]{5}"
    r"|(?i:example|(?<![a-z])your|placeholder|change.?me|redacted)"
)


@cache
def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.ASCII)


def in_any_case(*words: str) -> tuple[str, ...]:
    """The words as names spell them: in small letters, in capitals, or with one capital."""
    return tuple(spelling for word in words for spelling in (word, word.upper(), word.title()))


def is_path(value: str) -> bool:
    return bool(pattern(_PATH).match(value))


def could_be_secret(value: str, shortest_chars: int = SHORTEST_CHARS) -> bool:
    is_plain = len(value) < shortest_chars or value.lower() in STOCK_VALUES
    return not (is_plain or is_path(value) or pattern(_PLACEHOLDER).search(value))


def is_mixed(value: str) -> bool:
    """Whether it has both letters and digits, or is a long jumble of small and capital letters."""
    has_both = pattern(r"\d").search(value) and pattern(r"[A-Za-z]").search(value)
    return bool(has_both) or changes(value) >= max(5, len(value) // 8)


def changes(value: str) -> int:
    """How often a letter meets a digit, or a small letter meets a capital that starts no word."""
    return len(pattern(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z](?![a-z]{2}))").findall(value))
