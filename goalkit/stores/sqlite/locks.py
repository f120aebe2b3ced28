"""Locks that stand in for SQLite's own when this process loses those.

SQLite takes POSIX locks, and a process loses all of those on a file when it closes any descriptor of that file
(sqlite.org, "How To Corrupt An SQLite Database File", 2.2). An agent's read or grep tool does just that. An open
file description lock conflicts with POSIX locks in the same way, but lasts as long as its own descriptor. So each
promise that SQLite's locks make to other processes is made a second time with one of these:

    while the store is open   no one deletes the write-ahead log, or resets its index
    during a read             no one copies the log into the file, which could change pages under the reader
    during a write            no other goalkit writes

The last also excludes the "WAL-reset bug" of SQLite before 3.51.3, which needs one connection to write while another
checkpoints: goalkit checkpoints only under that lock, or in closing the last connection, when no one else has the file.

The offsets are those of sqlite.org's "WAL-mode File Format" and "Database File Format". Windows loses no locks,
because they belong to a handle. Where the system has no such locks, only the last is taken, by a transaction on an
empty database beside the store.
"""

import errno
import os
import sqlite3
import struct
import sys
import threading
from contextlib import suppress
from functools import cache

_SHARED_RANGE = (0x40000002, 510)  # in the database: the last connection locks it for writing, then cleans up
_INDEX_IN_USE = (128, 1)  # in -shm: the first connection finds it unlocked, and resets the index
_FIRST_READ_MARK = (123, 1)  # in -shm: a checkpoint locks it for writing while it copies
_WRITER = (1 << 20, 1)  # in -shm: goalkit's own, which SQLite never locks

if sys.platform != "win32":
    import fcntl

    _READ, _WRITE, _UNLOCK = fcntl.F_RDLCK, fcntl.F_WRLCK, fcntl.F_UNLCK

_creation_lock = threading.Lock()


class FileLocks:
    """The locks of one set of connections. A method that returns a bool never waits, and says whether it locked."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.are_supported = _are_supported(os.path.dirname(path))
        self._file: int | None = None
        self._index: int | None = None
        self._mutex: sqlite3.Connection | None = None
        self._readers = 0
        self._readers_lock = threading.Lock()

    def keep_log(self) -> bool:
        if self.are_supported and self._file is None:
            self._file = os.open(self._path, os.O_RDONLY)
        return self._file is None or _lock(self._file, _READ, _SHARED_RANGE)

    def keep_index(self) -> bool:
        """Call this once a connection has read, which makes the index."""
        if self.are_supported and self._index is None:
            index = self._path + "-shm"
            self._index = os.open(index, os.O_RDWR if os.access(index, os.W_OK) else os.O_RDONLY)
        return self._index is None or _lock(self._index, _READ, _INDEX_IN_USE)

    def begin_read(self) -> bool:
        with self._readers_lock:
            is_locked = self._index is None or self._readers > 0 or _lock(self._index, _READ, _FIRST_READ_MARK)
            self._readers += is_locked
            return is_locked

    def end_read(self) -> None:
        with self._readers_lock:
            self._readers -= 1
            if self._index is not None and not self._readers:
                _lock(self._index, _UNLOCK, _FIRST_READ_MARK)

    def begin_write(self) -> bool:
        if self._index is not None:
            return _lock(self._index, _WRITE, _WRITER)
        if self._mutex is None:
            create_private(name := self._path + "-lock")
            self._mutex = sqlite3.connect(name, timeout=0, isolation_level=None, check_same_thread=False)
        # With its journal in memory, the transaction makes no file.
        return try_statement(self._mutex, "PRAGMA journal_mode = MEMORY") and try_statement(
            self._mutex, "BEGIN IMMEDIATE"
        )

    def end_write(self) -> None:
        if self._mutex:
            self._mutex.rollback()
        if self._index is not None:
            _lock(self._index, _UNLOCK, _WRITER)

    def release_log(self) -> None:
        """Call this before the last connection closes, so that SQLite can tidy up if no one else has the file."""
        if self._index is not None:  # newer releases of SQLite look here too for other users
            _lock(self._index, _UNLOCK, _INDEX_IN_USE)
        if self._file is not None:
            _lock(self._file, _UNLOCK, _SHARED_RANGE)

    def close(self) -> None:
        """In a forked child this leaves the parent's locks alone."""
        for descriptor in (self._file, self._index):
            if descriptor is not None:
                os.close(descriptor)
        if self._mutex:
            self._mutex.close()
        self._file = self._index = self._mutex = None


def try_statement(connection: sqlite3.Connection, sql: str) -> bool:
    """Returns false if another connection holds the lock that the statement needs."""
    try:
        connection.execute(sql).fetchall()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def create_private(path: str) -> None:
    """SQLite would make a file that everyone can read. It gives the side files this one's mode."""
    # To close a file drops this process's locks on it, so no other thread may connect in between.
    with _creation_lock, suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))


def _are_supported(folder: str) -> bool:
    """It asks about the folder, because to open and close the file would itself drop locks."""
    if sys.platform != "win32" and hasattr(fcntl, "F_OFD_GETLK"):
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                return bool(fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, _request(_READ, _WRITER)))
            finally:
                os.close(descriptor)
    return False


def _lock(descriptor: int, kind: int, span: tuple[int, int]) -> bool:
    try:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _request(kind, span))
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):
            return False
        raise
    return True


@cache
def _request(kind: int, span: tuple[int, int]) -> bytes:
    """A `struct flock`, whose fields Linux and macOS put in different orders."""
    if sys.platform == "darwin":
        return struct.pack("qqihh", *span, 0, kind, os.SEEK_SET)
    return struct.pack("hhqqi0q", kind, os.SEEK_SET, *span, 0)
