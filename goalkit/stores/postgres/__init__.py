"""A store in PostgreSQL, for workers on many machines."""

from goalkit.stores.base import Store
from goalkit.stores.postgres.address import address_of
from goalkit.stores.postgres.links import Pooled
from goalkit.stores.postgres.schema import prepare
from goalkit.stores.postgres.store import PostgresStore


def open_postgres(url: str) -> Store:
    address = address_of(url)
    prepare(address)
    return PostgresStore(Pooled(address))
