"""`Tables` for SQLite. All encoding and folding is done before the write lock is taken."""

import sqlite3
import time
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, TypeVar

from goalkit.stores.base import KeyFilter
from goalkit.stores.format.parts import Log
from goalkit.stores.poller import DocumentId
from goalkit.stores.sql.commits import Commit, DocumentRows, Transaction
from goalkit.stores.sqlite import reads, search, writes
from goalkit.stores.sqlite.database import Database

if TYPE_CHECKING:
    from goalkit.stores.draft import ConversationDraft

T = TypeVar("T")


class SqliteTables:
    def __init__(self, database: Database, snapshot: sqlite3.Connection | None = None) -> None:
        self._database, self._snapshot = database, snapshot
        if snapshot is None:
            weakref.finalize(self, database.disconnect)

    def document(self, key: str, name: str, known_stamp: int | None) -> DocumentRows | None:
        return self._read(lambda db: reads.document(db, key, name, known_stamp))

    def scan(self, name: str, keys: KeyFilter, limit: int) -> Sequence[tuple[str, DocumentRows]]:
        return self._read(lambda db: reads.scan(db, name, keys, limit))

    def due_keys(self, prefix: str, now: float, limit: int) -> Sequence[str]:
        return self._read(lambda db: reads.due_keys(db, prefix, now, limit))

    def sum_charges(self, prefix: str, since: float, until: float) -> Sequence[float | None]:
        return self._read(lambda db: reads.sum_charges(db, prefix, since, until))

    def stamps(self, documents: Collection[DocumentId]) -> Mapping[DocumentId, int]:
        return self._read(lambda db: reads.stamps(db, documents))

    def bodies(self, key: str, log: str, numbers: Sequence[int]) -> Sequence[bytes | None]:
        return self._read(lambda db: reads.bodies(db, key, log, numbers))

    def find(self, key: str, log: Log[Any], numbers: range, needle: bytes, limit: int) -> Sequence[int]:
        return self._read(lambda db: search.find(db, key, log, numbers, needle, limit))

    def older_goals(self, after: str, limit: int) -> Sequence[str]:
        return self._read(lambda db: reads.older_goals(db, after, limit))

    def last_number(self, key: str, log: str) -> int:
        return self._read(lambda db: reads.last_number(db, key, log))

    def write(self, transaction: Transaction, began: float) -> bool:
        runs = self._runs_completed_by(transaction)
        return self._database.write(lambda db: writes.write_transaction(db, transaction, runs), began)

    def write_together(self, transactions: Sequence[Transaction], began: float) -> Mapping[int, bool]:
        prepared = [(each, self._runs_completed_by(each)) for each in transactions if each.commits]

        def write_each(connection: sqlite3.Connection) -> dict[int, bool]:
            return {each.commits[0].stamp: writes.write_transaction(connection, each, runs) for each, runs in prepared}

        return self._database.write(write_each, began)

    def reserve(self, key: str, name: str, ticket: int, seconds: float) -> bool:
        return self._database.write(lambda db: writes.reserve(db, key, name, ticket, seconds), time.monotonic())

    def write_conversation(self, key: str, documents: Sequence[Commit], draft: "ConversationDraft") -> bool:
        return self._database.write(lambda db: writes.write_conversation(db, key, documents, draft), time.monotonic())

    def delete(self, key: str, updated_before: float | None) -> bool:
        if is_deleted := self._database.write(lambda db: writes.delete(db, key, updated_before), time.monotonic()):
            self._database.note_delete()
        return is_deleted

    def clear_old_bytes(self) -> None:
        self._database.clear_old_bytes()

    @contextmanager
    def snapshot(self) -> Iterator["SqliteTables"]:
        with nullcontext(self._snapshot) if self._snapshot else self._database.snapshot() as connection:
            yield SqliteTables(self._database, connection)

    def close(self) -> None:
        self._database.close()

    def _read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return self._database.read(work, self._snapshot)

    def _runs_completed_by(self, transaction: Transaction) -> Sequence[search.Run]:
        if commits := [commit for commit in transaction.commits if search.completes_a_run(commit)]:
            return self._read(lambda db: [run for commit in commits for run in search.runs_completed_by(db, commit)])
        return ()
