"""`Tables` for PostgreSQL. A write whose connection is lost is tried again, and lands exactly once."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import psycopg

from goalkit.stores.base import PAGE_BYTES, KeyFilter
from goalkit.stores.format.parts import Log
from goalkit.stores.poller import DocumentId
from goalkit.stores.postgres import statements
from goalkit.stores.postgres.commits import has_landed, write_commit, write_shared
from goalkit.stores.postgres.links import Link, transaction
from goalkit.stores.postgres.pool import Connection
from goalkit.stores.sql.commits import Commit, DocumentRows, SnapshotColumns, Transaction
from goalkit.stores.sql.tables import conditions, place_of_kept_charges

if TYPE_CHECKING:
    from goalkit.stores.draft import ConversationDraft, DraftRow

_PAGE_ITEMS = 1000
_MAX_SHARED_COMMIT_BYTES = 200_000
_PLACEHOLDER = "%({})s".format


class PostgresTables:
    def __init__(self, link: Link, query_prefix: str = "") -> None:
        self._link, self._query_prefix = link, query_prefix

    def document(self, key: str, name: str, known_stamp: int | None) -> DocumentRows | None:
        values = {"key": key, "name": name, "known_stamp": known_stamp}
        return next((_document_rows(row) for row in self._select(statements.LOAD, values)), None)

    def scan(self, name: str, keys: KeyFilter, limit: int) -> Sequence[tuple[str, DocumentRows]]:
        where, values = conditions(keys, _PLACEHOLDER, "goalkit_documents")
        sql = f"{statements.SELECT_DOCUMENTS} name = %(name)s AND {where} ORDER BY key LIMIT %(limit)s"
        # Unprepared, here and below, so that the server chooses its index by these very values.
        rows = self._select(sql, {**values, "name": name, "known_stamp": None, "limit": limit}, prepare=False)
        return [(row[0], _document_rows(row)) for row in rows]

    def due_keys(self, prefix: str, now: float, limit: int) -> Sequence[str]:
        where, values = conditions(KeyFilter(prefix=prefix), _PLACEHOLDER)
        rows = self._select(statements.DUE_KEYS.format(where), {**values, "now": now, "limit": limit}, prepare=False)
        return [key for (key,) in rows]

    def sum_charges(self, prefix: str, since: float, until: float) -> Sequence[float | None]:
        where, values = conditions(KeyFilter(prefix=prefix), _PLACEHOLDER)
        values |= {"since": since, "until": until}
        return self._select(statements.SUM_CHARGES.format(where), values, prepare=False)[0]

    def stamps(self, documents: Collection[DocumentId]) -> Mapping[DocumentId, int]:
        keys, names = [key for key, _ in documents], [*{name for _, name in documents}]
        return {(key, name): stamp for key, name, stamp in self._select(statements.STAMPS, [keys, names])}

    def bodies(self, key: str, log: str, numbers: Sequence[int]) -> Sequence[bytes | None]:
        return [body for (body,) in self._select(statements.READ, [[*numbers], key, log, PAGE_BYTES])]

    def find(self, key: str, log: Log[Any], numbers: range, needle: bytes, limit: int) -> Sequence[int]:
        rows = self._select(statements.FIND, [key, log.name, numbers.start, numbers.stop, needle, limit])
        return [number for (number,) in rows]

    def older_goals(self, after: str, limit: int) -> Sequence[str]:
        return [key for (key,) in self._select(statements.OLDER_GOALS, [after, limit])]

    def last_number(self, key: str, log: str) -> int:
        return int(self._select(statements.LAST_NUMBER, [key, log])[0][0])

    def write(self, transaction: Transaction, began: float) -> bool:
        return self._link.run(
            lambda connection: _write(connection, transaction),
            again=lambda connection: _write_or_recognise(connection, transaction),
            began=began,
        )

    def write_together(self, transactions: Sequence[Transaction], began: float) -> Mapping[int, bool]:
        shared = [each for each in transactions if _can_be_shared(each)]
        if not shared:
            return {}

        def write(connection: Connection) -> dict[int, bool]:
            return dict.fromkeys(write_shared(connection, [each.commits[0] for each in shared]), True)

        def settle_each(connection: Connection) -> dict[int, bool]:
            return {each.commits[0].stamp: _write_or_recognise(connection, each) for each in shared}

        return self._link.run(write, again=settle_each, began=began)

    def reserve(self, key: str, name: str, ticket: int, seconds: float) -> bool:
        values = {"key": key, "name": name, "ticket": ticket, "seconds": seconds}
        return bool(self._select(statements.RESERVE, values)[0][0])

    def write_conversation(self, key: str, documents: Sequence[Commit], draft: "ConversationDraft") -> bool:
        def write(connection: Connection) -> bool:
            with transaction(connection):
                if connection.execute(statements.LOCK_DOCUMENTS, [key]).rowcount and not documents[0].base_stamp:
                    return False
                if not all(write_commit(connection, document) for document in documents):
                    raise psycopg.Rollback
                for log, owner in draft.logs.items():
                    for page in _pages(draft.rows(log)):
                        columns = map(list, zip(*page, strict=True))
                        connection.execute(statements.PUT_ITEMS, [key, owner.name, log.name, *columns])
                return True
            return False

        def write_or_recognise(connection: Connection) -> bool:
            return write(connection) or has_landed(connection, documents[0])

        return self._link.run(write, again=write_or_recognise)

    def delete(self, key: str, updated_before: float | None) -> bool:
        attempted: set[int] = set()

        def remove(connection: Connection) -> bool:
            # The later statements see the documents and the items of any commit that the first one waited for.
            # A document that is first written after that is spared, with its items.
            with transaction(connection):
                connection.execute(statements.LOCK_DOCUMENTS, [key])
                rows = connection.execute(statements.LOCK_DOCUMENTS, [key]).fetchall()
                first_stamps = {first_stamp for _, first_stamp, _ in rows}
                if attempted and not attempted & first_stamps:
                    return True  # a lost attempt landed, and whatever has the key now is a new conversation
                if not rows or (updated_before is not None and max(time for *_, time in rows) >= updated_before):
                    return False
                attempted.update(first_stamps)
                names = [name for name, *_ in rows]
                connection.execute(statements.DELETE, {**place_of_kept_charges(key, updated_before), "names": names})
            return True

        return self._link.run(remove, again=remove)

    def clear_old_bytes(self) -> None:
        """Only a vacuum removes dead rows, and only the server's owner can remove its write-ahead log."""

    @contextmanager
    def snapshot(self) -> Iterator["PostgresTables"]:
        with self._link.snapshot() as link:
            yield PostgresTables(link, self._query_prefix)

    def close(self) -> None:
        self._link.close()

    def _select(self, sql: str, values: Any, *, prepare: bool | None = None) -> list[tuple[Any, ...]]:
        sql = self._query_prefix + sql
        return self._link.run(lambda db: db.execute(sql, values, binary=True, prepare=prepare).fetchall())


def _write(connection: Connection, wanted: Transaction) -> bool:
    commits, checks = wanted
    if len(commits) == 1 and not checks:
        return write_commit(connection, commits[0])
    with transaction(connection):
        # In the order in which a delete locks them, so that the two never deadlock.
        for each in sorted([*commits, *checks], key=attrgetter("key", "name")):
            if isinstance(each, Commit):
                holds = write_commit(connection, each)
            else:
                holds = bool(connection.execute(statements.HAS_STAMP, each).rowcount)
            if not holds:
                raise psycopg.Rollback
        return True
    return False


def _write_or_recognise(connection: Connection, wanted: Transaction) -> bool:
    """Writing first settles it.

    The write waits for the lost attempt if that is still running. Afterwards the document is no longer the base, so
    that attempt cannot land later. For that to hold, it has no ticket, which passes any reservation.
    """
    commits = [commit._replace(ticket=None) for commit in wanted.commits]
    return _write(connection, Transaction(commits, wanted.checks)) or any(
        has_landed(connection, commit) for commit in commits
    )


def _can_be_shared(wanted: Transaction) -> bool:
    if wanted.checks or len(wanted.commits) != 1:
        return False
    [commit] = wanted.commits
    return commit.base_stamp is not None and sum(len(item.body) for item in commit.items) <= _MAX_SHARED_COMMIT_BYTES


def _document_rows(row: tuple[Any, ...]) -> DocumentRows:
    _, stamp, version, change_count, *snapshot, body, changes = row
    return DocumentRows(stamp, version, change_count, SnapshotColumns(*snapshot), body, changes)


def _pages(rows: "Iterable[DraftRow]") -> "Iterator[list[DraftRow]]":
    page, size_bytes = [], 0
    for row in rows:
        page.append(row)
        if (size_bytes := size_bytes + len(row.body)) >= PAGE_BYTES or len(page) == _PAGE_ITEMS:
            yield page
            page, size_bytes = [], 0
    if page:
        yield page
