"""When two worlds count as one. Counters and clocks grow for ever, so without this no search would end.

A key leaves out what `step` writes but never branches on: the version, the revision, ids, reasons, the prompt's
notes, the length of a back-off, and the refs of a recorded proposal. Of a budget it keeps what is left, of a wait how
long it has to go, and of a record's number how far it is from the newest. The search steps real states, never
keys, so a wrong key could hide a fault but not invent one; `search` also tests that merged worlds behave alike.
"""

from goalkit import Limits
from goalkit.core.budget import left
from goalkit.core.goal import open_turn_of, rest_of
from goalkit.core.hot import evolve
from goalkit.core.state import (
    AwaitingApproval,
    Blocked,
    Checkpointing,
    Deferred,
    InReview,
    Paused,
    Running,
    Verifying,
    Withdrawn,
)
from goalkit.core.usage import Payer
from goalkit.core.waiting import BackingOff, Waiting


def key_of(world, scope):
    goal_state = world.goal_state
    if goal_state is None:
        return world.limits, bool(world.state.standing_record), world.detours
    meter, catalog, streaks = goal_state.meter, goal_state.catalog, goal_state.streaks
    return (
        world.limits,
        world.working,
        type(world.errand),
        _phase(goal_state.phase, world),
        meter.grant,
        left(meter, world.now),
        len(catalog.claims),
        scope.fills_the_catalog and tuple([(entry.proof_kind, entry.preview) for entry in catalog.entries]),
        len(catalog.listed) < len(world.records) - catalog.floor,
        streaks.idle_turns,
        streaks.failures,
        streaks.takeovers,
        streaks.stall.streak,
        streaks.unchanged_turns,
        streaks.limit_wait_seconds,
        streaks.outage_seconds,
        streaks.back_offs,
        meter.hand_offs,
        meter.unpriced_model is None,
        world.detours,
        world.allowed,
        len(world.started),
        (goal_state.lease, world.is_released) if open_turn_of(goal_state) else None,
        tuple([(each.digest, each.status, each.started_in_turn == world.worker) for each in goal_state.approvals]),
        tuple([_rights_of(call.turn_id, world) for call in world.state.open_calls]),
        scope.limits.lease_seconds < Limits().lease_seconds and _silence(world),
        tuple(
            [(turn.results_digest, turn.prose_digest, _files(turn, world)) for turn in streaks.recent] or [(0, 0, None)]
        ),
        goal_state.revision.criteria,
        tuple([(finding.name, finding.met) for finding in goal_state.findings]),
        bool(world.state.standing_record),
        (scope.tries("if silent") or scope.tries("lease"))
        and (turn := open_turn_of(goal_state))
        and min(2, world.now - turn.last_activity),
        scope.tries("bill the") and tuple([payer for worker, payer in world.voided if worker == world.worker]),
        bool(goal_state.prompt_notes.unread),
        streaks.repetition.reason,
        scope.records and _citations(world),
    )


def _phase(phase, world):
    match phase:
        case Waiting(until):
            return Waiting, _to_go(until, world)
        case BackingOff():
            return BackingOff
        case InReview(turn, review):
            return InReview, _finished(turn, world), _proposal(review.proposal)
        case AwaitingApproval(turn):
            return AwaitingApproval, _finished(turn, world)
        case Running(start, _, activity, _, pending):
            wishes = _proposal(pending.proposal), pending.ready, _to_go(pending.wait and pending.wait.until, world)
            done = len(world.records) - start.first_record, evolve(activity, workspace=_files(activity, world))
            return Running, start.overdrawn, done, wishes, min(2, len(world.unheard))
        case Verifying(turn, proposal, retry):
            return Verifying, _finished(turn, world), _proposal(proposal), retry
        case Withdrawn(turn):
            return Withdrawn, _finished(turn, world)
        case Checkpointing(turn, listing):
            since = min(len(world.records) - listing.last, world.limits.catalog_entries + 1)
            return Checkpointing, _finished(turn, world), listing.kinds[-1], listing.truncated, since
        case Deferred(turn, proposal, retry, wait):
            return Deferred, _finished(turn, world), _proposal(proposal), retry, _to_go(wait and wait.until, world)
        case Paused(kind, deferred):
            return Paused, kind, deferred and _phase(deferred, world)
        case Blocked(blocker):
            return Blocked, _proposal(blocker)
        case _:
            return phase


def _files(activity, world):
    """A repeated change makes trees that were never seen before, so their names do not count."""
    files = activity.workspace
    return files if files is None or files.change is None else "repeated"


def _rights_of(turn_id, world):
    """Whether the turn is running, and how many were voided after it, because only the newest are remembered."""
    voided = [turn if payer is Payer.AGENT else None for turn, payer in reversed(world.voided)]
    return turn_id == world.worker, voided.index(turn_id) if turn_id in voided else None


def _silence(world):
    """How long ago each sign of life was, up to where more makes no difference, and what was left of the time then."""
    goal, most = world.goal_state, world.limits.lease_seconds + world.goal_state.meter.grant.seconds
    turn, rest = open_turn_of(goal), rest_of(goal)
    last_sign = turn.last_activity if turn else max(world.state.updated_at, rest.until if rest else 0)
    return min(most, world.now - last_sign), left(goal.meter, last_sign).seconds


def _finished(turn, world):
    return turn.start.overdrawn, turn.recorded, turn.idle, _to_go(turn.wait and turn.wait.until, world)


def _proposal(proposal):
    return proposal and (proposal.blocker_kind, proposal.reason)


def _to_go(moment, world):
    return None if moment is None else max(0, moment - world.now)


def _citations(world):
    """What a blocker could cite: each record's kind, and which of the turns that still matter it is from."""
    attempts = world.goal_state.streaks.repetition.attempts
    places = {attempt.turn_id: place for place, attempt in enumerate(attempts)}
    records = tuple([(record.proof_kind, places.get(record.turn_id)) for record in world.citable])
    return records, tuple(
        [
            attempt.last_non_prose_record and len(world.records) + 1 - attempt.last_non_prose_record
            for attempt in attempts
        ]
    )
