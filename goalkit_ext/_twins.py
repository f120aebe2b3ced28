"""The kernels in pure Python. `_speedups.pyx` gives the same results and raises the same errors."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, Protocol, TypeVar

from goalkit_ext import _volatile

T = TypeVar("T")

BACKEND: Literal["cython", "python"] = "python"

_SHORT_ESCAPES = b'"\\\b\t\n\f\r'  # two bytes each, as \n
_LONG_ESCAPES = bytes(set(range(0x20)) - set(_SHORT_ESCAPES))  # six bytes each, as \u001b
_UNESCAPED = bytes(set(range(0x100)) - set(_SHORT_ESCAPES + _LONG_ESCAPES))
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_CJK_RUN = re.compile(
    "["
    "\u1100-\u11ff"  # Hangul jamo
    "\u2e80-\u4dbf"  # radicals, punctuation, kana, Bopomofo, enclosed and squared forms, Han extension A
    "\u4e00-\u9fff"  # Han
    "\ua960-\ua97f"  # Hangul jamo extended A
    "\uac00-\ud7ff"  # Hangul syllables, jamo extended B
    "\uf900-\ufaff"  # Han compatibility
    "\ufe10-\ufe1f"  # vertical punctuation
    "\ufe30-\ufe6f"  # compatibility and small punctuation
    "\uff00-\uffef"  # full-width and half-width forms
    "\U0001aff0-\U0001b16f"  # kana supplements
    "\U00020000-\U0003ffff"  # the two ideographic planes
    "]+"
)
# A tokenizer starts a new token at about every third digit, after a number, at a capital inside a word, and at an
# emoji. Text is dense, as base64, hashes and tables of numbers are, where many such breaks come close together.
_BREAK = re.compile(r"[0-9]{1,3}|(?<=[0-9])[^ ]|(?<=[a-z])[A-Z]|[\U0001f000-\U0001faff]")
_DENSE_BREAKS = 8
_DENSE_GAP_CHARS = 8
_REST_OF_NAME = re.compile(r"""(?![a-z])[\w.-]{0,40}["'\\\] \t]{0,40}[=:]""", re.ASCII)


class SizedEntry(Protocol):
    """A catalog entry that was sized when it was made."""

    @property
    def size_bytes(self) -> int: ...


def utf8_size(text: str) -> int:
    """The bytes that `text` takes in UTF-8."""
    return len(text) if str.isascii(text) else len(_encode(text))


def json_size(text: str) -> int:
    """The bytes that `text` takes as a JSON string in UTF-8, quotes included."""
    return _escaped_size(text) + 2


def truncate_utf8(text: str, max_bytes: int) -> str:
    """The longest prefix of whole code points within `max_bytes` of UTF-8."""
    end = _checked_limit(text, max_bytes)
    data = _encode(text[: end + 1])
    if len(data) <= end:
        return text
    while _is_continuation(data[end]):
        end -= 1
    return data[:end].decode("utf-8", "surrogatepass")


def truncate_utf8_tail(text: str, max_bytes: int) -> str:
    """The longest suffix of whole code points within `max_bytes` of UTF-8."""
    limit = _checked_limit(text, max_bytes)
    data = _encode(text[-limit - 1 :])
    if len(data) <= limit:
        return text
    start = len(data) - limit
    while start < len(data) and _is_continuation(data[start]):
        start += 1
    return data[start:].decode("utf-8", "surrogatepass")


def truncate_json(text: str, max_bytes: int) -> str:
    """The longest prefix of whole code points within `max_bytes` once JSON-escaped, quotes excluded."""
    limit = _checked_limit(text, max_bytes)
    kept = _escaped_fit(text[:limit], limit)
    return text if kept == len(text) else text[:kept]


def truncate_json_tail(text: str, max_bytes: int) -> str:
    """The longest suffix of whole code points within `max_bytes` once JSON-escaped, quotes excluded."""
    limit = _checked_limit(text, max_bytes)
    kept = _escaped_fit(text[: -limit - 1 : -1], limit)
    return text if kept == len(text) else text[len(text) - kept :]


def fields_size(*texts: str | None) -> int:
    """The bytes that all of `texts` take as JSON values. None is `null`."""
    return sum([4 if text is None else json_size(text) for text in texts])


def catalog_size(entries: Iterable[SizedEntry]) -> int:
    """The bytes of `entries` as a compact JSON array, found without encoding them."""
    sizes = [operator.index(entry.size_bytes) for entry in entries]
    return 2 + sum(sizes) + max(len(sizes) - 1, 0)


def has_surrogate(text: str) -> bool:
    """Whether `text` holds a surrogate, which UTF-8 cannot encode."""
    return not str.isascii(text) and _SURROGATE.search(text) is not None


def count_tokens(text: str) -> int:
    """An estimate: one token per CJK character, a quarter for any other, and one more per break in dense text."""
    others = len(text) if str.isascii(text) else len(_CJK_RUN.sub("", text))
    dense = in_a_row = last_break = 0
    for found in _BREAK.finditer(text):
        in_a_row = in_a_row + 1 if found.start() - last_break <= _DENSE_GAP_CHARS else 1
        dense += _DENSE_BREAKS if in_a_row == _DENSE_BREAKS else in_a_row > _DENSE_BREAKS
        last_break = found.start()
    return len(text) - others + (others + 3) // 4 + dense


class WordFinder:
    """Finds where any of `words` starts, and each `=` or `:` that follows a name with one of `name_parts` in it.

    A part of a name counts only if no small letter follows it.
    """

    def __init__(self, words: Iterable[str], name_parts: Iterable[str], /) -> None:
        self._words, self._name_parts = tuple(words), tuple(name_parts)
        if any(len(word) < 3 for word in (*self._words, *self._name_parts)):
            raise ValueError("a word must have three characters or more")

    def find(self, text: str) -> list[int]:
        """The positions in `text`, in order."""
        found = {start for word in self._words if word in text for start in _occurrences(word, text)}
        ends = (start + len(part) for part in self._name_parts if part in text for start in _occurrences(part, text))
        found.update(rest.end() - 1 for end in ends if (rest := _REST_OF_NAME.match(text, end)))
        return sorted(found)


def _occurrences(word: str, text: str) -> Iterator[int]:
    start = -1
    while (start := text.find(word, start + 1)) >= 0:
        yield start


def mask_volatile(text: str) -> str:
    """`text` with one placeholder for each run of durations, clock times, UUIDs and memory addresses."""
    if not isinstance(text, str):
        raise TypeError(f"expected str, got {type(text).__name__}")
    patterns, position, masked_to = _volatile.grammar(), 0, 0
    kept: list[str] = []
    while match := patterns.volatile.search(text, position):
        position = match.end()
        if span := patterns.clock_span(match, masked_to) if match.lastgroup else match.span():
            if not kept or not patterns.joiner.fullmatch(text, masked_to, span[0]):
                kept.append(text[masked_to : span[0]])
            position = masked_to = span[1]
    return _volatile.PLACEHOLDER.join([*kept, text[masked_to:]]) if kept else text


def evolve(record: T, /, **changes: object) -> T:
    """A copy of an attrs record with `changes` applied, as `attrs.evolve` makes it."""
    import attrs  # a hook imports this module before `site` has put other packages on the path

    return attrs.evolve(record, **changes)  # type: ignore[misc]  # mypy cannot tell that T is an attrs class


def _encode(text: str) -> bytes:
    return str.encode(text, "utf-8", "surrogatepass")


def _is_continuation(byte: int) -> bool:
    return byte & 0xC0 == 0x80


def _checked_limit(text: str, max_bytes: int) -> int:
    if not isinstance(text, str):
        raise TypeError(f"expected str, got {type(text).__name__}")
    limit = operator.index(max_bytes)
    if limit < 0:
        raise ValueError(f"max_bytes must not be negative, got {limit}")
    return limit


def _escaped_size(text: str) -> int:
    data = _encode(text)
    escaped = data.translate(None, _UNESCAPED)
    return len(data) + len(escaped) + 4 * len(escaped.translate(None, _SHORT_ESCAPES))


def _escaped_fit(text: str, room: int) -> int:
    """How many leading characters fit. Each step sizes only the half in doubt, so the search is linear."""
    if _escaped_size(text) <= room:
        return len(text)
    fits, overflows = 0, len(text)
    while overflows - fits > 1:
        middle = (fits + overflows) // 2
        size = _escaped_size(text[fits:middle])
        if size <= room:
            fits, room = middle, room - size
        else:
            overflows = middle
    return fits


def speed_up_constructor(cls: type[T], derived: dict[str, Callable[[T], object]], /) -> None:
    """Make `cls(...)` quicker. Its `__init__` must only store its arguments, and then each `derived[name](self)`."""
    # The twin of the compiled constructor is the class's own __init__, so there is nothing to do.
