"""A store in PostgreSQL, for workers on many machines."""

from goalkit.stores.base import Store
from goalkit.stores.folders import folders_of_server
from goalkit.stores.postgres.address import address_of
from goalkit.stores.postgres.links import Pooled
from goalkit.stores.postgres.schema import prepare
from goalkit.stores.postgres.tables import PostgresTables
from goalkit.stores.sql.store import SqlStore


def open_postgres(url: str) -> Store:
    address = address_of(url)
    server = prepare(address)
    if server.is_behind_pooler:  # the next statement may reach a session that has not prepared it
        address = address.with_arguments(prepare_threshold=None)
    tables = PostgresTables(Pooled(address, wants_primary=not server.is_standby))
    if server.was_migrated:
        from goalkit.stores.sql.migration import upgrade_all

        upgrade_all(tables)
    return SqlStore(tables, folders_of_server(f"{address.name} {server.schema}"))
