"""A store in this process's memory. What it holds is immutable, so it is kept as it is, never encoded."""

import heapq
import threading
import time
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, islice
from typing import TYPE_CHECKING, Any, TypeVar

from goalkit.core.search import fold
from goalkit.core.usage import Usage
from goalkit.stores.base import Append, CommitArguments, Head, KeyFilter, Store, missing, only_checks
from goalkit.stores.format.goal import GOAL, JOURNAL
from goalkit.stores.format.parts import Document, Log
from goalkit.stores.indexed import charge_in, due_time, key_of_kept_charges, usage_from
from goalkit.stores.poller import DocumentId

if TYPE_CHECKING:
    from goalkit.stores.draft import ConversationDraft

T = TypeVar("T")

_STAMPS = count(1)


class _Conversation:
    """Heads and items, by the name of their document or log."""

    __slots__ = ("heads", "logs", "updated_at")

    def __init__(self) -> None:
        self.heads: dict[str, Head[Any]] = {}
        self.logs: dict[str, list[Any]] = {}
        self.updated_at = 0.0

    def due_time(self) -> float | None:
        head = self.heads.get(GOAL.name)
        return due_time(head.value, reversed(self.logs.get(JOURNAL.name, ()))) if head else None

    def charges(self) -> Iterator[list[Any]]:
        return filter(None, map(charge_in, self.logs.get(JOURNAL.name, ())))


_ABSENT = _Conversation()


class MemoryStore(Store):
    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.RLock()
        self._conversations: dict[str, _Conversation] = {}
        self._sorted_keys: defaultdict[str, list[str]] = defaultdict(list)  # by the name of a document
        self._maybe_active: set[str] = set()  # `due_keys` weeds out the goals that have stopped
        self._kept_charges: list[tuple[str, list[Any]]] = []

    def load(self, key: str, document: Document[T], known: Head[T] | None) -> Head[T] | None:
        return self._conversations.get(key, _ABSENT).heads.get(document.name)

    def commit(
        self,
        key: str,
        document: Document[T],
        base: Head[T] | None,
        value: T,
        appends: Sequence[Append],
        ticket: int = 0,
    ) -> Head[T] | None:
        with self._lock:
            conversation = self._conversations.get(key, _ABSENT)
            if conversation.heads.get(document.name) is not base:
                return None
            if base is None:
                conversation = self._conversations.setdefault(key, _Conversation())
                insort(self._sorted_keys[document.name], key)
            # The items go first, so that a reader who sees the new head finds them without the lock.
            for log, first, items in appends:
                conversation.logs.setdefault(log.name, [])[first - 1 :] = items
            conversation.updated_at = time.time()
            head = conversation.heads[document.name] = Head(next(_STAMPS), value, None)
            self._maybe_active.add(key)
        if base:
            self._poller.announce(base.stamp)
        return head

    def commit_together(self, commits: Sequence[CommitArguments]) -> list[Head[Any]] | None:
        with self._lock:
            if any(self.load(key, document, None) is not base for key, document, base, *_ in commits):
                return None
            return [*filter(None, (each[2] if only_checks(*each[2:5]) else self.commit(*each) for each in commits))]

    def read(self, key: str, log: Log[T], numbers: Sequence[int]) -> Sequence[T]:
        items = self._conversations.get(key, _ABSENT).logs.get(log.name, ())
        try:
            return [items[number - 1] for number in numbers]
        except IndexError:
            raise missing(key, log) from None

    def find(self, key: str, log: Log[T], numbers: range, needle: str, limit: int) -> Sequence[int]:
        assert log.text is not None
        text, items = log.text, self._conversations.get(key, _ABSENT).logs.get(log.name, ())
        newest_first = range(numbers.start, min(numbers.stop, len(items) + 1))[::-1]
        return [*islice((number for number in newest_first if needle in fold(text(items[number - 1]))), limit)]

    def scan(self, document: Document[T], keys: KeyFilter, limit: int) -> Sequence[tuple[str, T]]:
        with self._lock:
            return [*islice(self._filtered(document, keys), limit)]

    def due_keys(self, prefix: str, now: float, limit: int) -> Sequence[str]:
        with self._lock:
            times = {key: self._conversations[key].due_time() for key in self._maybe_active}
            active = {key: due_at for key, due_at in times.items() if due_at is not None}
            self._maybe_active = {*active}
            due = (key for key, due_at in active.items() if due_at <= now and key.startswith(prefix))
            return heapq.nsmallest(limit, due, lambda key: self._conversations[key].updated_at)

    def sum_usage(self, prefix: str, since: float, until: float) -> Usage:
        with self._lock:
            keys = [key for key, _ in self._filtered(GOAL, KeyFilter(prefix=prefix))]
            dated = [charge for key in keys for charge in self._conversations[key].charges()]
            dated += (charge for key, charge in self._kept_charges if key.startswith(prefix))
        charges = [amounts for at, *amounts in dated if since <= at < until]
        columns = ([amount for amount in column if amount is not None] for column in zip(*charges, strict=True))
        return usage_from([sum(column) if column else None for column in columns]) if charges else Usage()

    def stamps(self, documents: Collection[DocumentId]) -> Mapping[DocumentId, int]:
        heads = {(key, name): self._conversations.get(key, _ABSENT).heads.get(name) for key, name in documents}
        return {document: head.stamp for document, head in heads.items() if head}

    def delete(self, key: str, updated_before: float | None = None) -> bool:
        with self._lock:
            conversation = self._conversations.get(key)
            if conversation is None or not _is_older(conversation, updated_before):
                return False
            del self._conversations[key]
            kept_key = key_of_kept_charges(key, is_pruned=updated_before is not None)
            self._kept_charges += ((kept_key, charge) for charge in conversation.charges())
            self._maybe_active.discard(key)
            for name in conversation.heads:
                keys = self._sorted_keys[name]
                del keys[bisect_left(keys, key)]
            return True

    @contextmanager
    def snapshot(self, key: str) -> Iterator[Store]:
        # The lists of items are shared, not copied: the part of them that a head counts never changes.
        copy, frozen = MemoryStore(), _Conversation()
        with self._lock:
            conversation = self._conversations.get(key, _ABSENT)
            frozen.heads, frozen.logs = conversation.heads.copy(), conversation.logs.copy()
        copy._insert(key, frozen)
        yield copy

    def add(self, key: str, draft: "ConversationDraft") -> bool:
        return self._insert(key, _conversation_in(draft))

    def rewrite(self, key: str, stamps: Mapping[Document[Any], int], draft: "ConversationDraft") -> bool:
        new = _conversation_in(draft)
        with self._lock:
            conversation = self._conversations.get(key, _ABSENT)
            heads = ((conversation.heads.get(document.name), stamp) for document, stamp in stamps.items())
            if not all(head and head.stamp == stamp for head, stamp in heads):
                return False
            conversation.logs |= new.logs
            conversation.heads |= new.heads
            conversation.updated_at = new.updated_at
            return True

    def close(self) -> None:
        """There is nothing to let go of: the data lives as long as the object does."""

    def _insert(self, key: str, conversation: _Conversation) -> bool:
        with self._lock:
            if key in self._conversations:
                return False
            self._conversations[key] = conversation
            self._maybe_active.add(key)
            for name in conversation.heads:
                insort(self._sorted_keys[name], key)
            return True

    def _filtered(self, document: Document[T], wanted: KeyFilter) -> Iterator[tuple[str, T]]:
        keys = self._sorted_keys[document.name]
        for index in range(bisect_left(keys, wanted.lowest_key), len(keys)):
            if not (key := keys[index]).startswith(wanted.prefix):
                return
            conversation = self._conversations[key]
            value = conversation.heads[document.name].value
            has_label = wanted.label is None or document.label(value) == wanted.label
            if has_label and _is_older(conversation, wanted.updated_before):
                yield key, value


def _conversation_in(draft: "ConversationDraft") -> _Conversation:
    conversation = _Conversation()
    conversation.heads = {document.name: Head(next(_STAMPS), value) for document, value in draft.values.items()}
    conversation.logs = {log.name: [log.decode(row.body) for row in draft.rows(log)] for log in draft.logs}
    conversation.updated_at = max(map(draft.updated_at, draft.values))
    return conversation


def _is_older(conversation: _Conversation, updated_before: float | None) -> bool:
    return updated_before is None or conversation.updated_at < updated_before
