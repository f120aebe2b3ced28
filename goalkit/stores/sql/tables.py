"""What a database must do for `SqlStore`. Everything here is in rows and bytes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

from goalkit.stores.base import FORMAT_VERSION, KeyFilter, random_stamp
from goalkit.stores.format.parts import Log
from goalkit.stores.indexed import key_of_kept_charges
from goalkit.stores.poller import DocumentId
from goalkit.stores.sql.commits import Commit, DocumentRows, Transaction, hour_of

if TYPE_CHECKING:
    from goalkit.stores.draft import ConversationDraft

IS_OLDER_GOAL = f"name = 'goal' AND format < {FORMAT_VERSION}"
KEPT_CHARGES = "charges-"


class Tables(Protocol):
    """Each method raises `StoreError`, and `store_too_new` once a later release has migrated the tables.

    A write gives up some time after `began`, the reading of `time.monotonic` at which its caller asked for it.
    """

    def document(self, key: str, name: str, known_stamp: int | None) -> DocumentRows | None: ...

    def scan(self, name: str, keys: KeyFilter, limit: int) -> Sequence[tuple[str, DocumentRows]]: ...

    def due_keys(self, prefix: str, now: float, limit: int) -> Sequence[str]: ...

    def sum_charges(self, prefix: str, since: float, until: float) -> Sequence[float | None]:
        """The sum of each of the `AMOUNTS`."""

    def stamps(self, documents: Collection[DocumentId]) -> Mapping[DocumentId, int]: ...

    def bodies(self, key: str, log: str, numbers: Sequence[int]) -> Sequence[bytes | None]:
        """As `Store.read`, with None for an item that is not there."""

    def find(self, key: str, log: Log[Any], numbers: range, needle: bytes, limit: int) -> Sequence[int]: ...

    def older_goals(self, after: str, limit: int) -> Sequence[str]:
        """The first keys above `after` whose goals are still in an older format."""

    def last_number(self, key: str, log: str) -> int: ...

    def write(self, transaction: Transaction, began: float) -> bool:
        """Returns whether it landed."""

    def write_together(self, transactions: Sequence[Transaction], began: float) -> Mapping[int, bool]:
        """Write them with one wait for the disk, and give whether each landed, by the stamp of its first commit.

        One that is left out needs a `write` of its own.
        """

    def reserve(self, key: str, name: str, ticket: int, seconds: float) -> bool: ...

    def write_conversation(self, key: str, documents: Sequence[Commit], draft: "ConversationDraft") -> bool:
        """Write these snapshots and the draft's items, over any with the same numbers, all or nothing.

        Returns false if a document is no longer its base, or if they have no base and the key is in use.
        """

    def delete(self, key: str, updated_before: float | None) -> bool: ...

    def clear_old_bytes(self) -> None: ...

    def snapshot(self) -> AbstractContextManager["Tables"]:
        """The same tables, to be read as they are now."""

    def close(self) -> None: ...


def place_of_kept_charges(key: str, updated_before: float | None) -> dict[str, str]:
    """Where a delete copies the journal's charges: to items with no body, in a new log that belongs to no document."""
    kept_key = key_of_kept_charges(key, is_pruned=updated_before is not None)
    return {"key": key, "kept_key": kept_key, "kept_log": f"{KEPT_CHARGES}{random_stamp():x}"}


def conditions(keys: KeyFilter, placeholder: Callable[[str], str], table: str = "") -> tuple[str, dict[str, object]]:
    """A WHERE clause that both databases understand, and its parameters by name.

    A filter on more than the key is for the `table` of documents, under the alias `document`.
    """
    before = keys.updated_before
    values: dict[str, object] = {
        "lowest_key": keys.lowest_key,
        "past_key": keys.key_past_prefix,
        "label": keys.label,
        "hour": None if before is None else hour_of(before),
        "before": before,
    }
    clauses = {
        "lowest_key": "key >= {}",
        "past_key": "key < {}",
        "label": "label = {}",
        "hour": "updated_hour <= {}",
        "before": f"NOT EXISTS (SELECT 1 FROM {table} WHERE key = document.key AND updated_at >= {{}})",
    }
    given = {parameter: value for parameter, value in values.items() if value is not None}
    return " AND ".join(clauses[parameter].format(placeholder(parameter)) for parameter in given), given
