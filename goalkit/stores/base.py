"""The store protocol. It is internal: hosts only open a store, subscribe to it, pass it on, and close it.

A store knows nothing of goals or blocks. For each conversation it keeps documents and logs. One commit changes a
document and appends to any logs, all or nothing, if the document is still the one that was read.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar

from attrs import frozen

from goalkit.core.hot import hot
from goalkit.errors import ConflictError, InputError, StoreError
from goalkit.stores.folders import Folders
from goalkit.stores.format.parts import Document, Log, Part
from goalkit.stores.listeners import Listeners
from goalkit.stores.poller import DocumentId, Poller
from goalkit.stores.selection import Selection

if TYPE_CHECKING:
    from goalkit.core.notice import Notice
    from goalkit.stores.draft import ConversationDraft
    from goalkit.stores.sql.commits import Chain

T = TypeVar("T")

FORMAT_VERSION = 2
PAGE_BYTES = 4_000_000
MAX_RESERVATION_SECONDS = 10.0

# A log, the number of the first new item, and the items.
Append: TypeAlias = tuple[Log[Any], int, Sequence[Any]]


@hot
@frozen
class Head(Generic[T]):
    """A document's value as one commit left it. No other commit, even after a delete, has the same stamp.

    `chain` is how a database holds that value. Only the store reads it.
    """

    stamp: int
    value: T
    chain: "Chain | None" = None


class Store(ABC):
    """Where conversations are kept. Safe to share between threads. Get one from `open_store`."""

    def __init__(self, folders: Folders | None = None) -> None:
        self.folders = folders or Folders()
        self.listeners = Listeners()
        self._poller = Poller()

    def subscribe(self, listener: "Callable[[Notice], object]") -> Callable[[], None]:
        """Hear of each change made to any goal through this store object, once it is committed.

        The listener runs where the change was made, so it should be quick. What it raises is only logged.
        Returns the function that ends the notices.
        """
        if not callable(listener):
            raise InputError(f"listener must be a function, not a {type(listener).__name__}.")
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
    def scan(self, document: Document[T], selection: Selection, limit: int) -> Sequence[tuple[str, T | StoreError]]:
        """The first `limit` selected keys that have this document, each with its value or with what damaged it."""

    @abstractmethod
    def stamps(self, documents: Collection[DocumentId]) -> Mapping[DocumentId, int]:
        """The present stamp of each of these documents that exists, in one query."""

    @abstractmethod
    def delete(self, key: str, updated_before: float | None = None) -> bool:
        """Remove every document and log of `key` at once, unless one has changed since `updated_before`.

        Returns whether it removed any.
        """

    @abstractmethod
    def snapshot(self, key: str) -> AbstractContextManager["Store"]:
        """A store from which to read `key` as it was at one moment, whatever is committed or deleted meanwhile."""

    @abstractmethod
    def add(self, key: str, draft: "ConversationDraft") -> bool:
        """Write a whole conversation at once. Returns false, and writes nothing, if `key` is in use."""

    @contextmanager
    def import_transaction(self, key: str) -> "Iterator[ConversationDraft]":
        """A draft that becomes the conversation `key` when the block ends."""
        from goalkit.stores.draft import ConversationDraft  # a worker never pays for tempfile

        with closing(ConversationDraft()) as draft:
            yield draft
            if not self.add(key, draft):
                message = f"The store already has a conversation {key!r}. Delete it first, or choose another key."
                raise ConflictError(message, code="key_taken")

    def wait_for_change(self, key: str, document: Document[T], known: Head[T] | None, seconds: float) -> None:
        """Return within a second of any commit after `known`, or after `seconds`. It may also return sooner."""
        self._poller.wait(self.stamps, (key, document.name), known.stamp if known else None, seconds)

    async def run_async(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """Call one of this store's methods without blocking the event loop."""
        if method != self.wait_for_change:
            return method(*arguments)
        key, document, known, seconds = arguments
        await self._poller.wait_async(self.stamps, (key, document.name), known.stamp if known else None, seconds)
        return None

    @abstractmethod
    def close(self) -> None:
        """Let go of files and connections."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def missing(key: str, part: Part[Any]) -> StoreError:
    message = f"Part of the {part.name} of {key!r} is gone: the conversation was deleted, or the store is damaged."
    return StoreError(message, code="store_incomplete")


def check_format(version: int, where: str) -> None:
    if version > FORMAT_VERSION:
        message = f"{where} has format version {version}, newer than {FORMAT_VERSION}. Upgrade goalkit to open it."
        raise StoreError(message, code="store_too_new")
