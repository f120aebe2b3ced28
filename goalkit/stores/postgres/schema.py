"""The tables of a PostgreSQL store, and the first half of their migration. `sql/commits.py` explains the columns."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psycopg
from psycopg.errors import LockNotAvailable, QueryCanceled
from psycopg.sql import SQL, Identifier

from goalkit.stores.base import FORMAT_VERSION, check_format
from goalkit.stores.postgres.address import Address
from goalkit.stores.postgres.links import transaction
from goalkit.stores.postgres.pool import Connection, message_of
from goalkit.stores.sql.tables import IS_OLDER_GOAL

log = logging.getLogger("goalkit.stores")

LOCK_WAIT_SECONDS = 30.0

_LOCK_ID = int.from_bytes(b"goalkit")

# Bodies are bytea because text cannot hold NUL. Keys sort by code point, as they do in the other stores.
# An item's `stamp` is that of the commit that wrote it, and `folded` is the form in which it is searched.
# A snapshot is stored outside its row, so that a commit which leaves it as it is does not copy it.
_FORMAT_2 = """
CREATE TABLE goalkit_documents (
    key text COLLATE "C", name text COLLATE "C", stamp bigint NOT NULL, label text, body bytea NOT NULL,
    format integer NOT NULL, updated_at float8 NOT NULL, updated_hour integer NOT NULL,
    first_stamp bigint NOT NULL, snapshot_stamp bigint NOT NULL,
    changes_log text COLLATE "C" NOT NULL, changes_after bigint NOT NULL, change_count integer NOT NULL,
    reserved_for bigint, reserved_until timestamptz,
    PRIMARY KEY (key, name)
) WITH (fillfactor = 70);
ALTER TABLE goalkit_documents ALTER body SET STORAGE EXTERNAL;
CREATE INDEX goalkit_documents_by_label ON goalkit_documents (label, key);
CREATE INDEX goalkit_documents_by_hour ON goalkit_documents (updated_hour);
CREATE TABLE goalkit_log_items (
    key text COLLATE "C", log text COLLATE "C", number bigint, document text NOT NULL, stamp bigint NOT NULL,
    body bytea NOT NULL, folded bytea, change bytea,
    PRIMARY KEY (key, log, number)
) WITH (toast_tuple_target = 8160);
CREATE TABLE goalkit_format (version integer PRIMARY KEY, first_version integer NOT NULL);
INSERT INTO goalkit_format VALUES (2, 2);
"""

# The tables are altered in place, which copies no item and keeps their grants and partitions. They are renamed, so
# that every statement of a worker that still speaks format 1 fails. The empty views keep such a worker from going on
# to another store's tables, later in its search path.
_FROM_FORMAT_1 = """
ALTER TABLE goalkit_sheets RENAME TO goalkit_documents;
ALTER TABLE goalkit_documents
    ADD format integer NOT NULL DEFAULT 2,
    ADD updated_at float8 NOT NULL DEFAULT extract(epoch FROM now()),
    ADD updated_hour integer NOT NULL DEFAULT floor(extract(epoch FROM now()) / 3600),
    ADD first_stamp bigint NOT NULL DEFAULT 0, ADD snapshot_stamp bigint NOT NULL DEFAULT 0,
    ADD changes_log text COLLATE "C" NOT NULL DEFAULT '', ADD changes_after bigint NOT NULL DEFAULT 0,
    ADD change_count integer NOT NULL DEFAULT 0, ADD reserved_for bigint, ADD reserved_until timestamptz;
ALTER INDEX IF EXISTS goalkit_sheets_by_label RENAME TO goalkit_documents_by_label;
CREATE INDEX goalkit_documents_by_hour ON goalkit_documents (updated_hour);
UPDATE goalkit_documents SET format = 1 WHERE name = 'goal';
ALTER TABLE goalkit_items RENAME TO goalkit_log_items;
ALTER TABLE goalkit_log_items RENAME sheet TO document;
ALTER TABLE goalkit_log_items ADD change bytea;
ALTER TABLE goalkit_format ADD first_version integer NOT NULL DEFAULT 1;
CREATE VIEW goalkit_sheets AS SELECT true AS upgrade_goalkit WHERE false;
CREATE VIEW goalkit_items AS SELECT true AS upgrade_goalkit WHERE false;
"""
# `indexed.py` explains these columns. Until a goal is upgraded it counts as due, so that a worker will look at it.
# There is no new table, which would lack the grants of the others.
_FROM_FORMAT_2 = f"""
ALTER TABLE goalkit_documents ADD due_at float8, ADD wake_at float8;
UPDATE goalkit_documents SET due_at = 0, wake_at = 0 WHERE name = 'goal' AND label = 'active';
CREATE INDEX goalkit_documents_by_wake ON goalkit_documents (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX goalkit_documents_to_upgrade ON goalkit_documents (key) WHERE {IS_OLDER_GOAL};
ALTER TABLE goalkit_log_items ADD charge json, ADD charged_at float8;
CREATE INDEX goalkit_log_items_by_charge ON goalkit_log_items (key, charged_at) INCLUDE (charge)
    WHERE charged_at IS NOT NULL;
UPDATE goalkit_format SET version = {FORMAT_VERSION};
"""
_LOCKS = {
    1: "LOCK goalkit_sheets, goalkit_items, goalkit_format",
    2: "LOCK goalkit_documents, goalkit_log_items, goalkit_format",
}
# What goes before each query of a reader that must not migrate. In format 1 a goal is as old as its last entry.
QUERY_PREFIXES = {
    1: f"""
WITH goalkit_documents AS NOT MATERIALIZED (
    SELECT *, CASE name WHEN 'goal' THEN 1 ELSE 2 END AS format, 0 AS change_count, stamp AS snapshot_stamp,
    0 AS updated_hour, '' AS changes_log, 0 AS changes_after, coalesce((
        SELECT substring(encode(substr(body, 1, 40), 'escape') FROM '"at":([0-9]+[.]?[0-9]*)')::float8
        FROM goalkit_items WHERE key = sheets.key AND log = 'journal' AND sheets.name = 'goal'
        ORDER BY number DESC LIMIT 1
    ), extract(epoch FROM now())) AS updated_at FROM goalkit_sheets AS sheets
), goalkit_log_items AS NOT MATERIALIZED (SELECT *, NULL::bytea AS change FROM goalkit_items),
goalkit_format AS (SELECT greatest(version, {FORMAT_VERSION}) AS version FROM goalkit_format)
""",
    2: f"WITH goalkit_format AS (SELECT greatest(version, {FORMAT_VERSION}) AS version FROM goalkit_format) ",
    FORMAT_VERSION: "",
}
# A partitioned table takes no storage settings.
_IS_PLAIN_TABLE = "SELECT 1 FROM pg_class WHERE oid = 'goalkit_log_items'::regclass AND relkind = 'r'"
_KEEP_ITEMS_IN_THEIR_ROWS = "ALTER TABLE goalkit_log_items SET (toast_tuple_target = 8160)"

_ABOUT_THE_SESSION = "SELECT pg_is_in_recovery(), pg_backend_pid(), current_schema"
_FIRST_SCHEMA_WITH_TABLES = """
SELECT schemaname, schemaname = current_schema FROM pg_tables
WHERE tablename = 'goalkit_format' AND schemaname = ANY (current_schemas(false))
ORDER BY array_position(current_schemas(false), schemaname) LIMIT 1
"""


class Server(NamedTuple):
    """`version` is the format that the tables had when they were found, or 0 if there were none."""

    version: int
    was_migrated: bool
    is_standby: bool
    is_behind_pooler: bool
    schema: str


class _Found(NamedTuple):
    schema: str
    is_first_in_path: bool
    version: int


def prepare(address: Address, *, read_only: bool) -> Server:
    """Lay out an empty schema, or migrate an old one, or check the format of one in use.

    It connects once, without the pool, which would retry a wrong password and keep the cause to itself.
    """
    found, deadline = None, time.monotonic() + LOCK_WAIT_SECONDS
    try:
        with psycopg.connect(**address.with_arguments(prepare_threshold=None).arguments) as connection:
            with transaction(connection), _ending_by(deadline, connection):
                found = _find_tables(connection, address)
            version = found.version if found else 0
            is_due = version < FORMAT_VERSION and not read_only
            was_migrated = is_due and _bring_up_to_date(connection, address, deadline)
            if found and not found.is_first_in_path:
                log.warning("%s: using the tables that an earlier release used, in %s", address.name, found.schema)
            [(is_standby, pid, first)] = connection.execute(_ABOUT_THE_SESSION)
            is_behind_pooler = pid != connection.info.backend_pid  # a pooler makes up the id that it gives a client
            return Server(version, was_migrated, is_standby, is_behind_pooler, found.schema if found else first)
    except (LockNotAvailable, QueryCanceled):
        cause = "another session keeps its tables locked. Nothing was changed. End that transaction, and try again."
    except psycopg.Error as error:
        cause = message_of(error)
        if found and found.version < FORMAT_VERSION:
            cause += f". It has format {found.version}: open it once as the owner of its tables, to migrate it."
    raise address.failure(cause)


def _bring_up_to_date(connection: Connection, address: Address, deadline: float) -> bool:
    """Returns whether this call migrated the tables."""
    with transaction(connection):
        with _ending_by(deadline, connection):
            # Even with IF NOT EXISTS, two sessions that make one table at once collide.
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK_ID])
            found = _find_tables(connection, address)
        if found is None:
            connection.execute(_FORMAT_2 + _FROM_FORMAT_2)
        if found is None or found.version == FORMAT_VERSION:
            return False
        connection.execute(SQL("SET LOCAL search_path = {}").format(Identifier(found.schema)))
        with _ending_by(deadline, connection):  # while this waits, every worker waits behind it
            connection.execute(_LOCKS[found.version])
        if found.version == 1:
            connection.execute(_FROM_FORMAT_1)
            if connection.execute(_IS_PLAIN_TABLE).rowcount:
                connection.execute(_KEEP_ITEMS_IN_THEIR_ROWS)
        connection.execute(_FROM_FORMAT_2)
        return True


@contextmanager
def _ending_by(deadline: float, connection: Connection) -> Iterator[None]:
    """For statements that do nothing long but wait. `lock_timeout` would count each of their locks afresh."""
    milliseconds = max(1, int(1000 * (deadline - time.monotonic())))
    connection.execute(SQL("SET LOCAL statement_timeout = {}").format(milliseconds))
    yield
    connection.execute("SET LOCAL statement_timeout = DEFAULT")


def _find_tables(connection: Connection, address: Address) -> _Found | None:
    """The tables belong in the first schema of the search path, and those of a later one are another store's.

    But format 1's release used them wherever it found them, so tables that it made are still used where they are.
    """
    for schema, is_first in connection.execute(_FIRST_SCHEMA_WITH_TABLES).fetchall():
        table = Identifier(schema, "goalkit_format")
        [(row,)] = connection.execute(SQL("SELECT to_jsonb(noted) FROM {} AS noted").format(table))
        if is_first or row.get("first_version", 1) == 1:
            check_format(row["version"], address.name)
            return _Found(schema, is_first, row["version"])
    return None
