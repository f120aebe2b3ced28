"""Turns a conversation of format 1 into one of today's format, from its data alone: no event is applied again.

Only the goal and the journal differ. The records and the context are still valid as they are.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from attrs import evolve

from goalkit.core import events
from goalkit.core.evidence import Record
from goalkit.core.limits import Limits
from goalkit.core.shown import Shown
from goalkit.core.state import GoalState, State
from goalkit.core.transition import Cause
from goalkit.core.usage import Usage, usage_or_zero
from goalkit.errors import StoreError
from goalkit.stores.format.goal import GOAL, JOURNAL, PAST_GOALS, RECORDS, StepInput, StoredEntry, StoredGoal, drafts_in
from goalkit.stores.format.parts import Part, document_of, log_of
from goalkit.stores.format.v1.goals import JournalGoal
from goalkit.stores.format.v1.journal import STORED_ENTRY
from goalkit.stores.format.v1.open_calls import RecentCalls
from goalkit.stores.format.v1.request import shown_for
from goalkit.stores.format.v1.state import STORED_GOAL

OLD_GOAL = document_of(GOAL.name, STORED_GOAL)
OLD_JOURNAL = log_of(JOURNAL.name, STORED_ENTRY)

_ENDS_THE_TURN = events.Finish | events.Fail | events.Pause | events.Edit | events.Replace | events.Clear


def upgrade_goal(
    key: str, goal: bytes, journal: Iterable[tuple[int, bytes]], read_record: Callable[[int], bytes | None]
) -> Iterator[tuple[Part[Any], int, bytes]]:
    """Each body to store, with its part and its number. The goal comes last, as number 0.

    `journal` gives each entry with its number, in order. A body that cannot be read is passed on as it is, so
    damage neither stops a migration nor is hidden by one.
    """
    upgrade = GoalUpgrade(key, read_record)
    for number, body in journal:
        try:
            old = OLD_JOURNAL.decode(body)
        except StoreError:
            yield JOURNAL, number, body
            continue
        entry, past_goal = upgrade.entry(number, old)
        yield JOURNAL, number, JOURNAL.encode(entry)
        if past_goal:
            yield PAST_GOALS, past_goal.past_goals + 1, PAST_GOALS.encode(past_goal)
    with suppress(StoreError):
        goal = GOAL.encode(upgrade.goal(OLD_GOAL.decode(goal)))
    yield GOAL, 0, goal


class GoalUpgrade:
    """Give it each `entry` of the journal in order, and then the `goal`. `key` is the one that the verifier saw."""

    def __init__(self, key: str, read_record: Callable[[int], bytes | None]) -> None:
        self._key, self._read_body = key, read_record
        self._entries = self._last_record = self._last_claim = self._past_goals = 0
        self._updated_at = 0.0
        self._goal: JournalGoal | None = None
        self._calls = RecentCalls()
        self._is_in_turn = self._has_gap = self._was_miscounted = False

    def entry(self, number: int, old: StoredEntry) -> tuple[StoredEntry, State | None]:
        """The upgraded entry, and the last state of the goal that it replaced or cleared, if it did."""
        self._has_gap |= number != self._entries + 1
        new, past_goal = old, None
        if old.input:
            given = evolve(old.input, event=self._upgraded(old.input.event, old.input.limits))
            new, past_goal = evolve(old, input=given), self._change_goal(given.event)
            self._add_event(number, given, old.note.cause)
        if self._goal:
            self._goal.add_note(old.note, old.at)
        self._is_in_turn |= old.note.cause is Cause.TURN_STARTED
        self._entries, self._updated_at = number, old.at
        return new, past_goal

    def goal(self, old: StoredGoal) -> StoredGoal:
        """The stored state, which stays the truth, with what format 1 did not keep."""
        state = evolve(old.state, past_goals=self._past_goals, updated_at=self._updated_at)
        if state.goal and self._goal and self._goal.revision.goal_id == state.goal.revision.goal_id:
            state = evolve(state, goal=self._with_history(state.goal, self._goal))
        with suppress(StoreError):
            state = evolve(state, open_calls=self._calls.still_open(self._last_record, self._read))
        return evolve(old, state=state)

    def _upgraded(self, event: events.Event, limits: Limits) -> events.Event:
        if isinstance(event, events.Judged):
            return evolve(event, shown=self._shown(limits))
        if isinstance(event, events.VerifierFailed):
            tokens = usage_or_zero(event.tokens).total_tokens
            self._was_miscounted |= tokens != event.tokens
            return evolve(event, tokens=tokens)
        return event

    def _shown(self, limits: Limits) -> Shown | None:
        """None if damage has made the request impossible to rebuild."""
        if self._goal and self._goal.question and not self._has_gap:
            with suppress(StoreError, ValueError):  # damaged limits can leave less than no room
                return shown_for(self._key, self._goal.question, limits, self._read)
        return None

    def _change_goal(self, event: events.Event) -> State | None:
        if not isinstance(event, events.Create | events.Replace | events.Clear):
            return None
        old, is_clear = self._goal, isinstance(event, events.Clear)
        self._goal = None if isinstance(event, events.Clear) else JournalGoal(event, self._last_record)
        self._was_miscounted = False
        if old is None:
            return None
        self._past_goals += 1
        return State(
            old.ended(event.at, "The goal was cleared." if is_clear else "The goal was replaced.", self._last_record),
            last_record=self._last_record,
            last_claim=self._last_claim,
            past_goals=self._past_goals - 1,
            updated_at=self._updated_at,
        )

    def _add_event(self, number: int, given: StepInput, cause: Cause) -> None:
        event = given.event
        if self._goal:
            self._goal.add_event(event, given.limits, self._last_record)
        if isinstance(event, events.Observe):
            self._calls.add(event, number, self._last_record)
        elif isinstance(event, events.Finish):
            self._calls.finish_turn(event.turn_id)
        elif isinstance(event, events.Checkpointed) and cause is Cause.CHECKPOINT and self._goal:
            self._goal.add_checkpoint(event.claims, self._last_claim, given.limits)
            self._last_claim += len(event.claims)
        # A turn that a pause or a takeover cut short got one more record, which says so.
        is_cut_short = self._is_in_turn and cause in (Cause.PAUSE, Cause.TAKEOVER)
        self._last_record += len(drafts_in(event)) + is_cut_short
        self._is_in_turn &= not (is_cut_short or isinstance(event, _ENDS_THE_TURN))

    def _with_history(self, goal: GoalState, told: JournalGoal) -> GoalState:
        """The stored total is shared out among the payers, unless a count that was no count has spoilt it."""
        usage = told.meter.usage
        if not self._was_miscounted:
            agent_tokens = goal.meter.tokens - usage.verifier.total_tokens - usage.checkpointer.total_tokens
            usage = evolve(usage, agent=Usage(other_tokens=agent_tokens)) if agent_tokens >= 0 else goal.meter.usage
        return evolve(goal, meter=evolve(goal.meter, usage=usage), created_at=told.created_at)

    def _read(self, number: int) -> Record:
        return RECORDS.decode(self._read_body(number) or b"")
