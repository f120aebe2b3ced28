"""How work reaches the server: through a pool that rides out an outage, or inside one transaction."""

import logging
import os
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, Protocol, Self, TypeAlias, TypeVar

import psycopg
from psycopg.errors import DeadlockDetected, SerializationFailure
from psycopg_pool import ConnectionPool, PoolTimeout

from goalkit.errors import StoreError
from goalkit.stores.postgres.address import Address

T = TypeVar("T")

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]
Isolation: TypeAlias = Literal["READ COMMITTED", "REPEATABLE READ"]

OUTAGE_SECONDS = 30.0
_RETRY_SECONDS = 1.0
_PAUSE_SECONDS = 0.02  # so that a server that drops every connection is not hammered
_CONNECTIONS = 10

log = logging.getLogger("goalkit.stores")


class Link(Protocol):
    def run(self, work: Callable[[Connection], T], *, again: Callable[[Connection], T] | None = None) -> T:
        """Do `work`. Work that writes names what to do `again` in its place once its outcome is in doubt."""

    def close(self) -> None: ...


class Pinned:
    """One connection inside a transaction, where nothing can be tried again."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def run(self, work: Callable[[Connection], T], *, again: Callable[[Connection], T] | None = None) -> T:
        return work(self._connection)

    def close(self) -> None:
        """The connection is the pool's."""


class Pooled:
    """Connections are lent unchecked, since a check is a round trip. Work that meets a dead one is done again."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._open()

    def run(self, work: Callable[[Connection], T], *, again: Callable[[Connection], T] | None = None) -> T:
        deadline, in_doubt = time.monotonic() + OUTAGE_SECONDS, False
        while True:
            connection = None
            try:
                with self._own_pool().connection() as connection:
                    return (again if again and in_doubt else work)(connection)
            except psycopg.Error as error:
                lost = connection is not None and connection.broken
                passing = lost or isinstance(error, PoolTimeout | SerializationFailure | DeadlockDetected)
                cause = self._cause_of(error)
            if lost and not in_doubt:
                log.warning("%s: the connection was lost; trying again", self._address.name)
                in_doubt, deadline = True, time.monotonic() + OUTAGE_SECONDS
            if not passing or time.monotonic() >= deadline:
                break
            if lost:
                time.sleep(_PAUSE_SECONDS)
        if again and in_doubt:
            raise self._doubt(cause)
        raise self._address.failure(cause, code="store_unreachable" if passing else None)

    @contextmanager
    def pinned(self, *, writing: bool) -> Iterator[Pinned]:
        """A transaction that lasts as long as the block. One that is not `writing` reads one moment throughout."""
        # The block cannot be run again, so weed out dead connections and wait out an outage before it.
        self._own_pool().check()
        self.run(lambda connection: connection.execute(""))
        isolation: Isolation = "READ COMMITTED" if writing else "REPEATABLE READ"
        committing = False
        try:
            with self._own_pool().connection(OUTAGE_SECONDS) as connection, transaction(connection, isolation):
                yield Pinned(connection)
                committing = writing
            return
        except psycopg.Error as error:
            cause = self._cause_of(error)
        raise self._doubt(cause) if committing and connection.broken else self._address.failure(cause)

    def close(self) -> None:
        self._close()

    def _own_pool(self) -> ConnectionPool[Connection]:
        if self._pid != os.getpid():  # a fork has its parent's sockets, and none of the pool's threads
            self._open()
        return self._pool

    def _open(self) -> None:
        self._refusal: list[str] = []
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            connection_class=_noting_refusals(self._refusal),
            kwargs=self._address.arguments,
            name="goalkit",
            min_size=0,
            max_size=_CONNECTIONS,
            timeout=_RETRY_SECONDS,
            # The pool's own waits double without bound. When it gives up early, the next request starts afresh.
            reconnect_timeout=_RETRY_SECONDS,
            open=True,
        )
        self._pid = os.getpid()
        self._close = weakref.finalize(self, _close_own, self._pool, self._pid)

    def _doubt(self, cause: str) -> StoreError:
        doubt = "The connection was lost during a write, which may have landed. Read before you repeat it."
        return self._address.failure(f"{doubt} Cause: {cause}", code="write_in_doubt")

    def _cause_of(self, error: psycopg.Error) -> str:
        if isinstance(error, PoolTimeout):
            return "".join(self._refusal) or f"none of its {_CONNECTIONS} connections came free"
        return error.diag.message_primary or str(error)  # the detail can quote a row


@contextmanager
def transaction(connection: Connection, isolation: Isolation) -> Iterator[None]:
    """A transaction at this level, whatever the database's default is."""
    with connection.transaction():
        connection.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}", prepare=False)
        yield


def _noting_refusals(refusal: list[str]) -> type[Connection]:
    """The pool connects in threads of its own, and tells a caller only that it timed out. This keeps the cause."""

    class Noting(Connection):
        @classmethod
        def connect(cls, *args: Any, **kwargs: Any) -> Self:
            try:
                connection = super().connect(*args, **kwargs)
            except psycopg.Error as error:
                refusal[:] = [str(error)]
                raise
            refusal.clear()
            return connection

    return Noting


def _close_own(pool: ConnectionPool[Connection], pid: int) -> None:
    if pid == os.getpid():
        pool.close()
