"""A pool of connections that knows why it has none, keeps none that cannot write, and survives a fork."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeAlias

import psycopg
from psycopg.errors import ReadOnlySqlTransaction
from psycopg_pool import ConnectionPool, PoolTimeout

from goalkit.stores.postgres.address import Address

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]

_RETRY_SECONDS = 1.0
_CONNECTIONS = 10


class Pool:
    """A store that was opened on a primary `wants_primary`: a standby refuses writes, and its reads lag."""

    def __init__(self, address: Address, *, wants_primary: bool) -> None:
        self._address, self._wants_primary = address, wants_primary
        self._open()

    @contextmanager
    def connection(self, timeout_seconds: float = _RETRY_SECONDS) -> Iterator[Connection]:
        pool = self._own_pool()
        connection = pool.getconn(timeout_seconds)
        try:
            yield connection
        except ReadOnlySqlTransaction:
            connection.close()  # it may stay read-only for good, while a new one would write
            raise
        finally:
            pool.putconn(connection)

    def check(self) -> None:
        """Replace the idle connections that have died."""
        self._own_pool().check()

    def cause_of(self, error: psycopg.Error) -> str:
        if isinstance(error, PoolTimeout):
            return "".join(self._refusal) or f"none of its {_CONNECTIONS} connections came free"
        return message_of(error)

    def close(self) -> None:
        self._close()

    def _own_pool(self) -> ConnectionPool[Connection]:
        if self._pid != os.getpid():  # a fork has its parent's sockets, and none of the pool's threads
            self._open()
        return self._pool

    def _open(self) -> None:
        self._refusal: list[str] = []
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            connection_class=_connection_class(self._refusal, self._wants_primary),
            kwargs=self._address.arguments,
            name="goalkit",
            min_size=0,
            max_size=_CONNECTIONS,
            # The pool's own waits double without bound. When it gives up early, the next request starts afresh.
            reconnect_timeout=_RETRY_SECONDS,
            open=True,
        )
        self._pid = os.getpid()
        self._close = weakref.finalize(self, _close_own, self._pool, self._pid)


def message_of(error: psycopg.Error) -> str:
    return error.diag.message_primary or str(error)  # the detail can quote a row


def _connection_class(refusal: list[str], wants_primary: bool) -> type[Connection]:
    """The pool connects in threads of its own, and tells a caller only that it timed out. This keeps the cause."""

    class Checked(Connection):
        @classmethod
        def connect(cls, *args: Any, **kwargs: Any) -> Self:
            try:
                connection = super().connect(*args, **kwargs)
                if wants_primary and connection.execute("SELECT 1 WHERE pg_is_in_recovery()").rowcount:
                    connection.close()
                    raise psycopg.OperationalError("the server is a standby")
            except psycopg.Error as error:
                refusal[:] = [str(error)]
                raise
            refusal.clear()
            return connection

    return Checked


def _close_own(pool: ConnectionPool[Connection], pid: int) -> None:
    if pid == os.getpid():
        pool.close()
