"""Turns and commands."""

from goalkit import Cause, ProofKind, Status
from goalkit.core import (
    commands,
    events,
    reducer,
    workers,
)
from goalkit.core.goal import goal_in
from goalkit.core.recording import cut_short
from goalkit.core.refusal import Refusal
from goalkit.core.state import (
    AwaitingApproval,
    InReview,
    Stopped,
)
from goalkit.core.transition import Checkpoint, Verify
from tests.explorer.checks import Subject, check
from tests.explorer.safety.reading import (
    enters,
    has_note,
    status_in,
    wait_in,
    waits,
)

_SIGNS_OF_LIFE = events.Heartbeat | events.Release
_ALLOWED = {
    events.Create: {None},
    events.Replace: {*Status},
    events.Edit: {*Status} - {Status.COMPLETE},
    events.Pause: {Status.ACTIVE},
    events.Resume: {Status.PAUSED, Status.BLOCKED, Status.USAGE_LIMITED},
    events.SetBudget: {*Status} - {Status.COMPLETE},
    events.SetStandingWords: {None, *Status},
    events.Clear: {*Status},
    events.Wake: {*Status},
    events.Speak: {*Status} - {Status.COMPLETE},
}


@check(Subject.ANSWER, workers.begin, on=events.Begin)
def one_turn_is_open_at_most(edge):
    """While a turn is open, only a takeover or its release lets another begin. None begins in a stop or a wait."""
    world = edge.before
    if world.working or world.errand:
        allowed = world.is_released or edge.event.takeover in (True, goal_in(world.state).open_turn.id)
        silent_seconds = world.now - goal_in(world.state).open_turn.last_activity
        allowed = allowed or (edge.event.takeover_after is not None and silent_seconds >= edge.event.takeover_after)
    elif wait := wait_in(world):
        allowed = world.now >= wait.until
    else:
        allowed = status_in(world) is Status.ACTIVE
    return allowed != isinstance(edge.result, Refusal)


@check(Subject.ANSWER, reducer.running, on=events.TurnEvent | events.Report | _SIGNS_OF_LIFE | events.SpendLate)
def a_stale_event_changes_nothing(edge):
    """What a turn sends after it ended or was voided is refused, but for its tokens and its recorded calls' results."""
    world, event = edge.before, edge.event
    if isinstance(event, events.TurnEvent):
        is_late_result = getattr(event, "closed", ()) and event.drafts and (event.turn_id, "agent") in world.voided
        live = bool(world.working and event.turn_id == world.worker) or bool(
            is_late_result and status_in(world) is not Status.COMPLETE
        )
    elif isinstance(event, _SIGNS_OF_LIFE):
        live = bool(world.working or world.errand) and event.worker == world.worker
    elif isinstance(event, events.SpendLate):
        live = (event.worker, event.payer) in world.voided
    else:
        awaited = Verify if isinstance(event, events.Judged | events.VerifierFailed) else Checkpoint
        live = isinstance(world.errand, awaited) and event.worker == world.worker
    return live != (isinstance(edge.result, Refusal) and edge.result.code == "stale_turn")


@check(Subject.TRANSITION, workers.report_life, on=_SIGNS_OF_LIFE | events.TurnEvent)
def work_shows_life(edge):
    """A heartbeat, and whatever else a worker commits in its turn, makes that moment the turn's last activity."""
    turn = goal_in(edge.after.state).open_turn
    return not (turn and edge.result.notes) or has_note(edge, Cause.LATE_RESULT) or turn.last_activity == edge.event.at


@check(Subject.ANSWER, commands.apply_command, on=tuple(_ALLOWED))
def a_command_is_allowed_by_the_status_alone(edge):
    """A well-formed command for the current version is obeyed in exactly its statuses, and ends any wait."""
    event, world = edge.event, edge.before
    allowed = (
        (
            status_in(world) in _ALLOWED[type(event)]
            or (status_in(world) is Status.COMPLETE and getattr(event, "follows_complete", False))
            or (isinstance(event, events.Resume) and wait_in(world) is not None)
        )
        and not (isinstance(event, events.Resume) and isinstance(world.phase, InReview | AwaitingApproval))
        and getattr(event, "expect", None) in (None, world.state.version)
        and not (getattr(event, "objective", None) or "").isspace()
    )
    if isinstance(edge.result, Refusal):
        return not allowed
    return allowed and not (edge.result.notes and getattr(event, "draft", True) and waits(edge.after.phase))


@check(Subject.TRANSITION, commands.apply_command)
def an_earlier_goal_keeps_its_cost(edge):
    """A goal that is replaced or cleared is kept, once, as stopped, with its objective and all that it used."""
    old, new, kept = goal_in(edge.before.state), goal_in(edge.after.state), edge.result.past_goal
    if old is None or (new and new.id == old.id):
        return kept is None and edge.after.state.past_goals == edge.before.state.past_goals
    kept = kept and goal_in(kept)
    return (
        kept is not None
        and edge.after.state.past_goals == edge.before.state.past_goals + 1
        and (kept.id, kept.objective, kept.usage, kept.turn_count) == (old.id, old.objective, old.usage, old.turn_count)
        and kept.status is not Status.ACTIVE
        and (kept.status is Status.COMPLETE) == (old.status is Status.COMPLETE)
    )


@check(Subject.TRANSITION, cut_short, on=events.Pause | events.Begin)
def a_voided_turn_says_so(edge):
    """A pause or a takeover of a running turn leaves a failed tool record in it."""
    left = [(record.turn_id, record.proof_kind, record.failed) for record in edge.result.records]
    return left == [(edge.before.worker, ProofKind.EXTERNAL_FACT, True)] * edge.before.working


@check(Subject.TRANSITION, reducer.step)
def the_version_follows_the_goal(edge):
    """`version` rises by one if the `Goal` changes, and else stays."""
    old, new = edge.before.state, edge.after.state
    goals = [goal_in(type(state)(state.goal)) for state in (old, new)]
    return new.version - old.version == (goals[0] != goals[1])


@check(Subject.TRANSITION, reducer.step)
def every_change_is_journalled(edge):
    """With no note nothing changes. Records are numbered with no gap, and a stop has its reason in the journal."""
    result, world = edge.result, edge.after
    if not result.notes:
        return result.state == edge.before.state and not result.records
    refs = [f"e{number + 1}" for number in range(edge.before.state.last_record, world.state.last_record)]
    if refs != [record.ref for record in result.records]:
        return False
    return not enters(edge, Stopped) or (
        bool(world.goal_state.reason) and result.notes[-1].detail == world.goal_state.reason
    )
