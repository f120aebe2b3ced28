"""A pool of connections that knows why it has none, keeps none that cannot write, and survives a fork."""

import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeAlias

import psycopg
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolTimeout

from goalkit.stores.postgres.address import Address

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]

_RETRY_SECONDS = 1.0
_CONNECTIONS = 10
_IDLE = TransactionStatus.IDLE.value  # Python 3.11 is slow to find a member through its class


class Pool:
    """A store that was opened on a primary `wants_primary`: a standby refuses writes, and its reads lag."""

    def __init__(self, address: Address, *, wants_primary: bool) -> None:
        self._address, self._wants_primary = address, wants_primary
        self._open()

    @contextmanager
    def connection(self, timeout_seconds: float = _RETRY_SECONDS) -> Iterator[Connection]:
        connection = self.take(timeout_seconds)
        try:
            yield connection
        finally:
            self.give_back(connection)

    def take(self, timeout_seconds: float = _RETRY_SECONDS) -> Connection:
        pool = self._own_pool()
        try:
            return self._spare.pop()
        except IndexError:
            return pool.getconn(timeout_seconds)

    def give_back(self, connection: Connection) -> None:
        """One connection is kept at hand, because psycopg's pool costs a tenth of a commit's CPU time."""
        if self._spare or self._pool.closed or connection.pgconn.transaction_status != _IDLE:
            self._pool.putconn(connection)
        else:
            self._spare.append(connection)

    def check(self) -> None:
        """Replace the idle connections that have died."""
        pool = self._own_pool()
        _return_spare(pool, self._spare)
        pool.check()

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
        self._spare: list[Connection] = []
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
        self._close = weakref.finalize(self, _close_own, self._pool, self._spare, self._pid)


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


def _return_spare(pool: ConnectionPool[Connection], spare: list[Connection]) -> None:
    with suppress(IndexError):
        while True:
            pool.putconn(spare.pop())


def _close_own(pool: ConnectionPool[Connection], spare: list[Connection], pid: int) -> None:
    if pid == os.getpid():
        pool.close()
        _return_spare(pool, spare)
