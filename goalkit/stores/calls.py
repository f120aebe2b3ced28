"""A store's methods as typed operations, so that the code that uses them runs under either driver."""

import time
from collections.abc import Sequence
from typing import TypeVar

from attrs import frozen

from goalkit.drivers.requests import Operation, Sleep
from goalkit.stores.base import MAX_RESERVATION_SECONDS, Append, Head, Store, random_stamp
from goalkit.stores.format.parts import Document, Log

T = TypeVar("T")

_LOSSES_BEFORE_RESERVING = 3
_LEAST_RESERVATION_SECONDS = 0.02
_RESERVATION_POLL_SECONDS = 0.005


@frozen
class Race:
    """One change that has lost its commit `losses` times in a row. Its latest attempt began at `retried_at`."""

    ticket: int
    losses: int
    retried_at: float


def reservation_seconds(race: Race, now: float) -> float:
    """How long to reserve after one more loss: several times as long as that attempt took, or 0 for not yet."""
    losses = race.losses + 1
    if losses < _LOSSES_BEFORE_RESERVING:
        return 0
    return min(_LEAST_RESERVATION_SECONDS + losses * (now - race.retried_at), MAX_RESERVATION_SECONDS)


def load(store: Store, key: str, document: Document[T], known: Head[T] | None) -> Operation[Head[T] | None]:
    head: Head[T] | None = yield store.load, (key, document, known)
    return head


def commit(
    store: Store,
    key: str,
    document: Document[T],
    base: Head[T] | None,
    value: T,
    appends: Sequence[Append],
    race: Race | None = None,
) -> Operation[Head[T] | None]:
    head: Head[T] | None = yield store.commit, (key, document, base, value, appends, race.ticket if race else 0)
    return head


def after_lost_race(store: Store, key: str, document: Document[T], race: Race | None) -> Operation[Race]:
    """Call this between a lost commit and the next load, and give the answer to the next commit.

    After a few losses in a row it reserves that commit, so that a quick writer cannot starve a slow one.
    """
    if race is None:
        return Race(random_stamp(), 1, time.monotonic())
    if seconds := reservation_seconds(race, time.monotonic()):
        while not (yield store.reserve, (key, document, race.ticket, seconds)):
            yield Sleep(_RESERVATION_POLL_SECONDS)
    return Race(race.ticket, race.losses + 1, time.monotonic())


def read(store: Store, key: str, log: Log[T], numbers: Sequence[int]) -> Operation[Sequence[T]]:
    items: Sequence[T] = yield store.read, (key, log, numbers)
    return items


def find(store: Store, key: str, log: Log[T], numbers: range, needle: str, limit: int) -> Operation[Sequence[int]]:
    found: Sequence[int] = yield store.find, (key, log, numbers, needle, limit)
    return found


def wait_for_change(
    store: Store, key: str, document: Document[T], known: Head[T] | None, seconds: float, *, is_following: bool = False
) -> Operation[None]:
    yield store.wait_for_change, (key, document, known, seconds, is_following)
