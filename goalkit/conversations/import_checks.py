"""What can be wrong with an imported value that has the right shape, and would fail only when it was used."""

import json
from collections.abc import Iterator

from attrs import define, field

from goalkit.context.rules.blocks import BlockChange, Folded, Rewritten, RolledBack
from goalkit.context.rules.spans import merged
from goalkit.context.stored import ContextHeader, StoredMessage
from goalkit.core.events import Judged, Observe
from goalkit.core.evidence import Record, number_of
from goalkit.core.state import Checkpointing, GoalState, State
from goalkit.errors import InputError
from goalkit.providers.formats import FORMATS, format_of, parse_message
from goalkit.providers.shapes import MessageError, plain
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
            case BlockChange():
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


@define
class ChangeChecker:
    """Takes the changes of one context in order."""

    message_count: int
    _block_count: int = field(init=False, default=0)
    # By its number, how many summaries each block has that is inside no other.
    _versions: dict[int, int] = field(init=False, factory=dict)

    def problem_with(self, change: BlockChange) -> str | None:
        """Why `change` cannot follow those before it, or None if it can."""
        edit = change.edit
        if isinstance(edit, Folded):
            return self._problem_with_fold(change.block, edit)
        if change.block not in self._versions:
            return "it changes a block that does not exist, or that is inside another"
        self._versions[change.block] += isinstance(edit, Rewritten) - isinstance(edit, RolledBack)
        return None if self._versions[change.block] else "it rolls back a block that has only one summary"

    def _problem_with_fold(self, number: int, edit: Folded) -> str | None:
        if number != self._block_count + 1:
            return "it names a block out of turn"
        if not all(self._versions.pop(child, 0) for child in edit.children):
            return "it folds a block that does not exist, or that is inside another"
        if not edit.spans and not edit.children:
            return "it folds nothing"
        # The newest message is never folded.
        if merged(edit.spans) != edit.spans or not all(0 < a <= b < self.message_count for a, b in edit.spans):
            return "its spans are out of order, or name messages that cannot be folded"
        self._block_count, self._versions[number] = number, 1
        return None


def message_problem(json_text: str, format: str) -> str | None:
    """Why no view could be built from this message, or None if one can. It never raises."""
    try:
        given = json.loads(json_text)
    except (ValueError, RecursionError) as error:
        return f"it is not JSON ({error})"
    try:
        body = plain(given, 0)[1]
        parse_message(body, format_of(format))
    except MessageError as error:
        return f"{error.field}: {error.problem}" if error.field else error.problem
    except InputError as error:
        return str(error)
    return None if body == given else "it holds a lone surrogate"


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
