"""The store protocol on the tables of a database."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

from goalkit.core.usage import Usage
from goalkit.errors import StoreError
from goalkit.stores.base import (
    FORMAT_VERSION,
    Append,
    CommitArguments,
    Head,
    KeyFilter,
    Store,
    missing,
    only_checks,
    random_stamp,
)
from goalkit.stores.folders import Folders
from goalkit.stores.format.goal import GOAL
from goalkit.stores.format.parts import Document, Log
from goalkit.stores.indexed import usage_from
from goalkit.stores.poller import DocumentId, Poller
from goalkit.stores.sql.commits import (
    Commit,
    DocumentRows,
    StampCheck,
    Transaction,
    decode_head,
    encode_commit,
    encode_snapshot,
)
from goalkit.stores.sql.tables import Tables

if TYPE_CHECKING:
    from goalkit.stores.draft import ConversationDraft
    from goalkit.stores.sql.threads import StoreThreads

T = TypeVar("T")

logger = logging.getLogger("goalkit.stores")


class SqlStore(Store):
    def __init__(self, tables: Tables, folders: Folders | None = None, poller: Poller | None = None) -> None:
        super().__init__(folders, poller)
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
        if not self._tables.write(Transaction((commit,)), time.monotonic()):
            return None
        return self._landed(commit, value)

    def commit_together(self, commits: Sequence[CommitArguments]) -> list[Head[Any]] | None:
        transaction = _encode_all(commits)
        return self._all_landed(commits, transaction) if self._tables.write(transaction, time.monotonic()) else None

    def reserve(self, key: str, document: Document[Any], ticket: int, seconds: float) -> bool:
        return self._tables.reserve(key, document.name, ticket, seconds)

    def read(self, key: str, log: Log[T], numbers: Sequence[int]) -> Sequence[T]:
        items = []
        for body in self._bodies(key, log, numbers):
            if body is None:
                raise missing(key, log)
            items.append(log.decode(body))
        return items

    def find(self, key: str, log: Log[T], numbers: range, needle: str, limit: int) -> Sequence[int]:
        return self._tables.find(key, log, numbers, needle.encode(), limit)

    def scan(self, document: Document[T], keys: KeyFilter, limit: int) -> Sequence[tuple[str, T | StoreError]]:
        found: list[tuple[str, T | StoreError]] = []
        for key, rows in self._tables.scan(document.name, keys, limit):
            try:
                head = self._head(key, document, rows)
            except StoreError as error:
                if error.code != "store_damaged":
                    raise
                found.append((key, error))
            else:
                found.append((key, head.value if head else missing(key, document)))
        return found

    def due_keys(self, prefix: str, now: float, limit: int) -> Sequence[str]:
        return self._tables.due_keys(prefix, now, limit)

    def sum_usage(self, prefix: str, since: float, until: float) -> Usage:
        self.upgrade_goals()  # an upgrade is what indexes an older goal's charges
        return usage_from(self._tables.sum_charges(prefix, since, until))

    def finish_migration(self, name: str, migrated_from: int | None) -> Self:
        """Say that opening the store has migrated its tables, if it has, and upgrade their goals."""
        if migrated_from:
            self.migrated_from = migrated_from
            message = "%s: migrated from format %d to %d; earlier releases can no longer use it"
            logger.warning(message, name, migrated_from, FORMAT_VERSION)
            self.upgrade_goals()
        return self

    def upgrade_goals(self) -> None:
        """Do what is left of the second half of a migration."""
        if self._tables.older_goals("", 1):
            from goalkit.stores.sql.migration import upgrade_all

            upgrade_all(self._tables)

    def stamps(self, documents: Collection[DocumentId]) -> Mapping[DocumentId, int]:
        return self._tables.stamps(documents)

    def delete(self, key: str, updated_before: float | None = None) -> bool:
        return self._tables.delete(key, updated_before)

    @contextmanager
    def snapshot(self, key: str) -> Iterator[Store]:
        try:
            self.load(key, GOAL, None)  # a goal of an older format is upgraded now, because a snapshot cannot write
        except StoreError as error:
            if error.code != "store_damaged":  # whoever reads the snapshot meets the damage there
                raise
        with self._tables.snapshot() as tables:
            yield SqlStore(tables, self.folders)

    def add(self, key: str, draft: "ConversationDraft") -> bool:
        return self._write_draft(key, {}, draft)

    def rewrite(self, key: str, stamps: Mapping[Document[Any], int], draft: "ConversationDraft") -> bool:
        return self._write_draft(key, stamps, draft)

    def clear_old_bytes(self) -> None:
        self._tables.clear_old_bytes()

    async def run_async(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if method == self.commit:
            landed = await self._threads.commit([arguments])
            return landed and self._landed(landed.commits[0], arguments[3])
        if method == self.commit_together:
            landed = await self._threads.commit(*arguments)
            return landed and self._all_landed(arguments[0], landed)
        if method == self.wait_for_change:
            return await super().run_async(method, arguments)
        return await self._threads.call(method, arguments, writes=method in (self.reserve, self.delete))

    def close(self) -> None:
        vars(self).pop("_threads", None)  # an executor's threads end once its work is done and nothing refers to it
        self._tables.close()

    @cached_property
    def _threads(self) -> "StoreThreads":
        from goalkit.stores.sql.threads import StoreThreads  # a sync host never pays for asyncio

        return StoreThreads(self._tables, _encode_all)

    def _landed(self, commit: Commit, value: T) -> Head[T]:
        if commit.base_stamp:
            self._poller.announce(commit.base_stamp)
        return Head(commit.stamp, value, commit.chain)

    def _all_landed(self, given: Sequence[CommitArguments], transaction: Transaction) -> list[Head[Any]]:
        written = {(commit.key, commit.name): commit for commit in transaction.commits}
        return [
            base if base and (key, document.name) not in written else self._landed(written[key, document.name], value)
            for key, document, base, value, *_ in given
        ]

    def _write_draft(self, key: str, stamps: Mapping[Document[Any], int], draft: "ConversationDraft") -> bool:
        documents = [
            encode_snapshot(key, document, stamps.get(document), value, draft.updated_at(document))
            for document, value in draft.values.items()
        ]
        return self._tables.write_conversation(key, documents, draft)

    def _bodies(self, key: str, log: Log[Any], numbers: Sequence[int]) -> Sequence[bytes | None]:
        return self._tables.bodies(key, log.name, numbers)

    def _head(self, key: str, document: Document[T], rows: DocumentRows) -> Head[T] | None:
        if rows.format == FORMAT_VERSION or document is not GOAL:  # no other document has changed between formats
            return decode_head(key, document, rows)
        from goalkit.stores.sql.migration import upgrade_conversation

        upgrade_conversation(self._tables, key)
        return self.load(key, document, None)


def _encode_all(given: Sequence[CommitArguments]) -> Transaction:
    commits, checks = [], []
    for arguments in given:
        key, document, base, value, appends = arguments[:5]
        if base and len(given) > 1 and only_checks(base, value, appends):
            checks.append(StampCheck(key, document.name, base.stamp))
        else:
            commits.append(_encode(*arguments))
    return Transaction(commits, checks)


def _encode(
    key: str, document: Document[T], base: Head[T] | None, value: T, appends: Sequence[Append], ticket: int = 0
) -> Commit:
    return encode_commit(key, document, base, value, appends, ticket=ticket, stamp=random_stamp(), now=time.time())
