"""What an operator does to whole conversations: list, delete and prune them.

These block. From a coroutine, call them through `asyncio.to_thread`.
"""

import heapq
import logging
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import groupby, islice
from numbers import Real
from operator import itemgetter
from typing import Any, TypeAlias, TypeVar

from attrs import evolve

from goalkit.core.goal import Goal, Status, goal_in
from goalkit.errors import InputError, StoreError
from goalkit.intake.values import count_of, text_of
from goalkit.stores.base import Store
from goalkit.stores.format.context import CONTEXT
from goalkit.stores.format.goal import GOAL, StoredGoal
from goalkit.stores.format.parts import Document
from goalkit.stores.reading import key_of, store_of
from goalkit.stores.selection import Selection

log = logging.getLogger("goalkit")

T = TypeVar("T")

OnDamaged: TypeAlias = Callable[[str, StoreError], object]

_PAGE_DOCUMENTS = 100
_LATEST_TIME = 10**12


def list_conversations(
    store: Store,
    *,
    status: Status | str | None = None,
    prefix: str = "",
    after: str | None = None,
    limit: int | None = None,
    updated_before: float | datetime | None = None,
    on_damaged: OnDamaged | None = None,
) -> Iterator[tuple[str, Goal | None]]:
    """Each key with its goal, in order of key. The store is read a page at a time.

    It gives the first `limit` keys that begin with `prefix` and sort after `after`, whose goals have `status`, and
    in which nothing has changed since `updated_before`. The goal is None if it was cleared, or the key has only a
    context. A damaged conversation is logged and passed to `on_damaged`, and the listing goes on: if its goal cannot
    be read it is listed with None, unless a `status` was asked for.
    """
    if status is not None and status not in [*Status]:
        raise InputError(f"A status is one of {', '.join(Status)}, not {status!r}.")
    selection = Selection(
        label=None if status is None else Status(status).value,
        prefix=_key_part(prefix, "prefix"),
        after="" if after is None else _key_part(after, "after"),
        updated_before=None if updated_before is None else _epoch_seconds(updated_before),
    )
    limit = None if limit is None else min(count_of(limit, "limit"), 2**62)
    page_size = min(limit or _PAGE_DOCUMENTS, _PAGE_DOCUMENTS)
    return islice(_listed(store_of(store), selection, page_size, on_damaged), limit)


def delete_conversation(store: Store, key: str) -> bool:
    """Remove a conversation for good: its goal, records, journal and context. Returns whether there was one.

    Its open turn, in any process, goes stale.
    """
    deleted = store_of(store).delete(key := key_of(key))
    store.folders.remove(key)  # even with no conversation, since an earlier delete may have been killed here
    if deleted:
        log.info("%r: deleted", key)
    return deleted


def prune_conversations(
    store: Store,
    updated_before: float,
    *,
    status: Status | str | None = None,
    prefix: str = "",
    dry_run: bool = False,
    on_damaged: OnDamaged | None = None,
) -> Iterator[tuple[str, Goal | None]]:
    """Delete what `list_conversations` gives for these options, and yield each conversation once it is gone.

    One that changes before its delete is kept. So is a damaged one, since no one can see what would be lost.
    """
    damaged: set[str] = set()

    def keep(key: str, error: StoreError) -> None:
        damaged.add(key)
        if on_damaged:
            on_damaged(key, error)

    old = list_conversations(store, status=status, prefix=prefix, updated_before=updated_before, on_damaged=keep)
    for key, goal in old:
        if key in damaged:
            continue
        if dry_run:
            yield key, goal
        elif store.delete(key, _epoch_seconds(updated_before)):
            store.folders.remove(key)
            log.info("%r: pruned", key)
            yield key, goal


def _listed(
    store: Store, selection: Selection, page_size: int, on_damaged: OnDamaged | None
) -> Iterator[tuple[str, Goal | None]]:
    documents: list[Document[Any]] = [GOAL] if selection.label else [GOAL, CONTEXT]
    scans = [_scan(store, document, selection, page_size) for document in documents]
    for key, found in groupby(heapq.merge(*scans, key=itemgetter(0)), itemgetter(0)):
        values = [value for _, value in found]
        goal = goal_in(values[0].state) if isinstance(values[0], StoredGoal) else None
        if error := next((value for value in values if isinstance(value, StoreError)), None):
            log.warning("%r: the conversation is damaged", key)
            if on_damaged:
                on_damaged(key, error)
        if goal or not selection.label:
            yield key, goal


def _scan(
    store: Store, document: Document[T], selection: Selection, page_size: int
) -> Iterator[tuple[str, T | StoreError]]:
    while True:
        page = store.scan(document, selection, page_size)
        yield from page
        if len(page) < page_size:
            return
        selection = evolve(selection, after=page[-1][0])


def _key_part(value: object, name: str) -> str:
    if "\0" in (text := text_of(value, name)):
        raise InputError(f"{name} holds a NUL, which no key does.")
    return text


def _epoch_seconds(value: object) -> float:
    if isinstance(value, datetime):
        return value.timestamp()
    if not isinstance(value, Real) or isinstance(value, bool) or value != value:
        raise InputError(f"updated_before must be a datetime, or seconds as from time.time(), not {value!r}.")
    return 0.0 if value < 0 else float(value) if value < _LATEST_TIME else float(_LATEST_TIME)
