"""One goal's scratch data: the last snapshot, and old contents that git does not have.

It lives in the user's cache folder. Losing it costs a diff, and never a verdict.
"""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from goalkit.workspace import git
from goalkit.workspace.contents import content_id, is_binary

_KEPT_SECONDS = 30 * 86_400
_COPIED_BYTES = 64_000_000


class Copies(dict[str, bytes]):
    """The contents that one look at the files wants kept, by id, up to a fixed size in all."""

    _size_bytes = 0

    def add(self, blob_id: str, content: bytes | None) -> None:
        if content is not None and self._size_bytes + len(content) <= _COPIED_BYTES and not is_binary(content):
            self[blob_id] = content
            self._size_bytes += len(content)


class Cache:
    def __init__(self, root: Path, goal_id: str) -> None:
        self._root = root
        home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        self._file = home / "goalkit" / f"{hashlib.sha256(os.fsencode(f'{goal_id} {root}')).hexdigest()[:32]}.db"
        # Where the folder cannot be written, this process at least remembers.
        self._unsaved: dict[str, bytes] = {}

    def get(self, name: str) -> bytes | None:
        if name in self._unsaved or not os.path.exists(self._file):
            return self._unsaved.get(name)
        with suppress(OSError, sqlite3.Error), self._database() as database:
            for (body,) in database.execute("SELECT body FROM items WHERE name = ?", (name,)):
                return bytes(body)
        return None

    def put(self, items: Mapping[str, bytes]) -> None:
        try:
            with self._database() as database:
                database.executemany("REPLACE INTO items VALUES (?, ?)", items.items())
        except (OSError, sqlite3.Error):
            self._unsaved.update(items)
        else:
            self._unsaved = {name: body for name, body in self._unsaved.items() if name not in items}

    def content(self, blob_id: str) -> bytes | None:
        """The content with this id, from here or from git."""
        found = self.get(blob_id)
        if found is None:
            found = git.blob(self._root, blob_id)
        return found if found is not None and content_id(found) == blob_id else None

    def discard(self) -> None:
        with suppress(OSError):
            self._file.unlink()

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        if not self._file.exists():
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._remove_abandoned()
        with closing(sqlite3.connect(self._file)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS items (name TEXT PRIMARY KEY, body BLOB)")
            yield database

    def _remove_abandoned(self) -> None:
        for file in self._file.parent.glob(f"{'[0-9a-f]' * 32}.db"):
            with suppress(OSError):
                if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    file.unlink()
