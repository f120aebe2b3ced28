"""The end of a turn, in order: approvals or the verdict, the checkpoint, budgets, idleness. Read it top to bottom."""

from typing import assert_never

from goalkit.core import approvals, outages, stops
from goalkit.core.budget import LimitKind, charge, left
from goalkit.core.catalog import catalog_of, extend
from goalkit.core.checkpoint import (
    ListedRecords,
    Outcome,
    Stall,
    compress,
    find_problem,
    is_due,
    next_streak,
    outcome_of,
)
from goalkit.core.events import (
    Begin,
    Checkpointed,
    CheckpointerFailed,
    Finish,
    Judged,
    Report,
    VerifierFailed,
    payer_of,
)
from goalkit.core.evidence import ProofKind, number_of, ref_of
from goalkit.core.goal import pending_approvals
from goalkit.core.hot import evolve
from goalkit.core.idleness import count_unchanged_turns, is_idle
from goalkit.core.limits import Limits
from goalkit.core.pairing import after_turn
from goalkit.core.proposal import Attempt, Proposal, repeat
from goalkit.core.state import (
    AwaitingApproval,
    Checkpointing,
    Closing,
    Deferred,
    FinishedTurn,
    GoalState,
    InReview,
    Paused,
    PauseKind,
    PromptNotes,
    Ready,
    Review,
    Running,
    State,
    Verifying,
    Withdrawn,
    citable,
    unheard,
)
from goalkit.core.text import clip
from goalkit.core.transition import Cause, Checkpoint, Note, Transition, Verify, move
from goalkit.core.usage import Payer
from goalkit.core.verification import Case, apply_criteria
from goalkit.core.waiting import Waiting

_KINDS = {str(kind): kind for kind in ProofKind}
_IDLE_NEXT_STEP = "Tell the agent more or edit the goal, and resume."


def finish_turn(state: State, goal: GoalState, running: Running, event: Finish, limits: Limits) -> Transition:
    """Count the turn, here and nowhere else, and close it to further records."""
    start, pending, activity, streaks = running.start, running.pending, running.activity, goal.streaks
    recorded = state.last_record >= start.first_record
    unread = unheard(goal, running)
    wait = None if unread else pending.wait  # the agent asked for it without knowing what the user had said
    turn = FinishedTurn(start, start.id, event.at, recorded, is_idle(activity, streaks.recent, limits), wait)
    streaks = evolve(
        streaks,
        idle_turns=streaks.idle_turns if turn.idle else 0,  # at once, since an edit can void the rest of the ending
        unchanged_turns=count_unchanged_turns(streaks.unchanged_turns, activity, streaks.recent),
        failures=0,
        takeovers=0,
        outage_seconds=0,
        back_offs=0,
        repetition=repeat(
            pending.proposal, Attempt(start.id, running.last_non_prose_record), streaks.repetition, limits
        ),
        recent=(*streaks.recent, activity)[-limits.idle_history :],
    )
    meter = evolve(charge(goal.meter, Payer.AGENT, event.tokens), turns=goal.meter.turns + 1)
    if start.overdrawn and meter.hand_offs:  # a hand-off that finished is not tried again, unless a new grant came
        meter = evolve(meter, hand_offs=limits.hand_off_attempts)
    goal = evolve(goal, meter=meter, streaks=streaks, prompt_notes=PromptNotes(pending.advice, unread))
    if goal.approvals:
        goal = evolve(goal, approvals=approvals.after_turn(goal.approvals, start.id, bool(start.overdrawn)))
    if state.open_calls:
        voided = [work.worker for work in goal.voided]
        state = evolve(state, open_calls=after_turn(state.open_calls, start.id, voided, limits))
    if asked := pending_approvals(goal):
        reason = f"A person must accept or reject a call of {', '.join(dict.fromkeys(each.tool for each in asked))}."
        result = stops.stop(state, goal, AwaitingApproval(turn), Cause.PAUSED, clip(reason, limits.stored_reason_bytes))
    elif pending.proposal and pending.ready:
        result = verify(state, goal, turn, pending.proposal, retry=False)
    else:
        result = _consider_checkpoint(state, goal, turn, event.at, limits)
    return result.after(Note(Cause.TURN_FINISHED, start.id))


def take_over_ending(state: State, goal: GoalState, phase: Closing, event: Begin, limits: Limits) -> Transition:
    """Hand a dead worker's pending effect to a new one."""
    turn = evolve(phase.turn, worker=event.worker, touched_at=event.at)
    match phase:
        case Verifying():
            return verify(state, goal, turn, phase.proposal, retry=phase.retry)
        case Withdrawn() | Checkpointing():
            return _consider_checkpoint(state, goal, turn, event.at, limits)
        case _:
            assert_never(phase)


def receive(state: State, goal: GoalState, phase: Closing, event: Report, limits: Limits) -> Transition | None:
    """Take in an effect's result; or None, if it is not the one that the phase awaits."""
    tokens = event.verdict.usage if isinstance(event, Judged) else event.tokens
    goal = evolve(goal, meter=charge(goal.meter, payer_of(event), tokens))
    match phase, event:
        case Verifying() as verifying, Judged() as judged:
            return _judged(state, goal, verifying, judged, limits)
        case Verifying() as verifying, VerifierFailed() as failed:
            return _verifier_failed(state, goal, verifying, failed, limits)
        case Withdrawn(turn), Judged() | VerifierFailed():
            return _consider_checkpoint(state, goal, turn, event.at, limits).after(Note(Cause.VERDICT_IGNORED))
        case Checkpointing() as checkpointing, Checkpointed() as checkpointed:
            return _checkpointed(state, goal, checkpointing, checkpointed, limits)
        case Checkpointing(turn), CheckpointerFailed(cause=cause):
            note = Note(Cause.CHECKPOINT_FAILED, clip(cause, limits.stored_reason_bytes))
            return close_turn(state, goal, turn, event.at, limits).after(note)
        case _:
            return None


# 1. The verdict.


def verify(state: State, goal: GoalState, turn: FinishedTurn, proposal: Proposal, *, retry: bool) -> Transition:
    revision, refs = goal.revision, proposal.evidence_refs
    pinned = {*map(number_of, refs), *goal.user_records, state.standing_record} - {0}
    originals = {number_of(ref) for claim in goal.catalog.claims if claim.ref in refs for ref in claim.source_refs}
    case = Case(
        goal_id=revision.goal_id,
        objective=revision.objective,
        proposal=proposal,
        records=citable(state, goal),
        pinned=tuple(sorted(pinned)),
        originals=tuple(sorted(originals)),
        criteria=revision.criteria,
    )
    return move(state, evolve(goal, phase=Verifying(turn, proposal, retry)), effect=Verify(turn.worker, case))


def _judged(state: State, goal: GoalState, phase: Verifying, event: Judged, limits: Limits) -> Transition:
    verdict, proposal = event.verdict, phase.proposal
    if goal.streaks.back_offs:
        goal = evolve(goal, streaks=evolve(goal.streaks, outage_seconds=0, back_offs=0))
    if proposal.blocker_kind is None:  # criteria say when the work is done, not when it is blocked
        verdict = apply_criteria(verdict, [criterion.name for criterion in goal.revision.criteria])
        goal = evolve(goal, findings=verdict.findings)
    reason = clip(verdict.reason, limits.stored_reason_bytes)
    if verdict.is_pending:
        review = InReview(phase.turn, Review(f"review-{phase.turn.worker}", proposal, reason))
        why = clip(f"A person must accept or reject the proposal. {reason}", limits.stored_reason_bytes)
        return stops.stop(state, goal, review, Cause.PAUSED, why).after(Note(Cause.REVIEW_REQUESTED, reason))
    if verdict.accepted:
        return stops.accept(state, goal, proposal, verdict.reason, limits).after(Note(Cause.VERIFIER_ACCEPT, reason))
    prompt_notes = evolve(goal.prompt_notes, feedback=f"The verifier rejected your proposal: {reason}")
    goal = evolve(goal, reason=reason, prompt_notes=prompt_notes)
    return _consider_checkpoint(state, goal, phase.turn, event.at, limits).after(Note(Cause.VERIFIER_REJECT, reason))


def _verifier_failed(
    state: State, goal: GoalState, phase: Verifying, event: VerifierFailed, limits: Limits
) -> Transition:
    """An error is no verdict. The verifier is asked once more, so that no turn is spent to repeat the proposal."""
    turn = evolve(phase.turn, wait=None)
    note = Note(Cause.VERIFIER_ERROR, clip(event.cause, limits.stored_reason_bytes))
    if event.trouble:
        return outages.hold_up(state, goal, event, Deferred(turn, phase.proposal, phase.retry), limits).after(note)
    if phase.retry:
        deferred, what = None, "failed again, so the proposal is dropped. Fix the cause, and resume"
    else:
        deferred, what = Deferred(turn, phase.proposal), "failed. Resume to ask it again"
    reason = clip(f"The verifier {what}. The cause: {event.cause}", limits.stored_reason_bytes)
    return stops.stop(state, goal, Paused(PauseKind.VERIFIER_ERROR, deferred), Cause.PAUSED, reason).after(note)


# 2. The checkpoint.


def _consider_checkpoint(state: State, goal: GoalState, turn: FinishedTurn, at: float, limits: Limits) -> Transition:
    if not turn.recorded:
        return close_turn(state, goal, turn, at, limits)
    catalog = catalog_of(goal.catalog, state.last_record, limits)
    if not is_due(catalog, limits):
        return close_turn(state, _with_stall(goal, Stall()), turn, at, limits)
    fitted = extend(goal.catalog, (), limits)
    if not (entries := fitted.listed):
        reason = (
            "The checkpoint's claims leave no room in the catalog for any record, under the present limits. "
            "Resume to start the catalog empty; all evidence stays within reach."
        )
        return stops.limit(state, goal, LimitKind.EVIDENCE_CATALOG, reason)
    listing = ListedRecords(state.last_record, tuple([_KINDS[each.proof_kind] for each in entries]), catalog.truncated)
    problem = goal.streaks.stall.problem
    effect = Checkpoint(turn.worker, goal.revision.objective, fitted.claims, listing.numbers, problem)
    phase = Checkpointing(evolve(turn, touched_at=at), listing)  # a verdict that has just come is a sign of life
    return move(state, evolve(goal, phase=phase, catalog=fitted), effect=effect)


def _checkpointed(
    state: State, goal: GoalState, phase: Checkpointing, event: Checkpointed, limits: Limits
) -> Transition:
    listing, claims = phase.listing, event.claims
    listed = dict(zip(map(ref_of, listing.numbers), listing.kinds, strict=True))
    problem = event.problem or find_problem(claims, listed, goal.catalog.claims, limits)
    outcome = outcome_of(problem is None, len(claims), listing.truncated, limits)
    if problem is None:
        catalog = compress(goal.catalog, claims, listing.last, state.last_claim, phase.turn.start.id, limits)
        goal, state = evolve(goal, catalog=catalog), evolve(state, last_claim=state.last_claim + len(claims))
        note = Note(Cause.CHECKPOINT, f"{len(listed)} records into {len(claims)} claims")
        if outcome is Outcome.STALLED:
            problem = f"All {limits.claims} claims were used while the catalog overflowed; there must be fewer."
    else:
        note = Note(Cause.CHECKPOINT_FAILED, problem)
    stall = Stall(next_streak(goal.streaks.stall.streak, outcome), problem)
    goal = _with_stall(goal, stall)
    if stall.streak >= limits.checkpoint_stalls:
        reason = (
            f"The evidence catalog overflowed and its checkpoint stalled {stall.streak} times in a row. {problem} "
            "Resume to start the catalog empty, edit the goal to narrow it, or use the default checkpointer."
        )
        return stops.limit(state, goal, LimitKind.EVIDENCE_CATALOG, reason).after(note)
    return close_turn(state, goal, phase.turn, event.at, limits).after(note)


def _with_stall(goal: GoalState, stall: Stall) -> GoalState:
    return goal if stall == goal.streaks.stall else evolve(goal, streaks=evolve(goal.streaks, stall=stall))


# 3. Budgets. 4. Idleness.


def close_turn(state: State, goal: GoalState, turn: FinishedTurn, at: float, limits: Limits) -> Transition:
    if stopped := stops.on_spent_budget(state, goal, at, limits):
        return stopped

    idle_turns = goal.streaks.idle_turns + 1 if turn.idle else 0
    if idle_turns != goal.streaks.idle_turns:
        goal = evolve(goal, streaks=evolve(goal.streaks, idle_turns=idle_turns))
    if idle_turns >= limits.idle_turns:
        reason = f"Nothing moved in {idle_turns} turns in a row. {_IDLE_NEXT_STEP}"
        return stops.pause(state, goal, PauseKind.IDLE, reason)
    if (turns := goal.streaks.unchanged_turns) >= limits.unchanged_turns:
        reason = f"In {turns} turns in a row, nothing new was written and no check gave a new result."
        return stops.pause(state, goal, PauseKind.IDLE, f"{reason} {_IDLE_NEXT_STEP}")

    # The second bound holds if the clock was set back after the agent asked.
    until = at if turn.wait is None else min(turn.wait.until, at + (turn.wait.until - turn.wait.since))
    if (
        until > at and (seconds_left := left(goal.meter, at).seconds) is not None
    ):  # a wait must not sleep through the hand-off
        until = min(until, at + seconds_left)
    return move(state, evolve(goal, phase=Waiting(until, at) if until > at else Ready()))
