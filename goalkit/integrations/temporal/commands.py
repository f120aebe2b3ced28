"""Operations that commit an update's command once, however many attempts there are, and however they overlap."""

from typing import assert_never

from goalkit.core import events
from goalkit.core.budget import Budget
from goalkit.core.evidence import ProofKind
from goalkit.core.refusal import Refusal
from goalkit.drivers.requests import Operation
from goalkit.errors import InputError
from goalkit.intake import Intake
from goalkit.intake.values import text_of
from goalkit.integrations.temporal.messages import GoalUpdate, Verb
from goalkit.runtime.goal_operations import GoalOperations
from goalkit.runtime.repository import error_for
from goalkit.stores import calls
from goalkit.stores.format.goal import JOURNAL

_JOURNAL_PAGE = 256


def apply_command(operations: GoalOperations, command: GoalUpdate) -> Operation[None]:
    """Apply the command, but before each call to the store, stop if the journal shows that it has landed.

    A commit holds only if nothing was committed since its read, which came before the check. So no other attempt
    can land between the two. `expect` cannot do this: a turn changes the version, and the user's words need not.
    """
    repository = operations.repository
    event, checked = _event_of(command, operations.intake), command.after_entry

    def has_landed() -> Operation[bool]:
        """It reads each entry once, or every race lost to a busy turn would make the next harder to win."""
        nonlocal checked
        newest = (yield from repository.read()).entries
        while unread := range(checked + 1, newest + 1):
            entries = yield from calls.read(repository.store, repository.key, JOURNAL, unread[:_JOURNAL_PAGE])
            if any(each.at == event.at and each.input and type(each.input.event) is type(event) for each in entries):
                return True
            checked += len(entries)
        return False

    applying, answer = repository.apply(event), None
    while True:
        try:
            request = applying.send(answer)
        except StopIteration as stop:
            # An attempt that landed just now would be the cause of the refusal.
            if isinstance(stop.value, Refusal) and not (yield from has_landed()):
                raise error_for(stop.value) from None
            return
        if (yield from has_landed()):
            return
        answer = yield request


def _event_of(command: GoalUpdate, intake: Intake) -> events.Event:
    at, given = command.at, command.arguments
    text = next((each for each in (given.text, given.reason, given.objective) if each is not None), None)
    expect, by = given.expect, intake.name(given.by, "by")
    match command.verb:
        case Verb.PAUSE:
            return events.Pause(at, None if text is None else intake.reason(text, "text"), expect, by)
        case Verb.RESUME:
            try:
                return events.Resume(at, None if given.budget is None else Budget(**given.budget), expect, by)
            except TypeError:
                raise InputError("A budget's fields are tokens, turns, seconds and usd.") from None
        case Verb.EDIT:
            criteria = None if given.criteria is None else intake.criteria(given.criteria)
            objective = None if text is None and criteria is not None else intake.text(text, "text")
            return events.Edit(at, objective, expect, criteria, by)
        case Verb.WAKE:
            return events.Wake(at, expect, by)
        case Verb.RECORD_USER:
            return events.Speak(at, intake.words(ProofKind.USER_INPUT, text_of(text, "text")), by)
        case Verb.DECIDE:
            if not isinstance(accepted := given.accepted, bool):
                raise InputError("A decision needs accepted, as true or false.")
            review_id = text_of(given.review_id, "review_id")
            return events.Decide(at, review_id, accepted, intake.reason(text or "", "text"), by)
        case _:
            assert_never(command.verb)
