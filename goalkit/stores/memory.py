"""A store in this process's memory. What it holds is immutable, so it is kept as it is, never encoded."""

import threading
from collections.abc import Sequence
from itertools import count, islice
from typing import Any, TypeVar

from goalkit.core.search import fold
from goalkit.stores.base import Append, Head, Store, missing
from goalkit.wire.shelf import Log, Sheet

T = TypeVar("T")


class MemoryStore(Store):
    blocking = False

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._stamps = count()
        self._heads: dict[tuple[str, Sheet[Any]], Head[Any]] = {}
        self._logs: dict[tuple[str, Log[Any]], list[Any]] = {}

    def load(self, key: str, sheet: Sheet[T], known: Head[T] | None) -> Head[T] | None:
        return self._heads.get((key, sheet))

    def commit(
        self, key: str, sheet: Sheet[T], base: Head[T] | None, value: T, appends: Sequence[Append]
    ) -> Head[T] | None:
        with self._lock:
            if self._heads.get((key, sheet)) is not base:
                return None
            # The items go first, so that a reader who sees the new head finds them without the lock.
            for log, first, items in appends:
                self._logs.setdefault((key, log), [])[first - 1 :] = items
            head = self._heads[key, sheet] = Head(next(self._stamps), value)
            return head

    def read(self, key: str, log: Log[T], numbers: Sequence[int]) -> Sequence[T]:
        items = self._logs.get((key, log), [])
        try:
            return [items[number - 1] for number in numbers]
        except IndexError:
            raise missing(key, log) from None

    def find(self, key: str, log: Log[T], numbers: range, needle: str, limit: int) -> Sequence[int]:
        assert log.text is not None
        text, newest_first = log.text, numbers[::-1]
        pairs = zip(newest_first, self.read(key, log, newest_first), strict=True)
        return [*islice((number for number, item in pairs if needle in fold(text(item))), limit)]

    def close(self) -> None:
        """There is nothing to let go of: the data lives as long as the object does."""
