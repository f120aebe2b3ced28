"""What the checks read off a world or an edge, worked out apart from the core."""

from goalkit import Cause, LimitKind, PauseKind, ProofKind
from goalkit.core import (
    budget,
    catalog,
    events,
)
from goalkit.core.goal import status_of
from goalkit.core.state import (
    AwaitingApproval,
    Checkpointing,
    Closing,
    Deferred,
    InReview,
    Limited,
    Paused,
    Ready,
    Running,
    Verifying,
    Withdrawn,
)
from goalkit.core.waiting import BackingOff, Waiting
from tests.explorer.moves import SOUND

CATALOG_STOP = Limited(LimitKind.EVIDENCE_CATALOG)


def enters(edge, phase):
    return isinstance(edge.after.phase, phase) and not isinstance(edge.before.phase, phase)


def has_note(edge, cause):
    return any(note.cause is cause for note in edge.result.notes)


def status_in(world):
    return world.goal_state and status_of(world.goal_state)


def stall_streak(world):
    return world.goal_state.streaks.stall.streak


def shown_catalog(world):
    return catalog.catalog_of(world.goal_state.catalog, world.state.last_record, world.limits)


def waits(phase):
    asked = phase.pending if isinstance(phase, Running) else phase.turn if isinstance(phase, Closing) else phase
    return isinstance(phase, Waiting | BackingOff) or getattr(asked, "wait", None) is not None


def wait_in(world):
    phase = world.phase
    return phase if isinstance(phase, Waiting) else phase.wait if isinstance(phase, Deferred) else None


def spent_budgets(world):
    """Of those that earn a hand-off."""
    meter = world.goal_state.meter
    used = {
        LimitKind.TOKEN_BUDGET: (meter.tokens, meter.ceiling.tokens),
        LimitKind.TIME_BUDGET: (budget.seconds_used(meter, world.now), meter.ceiling.seconds),
        LimitKind.COST_BUDGET: (meter.usage.usd or 0, meter.ceiling.usd),
    }
    return tuple(kind for kind, (amount, most) in used.items() if most is not None and amount >= most)


def held_proposal(phase):
    """The proposal that may yet be judged."""
    if isinstance(phase, Paused):
        return held_proposal(phase.deferred)
    if isinstance(phase, InReview):
        return phase.review.proposal
    return getattr(phase.pending if isinstance(phase, Running) else phase, "proposal", None)


def is_usable(claims):
    return bool(claims) and all(claim.text == SOUND for claim in claims)


def is_checkpoint_due(world):
    shown, limits = shown_catalog(world), world.limits
    fill = max(len(shown.entries) / limits.catalog_entries, shown.size_bytes / limits.catalog_bytes)
    return shown.truncated or fill >= limits.checkpoint_percent / 100


def was_idle(world):
    now, recent = world.phase.activity, world.goal_state.streaks.recent
    records = world.records[world.phase.start.first_record - 1 :]
    kinds = {record.proof_kind for record in records}
    prose_bytes = sum(len(r.content.encode()) for r in records if r.proof_kind is ProofKind.DELIVERED_OUTPUT)
    return (
        not (now.engaged or ProofKind.USER_INPUT in kinds or waits(world.phase) or world.goal_state.prompt_notes.unread)
        and (ProofKind.EXTERNAL_FACT not in kinds or now.results_digest in [turn.results_digest for turn in recent])
        and (prose_bytes < world.limits.idle_prose_bytes or now.prose_digest in [turn.prose_digest for turn in recent])
        and not has_new_tree(world)
    )


def repeats_a_change(world):
    change = world.phase.activity.workspace.change
    return change is not None and any(
        t.workspace and t.workspace.change == change for t in world.goal_state.streaks.recent
    )


def has_new_tree(world):
    reports = [turn.workspace for turn in world.goal_state.streaks.recent if turn.workspace]
    now = world.phase.activity.workspace
    return (
        now is not None
        and not repeats_a_change(world)
        and now.tree
        not in [
            now.tree_before,
            *(r.tree for r in reports),
            *(r.tree_before for r in reports),
        ]
    )


def weighs_the_catalog(edge):
    """Whether a turn that recorded evidence gets past its verdict on this edge, with the goal still active."""
    world, event = edge.before, edge.event
    match world.phase:
        case Running(start, pending=pending):
            return (
                isinstance(event, events.Finish)
                and not (pending.ready or world.asked)
                and len(world.records) >= start.first_record
            )
        case Verifying(turn):
            return turn.recorded and has_note(edge, Cause.VERIFIER_REJECT)
        case Withdrawn(turn) | Checkpointing(turn) if isinstance(event, events.Begin):
            return turn.recorded and edge.after.phase != Paused(PauseKind.TURN_FAILURES)
        case Withdrawn(turn):
            return turn.recorded and isinstance(event, events.Report)
        case _:
            return False


def weighs_the_budgets(edge):
    """Whether a finished turn gets past its verdict and its checkpoint on this edge."""
    phase = edge.after.phase
    return (
        (isinstance(edge.event, events.Finish) or isinstance(edge.before.phase, Closing | InReview | AwaitingApproval))
        and (isinstance(phase, Ready | Waiting | Limited) or phase == Paused(PauseKind.IDLE))
        and phase != CATALOG_STOP
        and not isinstance(edge.event, events.Edit | events.Replace)
    )
