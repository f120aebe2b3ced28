"""The queries of a SQLite store. Each function runs inside a read transaction."""

import sqlite3
from collections.abc import Collection, Sequence
from contextlib import closing
from typing import Any

import msgspec

from goalkit.stores.base import FORMAT_VERSION, PAGE_BYTES, KeyFilter
from goalkit.stores.indexed import AMOUNTS
from goalkit.stores.poller import DocumentId
from goalkit.stores.sql.commits import DocumentRows, SnapshotColumns, hour_of
from goalkit.stores.sql.tables import IS_OLDER_GOAL, conditions

_COLUMNS = f"stamp, format, change_count, {', '.join(SnapshotColumns._fields)}"
_SNAPSHOT = "SELECT coalesce((SELECT CAST(body AS BLOB) FROM snapshots WHERE key = ? AND name = ?), x'')"
_CHANGES = """
SELECT CAST(change AS BLOB) FROM log_items WHERE key = ? AND log = ? AND number > ? AND change IS NOT NULL
ORDER BY number
"""
_BODIES = """
SELECT (SELECT CAST(body AS BLOB) FROM log_items WHERE key = ? AND log = ? AND number = wanted.value)
FROM json_each(?) AS wanted
"""
_STAMPS = """
SELECT documents.key, stamp FROM json_each(?) AS wanted
CROSS JOIN documents ON documents.key = wanted.value AND name = ?
"""
_SUMS = ", ".join(f"sum(json_extract(charge, '$[{place}]') + 0.0)" for place, _ in enumerate(AMOUNTS, 1))
_FEW_OLD_DOCUMENTS = 2000


def document(connection: sqlite3.Connection, key: str, name: str, known_stamp: int | None) -> DocumentRows | None:
    rows = connection.execute(f"SELECT {_COLUMNS} FROM documents WHERE key = ? AND name = ?", (key, name)).fetchall()
    return _document_rows(connection, key, name, rows[0], known_stamp) if rows else None


def scan(connection: sqlite3.Connection, name: str, keys: KeyFilter, limit: int) -> list[tuple[str, DocumentRows]]:
    where, values = conditions(keys, ":{}".format, "documents")
    source = f"documents AS document {_index_for(connection, name, keys)}"
    sql = f"SELECT key, {_COLUMNS} FROM {source} WHERE name = :name AND {where} ORDER BY key LIMIT :limit"
    rows = connection.execute(sql, values | {"name": name, "limit": limit}).fetchall()
    return [(key, _document_rows(connection, key, name, row, None)) for key, *row in rows]


def due_keys(connection: sqlite3.Connection, prefix: str, now: float, limit: int) -> list[str]:
    where, values = conditions(KeyFilter(prefix=prefix), ":{}".format)
    sql = f"""SELECT key FROM documents INDEXED BY documents_by_wake
        WHERE wake_at <= :now AND due_at <= :now AND {where} ORDER BY updated_at LIMIT :limit"""
    return [key for (key,) in connection.execute(sql, values | {"now": now, "limit": limit})]


def sum_charges(connection: sqlite3.Connection, prefix: str, since: float, until: float) -> list[float | None]:
    where, values = conditions(KeyFilter(prefix=prefix), ":{}".format)
    sql = f"""SELECT {_SUMS} FROM log_items INDEXED BY log_items_by_charge
        WHERE {where} AND charged_at >= :since AND charged_at < :until"""
    [sums] = connection.execute(sql, values | {"since": since, "until": until})
    return [*sums]


def stamps(connection: sqlite3.Connection, documents: Collection[DocumentId]) -> dict[DocumentId, int]:
    found: dict[DocumentId, int] = {}
    for name in {name for _, name in documents}:
        keys = _json([key for key, other in documents if other == name])
        found |= {(key, name): stamp for key, stamp in connection.execute(_STAMPS, (keys, name))}
    return found


def bodies(connection: sqlite3.Connection, key: str, log: str, numbers: Sequence[int]) -> list[bytes | None]:
    page, size_bytes = [], 0
    with closing(connection.execute(_BODIES, (key, log, _json(numbers)))) as rows:
        for (body,) in rows:
            page.append(body)
            if (size_bytes := size_bytes + len(body or b"")) >= PAGE_BYTES:
                break
    return page


def older_goals(connection: sqlite3.Connection, after: str, limit: int) -> list[str]:
    index = "INDEXED BY documents_to_upgrade" if _format(connection) == FORMAT_VERSION else ""
    sql = f"SELECT key FROM documents {index} WHERE {IS_OLDER_GOAL} AND key > ? ORDER BY key LIMIT ?"
    return [key for (key,) in connection.execute(sql, (after, limit))]


def last_number(connection: sqlite3.Connection, key: str, log: str) -> int:
    [(number,)] = connection.execute("SELECT max(number) FROM log_items WHERE key = ? AND log = ?", (key, log))
    return number or 0


def _document_rows(
    connection: sqlite3.Connection, key: str, name: str, row: Sequence[Any], known_stamp: int | None
) -> DocumentRows:
    stamp, version, change_count, *columns = row
    snapshot = SnapshotColumns(*columns)
    if stamp == known_stamp:
        return DocumentRows(stamp, version, change_count, snapshot, b"", ())
    [(body,)] = connection.execute(_SNAPSHOT, (key, name))
    changes = connection.execute(_CHANGES, (key, snapshot.changes_log, snapshot.changes_after))
    return DocumentRows(stamp, version, change_count, snapshot, body, [change for (change,) in changes])


def _index_for(connection: sqlite3.Connection, name: str, keys: KeyFilter) -> str:
    """SQLite has no statistics here to choose by. A few old documents are best found by their hour, and sorted."""
    if _format(connection) == 1:  # it is read through views
        return ""
    if keys.updated_before is not None:
        sql = "SELECT count(*) FROM (SELECT 1 FROM documents WHERE name = ? AND updated_hour <= ? LIMIT ?)"
        [(count,)] = connection.execute(sql, (name, hour_of(keys.updated_before), _FEW_OLD_DOCUMENTS))
        if count < _FEW_OLD_DOCUMENTS:
            return "INDEXED BY documents_by_hour"
    return "INDEXED BY " + ("sqlite_autoindex_documents_1" if keys.label is None else "documents_by_label")


def _format(connection: sqlite3.Connection) -> int:
    [(version,)] = connection.execute("PRAGMA user_version")
    return int(version)


def _json(values: Sequence[object]) -> str:
    return msgspec.json.encode([*values]).decode()
