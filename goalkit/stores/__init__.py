"""Where conversations are kept: in memory, in a SQLite file, or in PostgreSQL."""

import os

from goalkit.stores.base import Store
from goalkit.stores.memory import MemoryStore

__all__ = ["Store", "open_store"]


def open_store(target: str | os.PathLike[str]) -> Store:
    """Open `":memory:"` or the path of a SQLite file, which is made if it is not there."""
    name = os.fspath(target)
    if name == ":memory:":
        return MemoryStore()
    from goalkit.stores.sqlite import SqliteStore

    return SqliteStore(name)
