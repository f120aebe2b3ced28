"""What a host sees of the state. All of it is derived."""

from collections.abc import Mapping
from enum import StrEnum

from attrs import field

from goalkit.core.approvals import Approval, ApprovalStatus, with_status
from goalkit.core.budget import Budget, LimitKind, overdrawn
from goalkit.core.criteria import Finding
from goalkit.core.frozen import frozen
from goalkit.core.hot import evolve, hot
from goalkit.core.limits import Limits
from goalkit.core.proposal import Proposal
from goalkit.core.state import (
    AwaitingApproval,
    Blocked,
    Closing,
    Complete,
    Deferred,
    GoalState,
    InReview,
    Limited,
    Paused,
    PauseKind,
    Review,
    Running,
    State,
    Stopped,
    TurnStart,
)
from goalkit.core.usage import GoalUsage
from goalkit.core.waiting import BackingOff, Waiting, seconds_to_go

CLEARED = "The goal was cleared."

_NO_CRITERIA: dict[str, str] = {}


class Status(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    BLOCKED = "blocked"
    USAGE_LIMITED = "usage_limited"
    COMPLETE = "complete"


_ACTIVE = Status.ACTIVE  # Python 3.11 is slow to find a member through its class
_STOPS: dict[type, Status] = {
    Paused: Status.PAUSED,
    InReview: Status.PAUSED,
    AwaitingApproval: Status.PAUSED,
    Blocked: Status.BLOCKED,
    Limited: Status.USAGE_LIMITED,
    Complete: Status.COMPLETE,
}
_AWAITING: dict[type, PauseKind] = {InReview: PauseKind.AWAITING_REVIEW, AwaitingApproval: PauseKind.AWAITING_APPROVAL}


@hot
@frozen
class OpenTurn:
    """A turn that is running, or awaits its verdict or checkpoint. Mere activity does not change the goal."""

    id: str
    last_activity: float = field(eq=False)


@hot
@frozen(kw_only=True)
class Goal:
    """A goal at one moment. `budget` is the total granted so far, and `grant` is the budget as it was last given.

    `findings` are those of the latest verdict on a completion. `updated_at` is the time of the latest journal entry.
    `approvals` are the tool calls that await a decision. Times are seconds since the epoch.
    """

    id: str
    revision: int
    version: int
    objective: str
    status: Status
    turn_count: int
    tokens_used: int
    budget: Budget
    grant: Budget = Budget()
    last_reason: str | None
    limit_kind: LimitKind | None
    pause_kind: PauseKind | None
    blocker: Proposal | None
    wake_at: float | None
    open_turn: OpenTurn | None
    checkpoint_stalls: int
    criteria: Mapping[str, str] = field(default=_NO_CRITERIA, hash=False)
    findings: tuple[Finding, ...] = ()
    review: Review | None = None
    approvals: tuple[Approval, ...] = ()
    usage: GoalUsage = GoalUsage()
    created_at: float = 0.0
    updated_at: float = field(default=0.0, eq=False)


def status_of(goal: GoalState) -> Status:
    return _STOPS.get(type(goal.phase), _ACTIVE)


def open_turn_of(goal: GoalState) -> OpenTurn | None:
    phase = goal.phase
    if isinstance(phase, Running):
        return OpenTurn(phase.start.id, phase.touched_at)
    return OpenTurn(phase.turn.start.id, phase.turn.touched_at) if isinstance(phase, Closing) else None


def rest_of(goal: GoalState) -> Waiting | BackingOff | None:
    phase = goal.phase
    return phase if isinstance(phase, (Waiting, BackingOff)) else phase.wait if isinstance(phase, Deferred) else None


def pending_approvals(goal: GoalState) -> tuple[Approval, ...]:
    return with_status(goal.approvals, ApprovalStatus.PENDING) if goal.approvals else ()


def goal_of(goal: GoalState, version: int, updated_at: float) -> Goal:
    revision, phase, meter = goal.revision, goal.phase, goal.meter
    rest = rest_of(goal)
    return Goal(
        id=revision.goal_id,
        revision=revision.number,
        version=version,
        objective=revision.objective,
        status=status_of(goal),
        turn_count=meter.turns,
        tokens_used=meter.tokens,
        budget=meter.ceiling,
        grant=meter.grant,
        last_reason=goal.reason,
        limit_kind=phase.kind if isinstance(phase, Limited) else None,
        pause_kind=phase.kind if isinstance(phase, Paused) else _AWAITING.get(type(phase)),
        blocker=phase.blocker if isinstance(phase, Blocked) else None,
        wake_at=rest.until if isinstance(rest, Waiting) else None,
        open_turn=open_turn_of(goal),
        checkpoint_stalls=goal.streaks.stall.streak,
        criteria={criterion.name: criterion.text for criterion in revision.criteria},
        findings=goal.findings,
        review=phase.review if isinstance(phase, InReview) else None,
        approvals=pending_approvals(goal) if isinstance(phase, AwaitingApproval) else (),
        usage=meter.usage,
        created_at=goal.created_at,
        updated_at=updated_at,
    )


def goal_in(state: State) -> Goal | None:
    return goal_of(state.goal, state.version, state.updated_at) if state.goal else None


def looks_different(one: GoalState | None, other: GoalState | None) -> bool:
    """Whether the two give different goals. Most changes begin or end a turn, which is quick to see."""
    if one is None or other is None:
        return one is not other
    return open_turn_of(one) != open_turn_of(other) or goal_of(one, 0, 0) != goal_of(other, 0, 0)


def as_cleared(goal: Goal) -> Goal:
    """What a worker is told of a goal that the user cleared under it."""
    return evolve(
        goal,
        status=Status.PAUSED,
        pause_kind=PauseKind.USER,
        last_reason=CLEARED,
        review=None,
        approvals=(),
        wake_at=None,
        open_turn=None,
    )


def should_stop(goal: GoalState, turn: Running, at: float) -> bool:
    """Whether more work in this turn is pointless."""
    ran_out = overdrawn(goal.meter, at) != turn.start.overdrawn or goal.meter.unpriced_model is not None
    return turn.pending.ready or turn.pending.wait is not None or ran_out or bool(pending_approvals(goal))


def is_over_budget(goal: GoalState, turn: Running, results: int, at: float, limits: Limits) -> bool:
    """Whether to stop an agent that runs its own tools. No budget ends the hand-off, so its `results` are counted."""
    if turn.start.overdrawn:
        return results >= limits.hand_off_results
    return bool(overdrawn(goal.meter, at)) or goal.meter.unpriced_model is not None


def rest_seconds(goal: GoalState, at: float, limits: Limits = Limits()) -> float:
    """How long a driver rests before the next turn: for a wait, or after a turn that failed."""
    return seconds_to_go(rest, at, limits) if (rest := rest_of(goal)) else 0.0


def due_at(goal: GoalState, limits: Limits = Limits()) -> float | None:
    """When a driver could next take a turn, unless something else happens first; or None, if the goal is stopped."""
    if turn := open_turn_of(goal):
        return 0.0 if goal.lease and goal.lease.holder is None else turn.last_activity + limits.lease_seconds
    if isinstance(goal.phase, Stopped):
        return None
    return rest.until if (rest := rest_of(goal)) else 0.0


def may_request(start: TurnStart, requests_made: int, limits: Limits) -> bool:
    """Whether a turn may ask its model again. No budget ends the hand-off, so its requests are counted."""
    return not start.overdrawn or requests_made < limits.hand_off_requests
