"""Verdicts, criteria and reviews."""

from goalkit import PauseKind, ProofKind, Status
from goalkit.core import (
    endings,
    events,
    review,
    verification,
)
from goalkit.core.goal import goal_in
from goalkit.core.refusal import Refusal
from goalkit.core.request import open_request
from goalkit.core.state import (
    Blocked,
    Complete,
    InReview,
    Paused,
    Verifying,
)
from goalkit.core.transition import Verify
from tests.explorer.checks import Subject, check
from tests.explorer.safety.reading import (
    enters,
)
from tests.explorer.world import BOUNDARIES


@check(Subject.TRANSITION, endings.receive)
def only_an_accept_finishes(edge):
    """`complete` and `blocked` follow only an accept of that very proposal, by the verifier or the person it asked."""
    before, event = edge.before, edge.event
    if not (enters(edge, Complete) or enters(edge, Blocked)):
        return True
    if isinstance(event, events.Decide) and isinstance(before.phase, InReview):
        asked = before.phase.review
        expected = Complete() if asked.proposal.status == "complete" else Blocked(asked.proposal)
        return event.accepted and event.review_id == asked.id and edge.after.phase == expected
    if not (isinstance(event, events.Judged) and event.verdict.accepted and isinstance(before.errand, Verify)):
        return False
    case = before.errand.case
    return (
        event.worker == before.errand.worker
        and before.revision == edge.after.goal_state.revision
        and len(case.records) == len(edge.after.citable)
        and edge.after.phase == (Complete() if case.proposal.status == "complete" else Blocked(case.proposal))
    )


@check(Subject.TRANSITION, verification.apply_criteria, on=events.Judged | events.Decide)
def a_finish_meets_every_criterion(edge):
    """An accept finishes exactly if its findings, if it has any, meet each criterion. Then the goal shows them met."""
    goal, phase = edge.after.goal_state, edge.before.phase
    names = [criterion.name for criterion in goal.revision.criteria]
    if isinstance(edge.event, events.Judged) and isinstance(phase, Verifying) and phase.proposal.status == "complete":
        given = edge.event.verdict.findings
        meets_all = not given or (all(each.met for each in given) and {*names} <= {each.name for each in given})
        if enters(edge, Complete) != (edge.event.verdict.accepted and meets_all):
            return False
    return not enters(edge, Complete) or [each.name for each in goal.findings if each.met] == names


@check(Subject.TRANSITION, review.decide)
def a_review_stands_until_it_is_answered(edge):
    """Only a pending verdict opens a review. Only a decision, new evidence, an edit or another goal ends it."""
    before, after, event = edge.before.phase, edge.after.phase, edge.event
    if not isinstance(before, InReview):
        is_asked = isinstance(before, Verifying) and isinstance(event, events.Judged) and event.verdict.is_pending
        return isinstance(after, InReview) == is_asked and (not is_asked or after.review.proposal == before.proposal)
    if isinstance(event, events.Decide | events.Edit | events.Replace | events.Clear) or edge.result.records:
        return not isinstance(after, InReview) and edge.result.effect is None
    return after == before


@check(Subject.ANSWER, review.decide, on=events.Decide)
def a_late_decision_is_refused(edge):
    """A decision counts exactly if its review is open. A refusal's reason goes to the agent."""
    phase, event = edge.before.phase, edge.event
    if edge.before.goal_state and event.review_id in [each.id for each in goal_in(edge.before.state).approvals]:
        return not isinstance(edge.result, Refusal)
    if not (isinstance(phase, InReview) and phase.review.id == event.review_id):
        return isinstance(edge.result, Refusal) and edge.result.code == "review_closed"
    return not isinstance(edge.result, Refusal) and (
        event.accepted or event.reason in edge.after.goal_state.prompt_notes.feedback
    )


@check(Subject.TRANSITION, endings.verify, on=BOUNDARIES)
def the_verifier_gets_the_whole_case(edge):
    """A case spans the revision, pins what was cited and the user's last words, and gives a blocker the policy."""
    world = edge.after
    if not isinstance(world.errand, Verify):
        return True
    case = world.errand.case
    body, _ = open_request("key", case, world.limits)
    words = [record for record in world.citable if record.proof_kind is ProofKind.USER_INPUT]
    return (
        (case.objective, case.criteria) == (world.goal_state.revision.objective, world.goal_state.revision.criteria)
        and world.state.standing_record in (0, *case.pinned)
        and [f"e{number}" for number in case.records] == [record.ref for record in world.citable]
        and {record.ref for record in world.cited_by(case.proposal) + words[-1:]} <= {f"e{n}" for n in case.pinned}
        and (case.proposal.status == "complete" or "contradicts itself" in (body.policy or ""))
    )


@check(Subject.TRANSITION, endings.receive, on=events.Judged)
def an_infeasible_stop_is_blocked(edge):
    """An accepted infeasible proposal is `blocked`, cites an external fact, and tells the user to edit or replace."""
    phase, verdict = edge.before.phase, edge.event.verdict
    if not (isinstance(phase, Verifying) and verdict.accepted and phase.proposal.blocker_kind == "infeasible"):
        return True
    goal = goal_in(edge.after.state)
    return (
        goal.status is Status.BLOCKED
        and ProofKind.EXTERNAL_FACT in {record.proof_kind for record in edge.after.cited_by(goal.blocker)}
        and goal.last_reason.startswith(verdict.reason)
        and "edit or replace" in goal.last_reason
    )


@check(Subject.TRANSITION, endings.receive, on=events.VerifierFailed)
def a_verifier_error_pauses(edge):
    """A verifier's own error pauses the goal with the cause. The first keeps the proposal, and the second drops it."""
    before, after = edge.before.phase, edge.after.phase
    return (
        not isinstance(before, Verifying)
        or edge.event.trouble is not None
        or (
            isinstance(after, Paused)
            and after.kind is PauseKind.VERIFIER_ERROR
            and edge.event.cause in edge.after.goal_state.reason
            and (after.deferred and after.deferred.proposal) == (None if before.retry else before.proposal)
        )
    )
