"""The one connection on which a store listens for the commits that its followers await."""

import math
import time
from collections.abc import Collection, Iterator

import psycopg

from goalkit.stores.postgres import statements
from goalkit.stores.postgres.address import Address
from goalkit.stores.postgres.pool import Connection

_RECONNECT_SECONDS = 2.0
_FORGET_KEYS_SECONDS = 60.0


class Notifications:
    """Nothing relies on it: whatever it misses, as while it reconnects, the next poll finds."""

    def __init__(self, address: Address) -> None:
        self._address = address.with_arguments(prepare_threshold=None)
        self._connection: Connection | None = None
        self._watched: set[str] = set()
        self._watched_since = self._failed_at = -math.inf

    def receive(self, keys: Collection[str], seconds: float) -> Iterator[int]:
        if time.monotonic() - self._failed_at < _RECONNECT_SECONDS:
            time.sleep(seconds)
            return
        try:
            for notification in self._watching(keys).notifies(timeout=seconds):
                if notification.payload.isdecimal() and len(notification.payload) < 20:
                    yield int(notification.payload)
        except psycopg.Error:
            self._failed_at = time.monotonic()
            self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._watched = None, set()

    def _watching(self, keys: Collection[str]) -> Connection:
        if self._connection is None:
            self._connection = psycopg.connect(**self._address.arguments)
            self._connection.execute(f"LISTEN {statements.CHANNEL}")
        if time.monotonic() - self._watched_since > _FORGET_KEYS_SECONDS:  # some have no follower any more
            self._connection.execute("SELECT pg_advisory_unlock_all()")
            self._watched, self._watched_since = set(), time.monotonic()
        if new := [key for key in keys if key not in self._watched]:
            self._watched.update(key for (key,) in self._connection.execute(statements.WATCH_KEYS, [new]))
        return self._connection
