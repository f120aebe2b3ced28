"""Transactions on a SQLite file, from any thread, and across a fork."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TypeVar

from goalkit.errors import StoreError
from goalkit.process.forks import pause_for_forks
from goalkit.stores.base import check_format
from goalkit.stores.sqlite.connections import (
    Connections,
    check_same_file,
    keep_trying,
    not_a_store,
    seconds_left,
)
from goalkit.stores.sqlite.locks import try_statement

T = TypeVar("T")

_FORK_WAIT_SECONDS = 2.0
_MAX_VACUUM_AT_CLOSE_BYTES = 250_000_000  # other workers wait meanwhile, which is a few seconds at this size

_INHERITED_PATHS: set[str] = set()


class Database:
    """It connects when it is first used. It closes its connections before a fork, since a child must inherit none."""

    def __init__(self, path: str, views: Mapping[int, str] | None = None) -> None:
        """`views` has, for an older format, the script that each reader of such a file runs first."""
        self._views = views or {}
        self.path = os.path.realpath(path)  # SQLite puts its log beside the file that a link leads to
        if not os.path.isdir(folder := os.path.dirname(self.path)):
            raise StoreError(f"The store {self.path} cannot be made: there is no folder {folder}.")
        self._file: os.stat_result | None = None
        self._is_closed = self._has_deleted = False
        self._reset()
        pause_for_forks(self)

    def _reset(self) -> None:
        self._connections: Connections | None = None
        self._users, self._is_forking = 0, False
        self._lock, self._write_lock = threading.RLock(), threading.Lock()
        self._changed = threading.Condition(self._lock)

    def read(self, work: Callable[[sqlite3.Connection], T], snapshot: sqlite3.Connection | None = None) -> T:
        """Do `work` on the file as it is now, or as it is in a `snapshot`. It never waits for a writer's lock."""
        try:
            if snapshot:
                return work(snapshot)
            connections, reader = self._begin_read()
            try:
                return work(reader)
            finally:
                self._end_read(connections, reader)
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        try:
            connections, reader = self._begin_read()
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error
        try:
            connections.check_files()
            yield reader
        finally:
            self._end_read(connections, reader)

    def write(self, work: Callable[[sqlite3.Connection], T], began: float) -> T:
        """Do `work` in a transaction. The wait for the lock counts from `began`."""
        results: list[T] = []

        def in_transaction(writer: sqlite3.Connection) -> bool:
            if not try_statement(writer, "BEGIN IMMEDIATE"):
                return False
            self._check_format(writer)
            results.append(work(writer))
            writer.execute("COMMIT")
            return True

        self._as_only_writer(in_transaction, began)
        return results[0]

    def note_delete(self) -> None:
        """Clear what can be cleared at no cost, which is the write-ahead log, unless a reader needs it."""
        self._has_deleted = True
        with suppress(StoreError):  # the delete has landed, and must not look as if it had not
            self._as_only_writer(lambda writer: _empty_log(writer) or True, time.monotonic())

    def clear_old_bytes(self) -> None:
        """Write the file anew, and empty the write-ahead log once the readers that need it have ended.

        `secure_delete` is not enough: when SQLite moves a row to another page, it leaves a copy on the old one.
        """
        self._as_only_writer(_vacuum, time.monotonic())
        self._as_only_writer(_empty_log, time.monotonic())
        self._has_deleted = False

    def _as_only_writer(self, action: Callable[[sqlite3.Connection], bool], began: float) -> None:
        """Call `action` until it succeeds. Every write, and so every checkpoint, comes through here."""

        def attempt() -> bool:
            connections = self._enter()
            try:
                connections.check_files()
                return connections.locks.begin_write() and action(connections.writer)
            finally:
                try:
                    connections.writer.rollback()
                finally:
                    connections.locks.end_write()
                    self._leave()

        if not self._write_lock.acquire(timeout=seconds_left(began)):
            raise self._failure(sqlite3.OperationalError("database is locked"))
        try:
            keep_trying(attempt, began)
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error
        finally:
            self._write_lock.release()

    def disconnect(self) -> None:
        """Close the connections, unless they are in use. The next use opens others."""
        with self._lock:
            if self._connections and not self._users:
                connections, self._connections = self._connections, None
                connections.close()

    def close(self) -> None:
        """A transaction that is under way ends first, and its thread then disconnects."""
        with suppress(StoreError, OSError):
            if self._has_deleted and os.path.getsize(self.path) <= _MAX_VACUUM_AT_CLOSE_BYTES:
                self._as_only_writer(_vacuum, time.monotonic())
                self.note_delete()
        self._is_closed = True
        self.disconnect()

    def _begin_read(self) -> tuple[Connections, sqlite3.Connection]:
        connections = self._enter()
        try:
            reader = connections.begin_read()
        except BaseException:
            self._leave()
            raise
        try:
            reader.execute("BEGIN")
            self._check_format(reader)
        except BaseException:
            self._end_read(connections, reader)
            raise
        return connections, reader

    def _end_read(self, connections: Connections, reader: sqlite3.Connection) -> None:
        try:
            connections.end_read(reader)
        finally:
            self._leave()

    def _enter(self) -> Connections:
        """The connections, which nothing closes until `_leave`."""
        with self._lock:
            while self._is_forking:
                self._changed.wait()
            if self._is_closed:
                raise StoreError(f"The store {self.path} is closed.")
            connections = self._connections or self._connect()
            connections.resume()
            self._users += 1
            return connections

    def _leave(self) -> None:
        with self._lock:
            self._users -= 1
            if self._is_forking:
                self._changed.notify_all()
            if self._is_closed:
                self.disconnect()

    def _connect(self) -> Connections:
        if self.path in _INHERITED_PATHS:
            raise StoreError(
                f"This process was forked while its parent was in a long transaction on {self.path}, so SQLite cannot"
                ' use that file here. Start the process with the "spawn" method, or fork at another time.'
            )
        if self._file:
            check_same_file(self.path, self._file)
        self._connections = Connections(self.path, self._views)
        self._file = self._connections.file
        return self._connections

    def _check_format(self, connection: sqlite3.Connection) -> None:
        [(version,)] = connection.execute("PRAGMA user_version")
        check_format(version, self.path)

    def _failure(self, error: Exception) -> StoreError:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            return not_a_store(self.path)
        return StoreError(f"The store {self.path} failed: {error}.")

    def before_fork(self) -> None:
        self._lock.acquire()
        self._is_forking = True
        self._changed.wait_for(lambda: not self._users, _FORK_WAIT_SECONDS)
        if self._connections and self._connections.locks.are_supported and not self._users:
            self._connections.suspend()
        else:
            self.disconnect()

    def after_fork_in_parent(self) -> None:
        if self._is_forking:
            self._is_forking = False
            self._changed.notify_all()
            self._lock.release()

    def after_fork_in_child(self) -> None:
        if self._connections:
            self._connections.locks.close()
        if self._connections and self._connections.all:
            import ctypes

            # To close a connection would roll the parent's transaction back, so these are never freed.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._connections.all))
            _INHERITED_PATHS.add(self.path)
        self._reset()


def _vacuum(writer: sqlite3.Connection) -> bool:
    return try_statement(writer, "VACUUM")


def _empty_log(writer: sqlite3.Connection) -> bool:
    [(is_busy, _, _)] = writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return not is_busy
