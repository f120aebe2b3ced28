"""Where conversations are kept: in memory, in a SQLite file, or in PostgreSQL."""

import os

from goalkit.extras import needs
from goalkit.stores.base import Store
from goalkit.stores.memory import MemoryStore
from goalkit.stores.targets import MEMORY, is_path, malformed, names_postgres

__all__ = ["Store", "open_store"]


def open_store(target: str | os.PathLike[str], *, read_only: bool = False) -> Store:
    """Open `":memory:"`, the path of a SQLite file, or a `postgresql://` URL.

    The file, or the tables, are made if they are not there, and migrated if an earlier release made them.
    With `read_only`, nothing is made, migrated or written, and a store that is not there reads as empty.
    """
    name = os.fspath(target)
    if name == MEMORY:
        return MemoryStore()
    if is_path(name):
        from goalkit.stores.sqlite import open_sqlite

        return open_sqlite(name, read_only=read_only)
    if not names_postgres(name):
        raise malformed(f"A store is {MEMORY!r}, the path of a SQLite file, or a URL that begins postgresql://.")
    with needs("postgres"):
        from goalkit.stores.postgres import open_postgres

    return open_postgres(name, read_only=read_only)
