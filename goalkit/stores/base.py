"""The store protocol. It is internal: hosts only open a store, subscribe to it, pass it on, and close it.

For each conversation a store keeps documents and logs. One commit changes a document and appends to any logs, all or
nothing, if the document is still the one that was read. Of their meaning a store knows only what `indexed.py` says.
"""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar

from attrs import frozen

from goalkit.core.hot import hot
from goalkit.core.usage import Usage
from goalkit.errors import StoreError
from goalkit.stores.folders import Folders
from goalkit.stores.format.parts import Document, Log, Part
from goalkit.stores.listeners import Listeners
from goalkit.stores.poller import DocumentId, Poller, Watch

if TYPE_CHECKING:
    from goalkit.core.notice import Notice
    from goalkit.stores.draft import ConversationDraft

T = TypeVar("T")

FORMAT_VERSION = 3
PAGE_BYTES = 4_000_000
MAX_RESERVATION_SECONDS = 10.0

_FIRST_SURROGATE, _PAST_SURROGATES = 0xD800, 0xE000


@hot
@frozen
class Head(Generic[T]):
    """A document's value as one commit left it. No other commit, even after a delete, has the same stamp.

    `chain` is how a database holds that value. Only the store reads it.
    """

    stamp: int
    value: T
    chain: object = None


# A log, the number of the first new item, and the items.
Append: TypeAlias = tuple[Log[Any], int, Sequence[Any]]
# The arguments of `Store.commit`.
CommitArguments: TypeAlias = tuple[str, Document[Any], Head[Any] | None, Any, Sequence[Append], int]


@frozen
class KeyFilter:
    """Keys that begin with `prefix` and sort after `after`, by code point.

    With a `label`, the document has it. With `updated_before`, no document of the key has changed since then.
    """

    label: str | None = None
    prefix: str = ""
    after: str = ""
    updated_before: float | None = None

    @property
    def lowest_key(self) -> str:
        """No such key is below this. A key holds no NUL, so U+0001 makes the first one past `after`."""
        return max(self.prefix, self.after + "\x01")

    @property
    def key_past_prefix(self) -> str | None:
        """Every such key is below this, if there is such a bound."""
        stem = self.prefix.rstrip(chr(sys.maxunicode))
        if not stem:
            return None
        following = ord(stem[-1]) + 1
        return stem[:-1] + chr(_PAST_SURROGATES if following == _FIRST_SURROGATE else following)


class Store(ABC):
    """Where conversations are kept. Safe to share between threads. Get one from `open_store`.

    `migrated_from` is the format that the store had, if opening it was what migrated it.
    """

    migrated_from: int | None = None

    def __init__(self, folders: Folders | None = None, poller: Poller | None = None) -> None:
        self.folders = folders or Folders()
        self.listeners = Listeners()
        self._poller = poller or Poller()

    def subscribe(self, listener: "Callable[[Notice], object]") -> Callable[[], None]:
        """Hear of each change made to any goal through this store object, once it is committed.

        A sync listener runs where the change was made, so it should be quick. An async one is awaited in a task, one
        notice after another. What either raises is only logged. Returns the function that ends the notices.
        """
        return self.listeners.add(None, listener)

    def folder_for(self, key: str, *, create: bool = True) -> Path:
        """A private folder for a conversation's files. It goes when the conversation is deleted, pruned or redacted."""
        return self.folders.path_of(key, create=create)

    @abstractmethod
    def load(self, key: str, document: Document[T], known: Head[T] | None) -> Head[T] | None:
        """The document, or None if it was never written. If it is still `known`, that very object, unread."""

    @abstractmethod
    def commit(
        self,
        key: str,
        document: Document[T],
        base: Head[T] | None,
        value: T,
        appends: Sequence[Append],
        ticket: int = 0,
    ) -> Head[T] | None:
        """Write `value` and `appends`, and return the new head.

        It writes nothing and returns None if the document is no longer `base`, or is reserved for another `ticket`.
        """

    @abstractmethod
    def commit_together(self, commits: Sequence[CommitArguments]) -> list[Head[Any]] | None:
        """Several commits, to different documents, in one transaction. If any would return None, none is written.

        One that gives its base's own value and no appends only checks that the document is still that base.
        """

    def reserve(self, key: str, document: Document[Any], ticket: int, seconds: float) -> bool:
        """Keep the next commit for `ticket`, for `seconds` at most. Returns false while another ticket has it.

        A store whose commits take no time needs no reservations.
        """
        return True

    @abstractmethod
    def read(self, key: str, log: Log[T], numbers: Sequence[int]) -> Sequence[T]:
        """The items with these ascending or descending numbers, in that order.

        To bound memory it may stop early, after about `PAGE_BYTES`, but never before the first item.
        A number that is not there is `missing`.
        """

    @abstractmethod
    def find(self, key: str, log: Log[T], numbers: range, needle: str, limit: int) -> Sequence[int]:
        """Among `numbers`, the highest `limit` whose folded text holds `needle`, highest first."""

    @abstractmethod
    def scan(self, document: Document[T], keys: KeyFilter, limit: int) -> Sequence[tuple[str, T | StoreError]]:
        """The first `limit` of the `keys` that have this document, each with its value or with what damaged it."""

    @abstractmethod
    def due_keys(self, prefix: str, now: float, limit: int) -> Sequence[str]:
        """The goals for which a worker can do something `now`. Those that have gone longest unchanged come first."""

    @abstractmethod
    def sum_usage(self, prefix: str, since: float, until: float) -> Usage:
        """What the journals charged from `since` on, and before `until`."""

    @abstractmethod
    def stamps(self, documents: Collection[DocumentId]) -> Mapping[DocumentId, int]:
        """The present stamp of each of these documents that exists, in one query."""

    @abstractmethod
    def delete(self, key: str, updated_before: float | None = None) -> bool:
        """Remove every document and log of `key` at once, unless one has changed since `updated_before`.

        Its charges stay, under `key_of_kept_charges`. Returns whether it removed any.
        """

    @abstractmethod
    def snapshot(self, key: str) -> AbstractContextManager["Store"]:
        """A store from which to read `key` as it was at one moment, whatever is committed or deleted meanwhile."""

    @abstractmethod
    def add(self, key: str, draft: "ConversationDraft") -> bool:
        """Write a whole conversation at once. Returns false, and writes nothing, if `key` is in use."""

    @abstractmethod
    def rewrite(self, key: str, stamps: Mapping[Document[Any], int], draft: "ConversationDraft") -> bool:
        """Write the draft over a conversation, in spite of any reservation.

        Returns false, and writes nothing, unless the draft's documents still have these `stamps`.
        """

    def clear_old_bytes(self) -> None:  # noqa: B027 (a store in memory has none)
        """Remove from the store's files what has been written over, as far as its database lets a client."""

    def wait_for_change(
        self, key: str, document: Document[T], known: Head[T] | None, seconds: float, is_following: bool = False
    ) -> None:
        """Return within a second of any commit after `known`, or after `seconds`. It may also return sooner.

        One who `is_following` hears of a commit as soon as the store can tell, at some cost to the writers.
        """
        self._poller.wait(self.stamps, _watch(key, document, known, is_following), seconds)

    async def run_async(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """Call one of this store's methods without blocking the event loop."""
        if method != self.wait_for_change:
            return method(*arguments)
        key, document, known, seconds, *is_following = arguments
        await self._poller.wait_async(self.stamps, _watch(key, document, known, any(is_following)), seconds)
        return None

    @abstractmethod
    def close(self) -> None:
        """Let go of files and connections."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _watch(key: str, document: Document[T], known: Head[T] | None, is_following: bool) -> Watch:
    return Watch((key, document.name), known.stamp if known else None, is_following)


def only_checks(base: Head[T] | None, value: T, appends: Sequence[Append]) -> bool:
    return base is not None and value is base.value and not appends


def random_stamp() -> int:
    """A positive number that fits a signed 64-bit column. A host may seed `random`, so that is not used."""
    return int.from_bytes(os.urandom(8)) >> 1 | 1


def missing(key: str, part: Part[Any]) -> StoreError:
    message = f"Part of the {part.name} of {key!r} is gone: the conversation was deleted, or the store is damaged."
    return StoreError(message, code="store_incomplete")


def check_format(version: int, where: str) -> None:
    if version > FORMAT_VERSION:
        message = f"{where} has format version {version}, newer than {FORMAT_VERSION}. Upgrade goalkit to open it."
        raise StoreError(message, code="store_too_new")
