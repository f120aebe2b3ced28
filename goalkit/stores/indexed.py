"""What a store indexes, besides a goal's status: when it needs a worker, what each entry cost, and text to search."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec

from goalkit.core.events import usage_in
from goalkit.core.goal import open_turn_of
from goalkit.core.search import fold
from goalkit.core.state import GoalState, Stopped
from goalkit.core.usage import Usage
from goalkit.core.waiting import BackingOff, Waiting
from goalkit.stores.format.goal import StoredEntry, StoredGoal
from goalkit.stores.format.parts import Log

T = TypeVar("T")

AMOUNTS = ("input_tokens", "cached_tokens", "output_tokens", "other_tokens", "usd")

_MAX_AMOUNT = 2**53  # so that no database overflows while it sums them


def due_at(goal: GoalState) -> float | None:
    if turn := open_turn_of(goal):
        return turn.last_activity + 25
    phase = goal.phase
    return None if isinstance(phase, Stopped) else phase.until if isinstance(phase, Waiting | BackingOff) else 0.0


def due_time(value: object) -> float | None:
    """When a worker can next do something for this document. It is None unless the document is an active goal."""
    return due_at(value.state.goal) if isinstance(value, StoredGoal) and value.state.goal else None


def wake_time(value: object) -> float | None:
    """The `due_time` of a goal that waits, and 0 for any other active goal.

    Databases index this one. It seldom changes, while most commits move the `due_time`.
    """
    if not isinstance(value, StoredGoal) or not (goal := value.state.goal) or isinstance(goal.phase, Stopped):
        return None
    return goal.phase.until if isinstance(goal.phase, Waiting) else 0.0


def charge_in(item: object) -> list[float | None] | None:
    """For a journal entry that charged its goal: the entry's time, and then the `AMOUNTS`."""
    if not (isinstance(item, StoredEntry) and item.input and (usage := usage_in(item.input.event))):
        return None
    amounts = (getattr(usage, name, None) for name in AMOUNTS)
    return [item.at, *(amount and min(amount, _MAX_AMOUNT) for amount in amounts)]


def encoded_charge(item: object) -> str | None:
    """The charge as a JSON array, which both databases can take apart."""
    return msgspec.json.encode(charge).decode() if (charge := charge_in(item)) else None


def folded_text(log: Log[T], item: T) -> bytes:
    """The form in which an item is searched."""
    return fold(log.text(item)).encode() if log.text else b""


def usage_from(sums: Sequence[float | None]) -> Usage:
    """`sums` are those of the `AMOUNTS`, each None if no entry had it."""
    given, cached, output, other = (int(total or 0) for total in sums[:4])
    return Usage(given, cached, output, other_tokens=other)
