"""Budgets and breakers."""

from goalkit import Cause, LimitKind, PauseKind
from goalkit.core import (
    budget,
    endings,
    events,
    idleness,
    outages,
    stops,
    workers,
)
from goalkit.core.goal import open_turn_of, rest_of
from goalkit.core.state import (
    Closing,
    Limited,
    Paused,
    Running,
    Stopped,
    Verifying,
)
from goalkit.core.transition import Verify
from goalkit.core.usage import Payer
from goalkit.core.waiting import BackingOff
from tests.explorer.checks import Subject, check
from tests.explorer.safety.reading import (
    CATALOG_STOP,
    has_new_tree,
    has_note,
    held_proposal,
    repeats_a_change,
    spent_budgets,
    stall_streak,
    wait_in,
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
    """Turns, tokens and money are each counted once, and charged to whoever spent them. A stopped goal uses no time."""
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
        and (new.usage.usd or 0) - (old.usage.usd or 0) == (getattr(tokens, "usd", None) or 0)
        and (new.active_since is None) == isinstance(edge.after.phase, Stopped)
    )


@check(Subject.TRANSITION, workers.without_downtime)
def only_downtime_is_free(edge):
    """All active time counts, except a silence as long as a lease from a worker that was due to show life."""
    world = edge.before
    if not (world.goal_state and edge.after.goal_state and edge.result.notes) or edge.result.past_goal:
        return True
    old, turn, rest = world.goal_state.meter, open_turn_of(world.goal_state), rest_of(world.goal_state)
    last_sign = turn.last_activity if turn else max(world.state.updated_at, rest.until if rest else 0)
    was_due = not turn or world.goal_state.lease or isinstance(edge.event, events.Begin)
    is_down = was_due and world.now - last_sign >= world.limits.lease_seconds
    expected = budget.seconds_used(old, last_sign if is_down else world.now)
    return budget.seconds_used(edge.after.goal_state.meter, world.now) == expected


@check(Subject.TRANSITION, stops.on_spent_budget, on=BOUNDARIES | events.Decide)
def a_spent_budget_earns_one_hand_off(edge):
    """The turn budget is exact. Any other buys one hand-off, and one retry if that does not finish."""
    world, meter = edge.after, edge.after.goal_state.meter
    spent, is_over = spent_budgets(world), len(world.hand_offs) >= 2 or any(world.hand_offs)
    if world.working:
        earlier = world.hand_offs[:-1]
        is_allowed = meter.turns < meter.ceiling.turns and len(earlier) < 2 and not any(earlier)
        return is_allowed and world.phase.start.overdrawn == spent
    kinds = [LimitKind.COST_BUDGET] * (meter.unpriced_model is not None) + [*spent] * is_over
    kinds += [LimitKind.TURN_BUDGET] * (meter.turns >= meter.ceiling.turns)
    if isinstance(world.phase, Limited) and world.phase.kind not in (LimitKind.EVIDENCE_CATALOG, LimitKind.QUOTA):
        return [world.phase.kind] == kinds[:1]
    return not (kinds and (weighs_the_budgets(edge) or isinstance(edge.event, events.Fail)))


@check(Subject.TRANSITION, budget.charge)
def an_unknown_price_is_never_free(edge):
    """Under a cap in money, tokens with no price are noted until the user acts, and no turn begins meanwhile."""
    old, new = (world.goal_state and world.goal_state.meter for world in (edge.before, edge.after))
    if not (old and new) or isinstance(edge.event, events.UserCommand | events.Create):
        return True
    is_unknown = old.unpriced_model is not None or (new.ceiling.usd is not None and new.tokens > old.tokens)
    return (new.unpriced_model is not None) == is_unknown and not (is_unknown and has_note(edge, Cause.TURN_STARTED))


@check(Subject.TRANSITION, workers.begin, on=events.Begin)
def no_turn_begins_over_quota(edge):
    """A host's quota stops the goal with the host's reason, in the place of a new turn and of nothing else."""
    if edge.after.phase == Limited(LimitKind.QUOTA):
        return edge.after.goal_state.reason == edge.event.over_quota
    return not (edge.after.working and edge.event.over_quota)


@check(Subject.TRANSITION, idleness.is_idle, on=BOUNDARIES | events.Resume | events.Decide)
def the_breakers_count_in_a_row(edge):
    """Idle turns, failed turns and takeovers each pause the goal exactly at their limit. A resume restarts them."""
    old, new, event = edge.before.goal_state.streaks, edge.after.goal_state.streaks, edge.event
    if isinstance(event, events.Resume):
        return has_note(edge, Cause.WAKE) or (new.idle_turns, new.failures, new.takeovers) == (0, 0, 0)
    finished, limits, idle_turns = isinstance(event, events.Finish), edge.after.limits, old.idle_turns
    if finished and not was_idle(edge.before):
        idle_turns = 0
    if weighs_the_budgets(edge) and not isinstance(edge.after.phase, Limited):
        idle = (
            was_idle(edge.before) if finished else edge.before.phase.turn.idle and not isinstance(event, events.Decide)
        )
        idle_turns = idle_turns + 1 if idle else 0
    elif finished and isinstance(edge.after.phase, Closing) and edge.after.phase.turn.idle != was_idle(edge.before):
        return False
    is_hand_over = (
        edge.before.is_released and has_note(edge, Cause.TAKEOVER) and event.takeover in (True, False, "gone")
    )
    is_failure = isinstance(event, events.Fail) and event.retry_after is None and event.trouble is None
    failures = 0 if finished else old.failures + (is_failure and not isinstance(edge.after.phase, Limited))
    takeovers = 0 if finished else old.takeovers + (has_note(edge, Cause.TAKEOVER) and not is_hand_over)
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
    """Turns that leave no new tree, or repeat a change, are counted while their check's result stays the same."""
    now, streaks = edge.before.phase.activity, edge.before.goal_state.streaks
    if now.workspace is None or now.engaged or has_new_tree(edge.before):
        expected = 0
    elif now.workspace.check is None:
        expected = streaks.unchanged_turns + 1 if repeats_a_change(edge.before) else 0
    else:
        results = [turn.workspace.check for turn in streaks.recent if turn.workspace]
        expected = streaks.unchanged_turns + 1 if now.workspace.check in results else 1
    return edge.after.goal_state.streaks.unchanged_turns == expected


@check(Subject.TRANSITION, outages.hold_up, on=events.Fail | events.VerifierFailed)
def a_providers_trouble_is_waited_out(edge):
    """A limit or an outage is a wait, until such waits reach their bound. An empty balance pauses. A proposal stays."""
    event, phase, limits = edge.event, edge.after.phase, edge.after.limits
    if isinstance(phase, Limited) or not isinstance(edge.before.phase, Running | Verifying):
        return True
    if not (event.trouble or event.retry_after):
        return isinstance(phase, BackingOff | Paused)
    if held_proposal(phase) != (edge.before.phase.proposal if isinstance(event, events.VerifierFailed) else None):
        return False
    if event.trouble == "no_credit":
        return phase.kind is PauseKind.NO_CREDIT
    count = "outage_seconds" if event.trouble == "outage" else "limit_wait_seconds"
    waited, now = (getattr(world.goal_state.streaks, count) for world in (edge.before, edge.after))
    if waited >= getattr(limits, count):
        return phase.kind is (PauseKind.PROVIDER_OUTAGE if event.trouble == "outage" else PauseKind.PROVIDER_LIMIT)
    seconds = wait_in(edge.after).until - event.at
    return 1 <= seconds <= (event.retry_after or seconds) and waited + seconds == now <= getattr(limits, count)
