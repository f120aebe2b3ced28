"""How work reaches the server: through a pool that rides out an outage, or inside one snapshot."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Protocol, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import psycopg
from psycopg import IsolationLevel, generators
from psycopg.errors import DeadlockDetected, ReadOnlySqlTransaction, SerializationFailure, error_from_result
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult
from psycopg_pool import PoolTimeout

from goalkit.stores.base import check_format
from goalkit.stores.postgres.address import Address
from goalkit.stores.postgres.pool import Connection, Pool, message_of

T = TypeVar("T")

Work: TypeAlias = Callable[[Connection], T]

OUTAGE_SECONDS = 30.0
READ_ONLY_SECONDS = 3.0  # a primary that refuses writes for longer than this means it
_PAUSE_SECONDS = 0.02  # so that a server that drops every connection is not hammered

# The name under which `execute_encoded` has prepared each statement.
_PREPARED: WeakKeyDictionary[Connection, dict[str, bytes]] = WeakKeyDictionary()
# Python 3.11 is slow to find a member through its class.
_BINARY, _FAILED = [Format.BINARY.value], ExecStatus.FATAL_ERROR.value

log = logging.getLogger("goalkit.stores")


class Link(Protocol):
    def run(self, work: Work[T], *, again: Work[T] | None = None, began: float | None = None) -> T:
        """Do `work`. Work that writes names what to do `again` in its place once its outcome is in doubt."""

    def snapshot(self) -> AbstractContextManager["Link"]:
        """A link that reads the database as it is now, for as long as the block lasts."""

    def close(self) -> None: ...


class Pinned:
    """One connection inside a snapshot's transaction, where nothing can be tried again."""

    def __init__(self, connection: Connection, address: Address) -> None:
        self._connection, self._address = connection, address

    def run(self, work: Work[T], *, again: Work[T] | None = None, began: float | None = None) -> T:
        try:
            return work(self._connection)
        except psycopg.Error as error:
            cause = message_of(error)
        raise self._address.failure(cause)

    def snapshot(self) -> AbstractContextManager[Link]:
        return nullcontext(self)

    def close(self) -> None:
        """The connection is the pool's."""


class Pooled:
    """Connections are lent unchecked, since a check is a round trip. Work that meets a dead one is done again."""

    def __init__(self, address: Address, *, wants_primary: bool) -> None:
        self._address, self._pool = address, Pool(address, wants_primary=wants_primary)

    def run(self, work: Work[T], *, again: Work[T] | None = None, began: float | None = None) -> T:
        began, in_doubt = began or time.monotonic(), False
        while True:
            connection = None
            try:
                connection = self._pool.take()
                try:
                    return (again if again and in_doubt else work)(connection)
                except ReadOnlySqlTransaction:
                    connection.close()  # it may stay read-only for good, while a new one would write
                    raise
                finally:
                    self._pool.give_back(connection)
            except psycopg.Error as error:
                is_lost = connection is not None and connection.broken
                is_read_only = isinstance(error, ReadOnlySqlTransaction)
                is_passing = is_lost or isinstance(error, PoolTimeout | SerializationFailure | DeadlockDetected)
                cause = self._pool.cause_of(error)
            if is_lost and not in_doubt:
                log.warning("%s: the connection was lost; trying again", self._address.name)
                in_doubt, began = True, time.monotonic()
            patience_seconds = OUTAGE_SECONDS if is_passing else READ_ONLY_SECONDS if is_read_only else 0
            if time.monotonic() >= began + patience_seconds:
                break
            if is_lost or is_read_only:
                time.sleep(_PAUSE_SECONDS)
        if not is_passing:
            self._check_format()
        if again and in_doubt:
            doubt = "The connection was lost during a write, which may have landed. Read before you repeat it."
            raise self._address.failure(f"{doubt} Cause: {cause}", code="write_in_doubt")
        raise self._address.failure(cause, code="store_unreachable" if is_passing else None)

    @contextmanager
    def snapshot(self) -> Iterator[Link]:
        # The block cannot be run again, so weed out dead connections and wait out an outage before it.
        self._pool.check()
        self.run(lambda connection: connection.execute(""))
        try:
            with (
                self._pool.connection(OUTAGE_SECONDS) as connection,
                transaction(connection, IsolationLevel.REPEATABLE_READ),
            ):
                self._check_format_on(connection)  # the first query fixes the moment
                yield Pinned(connection, self._address)
            return
        except psycopg.Error as error:
            cause = self._pool.cause_of(error)
        raise self._address.failure(cause)

    def close(self) -> None:
        self._pool.close()

    def _check_format(self) -> None:
        """A statement that fails may do so because a later release has migrated the tables."""
        with suppress(psycopg.Error), self._pool.connection() as connection:
            self._check_format_on(connection)

    def _check_format_on(self, connection: Connection) -> None:
        for (version,) in connection.execute("SELECT version FROM goalkit_format"):
            check_format(version, self._address.name)


@contextmanager
def transaction(connection: Connection, isolation: IsolationLevel = IsolationLevel.READ_COMMITTED) -> Iterator[None]:
    """A transaction at this level, whatever the database's default is. `psycopg.Rollback` ends it quietly."""
    connection.isolation_level, is_committed = isolation, False
    try:
        with connection.transaction():
            yield
            is_committed = True
    finally:
        # After a rollback psycopg drops every prepared statement, but only if it has some of its own.
        if not is_committed and _PREPARED.pop(connection, {}) and not connection.closed:
            connection.execute("DEALLOCATE ALL", prepare=False)


def execute_encoded(connection: Connection, sql: str, parameters: Sequence[bytes | None]) -> PGresult:
    """Run a statement whose parameters are in binary form already. A cursor would cost several times as much."""
    libpq, formats = connection.pgconn, _BINARY * len(parameters)
    if connection.prepare_threshold is None:
        libpq.send_query_params(sql.encode(), parameters, None, formats)
        return _result(connection)
    names = _PREPARED.get(connection) or _PREPARED.setdefault(connection, {})
    if sql not in names:
        libpq.send_prepare(name := b"goalkit_%d" % len(names), sql.encode())
        _result(connection)
        names[sql] = name
    libpq.send_query_prepared(names[sql], parameters, formats)
    return _result(connection)


def _result(connection: Connection) -> PGresult:
    results: list[PGresult] = connection.wait(generators.execute(connection.pgconn))
    for result in results:
        if result.status == _FAILED:
            raise error_from_result(result)
    return results[0]
