"""A store in one SQLite file, safe across threads and processes."""

from pathlib import Path

from goalkit.stores.base import Store
from goalkit.stores.folders import Folders
from goalkit.stores.sql.store import SqlStore
from goalkit.stores.sqlite.database import Database
from goalkit.stores.sqlite.schema import prepare
from goalkit.stores.sqlite.tables import SqliteTables


def open_sqlite(path: str) -> Store:
    database = Database(path)
    try:
        was_migrated = prepare(database)
        tables = SqliteTables(database)
        if was_migrated:
            from goalkit.stores.sql.migration import upgrade_all

            upgrade_all(tables)
    except BaseException:
        database.close()
        raise
    return SqlStore(tables, Folders(Path(database.path + "-snapshots")))
