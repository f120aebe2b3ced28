"""The tables. They go in the first schema of the connection's search path, under names that begin goalkit_."""

import psycopg

from goalkit.stores.base import FORMAT_VERSION, check_format
from goalkit.stores.postgres.address import Address
from goalkit.stores.postgres.links import Connection, transaction

_LOCK_ID = int.from_bytes(b"goalkit")

# Bodies are bytea because text cannot hold NUL. Keys sort by code point, as they do in the other stores.
# An item's `stamp` is that of the commit that wrote it, and `folded` is the form in which it is searched.
_SCHEMA = f"""
CREATE TABLE goalkit_sheets (
    key text COLLATE "C", name text COLLATE "C", stamp bigint NOT NULL, label text, body bytea NOT NULL,
    PRIMARY KEY (key, name)
) WITH (fillfactor = 70);
ALTER TABLE goalkit_sheets ALTER body SET STORAGE EXTERNAL;
CREATE INDEX goalkit_sheets_by_label ON goalkit_sheets (label, key);
CREATE TABLE goalkit_items (
    key text COLLATE "C", log text COLLATE "C", number bigint, sheet text NOT NULL, stamp bigint NOT NULL,
    body bytea NOT NULL, folded bytea,
    PRIMARY KEY (key, log, number)
);
CREATE TABLE goalkit_format (version integer PRIMARY KEY);
INSERT INTO goalkit_format VALUES ({FORMAT_VERSION});
"""


def prepare(address: Address) -> None:
    """Lay out an empty database, or check the format of one in use.

    It connects once, without the pool, which would retry a wrong password and keep the cause to itself.
    """
    try:
        with psycopg.connect(**address.arguments) as connection:
            if not _is_laid_out(connection):
                _lay_out(connection)
            for (version,) in connection.execute("SELECT version FROM goalkit_format"):
                check_format(version, address.name)
        return
    except psycopg.Error as error:
        failure = address.failure(error.diag.message_primary or error)
    raise failure


def _lay_out(connection: Connection) -> None:
    with transaction(connection, "READ COMMITTED"):
        # Even with IF NOT EXISTS, two sessions that make one table at once collide.
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK_ID])
        if not _is_laid_out(connection):
            connection.execute(_SCHEMA)


def _is_laid_out(connection: Connection) -> bool:
    sql = "SELECT 1 FROM pg_tables WHERE tablename = 'goalkit_format' AND schemaname = ANY (current_schemas(false))"
    return bool(connection.execute(sql).fetchall())
