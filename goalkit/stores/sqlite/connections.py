"""One process's connections to a SQLite file, opened and closed together with the locks that protect them."""

import os
import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress

from goalkit.errors import StoreError
from goalkit.stores.base import check_format
from goalkit.stores.sqlite.locks import FileLocks, create_private, try_statement

APPLICATION_ID = int.from_bytes(b"goal")
BUSY_SECONDS = 30.0

_SMALLEST_DATABASE_BYTES = 512
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.0005, 0.01
_SETTINGS = (
    "PRAGMA synchronous = FULL",  # an acknowledged write outlives a power cut too
    "PRAGMA fullfsync = ON",  # on macOS a plain fsync leaves the data in the drive's cache
    "PRAGMA secure_delete = ON",  # or deleted text would stay in the file's free pages
)


class Connections:
    """One connection writes. Each reader has another, so that no read waits for a write."""

    def __init__(self, path: str, views: Mapping[int, str]) -> None:
        self._path, self._views = path, views
        create_private(path)
        self.locks = FileLocks(path)
        self.all: list[sqlite3.Connection] = []
        self.idle_readers: list[sqlite3.Connection] = []
        try:
            # To turn the log on takes the file's exclusive lock, so ours comes after that, and before any other use.
            with closing(self._check_and_use_log()):
                keep_trying(self.locks.keep_log, time.monotonic())
            self.writer = self._connect_writer()
            keep_trying(self.locks.keep_index, time.monotonic())
            self._files = {name: os.stat(name) for name in (path, path + "-wal", path + "-shm")}
        except BaseException:
            self.locks.release_log()
            self.suspend()
            self.locks.close()
            raise

    @property
    def file(self) -> os.stat_result:
        return self._files[self._path]

    def begin_read(self) -> sqlite3.Connection:
        """A connection for this thread alone, until `end_read`."""
        try:
            reader = self.idle_readers.pop()
        except IndexError:
            self.check_files()  # or connecting would make a new file
            reader = self._connect()
            if self._views and (script := self._views.get(format_of(reader, self._path))):
                reader.executescript(script)
        keep_trying(self.locks.begin_read, time.monotonic())
        return reader

    def end_read(self, reader: sqlite3.Connection) -> None:
        try:
            reader.rollback()
            self.idle_readers.append(reader)
        finally:
            self.locks.end_read()

    def check_files(self) -> None:
        """SQLite would go on writing to a file that is gone, as after an agent's `git clean -fdx`."""
        for name, opened in self._files.items():
            check_same_file(name, opened)

    def suspend(self) -> None:
        """Close the connections but keep the locks, so that the log stays and `resume` is quick."""
        self.idle_readers.clear()
        while self.all:
            self.all.pop().close()

    def resume(self) -> None:
        if not self.all:
            self.check_files()
            try:
                self.writer = self._connect_writer()
            except BaseException:
                self.suspend()
                raise

    def close(self) -> None:
        with suppress(StoreError, sqlite3.Error):
            self.resume()  # it is the last connection to close that moves the log into the file
        self.locks.release_log()
        self.suspend()
        self.locks.close()

    def _connect_writer(self) -> sqlite3.Connection:
        writer = self._connect()
        writer.execute("SELECT 1 FROM sqlite_master").fetchall()
        writer.execute("PRAGMA busy_timeout = 0")  # `Database.write` does the waiting
        return writer

    def _connect(self) -> sqlite3.Connection:
        connection = _connect(self._path)
        self.all.append(connection)
        for setting in _SETTINGS:
            connection.execute(setting)
        return connection

    def _check_and_use_log(self) -> sqlite3.Connection:
        """Check the file before anything writes to it."""
        # SQLite takes a file of one byte for an empty database, and would write over it.
        if os.path.isfile(self._path) and 0 < os.path.getsize(self._path) < _SMALLEST_DATABASE_BYTES:
            raise not_a_store(self._path)
        connection = _connect(self._path)
        try:
            format_of(connection, self._path)
            # A commit rewrites five pages or so, mostly for a few bytes each. Only a new file takes this setting.
            connection.execute("PRAGMA page_size = 2048")
            # When two connections change the journal mode at once, SQLite fails one without its busy timeout.
            keep_trying(lambda: try_statement(connection, "PRAGMA journal_mode = WAL"), time.monotonic())
        except BaseException:
            connection.close()
            raise
        return connection


def format_of(connection: sqlite3.Connection, path: str) -> int:
    """The file's format version, or 0 if it is empty."""
    [(application, version, tables)] = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    )
    if application != APPLICATION_ID and (application, version, tables) != (0, 0, 0):
        raise not_a_store(path)
    check_format(version, path)
    return int(version)


def keep_trying(attempt: Callable[[], bool], began: float) -> None:
    """Call `attempt` until it succeeds, or until `BUSY_SECONDS` after `began`."""
    pause_seconds = _FIRST_PAUSE_SECONDS
    while not attempt():
        if seconds_left(began) <= 0:
            raise sqlite3.OperationalError("database is locked")
        time.sleep(pause_seconds)
        pause_seconds = min(2 * pause_seconds, _LONGEST_PAUSE_SECONDS)


def seconds_left(began: float) -> float:
    return max(0, began + BUSY_SECONDS - time.monotonic())


def check_same_file(name: str, opened: os.stat_result) -> None:
    try:
        is_same = os.path.samestat(opened, os.stat(name))
    except OSError:
        is_same = False
    if not is_same:
        raise StoreError(f"The store's file {name} was deleted or replaced while it was open.")


def not_a_store(path: str) -> StoreError:
    return StoreError(f"{path} is not a goalkit store; it was left as it is.", code="not_a_store")


def _connect(path: str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
