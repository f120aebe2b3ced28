"""Shortens a check's output, and keeps the failures that it reports."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from goalkit.core.text import clip, cut_mark
from goalkit_ext.kernels import truncate_utf8, truncate_utf8_tail, utf8_size

# How much of a check's output to capture, so that it can be redacted whole and searched for failures.
CAPTURED_BYTES = 16_000_000

_LINE_BYTES = 400
_MOST_FAILURES = 60
# The lines around a failure, by their distance from it, in the order in which they are added.
_NEIGHBOURS = (1, -1, 2, 3, -2, 4, 5, 6, -3, 7, 8)

_COLOUR = r"\x1b\[[0-9;]*m"
# How test runners, compilers and build tools name what failed.
_FAILURE = r"""(?x)
      \b(FAIL(ED|URE)?|ERROR\ (at|collecting))\b | \*\*\*\ ?(\[|Failed)      # Go, pytest, jest, cargo, Gradle, make
    | ^\s{0,40} (not\ ok\b | [●✕✖✗✘×❌] | \d+\)\ \S | Failed\ \w)            # TAP, jest, vitest, mocha, RSpec, .NET
    | ^(E\ {3} | _{3,}\ \S | ERROR:\ \w+\ \( | panic: | Traceback) | panicked\ at | Assertion(Failed)?Error
    | (^|[:)-]\ | \d\ {2,8})(fatal\ )?error(\[\w+\]|\ [A-Z]+\d+)?(:|\ {2})   # gcc, rustc, tsc, mypy, ESLint
    | ^\S{1,200}\.\w{1,5}:\d+:\d+:\ (?!warning|note)                         # go build, go vet, linters
"""
_TROUBLE = r"(?i)(error|exception|\bfail(ed|ure|s)?|\bfatal|\bmismatch|\bexpected|timed out|segmentation fault)\b"
_SUCCESS = r"^\s{0,40}(ok\b|[✓✔√]|--- PASS|=== RUN|PASS\b)|\bPASSED\b|\.\.\. ok$|\b0 (failed|failures|errors)\b"


def shorten_output(text: str, max_bytes: int) -> str:
    """`text` if it fits; else its head, its tail and the failures between them, with each cut marked.

    Redact `text` first. Cuts fall between words where they can.
    """
    whole_bytes = utf8_size(text)
    mark_bytes = len(cut_mark(whole_bytes))
    if whole_bytes <= max_bytes or max_bytes < 2 * _LINE_BYTES:
        return clip(text, max_bytes)
    # A quarter of the room is the tail's, where the summary is, and an eighth the head's.
    middle = len(truncate_utf8(text, max_bytes // 8)), len(text) - len(truncate_utf8_tail(text, max_bytes // 4))
    spans, used_bytes = _failure_spans(text, *middle, max_bytes * 5 // 8 - mark_bytes, mark_bytes)
    room = max_bytes - used_bytes - mark_bytes
    head = _without_cut_word(truncate_utf8(text, room // 3))
    tail = _without_cut_word(truncate_utf8_tail(text, room - utf8_size(head))[::-1])[::-1]
    pieces, position = [head], len(head)
    for start, end in sorted([*spans, (len(text) - len(tail), len(text))]):
        if (gap := text[position:start]) and gap != "\n":
            gap = cut_mark(utf8_size(gap))
        pieces += gap, text[max(position, start) : end]
        position = max(position, end)
    return "".join(pieces)


def _without_cut_word(head: str) -> str:
    word = re.search(rf"\s\S{{1,{_LINE_BYTES}}}\Z", head)
    return head[: word.start() + 1] if word else head


def _failure_spans(text: str, start: int, end: int, room: int, mark_bytes: int) -> tuple[list[tuple[int, int]], int]:
    """The lines to keep between two offsets, and the bytes that they take with their marks."""
    start = text.rfind("\n", 0, start) + 1
    lines = text[start : end + _LINE_BYTES].split("\n")
    offsets = [*accumulate((len(line) + 1 for line in lines), initial=start)]
    kept: dict[int, tuple[int, int]] = {}
    used_bytes = 0
    for number in _by_importance(lines):
        if number not in kept and 0 <= number < len(lines):
            line = truncate_utf8(lines[number], _LINE_BYTES)
            line = line if line == lines[number] else _without_cut_word(line)
            follows_whole_line = number - 1 in kept and kept[number - 1][1] + 1 == offsets[number]
            precedes_kept_line = number + 1 in kept and line == lines[number]
            size = utf8_size(line) + (1 if follows_whole_line or precedes_kept_line else mark_bytes)
            if used_bytes + size <= room:
                kept[number] = offsets[number], offsets[number] + len(line)
                used_bytes += size
    return [*kept.values()], used_bytes


def _by_importance(lines: Sequence[str]) -> Iterator[int]:
    """The numbers of the lines that name a failure, and then of the lines around them."""
    colour, success = re.compile(_COLOUR), re.compile(_SUCCESS)
    plain = [colour.sub("", line[:_LINE_BYTES]).rstrip() for line in lines]
    for pattern in map(re.compile, (_FAILURE, _TROUBLE)):
        found = [number for number, line in enumerate(plain) if pattern.search(line) and not success.search(line)]
        yield from _with_neighbours(found, plain)
    # An unknown tool's failure shows as a line that begins unlike the others.
    first_words = [line.lstrip().partition(" ")[0][:4] for line in plain]
    counts = Counter(first_words)
    odd = [number for number, word in enumerate(first_words) if word and counts[word] * 100 <= len(lines)]
    yield from _with_neighbours(odd if len(odd) <= _MOST_FAILURES else [], plain)


def _with_neighbours(numbers: Sequence[int], lines: Sequence[str]) -> Iterator[int]:
    """Lines that differ only in their digits take turns with the others, so that a flood hides nothing."""
    seen: Counter[str] = Counter()
    ranked = []
    for number in numbers:
        seen[shape := re.sub(r"\d+", "", lines[number])] += 1
        ranked.append((seen[shape], number))
    chosen = [number for _, number in sorted(ranked)[:_MOST_FAILURES]]
    yield from chosen
    yield from (number + distance for distance in _NEIGHBOURS for number in chosen)
