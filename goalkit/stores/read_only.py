"""Stores that only read. They show an older format as it is, so that its own release can go on using it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, NoReturn, TypeVar

from goalkit.errors import StoreError
from goalkit.stores.base import Head, Store
from goalkit.stores.format.goal import GOAL, JOURNAL, PAST_GOALS
from goalkit.stores.format.parts import Document, Log
from goalkit.stores.memory import MemoryStore
from goalkit.stores.sql.commits import DocumentRows, decode_head
from goalkit.stores.sql.store import SqlStore

T = TypeVar("T")


class _UpgradedGoal(NamedTuple):
    key: str
    head: Head[Any]
    bodies: dict[tuple[Log[Any], int], bytes]


class _RefusesWrites:
    def commit(self, *arguments: Any, **options: Any) -> NoReturn:
        raise StoreError("The store was opened with read_only=True.", code="store_read_only")

    commit_together = reserve = delete = add = rewrite = commit


class EmptyStore(_RefusesWrites, MemoryStore):
    """Stands for a store that is not there."""


class ReadOnlyStore(_RefusesWrites, SqlStore):
    """Format 2 reads as format 3 does. A goal of format 1 is upgraded in memory, each time that it has changed."""

    _upgraded: _UpgradedGoal | None = None  # the one that was read last

    def upgrade_goals(self) -> None:
        if self._tables.older_goals("", 1):
            raise StoreError("This needs the store migrated. Open it once without read_only.", code="store_read_only")

    @contextmanager
    def snapshot(self, key: str) -> Iterator[Store]:
        with self._tables.snapshot() as tables:
            yield ReadOnlyStore(tables, self.folders)

    async def run_async(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        return self.commit() if method == self.commit else await super().run_async(method, arguments)

    def _head(self, key: str, document: Document[T], rows: DocumentRows) -> Head[T] | None:
        return self._upgrade(key, rows).head if rows.format == 1 else decode_head(key, document, rows)

    def _bodies(self, key: str, log: Log[Any], numbers: Sequence[int]) -> Sequence[bytes | None]:
        rows = self._tables.document(key, GOAL.name, None) if log in (JOURNAL, PAST_GOALS) else None
        if rows is None or rows.format > 1:
            return super()._bodies(key, log, numbers)
        bodies = self._upgrade(key, rows).bodies
        return [bodies.get((log, number)) for number in numbers]

    def _upgrade(self, key: str, rows: DocumentRows) -> _UpgradedGoal:
        from goalkit.stores.draft import ConversationDraft
        from goalkit.stores.sql.migration import from_format_1

        if (last := self._upgraded) and (last.key, last.head.stamp) == (key, rows.stamp):
            return last
        with closing(ConversationDraft()) as draft, self._tables.snapshot() as tables:
            rows = tables.document(key, GOAL.name, None) or rows  # its worker may have gone on since
            head = Head(rows.stamp, from_format_1(draft, tables, key, rows))
            bodies = {(log, row.number): row.body for log in draft.logs for row in draft.rows(log)}
        upgraded = self._upgraded = _UpgradedGoal(key, head, bodies)
        return upgraded
