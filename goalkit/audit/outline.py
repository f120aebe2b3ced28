"""Checking a journal that was written under other rules, which today's `step` cannot replay.

The outline of a state is the part that follows from the journal whatever the rules were: which goal it is, what was
asked, what it cost and why it stopped. The audit keeps one up from the entries, and compares it with the stored state.
"""

from collections.abc import Sequence

from attrs import evolve, frozen

from goalkit.audit.discrepancy import Discrepancy
from goalkit.core import events
from goalkit.core.budget import Budget
from goalkit.core.evidence import EXTERNAL_FACT, USER_INPUT, Record, ref_of
from goalkit.core.goal import Status, status_of
from goalkit.core.state import InReview, Revision, Running, State
from goalkit.core.transition import Cause, Note
from goalkit.core.usage import GoalUsage, Payer, add_usage
from goalkit.stores.format.goal import drafts_in

# The causes with which each event's entries can begin.
_FIRST_CAUSES: dict[type, set[Cause]] = {
    events.Create: {Cause.CREATE, Cause.REPLACE},
    events.Replace: {Cause.REPLACE},
    events.Edit: {Cause.EDIT},
    events.Pause: {Cause.PAUSE},
    events.Resume: {Cause.RESUME, Cause.WAKE},
    events.SetBudget: {Cause.BUDGET},
    events.Clear: {Cause.CLEAR},
    events.Wake: {Cause.WAKE},
    events.Speak: {Cause.USER_MESSAGE},
    events.SetStandingWords: {Cause.STANDING_WORDS},
    events.Decide: {Cause.REVIEW_ACCEPT, Cause.REVIEW_REJECT, Cause.APPROVAL_GIVEN, Cause.APPROVAL_REFUSED},
    events.Redacted: {Cause.REDACTED},
    events.Begin: {Cause.TURN_STARTED, Cause.TAKEOVER, Cause.VERIFIER_RETRY, Cause.USAGE_LIMITED},
    events.Heartbeat: {Cause.HEARTBEAT},
    events.Release: {Cause.RELEASE},
    events.Observe: {Cause.EVIDENCE, Cause.LATE_RESULT},
    events.Hear: {Cause.USER_HEARD},
    events.AskApproval: {Cause.APPROVAL_REQUESTED, Cause.APPROVAL_USED},
    events.ReportWorkspace: {Cause.WORKSPACE},
    events.Spend: {Cause.SPEND},
    events.SpendLate: {Cause.SPEND},
    events.Propose: {Cause.PROPOSAL},
    events.Wait: {Cause.WAIT},
    events.Advise: {Cause.ADVICE},
    events.Finish: {Cause.TURN_FINISHED},
    events.Fail: {Cause.TURN_FAILED, Cause.LIMIT_WAIT, Cause.PAUSED},
    events.Judged: {Cause.VERIFIER_ACCEPT, Cause.VERIFIER_REJECT, Cause.REVIEW_REQUESTED, Cause.VERDICT_IGNORED},
    events.VerifierFailed: {Cause.VERIFIER_ERROR, Cause.VERDICT_IGNORED},
    events.Checkpointed: {Cause.CHECKPOINT, Cause.CHECKPOINT_FAILED},
    events.CheckpointerFailed: {Cause.CHECKPOINT_FAILED},
}
# The causes that can follow. Only an accept leads to one of the ends.
_LATER_CAUSES = {
    Cause.TURN_STARTED,
    Cause.PROPOSAL_WITHDRAWN,
    Cause.LIMIT_WAIT,
    Cause.RESUME,
    Cause.PAUSED,
    Cause.USAGE_LIMITED,
}
_ENDS = {Cause.COMPLETE, Cause.BLOCKED}

ACCEPTS = Cause.VERIFIER_ACCEPT, Cause.REVIEW_ACCEPT
_REJECTS = Cause.VERIFIER_REJECT, Cause.REVIEW_REJECT
_STOPS = {
    Cause.PAUSE: Status.PAUSED,
    Cause.PAUSED: Status.PAUSED,
    Cause.USAGE_LIMITED: Status.USAGE_LIMITED,
    Cause.BLOCKED: Status.BLOCKED,
    Cause.COMPLETE: Status.COMPLETE,
}
_CUT_A_TURN_SHORT = Cause.PAUSE, Cause.TAKEOVER
_ADD_A_RECORD = Cause.LATE_RESULT, Cause.APPROVAL_GIVEN, Cause.APPROVAL_REFUSED


@frozen(kw_only=True)
class GoalOutline:
    revision: Revision
    grant: Budget
    created_at: float
    status: Status = Status.ACTIVE
    reason: str | None = None
    turns: int = 0
    usage: GoalUsage = GoalUsage()
    running_turn: str | None = None
    is_in_review: bool = False


@frozen
class Outline:
    goal: GoalOutline | None = None
    last_record: int = 0
    past_goals: int = 0


def outline_of(state: State) -> Outline:
    if (goal := state.goal) is None:
        return Outline(None, state.last_record, state.past_goals)
    outline = GoalOutline(
        revision=goal.revision,
        grant=goal.meter.grant,
        created_at=goal.created_at,
        status=status_of(goal),
        reason=goal.reason,
        turns=goal.meter.turns,
        usage=goal.meter.usage,
        running_turn=goal.phase.start.id if isinstance(goal.phase, Running) else None,
        is_in_review=isinstance(goal.phase, InReview),
    )
    return Outline(outline, state.last_record, state.past_goals)


def own_record_count(before: Outline, first_note: Note) -> int:
    """goalkit adds one record of its own to a turn that is cut short, to a late result, and to a decision on a call."""
    is_cut_short = bool(before.goal and before.goal.running_turn) and first_note.cause in _CUT_A_TURN_SHORT
    return int(is_cut_short or first_note.cause in _ADD_A_RECORD)


def check_causes(event: events.Event, notes: Sequence[Note]) -> None:
    first, name = notes[0].cause, type(event).__name__
    if first not in _FIRST_CAUSES[type(event)] or not _fits_the_answer(first, event):
        raise Discrepancy("entry_differs", f"It says {first}, which its event {name} does not give.")
    for offset, note in enumerate(notes[1:], 1):
        if note.cause not in (_ENDS if first in ACCEPTS and offset == 1 else _LATER_CAUSES):
            raise Discrepancy("entry_differs", f"It says {note.cause}, which cannot follow from {first}.", offset)


def check_records(before: Outline, event: events.Event, cause: Cause, records: Sequence[Record]) -> None:
    turn_id = before.goal and before.goal.running_turn
    if cause is Cause.LATE_RESULT and isinstance(event, events.Observe):
        turn_id = event.turn_id
    own = (USER_INPUT, None, False) if isinstance(event, events.Decide) else (EXTERNAL_FACT, "goalkit", True)
    if isinstance(event, events.TurnEvent) and event.turn_id != turn_id:
        raise Discrepancy("refused", f"The event {type(event).__name__} is of a turn that is not running (stale_turn).")
    for place, record in enumerate(records):
        ref, is_own = ref_of(before.last_record + 1 + place), place >= len(drafts_in(event))
        if record.ref != ref or (turn_id and record.turn_id != turn_id):
            raise Discrepancy("record_differs", f"Record {ref} differs in its ref or its turn_id.")
        if is_own and (record.proof_kind, record.tool, record.failed) != own:
            raise Discrepancy("record_differs", f"Record {ref} is not the one that goalkit adds here.")


def outline_after(before: Outline, event: events.Event, notes: Sequence[Note], record_count: int) -> Outline:
    goal, past_goals = before.goal, before.past_goals
    if isinstance(event, events.Create | events.Replace | events.Clear):
        past_goals, goal = past_goals + (goal is not None), None
        if not isinstance(event, events.Clear):
            revision = Revision(event.goal_id, 1, event.objective, before.last_record + 1, event.criteria)
            goal = GoalOutline(revision=revision, grant=event.budget, created_at=event.at)
    elif goal is not None:
        goal = _after_event(goal, event, before.last_record)
        for note in notes:
            goal = _after_note(goal, note, event)
    return Outline(goal, before.last_record + record_count, past_goals)


def _fits_the_answer(cause: Cause, event: events.Event) -> bool:
    if isinstance(event, events.Decide):
        return event.accepted == (cause in (Cause.REVIEW_ACCEPT, Cause.APPROVAL_GIVEN))
    if not isinstance(event, events.Judged) or cause is Cause.VERDICT_IGNORED:
        return True
    if cause is Cause.VERIFIER_REJECT:  # findings can turn an accept into a reject
        return not event.verdict.is_pending and (not event.verdict.accepted or bool(event.verdict.findings))
    return event.verdict.accepted if cause is Cause.VERIFIER_ACCEPT else event.verdict.is_pending


def _after_event(goal: GoalOutline, event: events.Event, last_record: int) -> GoalOutline:
    if usage := events.usage_in(event):
        payer = events.payer_of(event) if isinstance(event, events.Report) else getattr(event, "payer", Payer.AGENT)
        goal = evolve(goal, usage=add_usage(goal.usage, payer, usage))
    match event:
        case events.Edit(objective=objective, criteria=criteria):
            old = goal.revision
            criteria = old.criteria if criteria is None else criteria
            revision = Revision(old.goal_id, old.number + 1, objective or old.objective, last_record + 1, criteria)
            return evolve(goal, revision=revision, reason=None, running_turn=None, is_in_review=False)
        case events.Resume(budget=budget):
            return evolve(goal, grant=budget or goal.grant)
        case events.SetBudget(budget=budget):
            return evolve(goal, grant=budget)
        case events.Finish() | events.Fail() | events.Pause() | events.Begin():
            return evolve(goal, running_turn=None, turns=goal.turns + isinstance(event, events.Finish))
    if goal.is_in_review and (
        isinstance(event, events.Decide) or (isinstance(event, events.UserEvent) and drafts_in(event))
    ):
        return evolve(goal, status=Status.ACTIVE, reason=None, is_in_review=False)
    return goal


def _after_note(goal: GoalOutline, note: Note, event: events.Event) -> GoalOutline:
    if note.cause is Cause.RESUME:
        return evolve(goal, status=Status.ACTIVE, reason=None)
    if note.cause in _STOPS:
        return evolve(goal, status=_STOPS[note.cause], reason=note.detail)
    if note.cause in _REJECTS:
        return evolve(goal, reason=note.detail)
    if note.cause is Cause.TURN_STARTED and isinstance(event, events.Begin):
        return evolve(goal, running_turn=event.worker)
    return evolve(goal, is_in_review=True) if note.cause is Cause.REVIEW_REQUESTED else goal
