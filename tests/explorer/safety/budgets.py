"""Budgets and breakers."""

from goalkit import Cause, LimitKind, PauseKind
from goalkit.core import (
    budget,
    endings,
    events,
    idleness,
    workers,
)
from goalkit.core.state import (
    Closing,
    Limited,
    Paused,
    Running,
    Stopped,
)
from goalkit.core.transition import Verify
from goalkit.core.usage import Payer
from goalkit.core.waiting import BackingOff, Waiting
from tests.explorer.checks import Subject, check
from tests.explorer.safety.reading import (
    CATALOG_STOP,
    has_new_tree,
    has_note,
    stall_streak,
    was_idle,
    weighs_the_budgets,
)
from tests.explorer.world import BOUNDARIES


@check(Subject.TRANSITION, endings.receive, on=events.Checkpointed)
def the_stall_breaker_is_exact(edge):
    """A checkpoint stops the goal exactly when the streak reaches its limit."""
    return (edge.after.phase == CATALOG_STOP) == (stall_streak(edge.after) >= edge.after.limits.checkpoint_stalls)


@check(Subject.TRANSITION, budget.charge)
def all_use_is_counted(edge):
    """Turns, tokens and active time are each counted once, and tokens are charged to whoever spent them."""
    if not (edge.before.goal_state and edge.after.goal_state) or edge.result.past_goal:
        return True
    old, new, event = edge.before.goal_state.meter, edge.after.goal_state.meter, edge.event
    tokens = getattr(getattr(event, "verdict", event), "tokens", 0)
    payer = getattr(event, "payer", Payer.AGENT)
    if isinstance(event, events.Report):
        payer = Payer.VERIFIER if isinstance(edge.before.errand, Verify) else Payer.CHECKPOINTER
    charged = getattr(new.usage, payer).total_tokens - getattr(old.usage, payer).total_tokens
    return (
        new.turns - old.turns == isinstance(event, events.Finish)
        and new.tokens - old.tokens == charged == getattr(tokens, "total_tokens", tokens)
        and budget.seconds_used(new, event.at) == budget.seconds_used(old, event.at)
        and (new.active_since is None) == isinstance(edge.after.phase, Stopped)
    )


@check(Subject.TRANSITION, budget.overdrawn, on=BOUNDARIES | events.Decide)
def a_spent_budget_earns_one_hand_off(edge):
    """The turn budget is exact. Tokens and time stop the goal after one hand-off turn, not sooner and not later."""
    world, meter = edge.after, edge.after.goal_state.meter
    used = {
        LimitKind.TOKEN_BUDGET: (meter.tokens, meter.ceiling.tokens),
        LimitKind.TIME_BUDGET: (budget.seconds_used(meter, world.now), meter.ceiling.seconds),
    }
    spent = tuple(kind for kind, (amount, most) in used.items() if most is not None and amount >= most)
    if world.working:
        return meter.turns < meter.ceiling.turns and world.phase.start.overdrawn == spent
    if not weighs_the_budgets(edge):
        return True
    phase = edge.before.phase
    handed_off = (phase if isinstance(phase, Running) else phase.turn).start.overdrawn
    stops = [kind for kind in handed_off if kind in spent]
    stops += [LimitKind.TURN_BUDGET] * (meter.turns >= meter.ceiling.turns)
    return world.phase == Limited(stops[0]) if stops else not isinstance(world.phase, Limited)


@check(Subject.TRANSITION, idleness.is_idle, on=BOUNDARIES | events.Resume | events.Decide)
def the_breakers_count_in_a_row(edge):
    """Idle turns, failed turns and takeovers each pause the goal exactly at their limit. A resume restarts them."""
    old, new, event = edge.before.goal_state.streaks, edge.after.goal_state.streaks, edge.event
    if isinstance(event, events.Resume):
        return (new.idle_turns, new.failures, new.takeovers) == (0, 0, 0)
    finished, limits, idle_turns = isinstance(event, events.Finish), edge.after.limits, old.idle_turns
    if weighs_the_budgets(edge) and not isinstance(edge.after.phase, Limited):
        idle = (
            was_idle(edge.before) if finished else edge.before.phase.turn.idle and not isinstance(event, events.Decide)
        )
        idle_turns = idle_turns + 1 if idle else 0
    elif finished and isinstance(edge.after.phase, Closing) and edge.after.phase.turn.idle != was_idle(edge.before):
        return False
    failures = 0 if finished else old.failures + (isinstance(event, events.Fail) and event.retry_after is None)
    takeovers = 0 if finished else old.takeovers + has_note(edge, Cause.TAKEOVER)
    return (
        (new.idle_turns, new.failures, new.takeovers) == (idle_turns, failures, takeovers)
        and (edge.after.phase == Paused(PauseKind.IDLE))
        == (
            weighs_the_budgets(edge)
            and not isinstance(edge.after.phase, Limited)
            and (idle_turns >= limits.idle_turns or new.unchanged_turns >= limits.unchanged_turns)
        )
        and (edge.after.phase == Paused(PauseKind.TURN_FAILURES))
        == (failures >= limits.turn_failures or takeovers >= limits.takeovers)
    )


@check(Subject.TRANSITION, idleness.count_unchanged_turns, on=events.Finish)
def an_unchanged_workspace_is_counted(edge):
    """Turns with no new tree are counted while their check's result stays the same. A new tree restarts the count."""
    now, streaks = edge.before.phase.activity, edge.before.goal_state.streaks
    if now.workspace is None or now.engaged or has_new_tree(edge.before):
        expected = 0
    else:
        results = [turn.workspace.check for turn in streaks.recent if turn.workspace]
        expected = streaks.unchanged_turns + 1 if now.workspace.check in results else 1
    return edge.after.goal_state.streaks.unchanged_turns == expected


@check(Subject.TRANSITION, workers.fail, on=events.Fail)
def a_usage_limit_is_waited_out(edge):
    """A usage limit makes the goal wait, and no longer than asked. Once such waits reach their limit, it pauses."""
    if edge.event.retry_after is None:
        return isinstance(edge.after.phase, BackingOff | Paused)
    waited, most = edge.before.goal_state.streaks.limit_wait_seconds, edge.after.limits.limit_wait_seconds
    if waited >= most:
        return edge.after.phase == Paused(PauseKind.PROVIDER_LIMIT)
    seconds = min(edge.event.retry_after, most - waited)
    return (
        edge.after.phase == Waiting(edge.event.at + seconds, edge.event.at)
        and edge.after.goal_state.streaks.limit_wait_seconds == waited + seconds
    )
