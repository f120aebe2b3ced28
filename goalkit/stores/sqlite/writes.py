"""The statements that change a SQLite store. Each function runs inside a write transaction."""

import sqlite3
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from goalkit.stores.base import FORMAT_VERSION, MAX_RESERVATION_SECONDS
from goalkit.stores.sql.commits import Commit, Transaction
from goalkit.stores.sql.tables import KEPT_CHARGES, place_of_kept_charges
from goalkit.stores.sqlite.search import Run, pack_runs

if TYPE_CHECKING:
    from goalkit.stores.draft import ConversationDraft

# ?1 is a ticket and ?2 the time. A reservation that ends too far ahead was made before the clock was set back.
_IS_FREE = f"""(
    ?1 IS NULL OR reserved_for IN (0, ?1) OR reserved_until NOT BETWEEN ?2 AND ?2 + {MAX_RESERVATION_SECONDS + 1}
)"""
_ADVANCE = f"""
UPDATE documents SET stamp = ?3, updated_at = ?4, due_at = ?5, change_count = ?6, reserved_for = 0
WHERE key = ?7 AND name = ?8 AND stamp = ?9 AND {_IS_FREE}
"""
_CREATE = """
INSERT OR IGNORE INTO documents (stamp, updated_at, due_at, change_count, key, name) VALUES (?, ?, ?, ?, ?, ?)
"""
_NOTE_SNAPSHOT = f"""
UPDATE documents SET snapshot_stamp = ?, label = ?, updated_hour = ?, changes_log = ?, changes_after = ?, wake_at = ?,
format = {FORMAT_VERSION} WHERE key = ? AND name = ?
"""
_HAS_STAMP = "SELECT 1 FROM documents WHERE key = ? AND name = ? AND stamp = ?"
_RESERVE = f"""
UPDATE documents SET reserved_for = ?1, reserved_until = ?2 + ?3 WHERE key = ?4 AND name = ?5 AND {_IS_FREE}
"""
_INTO_ITEMS = "INTO log_items VALUES (?1, ?2, ?3, ?4, ?5, ?6, json_extract(?6, '$[0]'))"
_ADD_ITEM, _PUT_ITEM = f"INSERT {_INTO_ITEMS}", f"INSERT OR REPLACE {_INTO_ITEMS}"
_ADD_RUN = "INSERT INTO search_runs VALUES (?, ?, ?, ?)"
_KEEP_CHARGES = """
INSERT INTO log_items SELECT :kept_key, :kept_log, number, x'', NULL, charge, charged_at FROM log_items
WHERE key = :key AND log = 'journal' AND charged_at IS NOT NULL
"""


def write_transaction(connection: sqlite3.Connection, transaction: Transaction, runs: Sequence[Run]) -> bool:
    commits, checks = transaction
    if checks and not all(connection.execute(_HAS_STAMP, check).fetchall() for check in checks):
        return False
    if len(commits) == 1:
        is_written = _write_commit(connection, commits[0])
    else:
        connection.execute("SAVEPOINT together")
        if not (is_written := all(_write_commit(connection, commit) for commit in commits)):
            connection.execute("ROLLBACK TO together")
        connection.execute("RELEASE together")
    if is_written and runs:
        connection.executemany(_ADD_RUN, runs)
    return is_written


def _write_commit(connection: sqlite3.Connection, commit: Commit) -> bool:
    key = commit.key
    row = (commit.stamp, commit.updated_at, commit.due_at, commit.chain.change_count, key, commit.name)
    if commit.base_stamp is None:
        written = connection.execute(_CREATE, row)
    else:
        written = connection.execute(_ADVANCE, (commit.ticket, time.time(), *row, commit.base_stamp))
    if not written.rowcount:
        return False
    if commit.body is not None:
        connection.execute(_NOTE_SNAPSHOT, (*commit.chain.snapshot, commit.wake_at, key, commit.name))
        connection.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?)", (key, commit.name, commit.body))
    # A record often needs a new page. If it goes first, its small journal entry shares that page.
    items = commit.items[::-1] if len(commit.items) == 2 else commit.items
    connection.executemany(_ADD_ITEM, [(key, *item) for item in items])
    return True


def write_conversation(
    connection: sqlite3.Connection, key: str, documents: Sequence[Commit], draft: "ConversationDraft"
) -> bool:
    stamps = dict(connection.execute("SELECT name, stamp FROM documents WHERE key = ?", (key,)))
    is_new = all(document.base_stamp is None for document in documents)
    if (is_new and stamps) or any(stamps.get(document.name) != document.base_stamp for document in documents):
        return False
    for document in documents:
        _write_commit(connection, document)
    for log in draft.logs:
        rows = ((key, log.name, row.number, row.body, None, row.charge) for row in draft.rows(log))
        connection.executemany(_PUT_ITEM, rows)
        if log.text:
            connection.execute("DELETE FROM search_runs WHERE key = ? AND log = ?", (key, log.name))
            texts = ((row.number, row.folded) for row in draft.rows(log))
            connection.executemany(_ADD_RUN, pack_runs(key, log.name, texts))
    return True


def reserve(connection: sqlite3.Connection, key: str, name: str, ticket: int, seconds: float) -> bool:
    if connection.execute(_RESERVE, (ticket, time.time(), seconds, key, name)).rowcount:
        return True
    return not connection.execute("SELECT 1 FROM documents WHERE key = ? AND name = ?", (key, name)).fetchall()


def delete(connection: sqlite3.Connection, key: str, updated_before: float | None) -> bool:
    [(updated_at,)] = connection.execute("SELECT max(updated_at) FROM documents WHERE key = ?", (key,))
    if updated_at is not None and updated_before is not None and updated_at >= updated_before:
        return False
    connection.execute(_KEEP_CHARGES, place_of_kept_charges(key, updated_before))
    connection.execute(f"DELETE FROM log_items WHERE key = ? AND log NOT GLOB '{KEPT_CHARGES}*'", (key,))
    for table in ("documents", "snapshots", "search_runs"):
        connection.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
    return updated_at is not None
