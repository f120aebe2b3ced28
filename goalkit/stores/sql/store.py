"""The store protocol on the tables of a database."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from goalkit.errors import StoreError
from goalkit.stores.base import FORMAT_VERSION, Append, Head, Store, missing
from goalkit.stores.folders import Folders
from goalkit.stores.format.goal import GOAL
from goalkit.stores.format.parts import Document, Log
from goalkit.stores.poller import DocumentId
from goalkit.stores.races import random_stamp
from goalkit.stores.selection import Selection
from goalkit.stores.sql.commits import Commit, DocumentRows, decode_head, encode_commit
from goalkit.stores.sql.tables import Tables

if TYPE_CHECKING:
    from goalkit.stores.draft import ConversationDraft
    from goalkit.stores.sql.threads import StoreThreads

T = TypeVar("T")


class SqlStore(Store):
    def __init__(self, tables: Tables, folders: Folders | None = None) -> None:
        super().__init__(folders)
        self._tables = tables

    def load(self, key: str, document: Document[T], known: Head[T] | None) -> Head[T] | None:
        rows = self._tables.document(key, document.name, known.stamp if known else None)
        if rows is None:
            return None
        return known if known and rows.stamp == known.stamp else self._head(key, document, rows)

    def commit(
        self,
        key: str,
        document: Document[T],
        base: Head[T] | None,
        value: T,
        appends: Sequence[Append],
        ticket: int = 0,
    ) -> Head[T] | None:
        commit = _encode(key, document, base, value, appends, ticket)
        return Head(commit.stamp, value, commit.chain) if self._tables.write(commit, time.monotonic()) else None

    def reserve(self, key: str, document: Document[Any], ticket: int, seconds: float) -> bool:
        return self._tables.reserve(key, document.name, ticket, seconds)

    def read(self, key: str, log: Log[T], numbers: Sequence[int]) -> Sequence[T]:
        items = []
        for body in self._tables.bodies(key, log.name, numbers):
            if body is None:
                raise missing(key, log)
            items.append(log.decode(body))
        return items

    def find(self, key: str, log: Log[T], numbers: range, needle: str, limit: int) -> Sequence[int]:
        return self._tables.find(key, log, numbers, needle.encode(), limit)

    def scan(self, document: Document[T], selection: Selection, limit: int) -> Sequence[tuple[str, T | StoreError]]:
        found: list[tuple[str, T | StoreError]] = []
        for key, rows in self._tables.scan(document.name, selection, limit):
            try:
                head = self._head(key, document, rows)
            except StoreError as error:
                if error.code != "store_damaged":
                    raise
                found.append((key, error))
            else:
                found.append((key, head.value if head else missing(key, document)))
        return found

    def stamps(self, documents: Collection[DocumentId]) -> Mapping[DocumentId, int]:
        return self._tables.stamps(documents)

    def delete(self, key: str, updated_before: float | None = None) -> bool:
        return self._tables.delete(key, updated_before)

    @contextmanager
    def snapshot(self, key: str) -> Iterator[Store]:
        try:
            self.load(key, GOAL, None)  # a goal of format 1 is upgraded now, because a snapshot cannot write
        except StoreError as error:
            if error.code != "store_damaged":  # whoever reads the snapshot meets the damage there
                raise
        with self._tables.snapshot() as tables:
            yield SqlStore(tables, self.folders)

    def add(self, key: str, draft: "ConversationDraft") -> bool:
        documents = [
            encode_commit(key, each, None, value, [], ticket=0, stamp=random_stamp(), now=draft.updated_at(each))
            for each, value in draft.values.items()
        ]
        return self._tables.write_conversation(key, documents, draft)

    async def run_async(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if method == self.commit:
            commit = await self._threads.commit(arguments)
            return commit and Head(commit.stamp, arguments[3], commit.chain)
        if method == self.wait_for_change:
            return await super().run_async(method, arguments)
        return await self._threads.call(method, arguments, writes=method in (self.reserve, self.delete))

    def close(self) -> None:
        vars(self).pop("_threads", None)  # an executor's threads end once its work is done and nothing refers to it
        self._tables.close()

    @cached_property
    def _threads(self) -> "StoreThreads":
        from goalkit.stores.sql.threads import StoreThreads  # a sync host never pays for asyncio

        return StoreThreads(self._tables, _encode)

    def _head(self, key: str, document: Document[T], rows: DocumentRows) -> Head[T] | None:
        if rows.format == FORMAT_VERSION:
            return decode_head(key, document, rows)
        from goalkit.stores.sql.migration import upgrade_conversation

        upgrade_conversation(self._tables, key)
        return self.load(key, document, None)


def _encode(
    key: str, document: Document[T], base: Head[T] | None, value: T, appends: Sequence[Append], ticket: int = 0
) -> Commit:
    return encode_commit(key, document, base, value, appends, ticket=ticket, stamp=random_stamp(), now=time.time())
