"""Cutting text to a size in bytes, never inside a code point."""

from collections.abc import Callable

from goalkit.core.frozen import frozen
from goalkit_ext import kernels


@frozen
class Unit:
    """A way to measure text, with the cuts that go with it."""

    size: Callable[[str], int]
    head: Callable[[str, int], str]
    tail: Callable[[str, int], str]


def escaped_size(text: str) -> int:
    """The bytes that `text` takes between the quotes of a JSON string."""
    return kernels.json_size(text) - 2


UTF8 = Unit(kernels.utf8_size, kernels.truncate_utf8, kernels.truncate_utf8_tail)
ESCAPED = Unit(escaped_size, kernels.truncate_json, kernels.truncate_json_tail)


def cut_mark(cut_bytes: int) -> str:
    """What stands in the place of text that was left out. It is ASCII, so as not to widen a string's storage."""
    return f"\n[... {cut_bytes} bytes cut ...]\n"


def is_cut(text: str) -> bool:
    return " bytes cut ...]\n" in text


def clip(text: str, max_bytes: int, unit: Unit = UTF8) -> str:
    """`text` if it fits; else its head and its tail, where a test run's summary is, with the cut marked."""
    if unit.size(text) <= max_bytes:
        return text
    whole_bytes = kernels.utf8_size(text)
    room = max_bytes - unit.size(cut_mark(whole_bytes))
    if room < 0:
        return unit.head("…", max_bytes)
    head = unit.head(text, room // 2)
    tail = unit.tail(text, room - unit.size(head))
    return f"{head}{cut_mark(whole_bytes - kernels.utf8_size(head) - kernels.utf8_size(tail))}{tail}"


def page(text: str, offset: int, max_bytes: int) -> tuple[str, int | None]:
    """The piece of `text` that starts `offset` characters in, and the offset of the next, if there is one."""
    piece = kernels.truncate_utf8(text[offset : offset + max_bytes], max_bytes)
    end = offset + len(piece)
    return piece, end if end < len(text) else None


def is_blank(text: str) -> bool:
    return not text or text.isspace()
