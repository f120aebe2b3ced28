"""Listing, deleting and pruning conversations, and summing what they cost."""

import heapq
import logging
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import groupby, islice
from numbers import Real
from operator import itemgetter
from typing import Any, TypeAlias, TypeVar

from attrs import evolve

from goalkit.context.stored import CONTEXT
from goalkit.core.goal import Goal, Status, goal_in
from goalkit.core.usage import Usage
from goalkit.errors import InputError, StoreError
from goalkit.intake.values import count_of
from goalkit.stores.base import KeyFilter, Store
from goalkit.stores.format.goal import GOAL, StoredGoal
from goalkit.stores.format.parts import Document
from goalkit.stores.reading import key_of, key_part, store_of

log = logging.getLogger("goalkit")

T = TypeVar("T")

OnDamaged: TypeAlias = Callable[[str, StoreError], object]

NO_GOAL = "none"

_PAGE_DOCUMENTS = 100
_LATEST_TIME = 1e12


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
    keys = _key_filter(status, prefix, after, updated_before)
    limit = None if limit is None else min(count_of(limit, "limit"), 2**62)
    listed = _listed(store_of(store), keys, min(limit or _PAGE_DOCUMENTS, _PAGE_DOCUMENTS), on_damaged)
    return islice(((key, goal_in(stored.state) if stored else None) for key, stored, _ in listed), limit)


def sum_usage(
    store: Store, *, prefix: str = "", since: float | datetime | None = None, until: float | datetime | None = None
) -> Usage:
    """What the goals under `prefix` spent from `since` on, and before `until`, on agents, verifiers and checkpointers.

    It comes from an index, so no conversation is loaded. A pruned conversation still counts, and so does a deleted
    one, under the part of its key up to the last slash.
    """
    start = 0.0 if since is None else _epoch_seconds(since, "since")
    end = _LATEST_TIME if until is None else _epoch_seconds(until, "until")
    return store_of(store).sum_usage(key_part(prefix, "prefix"), start, end)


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
    may_delete: Callable[[str], bool] = lambda key: True,
) -> Iterator[tuple[str, Goal | None]]:
    """Delete the old conversations whose goals are complete or cleared, and yield each one once it is gone.

    With a `status` it deletes those that have that status instead. `NO_GOAL` stands for all that have no goal.
    One that changes before its delete is kept. So is a damaged one, since no one can see what would be lost.
    """
    keys = _key_filter(None if status == NO_GOAL else status, prefix, None, updated_before)
    for key, stored, is_damaged in _listed(store_of(store), keys, _PAGE_DOCUMENTS, on_damaged):
        goal = goal_in(stored.state) if stored else None
        if goal:
            is_wanted = goal.status == (status or Status.COMPLETE)
        else:
            is_wanted = status == NO_GOAL or (stored is not None and stored.state.past_goals > 0)
        if is_damaged or not is_wanted or not may_delete(key):
            continue
        if dry_run:
            yield key, goal
        elif store.delete(key, keys.updated_before):
            store.folders.remove(key)
            log.info("%r: pruned", key)
            yield key, goal


def _key_filter(status: Status | str | None, prefix: str, after: str | None, updated_before: object) -> KeyFilter:
    if status is not None and status not in [*Status]:
        raise InputError(f"A status is one of {', '.join(Status)}, not {status!r}.")
    return KeyFilter(
        label=None if status is None else Status(status).value,
        prefix=key_part(prefix, "prefix"),
        after="" if after is None else key_part(after, "after"),
        updated_before=None if updated_before is None else _epoch_seconds(updated_before, "updated_before"),
    )


def _listed(
    store: Store, keys: KeyFilter, page_size: int, on_damaged: OnDamaged | None
) -> Iterator[tuple[str, StoredGoal | None, bool]]:
    """Each key, with what is stored of its goal, and whether any of it is damaged."""
    documents: list[Document[Any]] = [GOAL] if keys.label else [GOAL, CONTEXT]
    scans = [_scan(store, document, keys, page_size) for document in documents]
    for key, found in groupby(heapq.merge(*scans, key=itemgetter(0)), itemgetter(0)):
        values = [value for _, value in found]
        stored = values[0] if isinstance(values[0], StoredGoal) else None
        if error := next((value for value in values if isinstance(value, StoreError)), None):
            log.warning("%r: the conversation is damaged", key)
            if on_damaged:
                on_damaged(key, error)
        if stored or not keys.label:
            yield key, stored, error is not None


def _scan(store: Store, document: Document[T], keys: KeyFilter, page_size: int) -> Iterator[tuple[str, T | StoreError]]:
    while True:
        page = store.scan(document, keys, page_size)
        yield from page
        if len(page) < page_size:
            return
        keys = evolve(keys, after=page[-1][0])


def _epoch_seconds(value: object, name: str) -> float:
    if isinstance(value, datetime):
        return value.timestamp()
    if not isinstance(value, Real) or isinstance(value, bool) or value != value:
        raise InputError(f"{name} must be a datetime, or seconds as from time.time(), not {value!r}.")
    return 0.0 if value < 0 else float(value) if value < _LATEST_TIME else _LATEST_TIME
