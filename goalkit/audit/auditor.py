"""The operation behind `goalkit audit`: read a journal with its records, in order, and check each transition."""

from typing import Any

from attrs import frozen

from goalkit.audit import entries as checks
from goalkit.audit.cursor import DAMAGE_CODES, Cursor
from goalkit.audit.discrepancy import Discrepancy
from goalkit.audit.followers import JournalWalker, Outliner, Replayer
from goalkit.audit.outline import ACCEPTS, Outline
from goalkit.core import RULES_VERSION
from goalkit.core.events import Begin, Decide, Finish, Judged, Propose, Redacted
from goalkit.core.goal import Goal, Status, goal_in
from goalkit.core.limits import Limits
from goalkit.core.proposal import citation_of
from goalkit.core.shown import Shown
from goalkit.core.state import State
from goalkit.core.verification import Verdict
from goalkit.drivers.requests import Operation
from goalkit.errors import StoreError
from goalkit.runtime.history import request_shown
from goalkit.runtime.repository import GoalRepository
from goalkit.stores import calls
from goalkit.stores.base import Store
from goalkit.stores.format.goal import GOAL, JOURNAL, PAST_GOALS, RECORDS, StepInput, StoredEntry, StoredGoal, drafts_in
from goalkit.stores.reading import key_of, read_each
from goalkit.verifiers.request import VerificationRequest

# No event gives nearly so many. The bound keeps a journal that has lost its events from filling the memory.
_MOST_ENTRIES_PER_EVENT = 16


@frozen
class Fault:
    """The first entry that does not follow. There is no `seq` if the fault is in the stored state."""

    seq: int | None
    code: str
    message: str


@frozen
class Acceptance:
    """The accept that stopped the goal, and the request that it answered. `decision` is there if a person gave it."""

    seq: int
    at: float
    verdict: Verdict
    request: VerificationRequest
    decision: Decide | None = None


@frozen
class Audit:
    """How many entries and records are sound. If all are, `goal` is the goal to which they lead.

    Of those entries, the `replayed` were made under today's rules. The rest were checked against their own data,
    as were all from before `redacted_at`, when the conversation's texts were last rewritten.
    """

    entries: int
    replayed: int
    records: int
    goal: Goal | None
    fault: Fault | None
    acceptance: Acceptance | None
    redacted_at: float | None = None


def audit(store: Store, key: str) -> Operation[Audit]:
    """Check the journal as far as it went when the audit began. It writes nothing."""
    auditor = _Auditor(store, key_of(key))
    goal = fault = acceptance = None
    try:
        goal, acceptance = yield from auditor.run()
    except Discrepancy as found:
        fault = Fault(auditor.seq, found.code, found.message)
    except StoreError as error:
        if error.code not in DAMAGE_CODES:
            raise
        fault = Fault(auditor.seq, "unreadable", str(error))
    return Audit(auditor.entries, auditor.replayed, auditor.records, goal, fault, acceptance, auditor.redacted_at)


class _Auditor:
    """The counts say what has been found sound so far, and `seq` is the entry that is being checked."""

    def __init__(self, store: Store, key: str) -> None:
        self._store, self._key = store, key
        self.entries = self.replayed = self.records = 0
        self.seq: int | None = None
        self.redacted_at: float | None = None
        self._rules = RULES_VERSION
        self._follower: JournalWalker = Replayer(State())
        self._asked_at = Outline()
        self._verdict: tuple[Verdict, Shown] | None = None
        self._accept: tuple[int, StepInput] | None = None

    def run(self) -> Operation[tuple[Goal | None, Acceptance | None]]:
        stored = yield from self._load()
        self._journal = Cursor(self._store, self._key, JOURNAL, stored.entries)
        self._records = Cursor(self._store, self._key, RECORDS, stored.state.last_record)
        self._past_goals = Cursor(self._store, self._key, PAST_GOALS, stored.state.past_goals)
        while self.entries < stored.entries:
            given, entries = yield from self._read_transition()
            try:
                yield from self._follow(given, entries)
            except Discrepancy as found:
                self.seq = self.entries + 1 + found.offset
                if found.offset == len(entries):  # an entry is lacking, perhaps because it cannot be read
                    yield from self._journal.peek()
                raise
        self.seq = None
        yield from self._check_state(stored.state, "the stored state")
        if stored.entries and stored.rules != self._rules:
            raise Discrepancy("state_differs", "The stored state and the last entry name different rules.")
        for cursor in self._journal, self._records, self._past_goals:
            yield from self._check_end(cursor)
        goal = goal_in(stored.state)
        is_accepted = goal and goal.status in (Status.COMPLETE, Status.BLOCKED)
        return goal, (yield from self._acceptance()) if is_accepted else None

    def _load(self) -> Operation[StoredGoal]:
        head = yield from calls.load(self._store, self._key, GOAL, None)
        return head.value if head else StoredGoal()

    def _follow(self, given: StepInput, entries: list[StoredEntry]) -> Operation[None]:
        yield from self._switch_rules(given)
        follower, event, notes = self._follower, given.event, [entry.note for entry in entries]
        before = follower.outline

        brought = yield from self._records.take(len(drafts_in(event)))
        own_count = follower.begin(given, notes, checks.drafts_of(event, brought, self.records + 1))
        records = brought + (yield from self._records.take(own_count))
        follower.finish(given, notes, records)
        checks.check_entries(entries, given, brought)

        if isinstance(event, Propose):
            numbers = [citation.number for citation in event.citations]
            cited = yield from read_each(self._store, self._key, RECORDS, numbers, citation_of)
            checks.check_citations(cited, event.citations)
        elif isinstance(event, Finish | Begin):  # these are the events after which a verifier is asked
            self._asked_at = before
        elif isinstance(event, Judged):
            goal = self._asked_at.goal
            shown = checks.check_shown(event.shown, goal.revision if goal else None, self._asked_at.last_record)
            self._verdict = event.verdict, shown
        elif isinstance(event, Redacted):
            self.redacted_at = event.at
        if notes[0].cause in ACCEPTS:
            self._accept = self.entries + 1, given
        if follower.outline.past_goals > before.past_goals:
            [past_goal] = yield from self._past_goals.take(1)
            if fields := follower.past_goal_differences(past_goal):
                raise Discrepancy("state_differs", f"The goal that ends here was kept with another {fields}.")

        self.entries += len(entries)
        self.replayed += len(entries) * isinstance(follower, Replayer)
        self.records += len(records)

    def _read_transition(self) -> Operation[tuple[StepInput, list[StoredEntry]]]:
        """The next entry, which holds an event, and those after it that hold none."""
        self.seq = self.entries + 1
        entries = yield from self._journal.take(1)
        if (given := entries[0].input) is None:
            raise Discrepancy("no_event", "A transition begins here, but the entry holds no event.")
        while self._journal.taken < self._journal.last and len(entries) < _MOST_ENTRIES_PER_EVENT:
            following = yield from self._journal.peek_if_sound()
            if following is None or following.input:
                break
            entries += yield from self._journal.take(1)
        return given, entries

    def _switch_rules(self, given: StepInput) -> Operation[None]:
        """The first commit under other rules, or after an erasure, kept its first state, for a replay to start from."""
        if given.state_before is not None:
            yield from self._check_state(given.state_before, "the state from which this entry started")
        if given.rules != RULES_VERSION or given.is_redacted:
            self._follower = Outliner(self._follower.outline)
        elif isinstance(self._follower, Outliner):
            if given.state_before is None:
                raise Discrepancy(
                    "entry_differs", "The rules change here, but it lacks the state that it started from."
                )
            self._follower = Replayer(given.state_before)
        self._rules = given.rules

    def _check_state(self, state: State, name: str) -> Operation[None]:
        if fields := self._follower.state_differences(state):
            raise Discrepancy("state_differs", f"The journal does not lead to {name}. They differ in {fields}.")
        listed = state.goal.catalog.listed if state.goal else ()
        unchecked, newest = iter(listed), range(1, self.records + 1)[-len(listed) :] if listed else ()
        yield from read_each(
            self._store, self._key, RECORDS, newest, lambda it: checks.check_listed(next(unchecked), it)
        )

    def _check_end(self, cursor: Cursor[Any]) -> Operation[None]:
        """An item past the end is a live goal's newest, or shows that the stored state was lost or put back."""
        if (yield from cursor.has_more()) and (yield from self._load()).entries == self.entries:
            message = (
                f"There is more in the {cursor.log.name} after number {cursor.last}, where the stored state stops."
            )
            raise Discrepancy("state_differs", message)

    def _acceptance(self) -> Operation[Acceptance]:
        if self._accept is None or self._verdict is None:
            raise Discrepancy("state_differs", "The goal has ended, but no verdict in the journal led to that.")
        (self.seq, given), (verdict, shown) = self._accept, self._verdict
        request = yield from request_shown(GoalRepository(self._store, self._key, Limits()), shown)
        if isinstance(decision := given.event, Decide):
            return Acceptance(self.seq, decision.at, Verdict(True, decision.reason), request, decision)
        return Acceptance(self.seq, given.event.at, verdict, request)
