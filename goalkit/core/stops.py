"""The ways in which a goal stops by itself. Each says why, and what the user can do next."""

from goalkit.core.budget import LimitKind, overdrawn
from goalkit.core.goal import status_of
from goalkit.core.hot import evolve
from goalkit.core.limits import Limits
from goalkit.core.proposal import INFEASIBLE_NEXT_STEP, BlockerKind, Proposal
from goalkit.core.refusal import Refusal
from goalkit.core.state import (
    AwaitingApproval,
    Blocked,
    Complete,
    GoalState,
    InReview,
    Limited,
    Paused,
    PauseKind,
    State,
    Stopped,
)
from goalkit.core.text import clip
from goalkit.core.transition import Cause, Note, Transition, move
from goalkit_ext.kernels import utf8_size

_BUDGET_NAMES = {
    LimitKind.TOKEN_BUDGET: "token",
    LimitKind.TIME_BUDGET: "time",
    LimitKind.COST_BUDGET: "cost",
    LimitKind.TURN_BUDGET: "turn",
}


def accept(state: State, goal: GoalState, proposal: Proposal, reason: str, limits: Limits) -> Transition:
    """The only way to `Complete` and to `Blocked`."""
    next_step = f"\n\n{INFEASIBLE_NEXT_STEP}" if proposal.blocker_kind is BlockerKind.INFEASIBLE else ""
    reason = clip(reason, max(0, limits.stored_reason_bytes - utf8_size(next_step))) + next_step
    if proposal.blocker_kind is None:
        return stop(state, goal, Complete(), Cause.COMPLETE, reason)
    return stop(state, goal, Blocked(proposal), Cause.BLOCKED, reason)


def pause(state: State, goal: GoalState, kind: PauseKind, reason: str) -> Transition:
    return stop(state, goal, Paused(kind), Cause.PAUSED, reason)


def limit(state: State, goal: GoalState, kind: LimitKind, reason: str) -> Transition:
    return stop(state, goal, Limited(kind), Cause.USAGE_LIMITED, reason)


def on_spent_budget(state: State, goal: GoalState, at: float, limits: Limits) -> Transition | None:
    """The stop, if the budget allows no further turn. It is asked before each turn, and after each, however it ends."""
    meter = goal.meter
    if meter.unpriced_model is not None:
        reason = (
            f"The price of {meter.unpriced_model} is unknown, so the cost budget cannot be kept. Install goalkit's "
            "prices extra and name the model, report the cost as Usage(usd=), or lift the cap. Then resume."
        )
        return limit(state, goal, LimitKind.COST_BUDGET, clip(reason, limits.stored_reason_bytes))
    spent = overdrawn(meter, at) if meter.hand_offs >= limits.hand_off_attempts else ()
    if not spent and (meter.ceiling.turns is None or meter.turns < meter.ceiling.turns):
        return None
    kind = spent[0] if spent else LimitKind.TURN_BUDGET
    return limit(state, goal, kind, f"The {_BUDGET_NAMES[kind]} budget is spent. Resume to grant another.")


def not_active(goal: GoalState) -> Refusal:
    """The refusal of what only an active goal allows. It names what would make this one active."""
    if isinstance(goal.phase, InReview):
        return Refusal("not_active", "The goal is paused for a review. Accept or reject its proposal.")
    if isinstance(goal.phase, AwaitingApproval):
        return Refusal("not_active", "The goal is paused for approval. Accept or reject each tool call that awaits it.")
    if isinstance(goal.phase, Complete):
        return Refusal("not_active", "The goal is complete. Replace it to start another.")
    return Refusal("not_active", f"The goal is {status_of(goal)}. Resume or replace it.")


def stop(state: State, goal: GoalState, phase: Stopped, cause: Cause, reason: str) -> Transition:
    return move(state, evolve(goal, phase=phase, reason=reason), Note(cause, reason))
