"""All that a conversation can hold, and how to read it."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

from goalkit.context.stored import CHANGES, CONTEXT, MESSAGES
from goalkit.errors import InputError
from goalkit.stores.base import Head, Store
from goalkit.stores.format.goal import ATTACHMENTS, GOAL, JOURNAL, PAST_GOALS, RECORDS
from goalkit.stores.format.parts import Document, Log

T = TypeVar("T")

_PAGE_ITEMS = 1000

# Each document, with the function that gives the length of each of its logs from its value.
Documents: TypeAlias = dict[Document[Any], Callable[[Any], dict[Log[Any], int]]]

DOCUMENTS: Documents = {
    GOAL: lambda goal: {RECORDS: goal.state.last_record, JOURNAL: goal.entries, PAST_GOALS: goal.state.past_goals},
    CONTEXT: lambda header: {MESSAGES: header.message_count, CHANGES: header.change_count},
    **{attachment: lambda _: {} for attachment in ATTACHMENTS.values()},
}


def heads_of(store: Store, key: str) -> dict[Document[Any], Head[Any]]:
    if heads := {document: head for document in DOCUMENTS if (head := store.load(key, document, None))}:
        return heads
    raise InputError(f"The store has no conversation {key!r}.", code="unknown_key")


def items_of(store: Store, key: str, log: Log[T], length: int) -> Iterator[T]:
    """Only one page is in memory at a time."""
    unread = range(1, length + 1)
    while unread:
        page = store.read(key, log, unread[:_PAGE_ITEMS])
        yield from page
        unread = unread[len(page) :]
