"""A store in PostgreSQL, for workers on many machines."""

from functools import partial

from goalkit.stores.base import Store
from goalkit.stores.folders import folders_of_server
from goalkit.stores.poller import Poller
from goalkit.stores.postgres.address import address_of
from goalkit.stores.postgres.links import Pooled
from goalkit.stores.postgres.notifications import Notifications
from goalkit.stores.postgres.schema import QUERY_PREFIXES, prepare
from goalkit.stores.postgres.tables import PostgresTables
from goalkit.stores.read_only import EmptyStore, ReadOnlyStore
from goalkit.stores.sql.store import SqlStore


def open_postgres(url: str, *, read_only: bool) -> Store:
    address = address_of(url)
    server = prepare(address, read_only=read_only)
    if read_only and not server.version:
        return EmptyStore()
    if server.is_behind_pooler:  # the next statement may reach a session that has not prepared it
        address = address.with_arguments(prepare_threshold=None)
    link, folders = Pooled(address, wants_primary=not server.is_standby), folders_of_server(address.name, server.schema)
    # A pooler gives a session's notifications to whichever client has it just then, and a standby has none.
    poller = Poller(None if server.is_behind_pooler or server.is_standby else partial(Notifications, address))
    if read_only:
        return ReadOnlyStore(PostgresTables(link, QUERY_PREFIXES[server.version]), folders, poller)
    store = SqlStore(PostgresTables(link), folders, poller)
    return store.finish_migration(address.name, server.version if server.was_migrated else None)
