"""When two worlds count as one. Counters and clocks grow for ever, so without this no search would end.

A key leaves out what `step` writes but never branches on: the version, the revision, ids, reasons, the prompt_notes's
text, the length of a back-off, and the refs of a recorded proposal. Of a budget it keeps what is left, of a wait how
long it has to go, and of a record's number how far it is from the newest. The search steps real states, never
keys, so a wrong key could hide a fault but not invent one; `search` also tests that merged worlds behave alike.
"""

from goalkit.core.budget import left
from goalkit.core.goal import open_turn_of
from goalkit.core.state import Blocked, Checkpointing, Deferred, InReview, Paused, Running, Verifying, Withdrawn
from goalkit.core.waiting import BackingOff, Waiting


def key_of(world, scope):
    goal_state = world.goal_state
    if goal_state is None:
        return world.limits, bool(world.state.standing_record)
    meter, catalog, streaks = goal_state.meter, goal_state.catalog, goal_state.streaks
    return (
        world.limits,
        world.working,
        type(world.errand),
        _phase(goal_state.phase, world),
        meter.grant,
        left(meter, world.now),
        len(catalog.claims),
        tuple([(entry.proof_kind, entry.preview) for entry in catalog.entries]),
        len(catalog.listed) < len(world.records) - catalog.floor,
        streaks.idle_turns,
        streaks.failures,
        streaks.takeovers,
        streaks.stall.streak,
        streaks.unchanged_turns,
        streaks.limit_wait_seconds,
        tuple([(turn.results_digest, turn.prose_digest, turn.workspace) for turn in streaks.recent] or [(0, 0, None)]),
        goal_state.revision.criteria,
        tuple([(finding.name, finding.met) for finding in goal_state.findings]),
        bool(world.state.standing_record),
        scope.tries("if silent") and (turn := open_turn_of(goal_state)) and min(2, world.now - turn.last_activity),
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
        case Running(start, _, activity, _, pending):
            unread = any(number >= start.first_record for number in world.goal_state.prompt_notes.unread)
            wishes = _proposal(pending.proposal), pending.ready, _to_go(pending.wait and pending.wait.until, world)
            return Running, start.overdrawn, len(world.records) - start.first_record, activity, wishes, unread
        case Verifying(turn, proposal, retry):
            return Verifying, _finished(turn, world), _proposal(proposal), retry
        case Withdrawn(turn):
            return Withdrawn, _finished(turn, world)
        case Checkpointing(turn, listing):
            since = min(len(world.records) - listing.last, world.limits.catalog_entries + 1)
            return Checkpointing, _finished(turn, world), listing.kinds[-1], listing.truncated, since
        case Deferred(turn, proposal):
            return Deferred, _finished(turn, world), _proposal(proposal)
        case Paused(kind, deferred):
            return Paused, kind, deferred and _phase(deferred, world)
        case Blocked(blocker):
            return Blocked, _proposal(blocker)
        case _:
            return phase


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
