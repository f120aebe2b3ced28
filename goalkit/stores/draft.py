"""A whole conversation, put together outside the store so that it can be added in one short transaction."""

import os
import time
from array import array
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple, TypeVar

from goalkit.stores.format.parts import Document, Log
from goalkit.stores.indexed import encoded_charge, folded_text

T = TypeVar("T")

_MEMORY_BYTES = 500_000
_NUMBERS_PER_ITEM = 5


class DraftRow(NamedTuple):
    number: int
    body: bytes
    folded: bytes = b""
    charge: str | None = None


class ConversationDraft:
    """Items are encoded and folded as they are added, and wait in a temporary file that has no name."""

    def __init__(self) -> None:
        self.values: dict[Document[Any], Any] = {}
        self.logs: dict[Log[Any], Document[Any]] = {}
        self._file = SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115 (`close` closes it)
        # For each item: its number, where it starts in the file, and the sizes of its body, its text and its charge.
        self._places: dict[Log[Any], array[int]] = {}

    def put(self, document: Document[T], value: T) -> None:
        self.values[document] = value

    def append(self, document: Document[Any], log: Log[T], items: Iterable[T]) -> None:
        """Add to the end of a log. `document` is the one that counts that log's items."""
        for item in items:
            row = DraftRow(self.length(log) + 1, log.encode(item), folded_text(log, item), encoded_charge(item))
            self.add_row(document, log, row)

    def add_row(self, document: Document[Any], log: Log[Any], row: DraftRow) -> None:
        self.logs[log] = document
        start, pieces = self._file.seek(0, os.SEEK_END), [row.body, row.folded, (row.charge or "").encode()]
        self._file.writelines(pieces)
        self._places.setdefault(log, array("q")).extend([row.number, start, *map(len, pieces)])

    def updated_at(self, document: Document[Any]) -> float:
        return updated_at(document, self.values[document])

    def length(self, log: Log[Any]) -> int:
        return len(self._places.get(log, ())) // _NUMBERS_PER_ITEM

    def body(self, log: Log[Any], number: int) -> bytes | None:
        """An item that was appended, in its stored form."""
        return self._row(log, number - 1).body if 1 <= number <= self.length(log) else None

    def rows(self, log: Log[Any]) -> Iterator[DraftRow]:
        return (self._row(log, index) for index in range(self.length(log)))

    def close(self) -> None:
        self._file.close()

    def _row(self, log: Log[Any], index: int) -> DraftRow:
        number, start, *sizes = self._places[log][_NUMBERS_PER_ITEM * index : _NUMBERS_PER_ITEM * (index + 1)]
        self._file.seek(start)
        body, folded, charge = map(self._file.read, sizes)
        return DraftRow(number, body, folded, charge.decode() or None)


def updated_at(document: Document[T], value: T) -> float:
    """When a value that comes from elsewhere last changed. One that does not say counts as new."""
    return document.changed_at(value) or time.time()
