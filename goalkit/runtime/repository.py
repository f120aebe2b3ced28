"""Loading one conversation's state, and the only way to change it: step, then commit."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from goalkit.core import RULES_VERSION, step
from goalkit.core.events import Event, Finish, Report, Spend, author_of, late_spend_of, usage_in
from goalkit.core.goal import Status, goal_in, open_turn_of, status_of
from goalkit.core.limits import Limits
from goalkit.core.notice import Notice
from goalkit.core.reducer import STALE
from goalkit.core.refusal import Refusal
from goalkit.core.state import State
from goalkit.core.transition import Cause, Transition
from goalkit.drivers.requests import Operation, Sleep
from goalkit.errors import ConflictError, GoalkitError, StaleTurnError, StoreError, TransitionError
from goalkit.stores import calls
from goalkit.stores.base import Append, Head, Store
from goalkit.stores.format.goal import GOAL, JOURNAL, PAST_GOALS, RECORDS, StepInput, StoredEntry, StoredGoal
from goalkit.stores.format.parts import Log
from goalkit.stores.reading import read_each

T = TypeVar("T")
U = TypeVar("U")

log = logging.getLogger("goalkit")
log.addHandler(logging.NullHandler())

_WATCH_SECONDS = 3_600
_EMPTY = StoredGoal()
_ERRORS: dict[str, type[GoalkitError]] = {
    "stale_turn": StaleTurnError,
    "turn_open": ConflictError,
    "version_mismatch": ConflictError,
    "review_closed": ConflictError,
}


def error_for(refusal: Refusal) -> GoalkitError:
    """A refusal as a host gets it."""
    return _ERRORS.get(refusal.code, TransitionError)(refusal.message, code=refusal.code)


class GoalRepository:
    """Loads and commits one conversation, and caches its latest state, so that a write is one call to the store.

    The cache is only a guess. A commit checks it, and any other answer comes from a fresh read.
    """

    def __init__(self, store: Store, key: str, limits: Limits) -> None:
        self.store, self.key, self.limits = store, key, limits
        self._head: Head[StoredGoal] | None = None

    def read(self) -> Operation[StoredGoal]:
        head = self._head = yield from calls.load(self.store, self.key, GOAL, self._head)
        return head.value if head else _EMPTY

    @property
    def last_state(self) -> State:
        """The state as it was last read or committed."""
        return (self._head.value if self._head else _EMPTY).state

    def state(self) -> Operation[State]:
        return (yield from self.read()).state

    def read_each(self, items: Log[T], numbers: Sequence[int], keep: Callable[[T], U]) -> Operation[list[U]]:
        return read_each(self.store, self.key, items, numbers, keep)

    def apply(self, event: Event | Callable[[StoredGoal], Operation[Event]]) -> Operation[Transition | Refusal]:
        """Step and commit. The loser of a race reads again and steps again; no effect has run by then.

        An event that depends on the state is given as the operation that makes it, and is made anew for each try.
        """
        head, is_fresh, race = self._head, False, None
        while True:
            before = head.value if head else _EMPTY
            made = (yield from event(before)) if callable(event) else event
            result = step(before.state, made, self.limits)
            if isinstance(result, Transition) and result.notes:
                after = StoredGoal(result.state, before.entries + len(result.notes), RULES_VERSION)
                appends = appends_of(before, made, self.limits, result)
                if committed := (yield from calls.commit(self.store, self.key, GOAL, head, after, appends, race)):
                    self._head = committed
                    self._announce(before, made, result)
                    return result
                race = yield from calls.after_lost_race(self.store, self.key, GOAL, race)
            elif is_fresh:
                return result
            head = self._head = yield from calls.load(self.store, self.key, GOAL, head)
            is_fresh = True

    def require(self, event: Event | Callable[[StoredGoal], Operation[Event]]) -> Operation[Transition]:
        """`apply` for a host, to whom a refusal is an exception."""
        result = yield from self.apply(event)
        if isinstance(result, Refusal):
            raise error_for(result)
        return result

    def apply_billed(self, event: Spend | Finish | Report) -> Operation[Transition | Refusal]:
        """`apply` for an event with tokens, which count even if a command has overtaken it."""
        result = yield from self.apply(event)
        if result is STALE and (late := late_spend_of(event)):
            yield from self.apply(late)
        return result

    def wait_for_change(self, seconds: float) -> Operation[None]:
        """Wait until someone commits after this repository's last read or write, or for `seconds` at most."""
        return calls.wait_for_change(self.store, self.key, GOAL, self._head, seconds)

    def wait_while(self, holds: Callable[[State], object]) -> Operation[None]:
        while True:
            try:
                if not holds((yield from self.state())):
                    return
                yield from self.wait_for_change(_WATCH_SECONDS)
            except StoreError:  # a store that cannot be read just now has not said that anything changed
                yield Sleep(1)

    def subscribe(self, listener: Callable[[Notice], object]) -> Callable[[], None]:
        return self.store.listeners.add(self.key, listener)

    def _announce(self, before: StoredGoal, event: Event, result: Transition) -> None:
        if log.isEnabledFor(logging.INFO):
            for note in result.notes:
                # Causes alone: a detail can hold anyone's text, and logs travel further than stores do.
                is_routine = note.cause in (Cause.EVIDENCE, Cause.SPEND, Cause.HEARTBEAT)
                log.log(logging.DEBUG if is_routine else logging.INFO, "%r: %s", self.key, note.cause)
        for listener in self.store.listeners.of(self.key):
            for notice in _notices(self.key, before, event, result):
                try:
                    listener(notice)
                except Exception:  # the change is committed, and must not look as if it had failed
                    log.exception("%r: a listener raised", self.key)


def appends_of(before: StoredGoal, event: Event, limits: Limits, result: Transition) -> list[Append]:
    # The audit cannot be sure to reach a state that older rules made, so it is given that state to go on from.
    state_before = before.state if before.rules != RULES_VERSION else None
    given, goal, notes = StepInput(event, limits, RULES_VERSION, state_before), result.state.goal, result.notes
    last_record, status = result.state.last_record, status_of(goal) if goal else None
    if len(notes) == 1:
        entries = [StoredEntry(event.at, notes[0], given, last_record, status)]
    else:
        was_active = before.state.goal is not None and status_of(before.state.goal) is Status.ACTIVE
        statuses = [Status.ACTIVE if was_active else status] * (len(notes) - 1) + [status]
        entries = [
            StoredEntry(event.at, note, None if place else given, last_record, statuses[place])
            for place, note in enumerate(notes)
        ]
    appends: list[Append] = [(JOURNAL, before.entries + 1, entries)]
    if result.records:
        appends.append((RECORDS, before.state.last_record + 1, result.records))
    if result.past_goal:
        appends.append((PAST_GOALS, result.state.past_goals, [result.past_goal]))
    return appends


def _notices(key: str, before: StoredGoal, event: Event, result: Transition) -> list[Notice]:
    goal = goal_in(result.state)
    old_turn = before.state.goal and open_turn_of(before.state.goal)
    new_turn = goal and goal.open_turn
    notices = []
    for place, note in enumerate(result.notes):
        turn = new_turn if note.cause is Cause.TURN_STARTED else old_turn or new_turn
        usage, by = (None, None) if place else (usage_in(event), author_of(event))
        seq, turn_id = before.entries + place + 1, turn.id if turn else None
        notices.append(
            Notice(key, note.cause, note.detail, goal, seq=seq, at=event.at, turn_id=turn_id, usage=usage, by=by)
        )
    return notices
