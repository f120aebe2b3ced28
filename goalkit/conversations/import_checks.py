"""What can be wrong with an imported value that has the right shape, and would fail only when it was used."""

from collections.abc import Iterator

from goalkit.context.rules.blocks import Change
from goalkit.context.rules.consistency import ChangeChecker
from goalkit.context.stored import ContextHeader, StoredMessage
from goalkit.core.events import Judged, Observe
from goalkit.core.evidence import Record, number_of
from goalkit.core.state import Checkpointing, GoalState, State
from goalkit.providers.formats import FORMATS
from goalkit.providers.stored import message_problem
from goalkit.stores.format.codecs import shortened
from goalkit.stores.format.goal import StoredEntry, StoredGoal


class ReferenceChecker:
    """Checks each value of an export, in order, against the documents that came before it."""

    def __init__(self) -> None:
        self._last_record = 0
        self._calls_needed: dict[int, int] = {}
        self._message_format = ""
        self._changes = ChangeChecker(0)

    def problem_in(self, value: object, number: int | None) -> str | None:
        match value:
            case Record(ref=ref) if number_of(ref) != number:
                return f"the value is not that of number {number}"
            case StoredMessage() if value.number != number:
                return f"the value is not that of number {number}"
            case StoredMessage():
                problem = message_problem(value.json, self._message_format)
                return problem and f"value.json is not a message: {problem}"
            case StoredGoal():
                return self._problem_in_goal(value)
            case StoredEntry():
                return self._problem_in_entry(value, number or 0)
            case ContextHeader():
                self._message_format, self._changes = value.format, ChangeChecker(value.message_count)
                return None if value.format in FORMATS else f"there is no format {shortened(value.format)}"
            case Change():
                return self._changes.problem_with(value)
        return None

    def _problem_in_goal(self, stored: StoredGoal) -> str | None:
        state = stored.state
        self._last_record = state.last_record
        for call in (call for call in state.open_calls if not call.is_answered):
            self._calls_needed[call.entry] = max(call.place + 1, self._calls_needed.get(call.entry, 0))
        if max(self._calls_needed, default=0) > stored.entries:
            return "an open call is in an entry that the journal lacks"
        if max(_records_named(state)) > state.last_record:
            return "the state names a record that the conversation lacks"
        return _problem_in_catalog(state.goal) if state.goal else None

    def _problem_in_entry(self, entry: StoredEntry, number: int) -> str | None:
        event = entry.input and entry.input.event
        if self._calls_needed.get(number, 0) > (len(event.calls) if isinstance(event, Observe) else 0):
            return "the state has an open call that this entry lacks"
        if isinstance(event, Judged) and event.shown and max(event.shown.numbers, default=0) > self._last_record:
            return "the verifier was shown a record that the conversation lacks"
        return None


def _records_named(state: State) -> Iterator[int]:
    yield state.standing_record
    if goal := state.goal:
        yield from (goal.revision.first_record - 1, goal.catalog.floor, *goal.user_records, *goal.prompt_notes.unread)
        yield from (number_of(entry.ref) for entry in goal.catalog.entries)
        yield from (number_of(ref) for claim in goal.catalog.claims for ref in claim.source_refs)
        if isinstance(goal.phase, Checkpointing):
            yield goal.phase.listing.last


def _problem_in_catalog(goal: GoalState) -> str | None:
    claims, entries = goal.catalog.claims, goal.catalog.entries
    if [claim.ref for claim in claims] != [entry.ref for entry in entries[: len(claims)]]:
        return "the catalog does not begin with its claims"
    if not all(number_of(ref) for claim in claims for ref in claim.source_refs):
        return "a claim's source is not a record"
    return None
