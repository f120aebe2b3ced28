"""A person's decision on a proposal that the verifier left pending, or on a tool call that needs approval."""

from goalkit.core import endings, stops
from goalkit.core.approvals import Approval, ApprovalStatus, updated
from goalkit.core.criteria import Finding
from goalkit.core.events import Decide
from goalkit.core.evidence import USER_INPUT, draft
from goalkit.core.goal import pending_approvals
from goalkit.core.hot import evolve
from goalkit.core.limits import Limits
from goalkit.core.recording import admit
from goalkit.core.refusal import Refusal
from goalkit.core.state import AwaitingApproval, GoalState, InReview, State
from goalkit.core.text import clip, is_blank
from goalkit.core.transition import Cause, Note, Transition


def decide(state: State, event: Decide, limits: Limits) -> Transition | Refusal:
    goal, reason = state.goal, clip(event.reason, limits.stored_reason_bytes)
    if is_blank(reason):
        reason = "A person accepted it." if event.accepted else "A person rejected it, and gave no reason."
    if goal and isinstance(phase := goal.phase, InReview) and phase.review.id == event.review_id:
        return _decide_on_proposal(state, goal, phase, evolve(event, reason=reason), limits)
    if goal and isinstance(phase := goal.phase, AwaitingApproval):
        for call in pending_approvals(goal):
            if call.id == event.review_id:
                return _decide_on_call(state, goal, phase, call, evolve(event, reason=reason), limits)
    message = "That was decided or withdrawn. Read the goal again, and decide on its review or approvals if it has any."
    return Refusal("review_closed", message)


def _decide_on_call(
    state: State, goal: GoalState, phase: AwaitingApproval, call: Approval, event: Decide, limits: Limits
) -> Transition:
    """The decision is evidence of what the user allowed. After the last one, the goal goes on."""
    status = ApprovalStatus.APPROVED if event.accepted else ApprovalStatus.REFUSED
    goal = evolve(goal, approvals=updated(goal.approvals, evolve(call, status=status, reason=event.reason)))
    words = f"The user {status} this call: {call.tool} {call.arguments}\n{event.reason}"
    evidence = draft(USER_INPUT, clip(words, limits.record_bytes))
    state, goal, records = admit(state, goal, phase, [evidence], "", event.at, limits)
    result = Transition(state)
    if not pending_approvals(goal):
        result = carry_on(state, evolve(goal, reason=None), phase, event.at, limits).after(Note(Cause.RESUME))
    cause = Cause.APPROVAL_GIVEN if event.accepted else Cause.APPROVAL_REFUSED
    return result.after(Note(cause, event.reason), records=records)


def _decide_on_proposal(state: State, goal: GoalState, phase: InReview, event: Decide, limits: Limits) -> Transition:
    reason = event.reason
    if phase.review.proposal.blocker_kind is None:
        goal = evolve(goal, findings=_findings(goal, event.accepted, clip(reason, limits.finding_bytes)))
    if event.accepted:
        return stops.accept(state, goal, phase.review.proposal, reason, limits).after(Note(Cause.REVIEW_ACCEPT, reason))
    prompt_notes = evolve(goal.prompt_notes, feedback=f"A person rejected your proposal: {reason}")
    goal = evolve(goal, reason=reason, prompt_notes=prompt_notes)
    return carry_on(state, goal, phase, event.at, limits).after(Note(Cause.REVIEW_REJECT, reason))


def carry_on(
    state: State, goal: GoalState, phase: InReview | AwaitingApproval, at: float, limits: Limits
) -> Transition:
    """End the turn that awaited a person. A person has spoken or a late result has come, so it was not idle.

    Any checkpoint waits for the next turn, because whoever decides may have no checkpointer.
    """
    goal = evolve(goal, streaks=evolve(goal.streaks, unchanged_turns=0))
    return endings.close_turn(state, goal, evolve(phase.turn, idle=False, wait=None), at, limits)


def _findings(goal: GoalState, accepted: bool, reason: str) -> tuple[Finding, ...]:
    """The decision speaks for each criterion that the verifier had not found to be met."""
    met = {finding.name: finding for finding in goal.findings if finding.met}
    return tuple(met.get(each.name) or Finding(each.name, accepted, reason) for each in goal.revision.criteria)
