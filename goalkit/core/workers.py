"""How a worker begins a turn, shows that it is alive, takes another's turn over, and gives its own up."""

from goalkit.core import endings, outages, stops
from goalkit.core.approvals import ApprovalStatus
from goalkit.core.budget import LimitKind, charge, overdrawn, run_clock
from goalkit.core.events import Begin, Fail, Heartbeat, Release, SpendLate
from goalkit.core.goal import OpenTurn, open_turn_of, rest_of
from goalkit.core.hot import evolve
from goalkit.core.idleness import Activity
from goalkit.core.limits import TURN_ID_BYTES, Limits
from goalkit.core.recording import cut_short, void_work
from goalkit.core.refusal import Refusal
from goalkit.core.state import (
    Closing,
    Deferred,
    GoalState,
    Lease,
    PauseKind,
    Running,
    State,
    Stopped,
    TurnStart,
    VoidedWork,
)
from goalkit.core.text import clip, escaped_size
from goalkit.core.transition import Cause, Note, Transition, move
from goalkit.core.usage import as_usage
from goalkit.core.waiting import BackingOff, Waiting, back_off_seconds, seconds_to_go

_RELEASED = Lease(None)
_OpenPhase = Running | Closing  # made once, because every event is checked against it


def begin(state: State, goal: GoalState, event: Begin, limits: Limits) -> Transition | Refusal:
    phase, rest, open_turn = goal.phase, rest_of(goal), open_turn_of(goal)
    if not 0 < escaped_size(event.worker) <= TURN_ID_BYTES:
        return Refusal("invalid_id", f"Give an id of 1 to {TURN_ID_BYTES} bytes.")
    if isinstance(phase, Stopped):
        return stops.not_active(goal)
    if isinstance(rest, Waiting) and seconds_to_go(rest, event.at, limits) and event.waited_until != rest.until:
        return Refusal("waiting", "The goal is waiting. Wake it, or begin when the wait is over.")
    was_released = goal.lease == _RELEASED
    if open_turn and not (was_released or _may_take_over(open_turn, event)):
        return Refusal("turn_open", f"Turn {open_turn.id} is open. Wait for it or, if its worker is dead, take over.")

    if (lease := Lease(event.holder) if event.holder else None) != goal.lease:
        goal = evolve(goal, lease=lease)
    if isinstance(phase, Deferred):
        turn = evolve(phase.turn, worker=event.worker, touched_at=event.at)
        return endings.verify(state, goal, turn, phase.proposal, retry=phase.retry).after(Note(Cause.VERIFIER_RETRY))
    if open_turn is None:
        return _start(state, goal, event, limits)
    if not was_released or event.takeover == open_turn.id:  # whoever names a turn has given its worker up for dead
        goal = evolve(goal, streaks=evolve(goal.streaks, takeovers=goal.streaks.takeovers + 1))
    return _take_over(state, goal, event, limits).after(Note(Cause.TAKEOVER, open_turn.id))


def report_life(state: State, goal: GoalState, event: Heartbeat | Release) -> Transition | None:
    """None if the worker has no open turn."""
    phase = goal.phase
    if isinstance(phase, Running) and phase.start.id == event.worker:
        phase = evolve(phase, touched_at=event.at)
    elif isinstance(phase, Closing) and phase.turn.worker == event.worker:
        phase = evolve(phase, turn=evolve(phase.turn, touched_at=event.at))
    else:
        return None
    if isinstance(event, Release):
        return move(state, evolve(goal, phase=phase, lease=_RELEASED), Note(Cause.RELEASE))
    return move(state, evolve(goal, phase=phase), Note(Cause.HEARTBEAT))


def after_erasure(state: State, limits: Limits) -> Transition:
    """A verdict or a checkpoint in flight would store the erased text again, so the next worker asks for it anew."""
    goal = state.goal
    if goal and isinstance(phase := goal.phase, Closing):
        phase = evolve(phase, turn=evolve(phase.turn, worker=""))
        goal = evolve(void_work(goal, limits), phase=phase, lease=_RELEASED)
    return move(state, goal, Note(Cause.REDACTED))


def without_downtime(state: State, at: float, limits: Limits, *, is_takeover: bool = False) -> State:
    """The state with its clock stopped since the last sign of life, if a live worker would have given one by `at`.

    A turn with no lease sends no heartbeats, so only a takeover shows that its worker was gone.
    """
    goal = state.goal
    if goal is None or goal.meter.active_since is None:
        return state
    if isinstance(phase := goal.phase, _OpenPhase):
        last_sign = phase.touched_at if isinstance(phase, Running) else phase.turn.touched_at
        if goal.lease is None and not is_takeover:
            return state
    else:
        last_sign = max(state.updated_at, rest.until) if (rest := rest_of(goal)) else state.updated_at
    if at - last_sign < limits.lease_seconds:
        return state
    meter = run_clock(run_clock(goal.meter, last_sign, running=False), at, running=True)
    return evolve(state, goal=evolve(goal, meter=meter))


def spend_late(state: State, goal: GoalState, event: SpendLate) -> Transition | None:
    """None unless the work was this goal's and was voided. A turn that ended by itself has reported its tokens."""
    if VoidedWork(event.worker, event.payer) not in goal.voided:
        return None
    note = Note(Cause.SPEND, str(as_usage(event.tokens).total_tokens))
    return move(state, evolve(goal, meter=charge(goal.meter, event.payer, event.tokens)), note)


def fail(state: State, goal: GoalState, turn: Running, event: Fail, limits: Limits) -> Transition:
    """A provider's error is neither a turn nor idle. It may cost no tokens, so it has a count of its own."""
    feedback = turn.pending.advice or goal.prompt_notes.feedback
    goal = evolve(goal, prompt_notes=evolve(goal.prompt_notes, feedback=feedback, interrupted=True))
    note = Note(Cause.TURN_FAILED, clip(event.reason, limits.stored_reason_bytes))
    if stopped := stops.on_spent_budget(state, goal, event.at, limits):
        return stopped.after(note)
    if event.trouble or event.retry_after is not None:
        return outages.hold_up(state, goal, event, None, limits)
    failures = goal.streaks.failures + 1
    rest = BackingOff(event.at + back_off_seconds(failures, limits), event.at)
    goal = evolve(goal, phase=rest, streaks=evolve(goal.streaks, failures=failures))
    if failures < limits.turn_failures:
        return move(state, goal, note)
    reason = f"{failures} turns in a row failed. Fix the cause, and resume. The last: {event.reason}"
    return stops.pause(state, goal, PauseKind.TURN_FAILURES, clip(reason, limits.stored_reason_bytes)).after(note)


def _may_take_over(turn: OpenTurn, event: Begin) -> bool:
    is_silent = event.takeover_after is not None and event.at - turn.last_activity >= event.takeover_after
    return is_silent or event.takeover in (True, turn.id)


def _start(state: State, goal: GoalState, event: Begin, limits: Limits) -> Transition:
    if stopped := stops.on_spent_budget(state, goal, event.at, limits):
        return stopped
    if event.over_quota is not None:
        return stops.limit(state, goal, LimitKind.QUOTA, clip(event.over_quota, limits.stored_reason_bytes))
    start = TurnStart(event.worker, state.last_record + 1, overdrawn(goal.meter, event.at))
    if start.overdrawn:
        goal = evolve(goal, meter=evolve(goal.meter, hand_offs=goal.meter.hand_offs + 1))
    if goal.approvals:  # a turn that did not finish never put its questions to anyone
        goal = evolve(goal, approvals=tuple(each for each in goal.approvals if each.status != ApprovalStatus.PENDING))
    turn = Running(start, event.at, Activity(engaged=bool(goal.prompt_notes.unread)))
    return move(state, evolve(goal, phase=turn), Note(Cause.TURN_STARTED, start.id))


def _take_over(state: State, goal: GoalState, event: Begin, limits: Limits) -> Transition:
    """Void a running turn, or go on with a finished one. Either way, the old worker is refused from now on."""
    state, goal, records = cut_short(state, goal, "a takeover", event.at, limits)
    if (takeovers := goal.streaks.takeovers) >= limits.takeovers:
        reason = f"The goal was taken over {takeovers} times with no turn finished. Find why workers die, and resume."
        result = stops.pause(state, goal, PauseKind.TURN_FAILURES, reason)
    elif isinstance(goal.phase, Closing):
        result = endings.take_over_ending(state, goal, goal.phase, event, limits)
    else:
        result = _start(state, goal, event, limits)
    return result.after(records=records)
