"""What a proposal must cite, and how long it stands."""

from goalkit import BlockerKind, Cause, ProofKind
from goalkit.core import (
    events,
    proposal,
    turns,
    user_words,
)
from tests.explorer.checks import Subject, check
from tests.explorer.safety.reading import (
    has_note,
    held_proposal,
)


@check(Subject.TRANSITION, proposal.check_immediate, on=events.Propose)
def an_immediate_blocker_hides_nothing(edge):
    """Infeasible, authority and external are ready at once, on more than prose, and cite all that came after."""
    pending, kind = edge.after.phase.pending, edge.event.proposal.blocker_kind
    if not edge.result.notes or kind in (None, BlockerKind.REPEATED):
        return True
    cited = edge.after.cited_by(pending.proposal)
    grounds = [record for record in cited if record.proof_kind is not ProofKind.DELIVERED_OUTPUT]
    return (
        pending.ready
        and bool(grounds)
        and (kind != "infeasible" or any(record.proof_kind is ProofKind.EXTERNAL_FACT for record in grounds))
        and {*edge.after.records[edge.after.records.index(grounds[0]) :]} <= {*cited}
    )


@check(Subject.TRANSITION, proposal.check_coverage, on=events.Propose)
def a_repeated_blocker_shows_three_turns(edge):
    """A repeated blocker is ready from its third turn in a row, and then cites each, the earlier by more than prose."""
    world, asked = edge.after, edge.event.proposal
    if not edge.result.notes or asked.blocker_kind is not BlockerKind.REPEATED:
        return True
    repetition, pending = world.goal_state.streaks.repetition, world.phase.pending
    earlier = {attempt.turn_id for attempt in repetition.attempts if repetition.reason == asked.reason}
    if len(earlier) + 1 < world.limits.repeated_turns:
        return not pending.ready
    cited = world.cited_by(pending.proposal)
    tried = {record.turn_id for record in cited if record.proof_kind is not ProofKind.DELIVERED_OUTPUT}
    return pending.ready and earlier <= tried and any(record.turn_id == world.worker for record in cited)


@check(Subject.TRANSITION, proposal.repeat)
def repetitions_are_counted_in_a_row(edge):
    """A finished turn with the same repeated blocker adds to its count. Any other, or a command, restarts it."""
    if not (edge.before.goal_state and edge.after.goal_state):
        return True
    old, new = edge.before.goal_state.streaks.repetition, edge.after.goal_state.streaks.repetition
    if not isinstance(edge.event, events.Finish):
        restarts = (isinstance(edge.event, events.UserCommand | events.Create) and edge.result.notes) or (
            has_note(edge, Cause.PROPOSAL_WITHDRAWN) and any(r.proof_kind == "user_input" for r in edge.result.records)
        )
        return new.attempts == (() if restarts else old.attempts)
    asked = edge.before.phase.pending.proposal
    if not asked or asked.blocker_kind is not BlockerKind.REPEATED:
        return not new.attempts
    run = [attempt.turn_id for attempt in old.attempts if old.reason == asked.reason] + [edge.event.turn_id]
    return [attempt.turn_id for attempt in new.attempts] == run[1 - edge.after.limits.repeated_turns :]


@check(Subject.TRANSITION, proposal.check_known, on=events.Propose)
def a_proposal_stands_on_this_revision(edge):
    """A turn records one proposal, which cites only this revision's records and current claims."""
    known = {item.ref for item in (*edge.after.citable, *edge.after.goal_state.catalog.claims)}
    return not edge.result.notes or (
        edge.before.phase.pending.proposal is None and {*edge.after.phase.pending.proposal.evidence_refs} <= known
    )


@check(Subject.TRANSITION, turns.apply_turn_event)
def the_user_is_heard(edge):
    """No proposal stands while the agent has not been given all that the user said. Each prompt gives it all."""
    return not edge.after.unheard or (
        held_proposal(edge.after.phase) is None and not has_note(edge, Cause.TURN_STARTED)
    )


@check(Subject.TRANSITION, user_words.without_proposal)
def no_proposal_outlives_its_question(edge):
    """An edit, a new goal or the user's words leave no proposal to be judged. Only `Propose` makes or changes one."""
    held = held_proposal(edge.after.phase)
    heard = any(record.proof_kind is ProofKind.USER_INPUT for record in edge.result.records)
    if heard or isinstance(edge.event, events.Create | events.Replace | events.Edit):
        return held is None
    return isinstance(edge.event, events.Propose) or held in (None, held_proposal(edge.before.phase))
