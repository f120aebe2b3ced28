"""A store in one SQLite file, safe across threads and processes."""

import os
from pathlib import Path

from goalkit.stores.base import Store
from goalkit.stores.folders import Folders
from goalkit.stores.read_only import EmptyStore, ReadOnlyStore
from goalkit.stores.sql.store import SqlStore
from goalkit.stores.sqlite.database import Database
from goalkit.stores.sqlite.schema import FORMAT_1_VIEWS, format_version, prepare
from goalkit.stores.sqlite.tables import SqliteTables


def open_sqlite(path: str, *, read_only: bool) -> Store:
    if read_only and not (os.path.exists(path) and os.path.getsize(path)):
        return EmptyStore()
    database = Database(path, {1: FORMAT_1_VIEWS} if read_only else None)
    tables, folders = SqliteTables(database), Folders(Path(database.path + "-snapshots"))
    try:
        if read_only:
            return ReadOnlyStore(tables, folders) if format_version(database) else EmptyStore()
        return SqlStore(tables, folders).finish_migration(database.path, prepare(database))
    except BaseException:
        database.close()
        raise
