"""How a database holds a document, so that a commit costs what it changed. These functions are pure.

A document is a snapshot of its value, and then a chain of changes, one for each commit since. A change is plain
data, from `Document.diff`. It has no row of its own: it is a column of the first item that its commit appended. A
commit writes a new snapshot in its place when the chain is long, so that loading costs the same at any age.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from goalkit.errors import StoreError
from goalkit.stores.base import Append, Head, random_stamp
from goalkit.stores.format.parts import Document
from goalkit.stores.indexed import due_time, encoded_charge, wake_time

T = TypeVar("T")

MAX_CHAIN_ITEMS = 64
_MAX_CHAIN_BYTES = 100_000
_SMALL_SNAPSHOT_BYTES = 200


class SnapshotColumns(NamedTuple):
    """The columns of a document's row that only a snapshot sets. The indexed ones are among them.

    The changes since are on the items of `changes_log` whose numbers are above `changes_after`.
    """

    snapshot_stamp: int
    label: str | None
    updated_hour: int
    changes_log: str
    changes_after: int


class Chain(NamedTuple):
    """A snapshot and the changes since, as much as the next commit needs to know of them."""

    snapshot: SnapshotColumns
    wake_at: float | None
    snapshot_bytes: int
    change_count: int = 0
    change_bytes: int = 0


class ItemRow(NamedTuple):
    log: str
    number: int
    body: bytes
    change: bytes | None
    charge: str | None


class Commit(NamedTuple):
    """A commit, encoded. `body` is the new snapshot, or None if the first of the `items` carries a change.

    With no `ticket` it passes any reservation.
    """

    key: str
    name: str
    base_stamp: int | None
    ticket: int | None
    stamp: int
    updated_at: float
    due_at: float | None
    wake_at: float | None
    chain: Chain
    body: bytes | None
    items: Sequence[ItemRow]
    appends: Sequence[Append]


class StampCheck(NamedTuple):
    """A condition of a transaction: that a document which it does not change still has this stamp."""

    key: str
    name: str
    stamp: int


class Transaction(NamedTuple):
    """Commits that all land, or none does."""

    commits: Sequence[Commit]
    checks: Sequence[StampCheck] = ()


class DocumentRows(NamedTuple):
    """What a load reads. `body` and `changes` are left empty if the reader already knew this `stamp`."""

    stamp: int
    format: int
    change_count: int
    snapshot: SnapshotColumns
    body: bytes
    changes: Sequence[bytes]


def hour_of(time: float) -> int:
    """The hour is indexed and the exact time is not, so that most commits leave every index as it is."""
    return int(time // 3600)


def encode_commit(
    key: str,
    document: Document[T],
    base: Head[T] | None,
    value: T,
    appends: Sequence[Append],
    *,
    ticket: int | None,
    stamp: int,
    now: float,
) -> Commit:
    log_name, last = "", 0
    for log, first, new in appends:
        if new:
            log_name, last = log.name, first + len(new) - 1
            break
    snapshot, wake_at = SnapshotColumns(stamp, document.label(value), hour_of(now), log_name, last), wake_time(value)
    change = body = None
    if base and isinstance(old := base.chain, Chain) and wake_at == old.wake_at and _can_extend(old, snapshot):
        change = document.diff(base.value, value)
        chain = Chain(old.snapshot, wake_at, old.snapshot_bytes, old.change_count + 1, old.change_bytes + len(change))
    else:
        body = document.encode(value)
        chain = Chain(snapshot, wake_at, len(body))
    items: list[ItemRow] = []
    for log, first, new in appends:
        for number, item in enumerate(new, first):
            items.append(ItemRow(log.name, number, log.encode(item), None if items else change, encoded_charge(item)))
    base_stamp, due_at = base.stamp if base else None, due_time(value, appends[0][2] if appends else ())
    return Commit(key, document.name, base_stamp, ticket, stamp, now, due_at, wake_at, chain, body, items, appends)


def encode_snapshot(key: str, document: Document[T], base_stamp: int | None, value: T, updated_at: float) -> Commit:
    """A commit that writes a whole value which comes from elsewhere: an import, an upgrade or a redaction."""
    commit = encode_commit(key, document, None, value, [], ticket=None, stamp=random_stamp(), now=updated_at)
    return commit._replace(base_stamp=base_stamp)


def _can_extend(chain: Chain, new: SnapshotColumns) -> bool:
    """Whether a change will do, in place of the snapshot `new`."""
    old = chain.snapshot
    return (
        (new.label, new.updated_hour, new.changes_log) == (old.label, old.updated_hour, old.changes_log)
        and 0 < new.changes_after - old.changes_after <= MAX_CHAIN_ITEMS
        and chain.change_bytes < _MAX_CHAIN_BYTES
        and chain.snapshot_bytes > _SMALL_SNAPSHOT_BYTES
    )


def decode_head(key: str, document: Document[T], rows: DocumentRows) -> Head[T]:
    if len(rows.changes) != rows.change_count:
        raise damaged(key, document, "some of its changes are gone")
    value = document.decode(rows.body)
    for change in rows.changes:
        value = document.patch(value, change)
    chain = Chain(rows.snapshot, wake_time(value), len(rows.body), rows.change_count, sum(map(len, rows.changes)))
    return Head(rows.stamp, value, chain)


def damaged(key: str, document: Document[Any], problem: str) -> StoreError:
    return StoreError(f"The {document.name} of {key!r} is damaged: {problem}.", code="store_damaged")
