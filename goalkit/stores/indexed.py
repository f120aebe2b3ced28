"""What a store indexes, besides a goal's status: when it needs a worker, what each entry cost, and text to search."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import msgspec
from attrs import evolve

from goalkit.core.events import usage_in
from goalkit.core.goal import Status, due_at, rest_of, status_of
from goalkit.core.search import fold
from goalkit.core.usage import Usage, tokens_without_price
from goalkit.stores.format.goal import StoredEntry, StoredGoal
from goalkit.stores.format.parts import Log

T = TypeVar("T")

AMOUNTS = ("input_tokens", "cached_tokens", "output_tokens", "other_tokens", "unpriced_tokens", "usd")

_MAX_AMOUNT = 2**53  # so that no database overflows while it sums them
_MAX_USD = 1e15
_ACTIVE = Status.ACTIVE


def due_time(value: object, newest_items: Iterable[object]) -> float | None:
    """When a worker can next do something for this document. It is None unless the document is an active goal.

    The length of a lease is among the limits of the newest journal entry, if that is given.
    """
    if not isinstance(value, StoredGoal) or value.state.goal is None:
        return None
    for item in newest_items:
        if isinstance(item, StoredEntry) and item.input:
            return due_at(value.state.goal, item.input.limits)
    return due_at(value.state.goal)


def wake_time(value: object) -> float | None:
    """The `due_time` of a goal that waits, and 0 for any other active goal.

    Databases index this one. It seldom changes, while most commits move the `due_time`.
    """
    if not isinstance(value, StoredGoal) or not (goal := value.state.goal) or status_of(goal) is not _ACTIVE:
        return None
    return rest.until if (rest := rest_of(goal)) else 0.0


def charge_in(item: object) -> list[float | None] | None:
    """For a journal entry that charged its goal: the entry's time, and then the `AMOUNTS`."""
    if not (isinstance(item, StoredEntry) and item.input and (usage := usage_in(item.input.event))):
        return None
    counts = usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.other_tokens
    return [item.at, *(min(count, _MAX_AMOUNT) for count in (*counts, tokens_without_price(usage))), usage.usd]


def encoded_charge(item: object) -> str | None:
    """The charge as a JSON array, which both databases can take apart."""
    return msgspec.json.encode(charge).decode() if (charge := charge_in(item)) else None


def key_of_kept_charges(key: str, *, is_pruned: bool) -> str:
    """Charges outlast their conversation. A key may name a person, so a delete keeps only the tenant's part of it."""
    return key if is_pruned else key[: key.rfind("/") + 1]


def folded_text(log: Log[T], item: T) -> bytes:
    """The form in which an item is searched."""
    return fold(log.text(item)).encode() if log.text else b""


def usage_from(sums: Sequence[float | None]) -> Usage:
    """`sums` are those of the `AMOUNTS`, each None if no entry had it."""
    *counts, usd = sums
    given, cached, output, other, unpriced = (int(total or 0) for total in counts)
    tokens = Usage(given, min(cached, given), output, other_tokens=other)
    return tokens if usd is None else evolve(tokens, usd=round(min(usd, _MAX_USD), 9), unpriced_tokens=unpriced)
