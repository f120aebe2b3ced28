"""What the user can command. The user's stop always wins: leaving a phase voids its turn and its verdict."""

from collections.abc import Sequence
from typing import assert_never

from goalkit.core.approvals import ApprovalStatus, with_status
from goalkit.core.budget import LimitKind, Meter, renew, run_clock
from goalkit.core.catalog import StoredCatalog
from goalkit.core.checkpoint import Stall
from goalkit.core.criteria import Criterion, check_criteria, criteria_size
from goalkit.core.events import Clear, Create, Edit, Pause, Replace, Resume, SetBudget, UserCommand, Wake
from goalkit.core.goal import CLEARED, rest_of
from goalkit.core.hot import evolve
from goalkit.core.limits import Limits
from goalkit.core.proposal import Repetition
from goalkit.core.recording import cut_short, void_work
from goalkit.core.refusal import Refusal
from goalkit.core.state import (
    AwaitingApproval,
    Blocked,
    Complete,
    Deferred,
    GoalState,
    InReview,
    Limited,
    Paused,
    PauseKind,
    PromptNotes,
    Ready,
    Revision,
    State,
    Stopped,
    Streaks,
)
from goalkit.core.stops import not_active
from goalkit.core.text import clip, escaped_size, is_blank
from goalkit.core.transition import Cause, Note, Transition, move
from goalkit.core.user_words import GOAL_COMPLETE, without_proposal, without_wait
from goalkit.core.verification import objective_room
from goalkit.core.waiting import Waiting
from goalkit_ext.kernels import utf8_size


def create(state: State, event: Create, limits: Limits) -> Transition | Refusal:
    if state.goal is None or (event.follows_complete and isinstance(state.goal.phase, Complete)):
        return _start_goal(state, event, limits)
    return Refusal("goal_exists", "There is a goal already. Replace it, or clear it first.")


def apply_command(state: State, goal: GoalState, event: UserCommand, limits: Limits) -> Transition | Refusal:
    if event.expect not in (None, state.version):
        message = f"The goal is at version {state.version}, not {event.expect}. Read it again, and retry."
        return Refusal("version_mismatch", message)
    was_waiting = isinstance(rest_of(goal), Waiting)
    # Every command clears a wait, and restarts the count of a repeated blocker.
    goal = evolve(goal, phase=without_wait(goal.phase), streaks=evolve(goal.streaks, repetition=Repetition()))
    match event:
        case Replace():
            return _start_goal(state, event, limits)
        case Edit():
            return _edit(state, goal, event, limits)
        case Pause():
            return _pause(state, goal, event, limits)
        case Resume(budget=budget) if was_waiting:
            meter = renew(goal.meter, event.at, budget) if budget else goal.meter
            return move(state, evolve(goal, meter=meter), Note(Cause.WAKE))
        case Resume():
            return _resume(state, goal, event)
        case SetBudget():
            return _set_budget(state, goal, event)
        case Clear():
            return _end_goal(state, None, Note(Cause.CLEAR), event.at)
        case Wake():
            return move(state, goal, Note(Cause.WAKE))
        case _:
            assert_never(event)


def _start_goal(state: State, event: Create | Replace, limits: Limits) -> Transition | Refusal:
    if refusal := _check_revision(event.objective, event.criteria, limits):
        return refusal
    goal = GoalState(
        revision=Revision(event.goal_id, 1, event.objective, state.last_record + 1, event.criteria),
        phase=Ready(),
        meter=Meter(grant=event.budget, ceiling=event.budget),
        catalog=StoredCatalog(state.last_record),
        created_at=event.at,
    )
    return _end_goal(state, goal, Note(Cause.REPLACE if state.goal else Cause.CREATE, event.objective), event.at)


def _end_goal(state: State, successor: GoalState | None, note: Note, at: float) -> Transition:
    """Put `successor` in the place of the present goal, if there is one, and keep that one's result and cost."""
    if (goal := state.goal) is None:
        return move(state, successor, note)
    if isinstance(goal.phase, AwaitingApproval):
        goal = evolve(goal, phase=Paused(PauseKind.USER))
    elif not isinstance(goal.phase, Stopped) or isinstance(goal.phase, InReview):
        goal = evolve(goal, phase=Paused(PauseKind.USER), reason="The goal was replaced." if successor else CLEARED)
    meter = run_clock(goal.meter, at, running=False)
    kept = evolve(
        goal, meter=meter, catalog=StoredCatalog(state.last_record), prompt_notes=PromptNotes(), voided=(), approvals=()
    )
    after = evolve(state, goal=successor, past_goals=state.past_goals + 1)
    return Transition(after, (note,), past_goal=evolve(state, goal=kept, open_calls=()))


def _edit(state: State, goal: GoalState, event: Edit, limits: Limits) -> Transition | Refusal:
    if isinstance(goal.phase, Complete):
        return GOAL_COMPLETE
    old = goal.revision
    objective = old.objective if event.objective is None else event.objective
    criteria = old.criteria if event.criteria is None else event.criteria
    if refusal := _check_revision(objective, criteria, limits):
        return refusal
    phase = without_proposal(goal.phase) if isinstance(goal.phase, Stopped) else Ready()
    if isinstance(phase, AwaitingApproval):
        phase = Paused(PauseKind.USER)
    edited = evolve(
        void_work(goal, limits),
        revision=Revision(old.goal_id, old.number + 1, objective, state.last_record + 1, criteria),
        phase=Limited(None) if isinstance(phase, Limited) else phase,
        meter=renew(goal.meter, event.at),
        catalog=StoredCatalog(state.last_record),
        streaks=evolve(goal.streaks, stall=Stall(), unchanged_turns=0),
        prompt_notes=PromptNotes(unread=goal.prompt_notes.unread, edited=True),
        reason=None,
        findings=(),
        approvals=with_status(goal.approvals, ApprovalStatus.UNKNOWN),  # the others were for the old objective
    )
    return move(state, edited, Note(Cause.EDIT, objective))


def _pause(state: State, goal: GoalState, event: Pause, limits: Limits) -> Transition | Refusal:
    if isinstance(goal.phase, Stopped):
        return not_active(goal)
    phase = Paused(PauseKind.USER, goal.phase if isinstance(goal.phase, Deferred) else None)
    reason = clip(event.reason or "Paused by the user. Resume to carry on.", limits.stored_reason_bytes)
    state, goal, records = cut_short(state, goal, "a pause", event.at, limits)
    return move(state, evolve(goal, phase=phase, reason=reason)).after(Note(Cause.PAUSE, reason), records=records)


def _resume(state: State, goal: GoalState, event: Resume) -> Transition | Refusal:
    phase = goal.phase
    if isinstance(phase, Complete):
        return GOAL_COMPLETE
    if isinstance(phase, InReview):
        return Refusal("awaiting_review", "The goal awaits a person's decision. Accept or reject its proposal.")
    if isinstance(phase, AwaitingApproval):
        return Refusal("awaiting_approval", "The goal awaits a person's decision. Accept or reject its tool calls.")
    if not isinstance(phase, Paused | Blocked | Limited):
        return Refusal("already_active", "The goal is already active. Begin a turn to carry on.")
    starts_afresh = phase == Limited(LimitKind.EVIDENCE_CATALOG)
    resumed = evolve(
        goal,
        phase=phase.deferred if isinstance(phase, Paused) and phase.deferred else Ready(),
        meter=renew(goal.meter, event.at, event.budget),
        catalog=StoredCatalog(state.last_record) if starts_afresh else goal.catalog,
        streaks=Streaks(stall=Stall() if starts_afresh else goal.streaks.stall, recent=goal.streaks.recent),
        prompt_notes=evolve(goal.prompt_notes, resumed=True),
        reason=None,
    )
    return move(state, resumed, Note(Cause.RESUME))


def _set_budget(state: State, goal: GoalState, event: SetBudget) -> Transition | Refusal:
    """The new budget counts from what is used. The same one again, as from a restart script, must not reset the cap."""
    if isinstance(goal.phase, Complete):
        return GOAL_COMPLETE
    if event.budget == goal.meter.grant:
        return Transition(state)
    return move(state, evolve(goal, meter=renew(goal.meter, event.at, event.budget)), Note(Cause.BUDGET))


def _check_revision(objective: str, criteria: Sequence[Criterion], limits: Limits) -> Refusal | None:
    room = objective_room(limits)
    if is_blank(objective):
        return Refusal("objective_blank", "The objective is blank. Say what is to be done.")
    if utf8_size(objective) > limits.objective_bytes or escaped_size(objective) > room:
        message = f"The objective is over {min(limits.objective_bytes, room)} bytes. Shorten it."
        return Refusal("objective_too_long", message)
    if refusal := check_criteria(criteria, limits):
        return refusal
    if escaped_size(objective) + criteria_size(criteria) > room:
        return Refusal("invalid_criteria", f"The objective and the criteria are over {room} bytes. Shorten them.")
    return None
