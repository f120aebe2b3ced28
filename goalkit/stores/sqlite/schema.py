"""The tables of a SQLite store, and the first half of their migration. `sql/commits.py` explains the columns."""

import sqlite3
import time

from goalkit.stores.base import FORMAT_VERSION
from goalkit.stores.sql.commits import hour_of
from goalkit.stores.sql.tables import IS_OLDER_GOAL
from goalkit.stores.sqlite.connections import APPLICATION_ID, format_of
from goalkit.stores.sqlite.database import Database

# Every commit rewrites a document's row, so its snapshot, which is large, has a table of its own.
_DOCUMENTS = (
    """CREATE TABLE documents (
        key TEXT, name TEXT, stamp INTEGER, format INTEGER, updated_at REAL, change_count INTEGER,
        snapshot_stamp INTEGER, label TEXT, updated_hour INTEGER, changes_log TEXT, changes_after INTEGER,
        reserved_for INTEGER DEFAULT 0, reserved_until REAL DEFAULT 0,
        PRIMARY KEY (key, name)
    ) WITHOUT ROWID""",
    "CREATE INDEX documents_by_label ON documents (name, label, key)",
    "CREATE INDEX documents_by_hour ON documents (name, updated_hour)",
    "CREATE TABLE snapshots (key TEXT, name TEXT, body BLOB, PRIMARY KEY (key, name))",
)
_FORMAT_2 = (
    *_DOCUMENTS,
    """CREATE TABLE log_items (
        key TEXT, log TEXT, number INTEGER, body BLOB, change BLOB, PRIMARY KEY (key, log, number)
    )""",
    "CREATE TABLE search_runs (key TEXT, log TEXT, first INTEGER, folded BLOB, PRIMARY KEY (key, log, first))",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
# No table keeps its name, so every statement of a worker that still speaks format 1 fails.
_FROM_FORMAT_1 = (
    *_DOCUMENTS,
    """INSERT INTO documents
        SELECT key, name, stamp, CASE name WHEN 'goal' THEN 1 ELSE 2 END, :now, 0, stamp, label, :hour, '', 0, 0, 0
        FROM sheets""",
    "INSERT INTO snapshots SELECT key, name, body FROM sheets",
    "DROP TABLE sheets",
    "ALTER TABLE items RENAME TO log_items",
    "ALTER TABLE log_items ADD COLUMN change BLOB",
    "ALTER TABLE texts RENAME TO search_runs",
)
# `indexed.py` explains these columns. Until a goal is upgraded it counts as due, so that a worker will look at it.
_FROM_FORMAT_2 = (
    "ALTER TABLE documents ADD COLUMN due_at REAL",
    "ALTER TABLE documents ADD COLUMN wake_at REAL",
    "UPDATE documents SET due_at = 0, wake_at = 0 WHERE name = 'goal' AND label = 'active'",
    "CREATE INDEX documents_by_wake ON documents (wake_at) WHERE wake_at IS NOT NULL",
    f"CREATE INDEX documents_to_upgrade ON documents (key) WHERE {IS_OLDER_GOAL}",
    "ALTER TABLE log_items ADD COLUMN charge TEXT",
    "ALTER TABLE log_items ADD COLUMN charged_at REAL",
    "CREATE INDEX log_items_by_charge ON log_items (key, charged_at, charge) WHERE charged_at IS NOT NULL",
)
_STATEMENTS_BY_FORMAT = {0: _FORMAT_2 + _FROM_FORMAT_2, 1: _FROM_FORMAT_1 + _FROM_FORMAT_2, 2: _FROM_FORMAT_2}

# How a reader that must not migrate sees format 1. A goal is as old as its last entry, which begins {"at":TIME.
FORMAT_1_VIEWS = """
CREATE TEMP VIEW documents AS SELECT
    key, name, stamp, CASE name WHEN 'goal' THEN 1 ELSE 2 END AS format, 0 AS change_count, stamp AS snapshot_stamp,
    label, 0 AS updated_hour, '' AS changes_log, 0 AS changes_after, coalesce((
        SELECT CAST(substr(CAST(body AS TEXT), 7, 30) AS REAL) FROM items
        WHERE key = sheets.key AND log = 'journal' AND sheets.name = 'goal' ORDER BY number DESC LIMIT 1
    ), strftime('%s') + 0) AS updated_at
FROM sheets;
CREATE TEMP VIEW snapshots AS SELECT key, name, body FROM sheets;
CREATE TEMP VIEW log_items AS SELECT *, NULL AS change FROM items;
CREATE TEMP VIEW search_runs AS SELECT * FROM texts;
"""


def format_version(database: Database) -> int:
    return database.read(lambda connection: format_of(connection, database.path))


def prepare(database: Database) -> int | None:
    """Lay out an empty file, or migrate an old one. If this call migrated it, it returns the format that it had."""

    def bring_up_to_date(connection: sqlite3.Connection) -> int | None:
        version, now = format_of(connection, database.path), time.time()
        if version == FORMAT_VERSION:  # another process was quicker
            return None
        for statement in _STATEMENTS_BY_FORMAT[version]:
            connection.execute(statement, {"now": now, "hour": hour_of(now)})
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        return version or None

    return None if format_version(database) == FORMAT_VERSION else database.write(bring_up_to_date, time.monotonic())
