"""The end of a turn, in order: the verdict, the checkpoint, budgets, idleness. Read it top to bottom."""

from typing import assert_never

from attrs import evolve

from goalkit.core.budget import LimitKind, charge, left, overdrawn
from goalkit.core.catalog import catalog_of, extend
from goalkit.core.checkpoint import (
    Listing,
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
)
from goalkit.core.evidence import ProofKind, number_of, ref_of
from goalkit.core.idleness import is_idle
from goalkit.core.limits import Limits
from goalkit.core.proposal import INFEASIBLE_NEXT_STEP, Attempt, BlockerKind, Proposal, repeat
from goalkit.core.state import (
    Blocked,
    Briefing,
    Checkpointing,
    Complete,
    Deferred,
    Ending,
    Limited,
    Paused,
    PauseKind,
    Pursuit,
    Ready,
    Running,
    Sealed,
    State,
    Stopped,
    Streaks,
    Verifying,
    Waiting,
    Withdrawn,
    citable,
    unread_since,
)
from goalkit.core.text import clip
from goalkit.core.transition import Cause, Checkpoint, Note, Transition, Verify, move
from goalkit.core.verification import Case
from goalkit_ext.kernels import utf8_size

_KINDS = {str(kind): kind for kind in ProofKind}
_BUDGET_NAMES = {
    LimitKind.TOKEN_BUDGET: "token",
    LimitKind.TIME_BUDGET: "time",
    LimitKind.TURN_BUDGET: "turn",
}


def seal(state: State, pursuit: Pursuit, running: Running, event: Finish, limits: Limits) -> Transition:
    """Count the turn, here and nowhere else, and close it to further records."""
    permit, asks, streaks = running.permit, running.asks, pursuit.streaks
    recorded = state.last_record >= permit.first_record
    idle = is_idle(running.activity, streaks.previous, limits)
    turn = Sealed(permit, permit.id, event.at, recorded, idle, asks.wake_at)
    repetition = repeat(asks.proposal, Attempt(permit.id, running.witness), streaks.repetition, limits)
    pursuit = evolve(
        pursuit,
        meter=charge(pursuit.meter, event.tokens, turns=1),
        streaks=Streaks(streaks.idle_turns, 0, 0, streaks.stall, repetition, running.activity),
        briefing=Briefing(asks.advice, unread_since(pursuit.briefing, permit)),
    )
    if asks.proposal and asks.ready:
        result = verify(state, pursuit, turn, asks.proposal, retry=False)
    else:
        result = _consider_checkpoint(state, pursuit, turn, event.at, limits)
    return result.after(Note(Cause.TURN_FINISHED, permit.id))


def inherit(state: State, pursuit: Pursuit, phase: Ending, event: Begin, limits: Limits) -> Transition:
    """Hand a dead worker's pending effect to a new one."""
    turn = evolve(phase.turn, worker=event.worker, touched_at=event.at)
    match phase:
        case Verifying():
            return verify(state, pursuit, turn, phase.proposal, retry=phase.retry)
        case Withdrawn() | Checkpointing():
            return _consider_checkpoint(state, pursuit, turn, event.at, limits)
        case _:
            assert_never(phase)


def receive(state: State, pursuit: Pursuit, phase: Ending, event: Report, limits: Limits) -> Transition | None:
    """Take in an effect's result; or None, if it is not the one that the phase awaits."""
    tokens = event.verdict.tokens if isinstance(event, Judged) else event.tokens
    pursuit = evolve(pursuit, meter=charge(pursuit.meter, tokens))
    match phase, event:
        case Verifying() as verifying, Judged() as judged:
            return _judged(state, pursuit, verifying, judged, limits)
        case Verifying() as verifying, VerifierFailed(cause=cause):
            return _verifier_failed(state, pursuit, verifying, cause, limits)
        case Withdrawn(turn), Judged() | VerifierFailed():
            return _consider_checkpoint(state, pursuit, turn, event.at, limits).after(Note(Cause.VERDICT_IGNORED))
        case Checkpointing() as checkpointing, Checkpointed() as checkpointed:
            return _checkpointed(state, pursuit, checkpointing, checkpointed, limits)
        case Checkpointing(turn), CheckpointerFailed(cause=cause):
            note = Note(Cause.CHECKPOINT_FAILED, clip(cause, limits.stored_reason_bytes))
            return _close(state, pursuit, turn, event.at, limits).after(note)
        case _:
            return None


# 1. The verdict.


def verify(state: State, pursuit: Pursuit, turn: Sealed, proposal: Proposal, *, retry: bool) -> Transition:
    charter, refs = pursuit.charter, proposal.evidence_refs
    pinned = {*filter(None, map(number_of, refs)), *pursuit.user_records}
    originals = {number_of(ref) for claim in pursuit.window.claims if claim.ref in refs for ref in claim.source_refs}
    records = citable(state, pursuit)
    case = Case(charter.id, charter.objective, proposal, records, tuple(sorted(pinned)), tuple(sorted(originals)))
    return move(state, evolve(pursuit, phase=Verifying(turn, proposal, retry)), effect=Verify(turn.worker, case))


def _judged(state: State, pursuit: Pursuit, phase: Verifying, event: Judged, limits: Limits) -> Transition:
    verdict, kind = event.verdict, phase.proposal.blocker_kind
    reason = clip(verdict.reason, limits.stored_reason_bytes)
    if not verdict.accepted:
        feedback = f"The verifier rejected your proposal: {reason}"
        pursuit = evolve(pursuit, reason=reason, briefing=evolve(pursuit.briefing, feedback=feedback))
        rejected = Note(Cause.VERIFIER_REJECT, reason)
        return _consider_checkpoint(state, pursuit, phase.turn, event.at, limits).after(rejected)
    accepted = Note(Cause.VERIFIER_ACCEPT, reason)
    if kind is None:
        return _stop(state, pursuit, Complete(), Cause.COMPLETE, reason).after(accepted)
    if kind is BlockerKind.INFEASIBLE:
        next_step = f"\n\n{INFEASIBLE_NEXT_STEP}"
        reason = clip(verdict.reason, max(0, limits.stored_reason_bytes - utf8_size(next_step))) + next_step
    return _stop(state, pursuit, Blocked(phase.proposal), Cause.BLOCKED, reason).after(accepted)


def _verifier_failed(state: State, pursuit: Pursuit, phase: Verifying, cause: str, limits: Limits) -> Transition:
    """An error is no verdict. The proposal gets one more hearing, so that no turn is spent to repeat it."""
    if phase.retry:
        deferred, what = None, "failed again, so the proposal is dropped. Mend the cause, and resume"
    else:
        deferred, what = (
            Deferred(evolve(phase.turn, wake_at=None), phase.proposal),
            "failed. Resume to ask it again",
        )
    reason = clip(f"The verifier {what}. The cause: {cause}", limits.stored_reason_bytes)
    note = Note(Cause.VERIFIER_ERROR, clip(cause, limits.stored_reason_bytes))
    return _stop(state, pursuit, Paused(PauseKind.VERIFIER_ERROR, deferred), Cause.PAUSED, reason).after(note)


# 2. The checkpoint.


def _consider_checkpoint(state: State, pursuit: Pursuit, turn: Sealed, at: float, limits: Limits) -> Transition:
    if not turn.recorded:
        return _close(state, pursuit, turn, at, limits)
    catalog = catalog_of(pursuit.window, state.last_record, limits)
    if not is_due(catalog, limits):
        return _close(state, _with_stall(pursuit, Stall()), turn, at, limits)
    window = extend(pursuit.window, (), limits)
    if not window.listed:
        reason = (
            "The checkpoint's claims leave no room in the catalog for any record, under the present limits. "
            "Resume to start the catalog empty; all evidence stays within reach."
        )
        return _limit(state, pursuit, LimitKind.EVIDENCE_CATALOG, reason)
    listing = Listing(
        state.last_record, tuple([_KINDS[entry.proof_kind] for entry in window.listed]), catalog.truncated
    )
    problem = pursuit.streaks.stall.problem
    effect = Checkpoint(turn.worker, pursuit.charter.objective, window.claims, listing.numbers, problem)
    return move(state, evolve(pursuit, phase=Checkpointing(turn, listing), window=window), effect=effect)


def _checkpointed(
    state: State, pursuit: Pursuit, phase: Checkpointing, event: Checkpointed, limits: Limits
) -> Transition:
    listing, claims = phase.listing, event.claims
    listed = dict(zip(map(ref_of, listing.numbers), listing.kinds, strict=True))
    problem = find_problem(claims, listed, pursuit.window.claims, limits)
    outcome = outcome_of(problem is None, len(claims), listing.truncated, limits)
    if problem is None:
        window = compress(pursuit.window, claims, listing.last, state.last_claim, phase.turn.permit.id, limits)
        pursuit, state = (
            evolve(pursuit, window=window),
            evolve(state, last_claim=state.last_claim + len(claims)),
        )
        note = Note(Cause.CHECKPOINT, f"{len(listed)} records into {len(claims)} claims")
        if outcome is Outcome.STALLED:
            problem = f"All {limits.claims} claims were used while the catalog overflowed; there must be fewer."
    else:
        note = Note(Cause.CHECKPOINT_FAILED, problem)
    stall = Stall(next_streak(pursuit.streaks.stall.streak, outcome), problem)
    pursuit = _with_stall(pursuit, stall)
    if stall.streak >= limits.checkpoint_stalls:
        reason = (
            f"The evidence catalog overflowed and its checkpoint stalled {stall.streak} times in a row. {problem} "
            "Resume to start the catalog empty, edit the goal to narrow it, or use the default checkpointer."
        )
        return _limit(state, pursuit, LimitKind.EVIDENCE_CATALOG, reason).after(note)
    return _close(state, pursuit, phase.turn, event.at, limits).after(note)


def _with_stall(pursuit: Pursuit, stall: Stall) -> Pursuit:
    if stall == pursuit.streaks.stall:
        return pursuit
    return evolve(pursuit, streaks=evolve(pursuit.streaks, stall=stall))


# 3. Budgets. 4. Idleness.


def _close(state: State, pursuit: Pursuit, turn: Sealed, at: float, limits: Limits) -> Transition:
    _, turns_left, seconds_left = left(pursuit.meter, at)
    # A budget that was overdrawn when the turn began has now had its hand-off, unless it was renewed since.
    spent = [kind for kind in turn.permit.overdrawn if kind in overdrawn(pursuit.meter, at)]
    if spent or turns_left == 0:
        kind = spent[0] if spent else LimitKind.TURN_BUDGET
        return _limit(state, pursuit, kind, f"The {_BUDGET_NAMES[kind]} budget is spent. Resume to grant another.")

    idle_turns = pursuit.streaks.idle_turns + 1 if turn.idle else 0
    if idle_turns != pursuit.streaks.idle_turns:
        pursuit = evolve(pursuit, streaks=evolve(pursuit.streaks, idle_turns=idle_turns))
    if idle_turns >= limits.idle_turns:
        reason = f"Nothing moved in {idle_turns} turns in a row. Tell the agent more or edit the goal, and resume."
        return pause(state, pursuit, PauseKind.IDLE, reason)

    until = at if turn.wake_at is None else turn.wake_at
    if seconds_left is not None:  # a wait must not sleep through the hand-off
        until = min(until, at + seconds_left)
    return move(state, evolve(pursuit, phase=Waiting(until) if until > at else Ready()))


# The stops.


def pause(state: State, pursuit: Pursuit, kind: PauseKind, reason: str) -> Transition:
    return _stop(state, pursuit, Paused(kind), Cause.PAUSED, reason)


def _limit(state: State, pursuit: Pursuit, kind: LimitKind, reason: str) -> Transition:
    return _stop(state, pursuit, Limited(kind), Cause.USAGE_LIMITED, reason)


def _stop(state: State, pursuit: Pursuit, phase: Stopped, cause: Cause, reason: str) -> Transition:
    return move(state, evolve(pursuit, phase=phase, reason=reason), Note(cause, reason))
