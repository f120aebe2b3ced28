"""Searching a log in SQLite.

A row of `search_runs` holds the folded texts of a run of items, from number `first` on, between bytes that UTF-8
never uses. With a row for each item, stepping through rows would cost more than the search itself. A run is
written once, when enough items have gathered. Until then those few items are folded at each search.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, TypeAlias

from goalkit.errors import StoreError
from goalkit.stores.format.parts import Log
from goalkit.stores.indexed import folded_text
from goalkit.stores.sql.commits import Commit

# A key, the name of a log, the number of the first item, and the texts.
Run: TypeAlias = tuple[str, str, int, bytes]

_GATHERED_ITEMS = 16
_LARGE_ITEM_BYTES = 16_000
_RUN_BYTES = 64_000
_BETWEEN = b"\xff"
_NEWEST_RUNS = "SELECT first, folded FROM search_runs WHERE key = ? AND log = ? AND first < ? ORDER BY first DESC"
_ITEMS = """
SELECT number, CAST(body AS BLOB) FROM log_items WHERE key = ? AND log = ? AND number >= ? AND number < ?
ORDER BY number
"""


def find(
    connection: sqlite3.Connection, key: str, log: Log[Any], numbers: range, needle: bytes, limit: int
) -> list[int]:
    gathering = _texts_in_no_run(connection, key, log, numbers.stop)
    found = [number for number, text in reversed(gathering) if needle in text and number in numbers]
    with closing(connection.execute(_NEWEST_RUNS, (key, log.name, numbers.stop))) as runs:
        for first, run in runs:
            if needle in run:
                texts = enumerate(run.split(_BETWEEN), first)
                found += reversed([number for number, text in texts if needle in text and number in numbers])
            if len(found) >= limit or first <= numbers.start:
                break
    return found[:limit]


def completes_a_run(commit: Commit) -> bool:
    for log, first, items in commit.appends:
        if log.text and (
            (first - 1) % _GATHERED_ITEMS + len(items) >= _GATHERED_ITEMS
            or any(len(row.body) >= _LARGE_ITEM_BYTES for row in commit.items if row.log == log.name)
        ):
            return True
    return False


def runs_completed_by(connection: sqlite3.Connection, commit: Commit) -> Iterator[Run]:
    """What is read here cannot change unless the commit's document does, and then the commit loses its race."""
    for log, first, items in commit.appends:
        if log.text:
            texts = _texts_in_no_run(connection, commit.key, log, first)
            texts += enumerate((folded_text(log, item) for item in items), first)
            yield from pack_runs(commit.key, log.name, texts)


def pack_runs(key: str, log: str, texts: Iterable[tuple[int, bytes]]) -> Iterator[Run]:
    run: list[bytes] = []
    first = size_bytes = 0
    for number, text in texts:
        if run and (size_bytes + len(text) > _RUN_BYTES or number != first + len(run)):
            yield key, log, first, _BETWEEN.join(run)
            run, size_bytes = [], 0
        if not run:
            first = number
        run.append(text)
        size_bytes += len(text) + 1
    if run:
        yield key, log, first, _BETWEEN.join(run)


def _texts_in_no_run(connection: sqlite3.Connection, key: str, log: Log[Any], stop: int) -> list[tuple[int, bytes]]:
    """The folded texts of the items after the last run, and below number `stop`."""
    start = 1
    for first, run in connection.execute(_NEWEST_RUNS + " LIMIT 1", (key, log.name, stop)).fetchall():
        start = first + run.count(_BETWEEN) + 1
    rows = connection.execute(_ITEMS, (key, log.name, start, stop)).fetchall()
    return [(number, _text_of(log, body)) for number, body in rows]


def _text_of(log: Log[Any], body: bytes) -> bytes:
    try:
        return folded_text(log, log.decode(body))
    except StoreError:  # one damaged item must not stop every later commit and search
        return b""
