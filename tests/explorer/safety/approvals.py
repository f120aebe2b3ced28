"""Tool calls that need a person's approval."""

from goalkit import ApprovalStatus, ProofKind
from goalkit.core import approvals, events, review
from goalkit.core.goal import goal_in
from goalkit.core.state import AwaitingApproval
from tests.explorer.checks import Subject, check
from tests.explorer.safety.reading import held_proposal


@check(Subject.TRANSITION, approvals.ask, on=events.AskApproval)
def an_approved_call_runs_once(edge):
    """A call may run only on a person's yes to those very arguments that no call has used yet, and in no hand-off."""
    if edge.result.effect.status is not ApprovalStatus.APPROVED:
        return True
    return edge.event.call.digest in edge.before.allowed and not edge.before.phase.start.overdrawn


@check(Subject.TRANSITION, review.decide)
def a_question_stands_until_it_is_answered(edge):
    """A turn that asked for approval ends in a pause, with no proposal. Only decisions or a new objective end that."""
    before, event = edge.before, edge.event
    shown = goal_in(edge.after.state).approvals if edge.after.goal_state else ()
    if isinstance(event, events.Finish):
        return [each.id for each in shown] == [*before.asked] and not (shown and held_proposal(edge.after.phase))
    if not isinstance(before.phase, AwaitingApproval) or isinstance(event, events.Edit | events.Replace | events.Clear):
        return not shown
    decided = event.review_id if isinstance(event, events.Decide) else None
    said = [record for record in edge.result.records if record.proof_kind is ProofKind.USER_INPUT]
    left = tuple(each for each in goal_in(before.state).approvals if each.id != decided)
    return shown == left and (decided is None or event.reason in said[0].content)


@check(Subject.TRANSITION, approvals.after_turn, on=events.Begin)
def a_call_with_no_result_is_reported(edge):
    """If an approved call was started and has no result, each prompt says so until a later turn finishes."""
    told = [each.digest for each in edge.after.goal_state.approvals if each.status is ApprovalStatus.UNKNOWN]
    return sorted(told) == sorted(digest for digest, _ in edge.after.started)
